//! Makes a stored claim follow the plan: one write at a time, each on the condition of the version before it.
//!
//! So a write can land only while the claim has that version, and any other version on the watch settles its fate.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use basalt_api::{
    AllocationResult, Kind, Lane, ObjectRef, Operation, ResourceClaim, ResourceClaimConsumerReference as Consumer,
    Text, Ticket, Time, Write, WriteError,
};
use basalt_model::{Model, State, Task, fingerprint};
use serde_json::{Value, json};

use crate::NAME;
use crate::claim::{Claim, FINALIZER, is_protected, is_reserved_for, pod_of};

/// A plan dies after this many failures in a row that might have passed.
const MOST_FAILURES: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub(crate) struct ClaimWriter {
    /// The pods that were being prepared with the claim, by UID, until they are bound or their reservation is gone.
    intents: BTreeMap<Text, Intent>,
    open: Option<OpenWrite>,
    /// Versions that our confirmed writes replaced, and that the watch may still bring.
    superseded: Vec<Text>,
    failures: u32,
    pub(crate) paused_until: Option<Time>,
}

/// How a claim's devices bear on other claims and pods.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    Clear,
    /// Its allocation kept a pod off a node.
    Confining,
    /// Other claims still have what its plan needs.
    Contested,
}

#[derive(Clone)]
struct Intent {
    consumer: Consumer,
    /// False once its plan has died.
    live: bool,
    refusal: Option<String>,
}

/// A write that has not failed for certain.
#[derive(Clone)]
struct OpenWrite {
    operation: Operation,
    outcome: ResourceClaim,
    number: u64,
    awaited: bool,
    /// An answer was lost, so a later refusal does not prove that it never landed.
    in_doubt: bool,
}

fn consumer(task: &Task) -> Consumer {
    Consumer { api_group: Text::default(), resource: "pods".into(), name: task.name.clone(), uid: task.uid.clone() }
}

/// Whether it is our pod, and has no node.
fn is_planless(task: &Task) -> bool {
    task.job.is_some() && task.assigned.is_none() && !task.is_finished()
}

impl ClaimWriter {
    /// The claim as it will be if the open write lands.
    pub(crate) fn open_write(&self) -> Option<&ResourceClaim> {
        self.open.as_ref().map(|open| &open.outcome)
    }

    pub(crate) fn awaited(&self) -> Option<u64> {
        self.open.as_ref().filter(|open| open.awaited).map(|open| open.number)
    }

    /// Asks for a reservation. Fails with the server's words if it was refused.
    pub(crate) fn want(&mut self, task: &Task) -> Result<(), String> {
        let new = || Intent { consumer: consumer(task), live: true, refusal: None };
        let intent = self.intents.entry(task.uid.clone()).or_insert_with(new);
        intent.live = intent.refusal.is_none();
        intent.refusal.take().map_or(Ok(()), Err)
    }

    pub(crate) fn is_working_for(&self, task: &Task) -> bool {
        self.intents.get(&task.uid).is_some_and(|intent| intent.live && intent.refusal.is_none())
    }

    pub(crate) fn give_up(&mut self, task: &Task) {
        if let Some(intent) = self.intents.get_mut(&task.uid) {
            (intent.live, intent.refusal) = (false, None);
        }
    }

    /// From here on the reservation is the claim controller's to remove.
    pub(crate) fn hand_over(&mut self, task: &Task) {
        self.intents.remove(&task.uid);
    }

    fn move_on(&mut self) {
        (self.open, self.failures, self.paused_until) = (None, 0, None);
    }

    fn fail(&mut self, error: &WriteError, now: Time) {
        let unanswered = error.status.is_none_or(|status| status >= 500 || status == 408);
        // The server validates only after it has found the version unchanged, so the first try was invalid too.
        let invalid = error.status == Some(422);
        let open = self.open.take().filter(|open| unanswered || (open.in_doubt && !invalid));
        self.open = open.map(|open| OpenWrite { awaited: false, in_doubt: true, ..open });
        let pause = Duration::from_secs(1 << self.failures.min(6)).min(LONGEST_PAUSE);
        self.failures = self.failures.saturating_add(1);
        self.paused_until = Some(now + pause);
        if self.failures >= MOST_FAILURES || !(unanswered || matches!(error.status, Some(404 | 409 | 429))) {
            for intent in self.intents.values_mut().filter(|intent| intent.live) {
                intent.refusal = Some(error.message.clone());
            }
        }
    }
}

impl Claim {
    /// Takes in what the watch shows.
    pub(crate) fn observe(&mut self, seen: Option<&Arc<ResourceClaim>>) {
        let same = self.object.as_ref().zip(seen).filter(|(known, seen)| known.metadata.uid == seen.metadata.uid);
        if let Some((known, seen)) = same {
            let version = &seen.metadata.resource_version;
            if self.writer.superseded.contains(version) {
                return;
            }
            if *version != known.metadata.resource_version || (version.is_empty() && known != seen) {
                self.writer.move_on();
            }
            self.writer.superseded = Vec::new();
        } else {
            (self.writer, self.plan) = (ClaimWriter::default(), None);
        }
        self.object = seen.cloned();
    }

