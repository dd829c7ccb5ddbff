//! Prometheus metrics. Those of events are counted here; those of state come from the engine at each scrape.

mod build;
mod samples;
mod stages;

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use basalt_api::{Bind, Decision, Evict, EvictionCause, ObjectRef, Sample, Text, Time};
use basalt_cluster::{Clock, Observer};
use build::{Builder, geometric};
use prometheus::{Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Registry, TextEncoder};
pub(crate) use samples::{Exposure, names_a_job};
use stages::StageMetrics;

pub(crate) struct Metrics {
    registry: Registry,
    pub(crate) stages: StageMetrics,
    pub(crate) shadow: ShadowMetrics,
    pub(crate) leader: IntGauge,
    pub(crate) failed_binds: IntCounter,
    pub(crate) failed_evictions: IntCounter,
    pub(crate) rejected_pods: IntCounter,
    policy_reloads: IntCounterVec,
    policy_valid: IntGauge,
    job_age: Histogram,
    /// At each of [`POD_STAGES`].
    pod_age: [Histogram; 3],
    bind_duration: Histogram,
    binds: IntCounter,
    pod_start: HistogramVec,
    /// The queues that exist, each with the quotas for which it has a series of `pod_start`. A late bind cannot
    /// revive the series of a deleted queue.
    queues: Mutex<HashMap<Text, HashSet<Text>>>,
    default_queue: Text,
    preemption_attempts: IntCounter,
    preemption_victims: IntGauge,
    eviction_transactions: IntCounterVec,
    evictions: IntCounterVec,
    api_errors: IntCounterVec,
    dropped_events: IntCounter,
}

pub(crate) struct ShadowMetrics {
    pub(crate) startable_jobs: IntGauge,
    pub(crate) evictions: IntGaugeVec,
    pub(crate) violations: IntCounter,
}

const POD_STAGES: [&str; 3] = ["Assumed", "PreBound", "Bound"];

impl Metrics {
    pub(crate) fn new(default_queue: Text, shadow: bool) -> prometheus::Result<Self> {
        let make = Builder::default();
        let pod_age = make.histograms(
            "volcano_task_scheduling_latency_milliseconds",
            "A pod's age when it reaches a stage",
            &["stage"],
            geometric(50.0, 60_000.0, 30),
        )?;
        let request_duration = make.histograms(
            "volcano_scheduling_stage_duration_milliseconds",
            "How long a stage takes for one pod",
            &["stage"],
            geometric(0.1, 500.0, 20),
        )?;
        let binds = make.counters("basalt_binds_total", "Binds, by how they ended", &["result"])?;
        let unlisted = Builder::default();
        let metrics = Self {
            stages: StageMetrics::new(&make)?,
            shadow: ShadowMetrics::new(if shadow { &make } else { &unlisted })?,
            leader: make.gauge("basalt_leader", "Whether this replica is the one that schedules")?,
            failed_binds: binds.with_label_values(&["failed"]),
            failed_evictions: make.counter("basalt_eviction_failures_total", "Evictions that were refused")?,
            rejected_pods: make.counter("basalt_kubelet_rejections_total", "Bound pods that their kubelet refused")?,
            policy_reloads: make.counters("basalt_policy_reloads_total", "Changes of the policy file", &["result"])?,
            policy_valid: make.gauge("basalt_policy_valid", "Whether the policy file, as it is now, is in force")?,
            job_age: make.histogram(
                "volcano_e2e_job_scheduling_latency_milliseconds",
                "A job's age when one of its pods is placed",
                geometric(100.0, 120_000.0, 30),
            )?,
            pod_age: POD_STAGES.map(|stage| pod_age.with_label_values(&[stage])),
            bind_duration: request_duration.with_label_values(&["Bind"]),
            binds: binds.with_label_values(&["bound"]),
            pod_start: make.histograms(
                "basalt_pod_start_seconds",
                "The time from a pod's creation to its bind",
                &["queue", "quota"],
                vec![1.0, 2.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 1800.0, 3600.0, 14_400.0, 86_400.0],
            )?,
            queues: Mutex::default(),
            default_queue,
            preemption_attempts: make
                .counter("volcano_total_preemption_attempts", "Pods for which others had to go")?,
            preemption_victims: make.gauge("volcano_pod_preemption_victims", "Victims in the last cycle with any")?,
            eviction_transactions: make.counters(
                "volcano_eviction_transactions_total",
                "Cycles in which an action evicted",
                &["action"],
            )?,
            evictions: make.counters("basalt_evictions_total", "Pods that were evicted", &["cause"])?,
            api_errors: make.counters("basalt_api_errors_total", "Requests that failed", &["verb", "code"])?,
            dropped_events: make.counter("basalt_events_dropped_total", "Kubernetes events that were not written")?,
            registry: make.registry,
        };
        // A counter must be seen at zero for its first rise to count.
        for cause in EvictionCause::ALL {
            metrics.evictions.with_label_values(&[cause.as_str()]);
            metrics.eviction_transactions.with_label_values(&[cause.as_str()]);
        }
        for result in ["applied", "refused"] {
            metrics.policy_reloads.with_label_values(&[result]);
        }
        metrics.policy_valid.set(1);
        Ok(metrics)
    }

    pub(crate) fn render(&self, samples: Vec<Sample>) -> prometheus::Result<String> {
        let mut families = self.registry.gather();
        families.extend(samples::families(samples));
        TextEncoder::new().encode_to_string(&families)
    }

