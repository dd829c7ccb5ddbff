//! One node's free CPUs: its report, corrected for the pods that have come and gone since.

use basalt_api::Text;
use basalt_model::{Task, TaskId};
use basalt_session::Horizon;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::kubelet::{Cpus, Demand, Policy, admit};
use crate::report::Report;

/// Written with the bind, so that a new leader knows what the report does not show yet.
pub(crate) const PREDICTION: &str = "basalt.sh/numa-cpus";

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Prediction {
    /// By cell.
    pub(crate) cpus: Vec<u32>,
    /// The report's list of free CPUs at the bind. While the report has the same, it does not show the pod.
    pub(crate) free: Text,
}

/// A pod on the node that has CPUs of its own.
pub(crate) struct Resident<'a> {
    pub(crate) id: TaskId,
    pub(crate) task: &'a Task,
    pub(crate) demand: &'a Demand,
    pub(crate) prediction: Option<&'a Prediction>,
}

#[derive(Clone)]
pub(crate) struct Ledger {
    pub(crate) report: Report,
    /// By UID, the pods that the report shows as holding CPUs. One that has left since stays here.
    shown: FxHashMap<Text, Holding>,
}

#[derive(Clone)]
struct Holding {
    cpus: Cpus,
    /// The report does not name the pod, and its CPUs could be in another cell.
    is_guess: bool,
}

/// The free CPUs, and those of each resident.
pub(crate) struct Layout {
    pub(crate) free: Cpus,
    pub(crate) held: Vec<(TaskId, Cpus)>,
}

impl Ledger {
    /// `residents` come in the order of their admission.
    pub(crate) fn new(report: Report, residents: &[Resident<'_>], earlier: Option<&Self>) -> Self {
        let mut unnamed = less(&report.unreserved, &report.free);
        for cpus in report.pods.values() {
            unnamed = less(&unnamed, cpus);
        }
        let mut ledger = Self { report, shown: FxHashMap::default() };
        for uid in earlier.into_iter().flat_map(|earlier| earlier.shown.keys()) {
            ledger.recognise(uid);
        }
        for resident in residents.iter().filter(|resident| resident.task.is_bound()) {
            if !ledger.recognise(&resident.task.uid)
                && let Some(holding) = ledger.find_among(&unnamed, resident)
            {
                unnamed = less(&unnamed, &holding.cpus);
                ledger.shown.insert(resident.task.uid.clone(), holding);
            }
        }
        ledger
    }

    /// Says whether the report names the pod.
    pub(crate) fn recognise(&mut self, uid: &Text) -> bool {
        let Some(cpus) = self.report.pods.get(uid) else { return false };
        self.shown.insert(uid.clone(), Holding { cpus: cpus.clone(), is_guess: false });
        true
    }

    /// The pod's part of the CPUs that are taken by nobody whom the report names.
    fn find_among(&self, unnamed: &[u32], resident: &Resident<'_>) -> Option<Holding> {
        if resident.prediction.is_some_and(|prediction| prediction.free == self.report.free_list) {
            return None;
        }
        let is_there = |cpus: &Cpus| cpus.iter().zip(unnamed).all(|(held, taken)| held <= taken);
        if let Some(cpus) = self.predicted(resident).filter(is_there) {
            return Some(Holding { cpus, is_guess: false });
        }
        let within = |cpus: &[u32]| admit(resident.demand, self.report.policy, &self.report.sizes, cpus);
        let cpus = within(unnamed)?;
        let elsewhere: Cpus =
            cpus.iter().zip(unnamed).map(|(held, taken)| if *held > 0 { 0 } else { *taken }).collect();
        Some(Holding { cpus, is_guess: within(&elsewhere).is_some() })
    }

    fn predicted(&self, resident: &Resident<'_>) -> Option<Cpus> {
        let cpus = &resident.prediction.filter(|_| resident.task.is_bound())?.cpus;
        (cpus.len() == self.report.sizes.len()).then(|| Cpus::from_slice(cpus))
    }

    /// `residents` come in the order of their admission.
    pub(crate) fn layout(&self, residents: &[Resident<'_>], horizon: Horizon) -> Layout {
        let Report { policy, sizes, free, unreserved, .. } = &self.report;
        let mut layout = Layout { free: free.clone(), held: Vec::new() };
        for (uid, holding) in &self.shown {
            match residents.iter().find(|resident| resident.task.uid == *uid) {
                Some(resident) => layout.held.push((resident.id, holding.cpus.clone())),
                // Nobody is bound on a guess. The next report tells.
                None if holding.is_guess && horizon == Horizon::Now => {}
                None => {
                    for (cell, free) in layout.free.iter_mut().enumerate() {
                        *free = (*free + holding.cpus[cell]).min(unreserved[cell]);
                    }
                }
            }
        }
        for resident in residents.iter().filter(|resident| !self.shown.contains_key(&resident.task.uid)) {
            let under = |policy| admit(resident.demand, policy, sizes, &layout.free);
            let cpus = self.predicted(resident).or_else(|| under(*policy)).or_else(|| under(Policy::BestEffort));
            // A pod that does not fit waits for others to leave, and what is free is promised to it.
            let cpus = cpus.unwrap_or_else(|| layout.free.clone());
            layout.free = less(&layout.free, &cpus);
            layout.held.push((resident.id, cpus));
        }
        layout
    }
}

fn less(cpus: &[u32], taken: &[u32]) -> Cpus {
    cpus.iter().zip(taken).map(|(cpus, taken)| cpus.saturating_sub(*taken)).collect()
}
