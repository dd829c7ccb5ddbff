//! One attempt at one task. Its first request has been paid for at the rate limiter.

use basalt_api::{Notice, ObjectRef, Operation, Outcome, Text, Time, Write, WriteError};
use serde_json::{Value, json};

use super::event::Reporter;
use super::pending::{PendingWrite, Work};
use crate::Api;
use crate::api::{Call, Failure};
use crate::feed::Header;

/// Events are worth a few attempts, not memory without end.
const EVENT_RETRIES: u32 = 8;

pub(super) enum Verdict {
    /// `next` is what follows from it, such as its event.
    Done {
        outcome: Option<Outcome>,
        next: Vec<PendingWrite>,
    },
    Again(Failure),
}

impl Verdict {
    pub(super) const DONE: Self = Self::Done { outcome: None, next: Vec::new() };

    pub(super) fn answer(outcome: Outcome) -> Self {
        Self::Done { outcome: Some(outcome), next: Vec::new() }
    }

    /// For a write that is retried until it lands or never can.
    pub(super) fn of_failed_write(object: &ObjectRef, failure: Failure) -> Self {
        match failure.status() {
            // The object is gone, or a precondition says that it has changed.
            Some(404 | 409) => Self::DONE,
            Some(422) if failure.to_string().contains("metadata.uid") => Self::DONE,
            Some(400 | 405 | 413 | 415 | 422) => {
                let error = failure.to_string();
                tracing::warn!(kind = %object.kind, name = object.to_string(), error, "a write was rejected");
                Self::DONE
            }
            _ => Self::Again(failure),
        }
    }
}

pub(super) struct Courier {
    pub(super) api: Api,
    pub(super) reporter: Reporter,
}

impl Courier {
    /// The engine does not know which definitions are installed. What it creates of an absent kind waits here.
    pub(super) fn must_wait_for_kind(&self, work: &Work) -> bool {
        let Work::Write(write) = work else { return false };
        matches!(&**write, Write { target, operation: Operation::Create(_), ticket: None, .. }
            if self.api.lacks(target.kind))
    }

    pub(super) async fn attempt(&self, task: &mut PendingWrite) -> Verdict {
        let failures = task.failures;
        match &mut task.work {
            Work::Bind { bind, doubt } => self.bind(bind, doubt, failures).await,
            Work::Evict(eviction) => self.evict(eviction).await,
            Work::Report(report) => self.report(report).await,
            Work::Mark { pod, message } => self.mark(pod, message.as_deref()).await,
            Work::Write(write) => self.write(write).await,
            Work::Notice { notice, at, serial } => self.notify(notice, *at, *serial, failures).await,
        }
    }

    async fn write(&self, write: &Write) -> Verdict {
        let target = &write.target;
        let call = match &write.operation {
            Operation::Create(manifest) => {
                let mut manifest = manifest.as_object().cloned().unwrap_or_default();
                manifest.insert("apiVersion".to_owned(), self.api.version_of(target.kind).into());
                Call::create(self.api.collection_path(target), &manifest.into())
            }
            Operation::Patch(patch) => Call::merge(self.api.object_path(target, ""), patch),
            Operation::PatchStatus(patch) => Call::merge(self.api.object_path(target, "/status"), patch),
            Operation::Delete => Call::delete(self.api.object_path(target, ""), &delete_options(target)),
        };
        let creates = matches!(write.operation, Operation::Create(_));
        match (self.api.send_now(call).await, write.ticket) {
            (result, Some(ticket)) => {
                let result = result
                    .map(|answer| version_in(&answer))
                    .map_err(|failure| WriteError { status: failure.status(), message: failure.to_string() });
                Verdict::answer(Outcome::Written { ticket, result })
            }
            (Ok(_), None) => Verdict::DONE,
            // The definition has just been removed, and may come back.
            (Err(failure), None) if creates && !target.kind.namespaced() && failure.status() == Some(404) => {
                Verdict::Again(failure)
            }
            (Err(failure), None) => Verdict::of_failed_write(target, failure),
        }
    }

    async fn notify(&self, notice: &Notice, at: Time, serial: u64, failures: u32) -> Verdict {
        match self.api.send_now(self.reporter.event(notice, self.api.version_of(notice.object.kind), at, serial)).await
        {
            Err(failure) if failure.is_outage() && failures < EVENT_RETRIES => Verdict::Again(failure),
            Err(failure) if failure.status() != Some(409) => {
                tracing::debug!(name = notice.object.to_string(), error = failure.to_string(), "dropped an event");
                self.api.observer().event_dropped();
                Verdict::DONE
            }
            _ => Verdict::DONE,
        }
    }
}

pub(super) fn delete_options(object: &ObjectRef) -> Value {
    let preconditions = if object.uid.is_empty() { json!({}) } else { json!({"uid": object.uid}) };
    json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": preconditions})
}

fn version_in(answer: &[u8]) -> Text {
    serde_json::from_slice::<Header>(answer).unwrap_or_default().metadata.resource_version
}