    /// Takes in the answer to the awaited write.
    pub(crate) fn answer(&mut self, result: &Result<Text, WriteError>, now: Time) {
        let version = match result {
            Ok(version) => version,
            Err(error) => return self.writer.fail(error, now),
        };
        let Some(OpenWrite { mut outcome, .. }) = self.writer.open.take() else { return };
        let replaced = std::mem::replace(&mut outcome.metadata.resource_version, version.clone());
        if !replaced.is_empty() && replaced != *version {
            self.writer.superseded.push(replaced);
        }
        self.writer.move_on();
        self.object = Some(Arc::new(outcome));
    }

    /// Whether the stored claim lets the pod start, and no open write takes that back.
    pub(crate) fn is_ready_for(&self, task: &Task) -> bool {
        let serves = |claim: &ResourceClaim| claim.status.allocation.is_some() && is_reserved_for(claim, &task.uid);
        self.object.as_deref().is_some_and(serves) && self.writer.open_write().is_none_or(serves)
    }

    /// The write that is due, if any. It must be sent.
    pub(crate) fn next_write(&mut self, model: &Model, standing: Standing) -> Option<Write> {
        let object = self.object.clone()?;
        if self.writer.awaited().is_some() || self.writer.paused_until.is_some_and(|end| model.now < end) {
            return None;
        }
        self.writer.paused_until = None;
        if self.writer.open.is_none() {
            self.writer.intents.retain(|uid, intent| match pod_of(model, &object, &intent.consumer) {
                Some(task) if task.state == State::Bound || task.is_finished() => false,
                task => (intent.live && task.is_some()) || is_reserved_for(&object, uid),
            });
            let plan = self.planned_allocation().filter(|_| standing != Standing::Contested);
            let (operation, outcome) =
                self.release(model, &object, standing).or_else(|| self.reserve(&object, plan))?;
            let number = fingerprint((&object.metadata, &outcome));
            self.writer.open = Some(OpenWrite { operation, outcome, number, awaited: false, in_doubt: false });
        }
        // A write in doubt is sent again as it was, even if it is no longer wanted: only that settles it.
        let open = self.writer.open.as_mut()?;
        open.awaited = true;
        Some(Write {
            target: ObjectRef::of(Kind::ResourceClaim, &object.metadata),
            operation: open.operation.clone(),
            lane: Lane::Urgent,
            ticket: Some(Ticket { issuer: NAME, number: open.number }),
        })
    }

    /// Drops the reservations of pods that have no plan, and with the last one the allocation.
    fn release(&self, model: &Model, object: &ResourceClaim, standing: Standing) -> Option<(Operation, ResourceClaim)> {
        let is_ours = |consumer: &Consumer| self.writer.intents.contains_key(&consumer.uid);
        let is_stale = |consumer: &Consumer| pod_of(model, object, consumer).map_or(is_ours(consumer), is_planless);
        let consumers = &object.status.reserved_for;
        let unclaimed =
            standing == Standing::Confining && consumers.is_empty() && self.placed.is_empty() && is_protected(object);
        if object.status.allocation.is_none() || !(unclaimed || consumers.iter().any(is_stale)) {
            return None;
        }
        let mut outcome = object.clone();
        outcome.status.reserved_for.retain(|consumer| !is_stale(consumer));
        // An allocation that was made by hand, and that we only joined, is not ours to end.
        let joined = !is_protected(object) && consumers.iter().all(is_ours);
        let status = if outcome.status.reserved_for.is_empty() && self.placed.is_empty() && !joined {
            outcome.status = Default::default();
            json!({"allocation": null, "reservedFor": null, "devices": null})
        } else {
            json!({"reservedFor": outcome.status.reserved_for})
        };
        Some((Operation::PatchStatus(conditional(object, json!({"status": status}))), outcome))
    }

    /// The finalizer goes first, so that no allocation is ever stored that nothing would end.
    fn reserve(&self, object: &ResourceClaim, plan: Option<&AllocationResult>) -> Option<(Operation, ResourceClaim)> {
        let live = self.writer.intents.values().filter(|intent| intent.live && intent.refusal.is_none());
        let mut joining = live.filter(|intent| !is_reserved_for(object, &intent.consumer.uid)).peekable();
        joining.peek()?;
        let (mut outcome, mut status) = (object.clone(), json!({}));
        if object.status.allocation.is_none() {
            let plan = plan?;
            if !is_protected(object) {
                outcome.metadata.finalizers.push(FINALIZER.into());
                let patch = json!({"metadata": {"finalizers": outcome.metadata.finalizers}});
                return Some((Operation::Patch(conditional(object, patch)), outcome));
            }
            status["allocation"] = json!(plan);
            outcome.status.allocation = Some(plan.clone());
        }
        outcome.status.reserved_for.extend(joining.map(|intent| intent.consumer.clone()));
        status["reservedFor"] = json!(outcome.status.reserved_for);
        Some((Operation::PatchStatus(conditional(object, json!({"status": status}))), outcome))
    }
}

fn conditional(object: &ResourceClaim, mut patch: Value) -> Value {
    for (field, value) in [("uid", &object.metadata.uid), ("resourceVersion", &object.metadata.resource_version)] {
        if !value.is_empty() {
            patch["metadata"][field] = value.as_str().into();
        }
    }
    patch
}
