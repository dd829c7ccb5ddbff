//! Shadow mode: what basalt would do differently from the scheduler in charge.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use basalt_api::{Evict, EvictionCause, ObjectRef, Pod, Time};
use basalt_engine::Engine;

use super::calls::ReplyCache;
use super::rehearsal::Rehearsal;
use crate::metrics::ShadowMetrics;

/// Remembers the last rehearsal, so that each finding is logged once.
#[derive(Default)]
pub(super) struct Shadow {
    pub(super) replies: ReplyCache,
    rehearsed: Time,
    startable: BTreeSet<String>,
    victims: HashMap<ObjectRef, Victim>,
}

struct Victim {
    evict: Evict,
    /// Each rehearsal starts its delays anew, so this is the time that the first of them gave.
    due: Time,
    is_reported: bool,
}

impl Shadow {
    /// A rehearsal settles nothing, so each repeats the work of the last. They are spaced by `period`.
    pub(super) fn earliest_rehearsal(&self, period: Duration) -> Time {
        self.rehearsed + period
    }

    /// When the next eviction that waits for a delay would be sent.
    pub(super) fn next_wake(&self) -> Option<Time> {
        self.victims.values().filter(|victim| !victim.is_reported).map(|victim| victim.due).min()
    }

    pub(super) fn report(&mut self, Rehearsal { startable, evictions }: Rehearsal, now: Time, metrics: &ShadowMetrics) {
        for job in startable.difference(&self.startable) {
            tracing::info!(job, "would start a job");
        }
        metrics.startable_jobs.set(startable.len() as i64);
        (self.rehearsed, self.startable) = (now, startable);

        let earlier = std::mem::take(&mut self.victims);
        for (at, evict) in evictions {
            let known = earlier.get(&evict.pod);
            let due = known.map_or(at, |victim| victim.due.min(at));
            if due <= now && !known.is_some_and(|victim| victim.is_reported) {
                let (pod, cause) = (evict.pod.to_string(), evict.cause.as_str());
                tracing::info!(pod, cause, why = evict.message, "would evict");
            }
            self.victims.insert(evict.pod.clone(), Victim { evict, due, is_reported: due <= now });
        }
        for cause in EvictionCause::ALL {
            let count =
                self.victims.values().filter(|victim| victim.is_reported && victim.evict.cause == cause).count();
            metrics.evictions.with_label_values(&[cause.as_str()]).set(count as i64);
        }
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

#[cfg(test)]
mod tests {
    use basalt_api::{Event, Kind, Object, Policy};
    use basalt_engine::Settings;
    use serde_json::{Value, json};

    use super::*;
    use crate::metrics::Metrics;

    struct Bystander {
        engine: Engine,
        policy: Policy,
        shadow: Shadow,
        metrics: Metrics,
    }

    impl Bystander {
        /// With one node of 4 CPUs.
        fn new(policy: &str) -> Self {
            let policy = Policy::parse("policy", policy).unwrap();
            let engine = Engine::new(&policy, Settings::default()).unwrap();
            let metrics = Metrics::new("default".into(), true).unwrap();
            let mut bystander = Self { engine, policy, shadow: Shadow::default(), metrics };
            bystander.see(Kind::Node, "node", json!({"status": {"allocatable": {"cpu": "4", "pods": "10"}}}));
            bystander
        }

        fn see(&mut self, kind: Kind, name: &str, mut manifest: Value) {
            let namespace = if kind.namespaced() { "ns" } else { "" };
            manifest["metadata"] = json!({"namespace": namespace, "name": name, "uid": name, "resourceVersion": "1"});
            self.engine.apply(Event::Applied(Object::from_value(kind, &manifest).unwrap()));
        }

        fn see_pod(&mut self, name: &str, cpus: &str, priority: i32, node: &str) {
            let containers = json!([{"resources": {"requests": {"cpu": cpus}}}]);
            let spec =
                json!({"schedulerName": "basalt", "priority": priority, "nodeName": node, "containers": containers});
            let phase = if node.is_empty() { "Pending" } else { "Running" };
            self.see(Kind::Pod, name, json!({"spec": spec, "status": {"phase": phase}}));
        }

        fn evictions_at(&mut self, second: u64, cause: EvictionCause) -> i64 {
            let now = Time::EPOCH + Duration::from_secs(1_000_000 + second);
            let rehearsal = Rehearsal::play(self.engine.fork(&self.policy).unwrap(), now, &mut self.shadow.replies);
            self.shadow.report(rehearsal, now, &self.metrics.shadow);
            self.metrics.shadow.evictions.with_label_values(&[cause.as_str()]).get()
        }
    }

    #[test]
    fn every_rehearsal_reports_the_starts_and_evictions_of_the_real_run() {
        let mut bystander = Bystander::new(basalt_engine::DEFAULT_POLICY);
        bystander.see_pod("low-1", "1500m", 1, "node");
        bystander.see_pod("low-2", "1500m", 1, "node");
        bystander.see_pod("fits", "1", 200, "");
        bystander.see_pod("high-1", "1500m", 100, "");
        bystander.see_pod("high-2", "1500m", 100, "");
        for second in 0..3 {
            assert_eq!(bystander.evictions_at(second, EvictionCause::Preempt), 2);
            assert_eq!(bystander.shadow.startable, BTreeSet::from(["ns/podgroup-fits".to_owned()]));
        }
    }

    #[test]
    fn an_eviction_that_waits_for_a_delay_is_reported_when_that_has_passed() {
        let policy = "{actions: allocate, tiers: [{plugins: [{name: predicates}, \
                      {name: elasticquota, arguments: {monitorAllQuotas: true, delayEvictTime: 60s}}]}]}";
        let mut bystander = Bystander::new(policy);
        bystander.see(Kind::ElasticQuota, "ns", json!({"spec": {"min": {"cpu": "1"}, "max": {"cpu": "1"}}}));
        bystander.see_pod("over", "2", 1, "node");
        assert_eq!([0, 30].map(|second| bystander.evictions_at(second, EvictionCause::Revoke)), [0, 0]);
        assert!(bystander.shadow.next_wake().is_some());
        assert_eq!(bystander.evictions_at(65, EvictionCause::Revoke), 1);
    }
}
