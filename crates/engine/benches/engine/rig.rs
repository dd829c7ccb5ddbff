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
#[expect(clippy::vec_box, reason = "the decisions are kept as the engine made them")]
pub(crate) struct Run {
    /// The time spent in cycles until the last bind or eviction.
    pub(crate) took: Duration,
    /// The same until the first.
    pub(crate) first: Duration,
    /// The time spent in all cycles, telling the pods that wait included.
    pub(crate) in_all: Duration,
    /// The first cycle, which gives each job that has arrived its first try.
    pub(crate) opening: Duration,
    /// The longest that a bystander has waited, had it come just as the cycle before its own began.
    pub(crate) longest_wait: Duration,
    pub(crate) binds: Vec<Box<Bind>>,
    pub(crate) evictions: Vec<Box<Evict>>,
}

impl Rig {
    pub(crate) fn new() -> Self {
        let engine = Engine::new(&Policy::parse("shipped", DEFAULT_POLICY).unwrap(), Settings::default()).unwrap();
        Self {
            engine,
            now: Time::from_millis(1_800_000_000_000),
            rng: fastrand::Rng::with_seed(7),
            pods: 0,
            ingest: Duration::ZERO,
        }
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
        self.settle_beside(None)
    }

    /// The same, while a copy of the bystander arrives before every cycle but the first. Each must be bound at once.
    pub(crate) fn settle_beside(&mut self, bystander: Option<&Pod>) -> Run {
        let (mut run, mut last_cycle) = (Run::default(), Duration::ZERO);
        for cycle in 0.. {
            let mut waiting = bystander.filter(|_| cycle > 0).map(|pod| pod.metadata.name.clone());
            if let Some(pod) = bystander.filter(|_| cycle > 0) {
                self.add_object(Object::Pod(Arc::new(pod.clone())));
            }
            let start = Instant::now();
            let decisions = self.engine.cycle(self.now);
            let took = start.elapsed();
            run.in_all += took;
            if cycle == 0 {
                run.opening = took;
            } else {
                run.longest_wait = run.longest_wait.max(std::mem::replace(&mut last_cycle, took) + took);
            }
            let is_quiet = !decisions.iter().any(|decision| matches!(decision, Decision::Evict(_)));
            for decision in decisions {
                match decision {
                    Decision::Bind(bind) if waiting.take_if(|name| *name == bind.pod.name).is_some() => {
                        self.apply(Event::Deleted(bind.pod));
                        continue;
                    }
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
            assert_eq!(waiting, None, "a pod that fits had to wait");
            if is_quiet && self.engine.next_wake().is_none_or(|wake| wake > self.now) {
                break;
            }
        }
        run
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
