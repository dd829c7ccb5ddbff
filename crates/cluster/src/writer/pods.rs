//! Binding pods, and reporting on those that wait.

use std::time::Duration;

use basalt_api::{Bind, Lane, Notice, ObjectRef, Outcome};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::courier::{Courier, Verdict};
use super::event::FAILED_SCHEDULING;
use super::pending::{PendingWrite, Report};
use crate::Clock;
use crate::api::{Call, Failure};
use crate::feed::{Header, Whereabouts};

/// Doubles with each attempt, so that a dead connection costs little and a slow webhook still gets its time.
const BIND_PATIENCE: Duration = Duration::from_secs(5);
/// The API server's own limit on a request. After it, a lost one can no longer land.
const REQUEST_LIFETIME: Duration = Duration::from_secs(60);

/// Where a pod stands, compared with a bind.
enum Standing {
    AsWanted,
    Unbound,
    /// Gone, replaced or on another node.
    OutOfReach,
}

impl Courier {
    /// A lost request may land at any time, so finding the pod unbound proves nothing. Repeating the bind does:
    /// it succeeds, or it conflicts and a look at the pod is then final.
    pub(super) async fn bind(&self, bind: &Bind, doubt: &mut Option<Instant>, failures: u32) -> Verdict {
        let Bind { pod, node, annotations, .. } = bind;
        let binding = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": pod.name, "uid": pod.uid, "annotations": annotations},
            "target": {"kind": "Node", "name": node},
        });
        let call = Call::create(self.api.object_path(pod, "/binding"), &binding).named("bind").whole_answer();
        let sent = Instant::now();
        let failure = match self.api.send_now(call.within(BIND_PATIENCE * (1 << failures.min(4)))).await {
            Ok(_) => return self.bound(bind, sent),
            Err(failure) => failure,
        };
        if failure.may_still_land() {
            *doubt = Some(sent + REQUEST_LIFETIME);
        }
        if failure.is_outage() {
            return Verdict::Again(failure);
        }
        if failures > 0 || matches!(failure.status(), Some(409 | 500..)) {
            let in_doubt = doubt.is_some_and(|until| Instant::now() < until) && failure.status() != Some(409);
            match self.look(bind).await {
                Ok(Standing::AsWanted) => return self.bound(bind, sent),
                Ok(Standing::Unbound) if in_doubt => return Verdict::Again(failure),
                Ok(Standing::Unbound | Standing::OutOfReach) => {}
                Err(blind) if blind.is_outage() || in_doubt => return Verdict::Again(blind),
                Err(_) => {}
            }
        }
        Verdict::answer(Outcome::BindFailed { pod: pod.clone(), message: failure.to_string() })
    }

    async fn look(&self, Bind { pod, node, .. }: &Bind) -> Result<Standing, Failure> {
        let answer = match self.api.send(Call::get(self.api.object_path(pod, ""))).await {
            Err(failure) if failure.status() == Some(404) => return Ok(Standing::OutOfReach),
            answer => answer?,
        };
        let unreadable = |error| Failure::Lost(format!("unreadable pod: {error}"));
        let Header { metadata } = serde_json::from_slice(&answer).map_err(unreadable)?;
        let Whereabouts { spec, .. } = serde_json::from_slice(&answer).map_err(unreadable)?;
        Ok(match (metadata.uid == pod.uid, spec.node_name) {
            (true, found) if found == *node => Standing::AsWanted,
            (true, found) if found.is_empty() => Standing::Unbound,
            _ => Standing::OutOfReach,
        })
    }

    fn bound(&self, bind: &Bind, sent: Instant) -> Verdict {
        self.api.observer().bound(bind, sent.elapsed());
        Verdict::answer(Outcome::Bound { pod: bind.pod.clone() })
    }

    pub(super) async fn report(&self, Report { pod, wait, nomination }: &Report) -> Verdict {
        let mut status = json!({});
        if let Some(wait) = wait {
            let reason = wait.reason.as_str();
            let mut condition =
                json!({"type": "PodScheduled", "status": "False", "reason": reason, "message": wait.message});
            if wait.lane != Lane::Rewording {
                condition["lastTransitionTime"] = json!(Clock::wall());
            }
            status["conditions"] = json!([condition]);
        }
        if let Some(node) = nomination {
            status["nominatedNodeName"] = json!(node);
        }
        if let Err(failure) = self.api.send_now(self.status_patch(pod, status)).await {
            return Verdict::of_failed_write(pod, failure);
        }
        let event = wait.iter().map(|wait| Notice {
            lane: wait.lane.max(Lane::Status),
            ..Notice::warning(pod.clone(), FAILED_SCHEDULING, wait.message.clone())
        });
        Verdict::Done { outcome: None, next: event.map(PendingWrite::notice).collect() }
    }

    /// A strategic merge leaves other conditions alone, and the UID keeps it off a namesake.
    pub(super) fn status_patch(&self, pod: &ObjectRef, status: Value) -> Call {
        Call::strategic_merge(
            self.api.object_path(pod, "/status"),
            &json!({"metadata": {"uid": pod.uid}, "status": status}),
        )
    }
}
