//! Evicting pods.

use std::time::Duration;

use basalt_api::{Evict, Notice, ObjectRef, Outcome};
use serde_json::json;
use tokio::time::Instant;

use super::courier::{Courier, Verdict, delete_options};
use super::pending::{Class, Eviction, PendingWrite, Work};
use crate::Clock;
use crate::api::{Call, Failure};

/// After this long, the claimant is better served by another plan.
const LONGEST_REFUSAL: Duration = Duration::from_secs(15);

impl Courier {
    /// A deleted pod is marked first, so that its owner sees why it ends. The Eviction API marks the pod itself, and
    /// often refuses, so there our mark follows.
    pub(super) async fn evict(&self, eviction: &mut Eviction) -> Verdict {
        let removal = if eviction.evict.respect_budgets {
            self.request_eviction(&eviction.evict.pod).await
        } else {
            self.mark_and_delete(eviction).await
        };
        match removal {
            Ok(()) => self.evicted(&eviction.evict),
            Err(failure) => refused(eviction, failure),
        }
    }

    async fn request_eviction(&self, pod: &ObjectRef) -> Result<(), Failure> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": delete_options(pod),
        });
        let call = Call::create(self.api.object_path(pod, "/eviction"), &eviction);
        self.api.send_now(call.named("evict").whole_answer()).await.map(drop)
    }

    async fn mark_and_delete(&self, Eviction { evict, is_marked, .. }: &mut Eviction) -> Result<(), Failure> {
        match self.api.send_now(self.disruption_patch(&evict.pod, Some(&evict.message))).await {
            Ok(_) => *is_marked = true,
            Err(failure) if failure.is_outage() => {
                *is_marked |= failure.may_still_land();
                return Err(failure);
            }
            // If the pod is gone, the deletion will say so.
            Err(_) => {}
        }
        let call = Call::delete(self.api.object_path(&evict.pod, ""), &delete_options(&evict.pod));
        self.api.send(call.named("evict")).await.map(drop)
    }

    fn evicted(&self, evict: &Evict) -> Verdict {
        self.api.observer().evicted(evict);
        let mut next = vec![PendingWrite::notice(Notice::warning(evict.pod.clone(), "Evict", evict.message.clone()))];
        if evict.respect_budgets {
            next.push(marking(&evict.pod, Some(evict.message.clone())));
        }
        Verdict::Done { outcome: None, next }
    }

    pub(super) async fn mark(&self, pod: &ObjectRef, message: Option<&str>) -> Verdict {
        match self.api.send_now(self.disruption_patch(pod, message)).await {
            Ok(_) => Verdict::DONE,
            Err(failure) => Verdict::of_failed_write(pod, failure),
        }
    }

    fn disruption_patch(&self, pod: &ObjectRef, message: Option<&str>) -> Call {
        let condition = match message {
            Some(message) => json!({
                "type": "DisruptionTarget",
                "status": "True",
                "reason": "PreemptionByScheduler",
                "message": message,
                "lastTransitionTime": Clock::wall(),
            }),
            None => json!({"type": "DisruptionTarget", "$patch": "delete"}),
        };
        self.status_patch(pod, json!({"conditions": [condition]}))
    }
}

fn refused(eviction: &mut Eviction, failure: Failure) -> Verdict {
    let (pod, message) = (&eviction.evict.pod, failure.to_string());
    let may_pass = match failure.status() {
        Some(404) => return Verdict::DONE,
        Some(409) if message.contains("UID") => return Verdict::DONE,
        // It met another write to its budget.
        Some(409) => true,
        Some(429) if message.contains("disruption budget") => false,
        _ => failure.is_outage(),
    };
    // While the server is out of reach, no other plan would do better.
    if matches!(failure, Failure::Unsent(_))
        || may_pass && eviction.refused_since.get_or_insert_with(Instant::now).elapsed() < LONGEST_REFUSAL
    {
        return Verdict::Again(failure);
    }
    let next = if eviction.is_marked { vec![marking(pod, None)] } else { Vec::new() };
    Verdict::Done { outcome: Some(Outcome::EvictionFailed { pod: pod.clone(), message }), next }
}

fn marking(pod: &ObjectRef, message: Option<String>) -> PendingWrite {
    PendingWrite::new(Work::Mark { pod: Box::new(pod.clone()), message }, Class::Eviction)
}
