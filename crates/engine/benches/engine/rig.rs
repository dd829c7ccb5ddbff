//! An engine, a stopwatch, and a cluster that answers at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use basalt_api::{Bind, Decision, Event, Evict, Object, Outcome, Pod, Policy, Time};
use basalt_engine::{DEFAULT_POLICY, Engine, Settings};
use basalt_testkit::Manifest;

pub(crate) struct Rig {
    pub(crate) engine: Engine,
    pub(crate) now: Time,
    pub(crate) rng: fastrand::Rng,
    /// How many pods have been added.
    pub(crate) pods: usize,
    /// The time spent taking in events.
    pub(crate) ingest: Duration,
}

#[derive(Default)]
pub(crate) struct Run {
    /// The time spent in cycles until the last bind or eviction.
    pub(crate) took: Duration,
    /// The same until the first.
    pub(crate) first: Duration,
    /// The time spent in all cycles, telling the pods that wait included.
    pub(crate) in_all: Duration,
    /// The longest cycle, which is how long a pod that arrives meanwhile waits at most.
    pub(crate) longest: Duration,
    pub(crate) binds: Vec<Bind>,
    pub(crate) evictions: Vec<Evict>,
}

impl Rig {
    pub(crate) fn new() -> Self {
        let engine = Engine::new(&Policy::parse("shipped", DEFAULT_POLICY).unwrap(), Settings::default()).unwrap();
        Self { engine, now: Time(1_800_000_000_000), rng: fastrand::Rng::with_seed(7), pods: 0, ingest: Duration::ZERO }
    }

    pub(crate) fn reload(&mut self, policy: &str) {
        self.engine.reload(&Policy::parse("policy", policy).unwrap()).unwrap();
    }

    pub(crate) fn add(&mut self, manifest: Manifest) {
        self.add_object(manifest.decode());
    }

    pub(crate) fn add_pod(&mut self, pod: Pod) {
        self.pods += 1;
        self.add_object(Object::Pod(Arc::new(pod)));
    }

    pub(crate) fn apply(&mut self, event: Event) {
        let start = Instant::now();
        self.engine.apply(event);
        self.ingest += start.elapsed();
    }

    /// Runs cycles until there is nothing left to do at the present time.
    pub(crate) fn settle(&mut self) -> Run {
        let mut run = Run::default();
        loop {
            let start = Instant::now();
            let decisions = self.engine.cycle(self.now);
            run.in_all += start.elapsed();
            run.longest = run.longest.max(start.elapsed());
            let is_quiet = !decisions.iter().any(|decision| matches!(decision, Decision::Evict(_)));
            for decision in decisions {
                match decision {
                    Decision::Bind(bind) => {
                        self.engine.settle(Outcome::Bound { pod: bind.pod.clone() });
                        run.binds.push(bind);
                    }
                    Decision::Evict(evict) => {
                        self.apply(Event::Deleted(evict.pod.clone()));
                        run.evictions.push(evict);
                    }
                    _ => continue,
                }
                run.took = run.in_all;
                run.first = if run.first.is_zero() { run.in_all } else { run.first };
            }
            if is_quiet && self.engine.next_wake().is_none_or(|wake| wake > self.now) {
                return run;
            }
        }
    }

    fn add_object(&mut self, mut object: Object) {
        let metadata = object.metadata_mut();
        metadata.uid = format!("{:036x}", self.rng.u128(..)).into();
        metadata.creation_timestamp = Some(self.now);
        self.apply(Event::Applied(object));
    }
}

/// A line of `/proc/self/status`, or 0 where there is none.
pub(crate) fn memory_mib(field: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib = status.lines().find(|line| line.starts_with(field)).and_then(|line| line.split_whitespace().nth(1));
    kib.map_or(0, |kib| kib.parse::<u64>().unwrap() / 1024)
}
