//! Filters and scores nodes by what their kubelet would do with the pod.

use std::cmp::Reverse;

use basalt_model::{Model, Node, Qos, TaskId, fingerprint};
use basalt_session::{Classify, Horizon, PreFilter, Probe, Probes, Reason, Role, Scoring, Verdict};

use crate::kubelet::{Cpus, Demand, Policy, admit};
use crate::ledger::{Layout, Ledger};
use crate::plugin::NumaAware;
use crate::{NAME, NUMATOPOLOGY, POLICY};

const FULL_MARKS: f64 = 100.0;

/// The kubelet aligns nothing for a pod that is not Guaranteed.
fn named_policy(model: &Model, task: TaskId) -> Option<&str> {
    let pod = &model.tasks[task].template;
    pod.annotations.get(POLICY).filter(|_| pod.sizing.qos == Qos::Guaranteed)
}

impl PreFilter for NumaAware {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, horizon: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let (named, demand) =
            (named_policy(model, task).unwrap_or_default(), self.pods.get(&task).map(|pod| &pod.demand));
        let Some(policy) = Policy::parse(named) else {
            let text = format!("{POLICY} is {named:.100?}, not none, best-effort, restricted or single-numa-node");
            return Verdict::Never(Reason::text(NAME, text));
        };
        if demand.is_none() && policy == Policy::None {
            return Verdict::Fits;
        }
        if let Some(error) = model.objects.unlistable(NUMATOPOLOGY) {
            return Verdict::Never(Reason::naming(NAME, "the nodes' Numatopologies cannot be listed: {}", error));
        }
        probes.add(Alignment { plugin: self, model, demand, policy, horizon });
        Verdict::Fits
    }
}

impl Classify for NumaAware {
    fn class_of(&self, model: &Model, task: TaskId) -> Option<u64> {
        let class = (named_policy(model, task), self.pods.get(&task).map(|pod| &pod.demand));
        (class != (None, None)).then(|| fingerprint(class))
    }
}

struct Alignment<'a> {
    plugin: &'a NumaAware,
    model: &'a Model,
    demand: Option<&'a Demand>,
    /// The one that the pod insists on.
    policy: Policy,
    horizon: Horizon,
}

impl Alignment<'_> {
    fn layout(&self, ledger: &Ledger, node: &Node) -> Layout {
        ledger.layout(&self.plugin.residents(self.model, node), self.horizon)
    }

    fn admit(&self, ledger: &Ledger, free: &[u32]) -> Option<Cpus> {
        let Some(demand) = self.demand else { return Some(Cpus::new()) };
        admit(demand, ledger.report.policy, &ledger.report.sizes, free)
    }
}

impl Probe for Alignment<'_> {
    fn key(&self) -> u64 {
        fingerprint((self.demand, self.policy, self.horizon))
    }

    fn role(&self) -> Role {
        Role::Shared
    }

    fn check(&self, node: &Node) -> Verdict {
        let never = |text| Verdict::Never(Reason::fixed(NAME, text));
        if self.plugin.unreadable.contains(&node.name) {
            return never("node(s) had a Numatopology that cannot be read");
        }
        let ledger = self.plugin.ledgers.get(&node.name);
        if self.policy != Policy::None && ledger.is_none_or(|ledger| ledger.report.policy != self.policy) {
            return never("node(s) didn't have the static CPU policy and the pod's topology policy");
        }
        let Some(ledger) = ledger else { return Verdict::Fits };
        let Layout { free, held } = self.layout(ledger, node);
        if self.admit(ledger, &free).is_some() {
            Verdict::Fits
        } else if self.admit(ledger, &ledger.report.unreserved).is_none() {
            never("node(s) had NUMA nodes that are too small for the pod's CPUs")
        } else {
            let reason = Reason::fixed(NAME, "node(s) had too few free CPUs within their NUMA nodes");
            Verdict::full(reason, self.horizon, || held.into_iter().map(|(task, _)| task).collect())
        }
    }

    /// The pods of each cell.
    fn alternatives(&self, node: &Node) -> Vec<Vec<TaskId>> {
        let Some(ledger) = self.plugin.ledgers.get(&node.name).filter(|_| self.demand.is_some()) else {
            return Vec::new();
        };
        let Layout { free, mut held } = self.layout(ledger, node);
        let of_cell = |cell: usize| {
            held.sort_by_key(|(task, cpus)| (Reverse(cpus[cell]), *task));
            held.iter().filter(|(_, cpus)| cpus[cell] > 0).map(|(task, _)| *task).collect()
        };
        (0..free.len()).map(of_cell).collect()
    }

    fn scoring(&self) -> Scoring {
        if self.policy == Policy::None || self.demand.is_none() {
            return Scoring::None;
        }
        let normalise = |cells: f64, _, most: f64| FULL_MARKS - (FULL_MARKS * cells / most).floor();
        Scoring::Relative { weight: self.plugin.weight, normalise }
    }

    /// How many cells the pod would use.
    fn score(&self, node: &Node) -> f64 {
        let ledger = self.plugin.ledgers.get(&node.name);
        let held = ledger.and_then(|ledger| self.admit(ledger, &self.layout(ledger, node).free));
        held.map_or(f64::NAN, |cpus| cpus.iter().filter(|cpus| **cpus > 0).count() as f64)
    }
}
