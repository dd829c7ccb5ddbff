//! Gangs that come and go, and the owner that replaces their evicted pods.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use basalt_e2e::kinds::{POD, POD_GROUP};
use basalt_e2e::manifests::{group, members};
use basalt_e2e::{Api, Json, Refusal, text};
use serde_json::json;

use crate::lab::node_of;

pub(super) const URGENT: &str = "urgent";

/// Enough to keep the cluster full, with some gangs waiting.
const GANGS_AT_ONCE: usize = 12;

pub(super) struct Workload {
    api: Api,
    random: fastrand::Rng,
    gangs: Vec<Gang>,
    pub(super) submitted: usize,
}

struct Gang {
    name: String,
    size: usize,
    cpus: u32,
    priority_class: Option<&'static str>,
    run_time: Duration,
    has_group: bool,
    whole_since: Option<Instant>,
    finished: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    /// Gangs arrive and finish.
    Churn,
    /// None arrives and none finishes.
    Hold,
    /// None arrives.
    Drain,
}

impl Workload {
    pub(super) fn new(api: &Api, seed: u64) -> Self {
        Self { api: api.clone(), random: fastrand::Rng::with_seed(seed), gangs: Vec::new(), submitted: 0 }
    }

    /// Brings the cluster in line with the gangs. What fails, as when the API server is down, is tried next time.
    pub(super) fn step(&mut self, pace: Pace) -> Result<()> {
        while pace == Pace::Churn && self.gangs.len() < GANGS_AT_ONCE {
            self.submitted += 1;
            self.gangs.push(Gang {
                name: format!("gang{}", self.submitted),
                size: self.random.usize(1..=6),
                cpus: self.random.u32(1..=3),
                priority_class: (self.random.u8(..5) == 0).then_some(URGENT),
                run_time: Duration::from_millis(self.random.u64(500..2500)),
                has_group: false,
                whole_since: None,
                finished: false,
            });
        }
        let pods = self.pods()?;
        for gang in &mut self.gangs {
            let whole = gang.running(&pods) == gang.size;
            gang.whole_since = whole.then(|| gang.whole_since.unwrap_or_else(Instant::now));
            gang.finished |=
                pace != Pace::Hold && gang.whole_since.is_some_and(|since| since.elapsed() > gang.run_time);
            if gang.finished { gang.remove(&self.api)? } else { gang.submit(&self.api, &pods)? }
        }
        self.gangs.retain(|gang| !gang.finished);
        Ok(())
    }

    pub(super) fn check_no_gang_is_half_bound(&self) -> Result<()> {
        let pods = self.pods()?;
        for gang in &self.gangs {
            let running = gang.running(&pods);
            ensure!(
                running == 0 || running == gang.size,
                "{} has {running} of its {} pods bound",
                gang.name,
                gang.size
            );
        }
        Ok(())
    }

    pub(super) fn check_all_have_run(&self) -> Result<()> {
        let left: Vec<_> = self.gangs.iter().map(|gang| &gang.name).collect();
        ensure!(left.is_empty(), "these gangs have not run: {left:?}");
        Ok(())
    }

    fn pods(&self) -> Result<BTreeMap<String, Json>> {
        Ok(self.api.list(POD)?.into_iter().map(|pod| (text(&pod, "/metadata/name").to_owned(), pod)).collect())
    }
}

impl Gang {
    fn running(&self, pods: &BTreeMap<String, Json>) -> usize {
        let own = (0..self.size).filter_map(|index| pods.get(&format!("{}-{index}", self.name)));
        own.filter(|pod| node_of(pod).is_some() && pod["metadata"]["deletionTimestamp"].is_null()).count()
    }

    /// An evicted pod comes back under its old name.
    fn submit(&mut self, api: &Api, pods: &BTreeMap<String, Json>) -> Result<()> {
        let priority = json!({"priorityClassName": self.priority_class});
        if !self.has_group {
            Refusal::allow(409, api.create(&group(&self.name, self.size).spec(priority.clone())))?;
            self.has_group = true;
        }
        let missing = members(&self.name, self.size, self.cpus).filter(|pod| !pods.contains_key(pod.name()));
        api.create_each(missing.map(|pod| pod.spec(priority.clone())))
    }

    fn remove(&self, api: &Api) -> Result<()> {
        for pod in members(&self.name, self.size, self.cpus) {
            Refusal::allow(404, api.delete(POD, pod.name()))?;
        }
        Refusal::allow(404, api.delete(POD_GROUP, &self.name))
    }
}
