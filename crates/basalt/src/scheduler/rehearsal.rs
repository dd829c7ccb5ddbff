//! What the real run would do from here on, if nothing else happened. It is played on a fork of the engine.

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::{Decision, Event, Evict, ObjectRef, Outcome, Text, Time, WaitReason};
use basalt_engine::Engine;

use super::calls::ReplyCache;

/// Long enough for the delays before a revocation or a gang's release. Shorter than the time that volumes are given,
/// since nothing provisions them here.
const HORIZON: Duration = Duration::from_secs(9 * 60);
const MOST_CYCLES: usize = 2000;

#[derive(Default)]
pub(super) struct Rehearsal {
    /// The jobs that would start on room that is free now.
    pub(super) startable: BTreeSet<String>,
    /// Each with the time at which it would be sent.
    pub(super) evictions: Vec<(Time, Evict)>,
}

impl Rehearsal {
    pub(super) fn play(mut fork: Engine, start: Time, replies: &mut ReplyCache) -> Self {
        let mut rehearsal = Self::default();
        let (mut now, mut leaving, mut is_first_step) = (start, Vec::new(), true);
        for _ in 0..MOST_CYCLES {
            let mut has_changed = false;
            for decision in fork.cycle(now) {
                if is_first_step {
                    rehearsal.startable.extend(started_job(&fork, &decision));
                }
                match decision {
                    Decision::Bind(bind) => fork.settle(Outcome::Bound { pod: bind.pod }),
                    Decision::Write(write) => {
                        let Some(ticket) = write.ticket else { continue };
                        fork.settle(Outcome::Written { ticket, result: Ok(Text::default()) });
                    }
                    Decision::Evict(evict) => {
                        leaving.push(evict.pod.clone());
                        rehearsal.evictions.push((now, *evict));
                    }
                    _ => continue,
                }
                has_changed = true;
            }
            for call in fork.take_calls() {
                if let Some(reply) = replies.answer(call, start) {
                    fork.settle(reply);
                    has_changed = true;
                }
            }
            let wake = fork.next_wake();
            if has_changed || wake.is_some_and(|wake| wake <= now) {
                continue;
            }
            is_first_step = false;
            if leaving.is_empty() {
                let Some(wake) = wake.filter(|&wake| wake <= start + HORIZON) else { break };
                now = wake;
            }
            for victim in leaving.drain(..) {
                fork.apply(Event::Deleted(victim));
            }
        }
        rehearsal
    }
}

fn started_job(engine: &Engine, decision: &Decision) -> Option<String> {
    let ObjectRef { namespace, name, .. } = match decision {
        Decision::Bind(bind) => &bind.pod,
        Decision::Wait(wait) if wait.reason == WaitReason::Preparing => &wait.pod,
        _ => return None,
    };
    let model = engine.model();
    model.job_of(model.task_named(namespace, name)?).map(ToString::to_string)
}