    pub(crate) fn policy_changed(&self, applied: bool) {
        self.policy_reloads.with_label_values(&[if applied { "applied" } else { "refused" }]).inc();
        self.policy_valid.set(applied.into());
    }

    /// Counts one cycle's decisions.
    pub(crate) fn decided(&self, decisions: &[Decision], now: Time) {
        let (mut causes, mut claimants, mut victims) = (HashSet::new(), HashSet::new(), 0);
        let [assumed, ..] = &self.pod_age;
        for decision in decisions {
            match decision {
                Decision::Bind(bind) => {
                    assumed.observe(millis(now.since(bind.pod_created)));
                    self.job_age.observe(millis(now.since(bind.job_created)));
                }
                Decision::Evict(evict) => {
                    causes.insert(evict.cause);
                    claimants.extend(&evict.claimant);
                    victims += i64::from(evict.claimant.is_some());
                }
                _ => {}
            }
        }
        for cause in causes {
            self.eviction_transactions.with_label_values(&[cause.as_str()]).inc();
        }
        if victims > 0 {
            self.preemption_attempts.inc_by(claimants.len() as u64);
            self.preemption_victims.set(victims);
        }
    }

    pub(crate) fn queue_exists(&self, name: &Text) {
        self.queues().entry(name.clone()).or_default();
    }

    pub(crate) fn queue_deleted(&self, name: &Text) {
        for quota in self.queues().remove(name).unwrap_or_default() {
            let _ = self.pod_start.remove_label_values(&[name.as_str(), &quota]);
        }
    }

    pub(crate) fn quota_deleted(&self, quota: &ObjectRef) {
        let full_name = quota.to_string();
        for (queue, quotas) in self.queues().iter_mut() {
            for label in quotas.extract_if(|label| *label == quota.name || *label == full_name) {
                let _ = self.pod_start.remove_label_values(&[queue.as_str(), &label]);
            }
        }
    }

    pub(crate) fn forget_queues(&self) {
        self.queues().clear();
        self.pod_start.reset();
    }

    fn queues(&self) -> MutexGuard<'_, HashMap<Text, HashSet<Text>>> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ShadowMetrics {
    fn new(make: &Builder) -> prometheus::Result<Self> {
        Ok(Self {
            startable_jobs: make.gauge("basalt_shadow_startable_jobs", "Waiting jobs that basalt would start")?,
            evictions: make.gauges("basalt_shadow_evictions", "Pods that basalt would evict", &["cause"])?,
            violations: make.counter("basalt_shadow_violations_total", "Others' binds that broke a constraint")?,
        })
    }
}

impl Observer for Metrics {
    fn request_failed(&self, verb: &'static str, status: Option<u16>) {
        let code = status.map_or_else(|| "none".to_owned(), |status| status.to_string());
        self.api_errors.with_label_values(&[verb, &code]).inc();
    }

    fn bound(&self, bind: &Bind, took: Duration) {
        let age = Clock::wall().since(bind.pod_created);
        let [_, sent, bound] = &self.pod_age;
        sent.observe(millis(age.saturating_sub(took)));
        bound.observe(millis(age));
        self.bind_duration.observe(millis(took));
        self.binds.inc();
        let mut queues = self.queues();
        if bind.queue == self.default_queue || queues.contains_key(&bind.queue) {
            queues.entry(bind.queue.clone()).or_default().insert(bind.quota.clone());
            self.pod_start.with_label_values(&[bind.queue.as_str(), &bind.quota]).observe(age.as_secs_f64());
        }
    }

    fn evicted(&self, evict: &Evict) {
        self.evictions.with_label_values(&[evict.cause.as_str()]).inc();
    }

    fn event_dropped(&self) {
        self.dropped_events.inc();
    }
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

#[cfg(test)]
mod tests {
    use basalt_api::Kind;

    use super::*;

    #[test]
    fn a_deleted_queues_series_go_and_stay_gone() {
        let metrics = Metrics::new("default".into(), false).unwrap();
        let has_series = || metrics.render(Vec::new()).unwrap().contains(r#"queue="team""#);
        let bind = Bind {
            annotations: Default::default(),
            pod: ObjectRef::named(Kind::Pod, "ns", "pod"),
            node: "node".into(),
            job: "job".into(),
            queue: "team".into(),
            quota: "research".into(),
            pod_created: Time::EPOCH,
            job_created: Time::EPOCH,
        };
        metrics.queue_exists(&bind.queue);
        metrics.bound(&bind, Duration::ZERO);
        assert!(has_series());
        metrics.quota_deleted(&ObjectRef::named(Kind::ElasticQuota, "ns", "research"));
        assert!(!has_series());
        metrics.bound(&bind, Duration::ZERO);
        metrics.queue_deleted(&bind.queue);
        metrics.bound(&bind, Duration::ZERO);
        assert!(!has_series());
    }

    #[test]
    fn samples_are_grouped_typed_and_escaped() {
        let sample = |name, job: &str| Sample { name, help: "Help", labels: vec![("job", job.to_owned())], value: 2.0 };
        let samples = vec![sample("share", "a"), sample("retries_total", "a"), sample("share", "\"b\"\n")];
        let page = Metrics::new("default".into(), false).unwrap().render(samples).unwrap();
        assert!(page.contains("# TYPE retries_total counter\nretries_total{job=\"a\"} 2\n"), "{page}");
        assert!(page.contains("# TYPE share gauge\nshare{job=\"a\"} 2\nshare{job=\"\\\"b\\\"\\n\"} 2\n"), "{page}");
    }
}
