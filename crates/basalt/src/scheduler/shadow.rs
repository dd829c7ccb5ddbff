//! Shadow mode: what basalt would do differently from the scheduler in charge.

use std::collections::HashSet;
use std::time::Duration;

use basalt_api::{ObjectRef, Pod, Time};
use basalt_engine::{Engine, Rehearsal};

use crate::metrics::ShadowMetrics;

/// Remembers the last rehearsal, so that each finding is logged once.
#[derive(Default)]
pub(super) struct Shadow {
    rehearsed: Time,
    startable: HashSet<String>,
    victims: HashSet<ObjectRef>,
}

impl Shadow {
    /// A rehearsal settles nothing, so each repeats the work of the last. They are spaced by `period`.
    pub(super) fn earliest_rehearsal(&self, period: Duration) -> Time {
        self.rehearsed + period
    }

    pub(super) fn rehearse(&mut self, engine: &mut Engine, now: Time, metrics: &ShadowMetrics) {
        let Rehearsal { startable_jobs, evictions } = engine.rehearse(now);
        for job in startable_jobs.iter().filter(|&job| !self.startable.contains(job)) {
            tracing::info!(job, "would start a job");
        }
        for evict in evictions.iter().filter(|evict| !self.victims.contains(&evict.pod)) {
            tracing::info!(
                pod = evict.pod.to_string(),
                cause = evict.cause.as_str(),
                why = evict.message,
                "would evict"
            );
        }
        metrics.startable_jobs.set(startable_jobs.len() as i64);
        for cause in basalt_api::EvictionCause::ALL {
            let count = evictions.iter().filter(|evict| evict.cause == cause).count();
            metrics.evictions.with_label_values(&[cause.as_str()]).set(count as i64);
        }
        self.rehearsed = now;
        self.startable = startable_jobs.into_iter().collect();
        self.victims = evictions.into_iter().map(|evict| evict.pod).collect();
    }
}

/// To be called before the engine applies the change.
pub(super) fn audit(engine: &mut Engine, pod: &Pod, metrics: &ShadowMetrics) {
    if let Some(constraint) = engine.audit(pod) {
        metrics.violations.inc();
        let name = format!("{}/{}", pod.metadata.namespace, pod.metadata.name);
        tracing::warn!(pod = name, node = pod.spec.node_name.as_str(), constraint, "a bind breaks a constraint");
    }
}
