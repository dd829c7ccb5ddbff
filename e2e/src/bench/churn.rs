//! One scheduler's run on a full cluster, where urgent pods come and go at a steady rate and evict a job that fills
//! all other room.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::binds::Binds;
use super::contender::Contender;
use super::table::{Figure, percentile};
use super::usage::{cpu_seconds, peak_mib, settled_writes};
use super::workload::open_default_queue;
use crate::kinds::{POD, POD_GROUP};
use crate::manifests::{group, node, pod, priority_class};
use crate::{Api, ControlPlane, Manifest, eventually, text};

const PODS_PER_NODE: usize = 8;
const POD_CPUS: u32 = 8;
const ARRIVAL_PERIOD: Duration = Duration::from_millis(50);
const URGENT_RUN_TIME: Duration = Duration::from_secs(5);
const FILLER: &str = "filler";

pub(super) struct Churn {
    pub(super) nodes: usize,
    pub(super) arrivals: usize,
}

impl Churn {
    pub(super) fn measure(&self, contender: &Contender, plane: &ControlPlane) -> Result<Vec<Figure>> {
        let (api, slots) = (&plane.api, self.nodes * PODS_PER_NODE);
        self.create_cluster(api)?;
        let binds = Binds::watch(api)?;
        let process = contender.start(plane)?.context("the bare client cannot choose victims")?;
        for bound in 0..slots {
            binds
                .next()
                .with_context(|| format!("{bound} of {slots} pods were bound\n{}", contender.log_tail(plane)))?;
        }
        let (writes_before, cpu_before) = (settled_writes(plane)?, cpu_seconds(process.id())?);

        let mut load =
            Load { api, binds, waiting: HashMap::new(), running: VecDeque::new(), waits: Vec::new(), writes: 0 };
        let started = Instant::now();
        for round in 0..self.arrivals {
            sleep((started + ARRIVAL_PERIOD * round as u32).saturating_duration_since(Instant::now()));
            load.play(round, slots + round)?;
        }
        while !load.waiting.is_empty() {
            let failure = || format!("{} urgent pods still wait\n{}", load.waiting.len(), contender.log_tail(plane));
            let bind = load.binds.next().with_context(failure)?;
            load.note(bind);
        }
        let writes = settled_writes(plane)?.saturating_sub(writes_before + load.writes);
        let cpu = cpu_seconds(process.id())? - cpu_before;
        let fillers = api.list(POD)?.iter().filter(|pod| text(pod, "/metadata/name").starts_with(FILLER)).count();
        let evictions = slots + self.arrivals - fillers;
        ensure!(evictions > 0, "nothing was evicted\n{}", contender.log_tail(plane));

        let count = self.arrivals as f64;
        Ok(vec![
            Figure::new("Start p50 ms", 0, percentile(&load.waits, 50)),
            Figure::new("Start p99 ms", 0, percentile(&load.waits, 99)),
            Figure::new("Evictions/arrival", 2, evictions as f64 / count),
            Figure::new("Writes/arrival", 1, writes as f64 / count),
            Figure::new("CPU ms/arrival", 2, cpu * 1000.0 / count),
            Figure::new("Peak MiB", 0, peak_mib(process.id())?),
        ])
    }

    fn create_cluster(&self, api: &Api) -> Result<()> {
        open_default_queue(api)?;
        api.create_each([priority_class("urgent", 1000), group(FILLER, 1)])?;
        // Admission takes a moment to learn of the class.
        eventually(|| {
            api.call("POST", &format!("{}?dryRun=All", POD.path(Some("default"))), Some(&urgent("trial").json))
        })?;
        let nodes = (0..self.nodes).map(|index| node(&format!("node-{index}"), POD_CPUS * PODS_PER_NODE as u32));
        api.create_all(&nodes.chain((0..self.nodes * PODS_PER_NODE).map(filler)).collect::<Vec<_>>())
    }
}

struct Load<'a> {
    api: &'a Api,
    binds: Binds,
    /// The urgent pods, with when each was created or bound.
    waiting: HashMap<String, Instant>,
    running: VecDeque<(String, Instant)>,
    /// In milliseconds.
    waits: Vec<f64>,
    /// Our own, which are not the scheduler's.
    writes: u64,
}

impl Load<'_> {
    /// An urgent pod arrives, those that have had their time end, and the filler makes up for one victim.
    fn play(&mut self, round: usize, next_filler: usize) -> Result<()> {
        let name = format!("urgent-{round}");
        self.api.create(&group(&name, 1).spec(json!({"priorityClassName": "urgent"})))?;
        self.waiting.insert(name.clone(), Instant::now());
        self.api.create(&urgent(&name))?;
        while let Some(bind) = self.binds.try_next() {
            self.note(bind);
        }
        self.api.create(&filler(next_filler))?;
        self.writes += 3;
        while let Some((name, _)) = self.running.pop_front_if(|(_, bound)| bound.elapsed() >= URGENT_RUN_TIME) {
            self.api.delete(POD, &name)?;
            self.api.delete(POD_GROUP, &name)?;
            self.writes += 2;
        }
        Ok(())
    }

    fn note(&mut self, (name, bound): (String, Instant)) {
        if let Some(created) = self.waiting.remove(&name) {
            self.waits.push(bound.duration_since(created).as_secs_f64() * 1000.0);
            self.running.push_back((name, bound));
        }
    }
}

/// With no grace period a victim goes at once, so no kubelet is needed.
fn short_lived(name: &str) -> Manifest {
    pod(name, POD_CPUS).spec(json!({"terminationGracePeriodSeconds": 0}))
}

fn filler(index: usize) -> Manifest {
    short_lived(&format!("{FILLER}-{index}")).in_group(FILLER)
}

fn urgent(name: &str) -> Manifest {
    short_lived(name).in_group(name).spec(json!({"priorityClassName": "urgent"}))
}

impl fmt::Display for Churn {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { nodes, arrivals } = self;
        write!(out, "{arrivals} urgent pods, one every {ARRIVAL_PERIOD:?}, on {nodes} full nodes")
    }
}
