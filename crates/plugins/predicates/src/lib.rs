//! Filters that equal kube-scheduler's.

mod affinity;
pub mod node_rules;
mod ports;
mod spread;
pub mod topology_counts;

use basalt_api::PolicyError;
use basalt_model::{Change, Model, Node, Shape, TaskId};
use basalt_session::{
    EventHandler, Filter, Horizon, Outbox, Plugin, PreFilter, Probes, Reason, Registration, Setup, Verdict,
};

use crate::topology_counts::TopologyCounts;

const NAME: &str = "predicates";

pub const PLUGINS: &[Registration] = &[Registration::new(&[NAME], build)];

struct Predicates {
    node_affinity: bool,
    taints: bool,
    ports: bool,
    affinity: Option<TopologyCounts<affinity::Stance>>,
    spread: Option<TopologyCounts<spread::Bounds>>,
}

fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let enabled = |key| setup.arguments.boolean(key, true);
    // Verdicts are always cached, and the cache changes no answer.
    enabled("predicate.CacheEnable")?;
    Ok(Box::new(Predicates {
        node_affinity: enabled("predicate.NodeAffinityEnable")?,
        taints: enabled("predicate.TaintTolerationEnable")?,
        ports: enabled("predicate.NodePortsEnable")?,
        affinity: enabled("predicate.PodAffinityEnable")?.then(|| TopologyCounts::new(affinity::rules)),
        spread: enabled("predicate.PodTopologySpreadEnable")?.then(|| TopologyCounts::new(spread::rules)),
    }))
}

basalt_session::plugin!(Predicates);

impl EventHandler for Predicates {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        self.affinity.iter_mut().for_each(|counts| counts.observe(model, change, out));
        self.spread.iter_mut().for_each(|counts| counts.observe(model, change, out));
    }
}

impl Filter for Predicates {
    fn filter_reads_requests(&self) -> bool {
        false
    }

    fn accepts(&self, shape: &Shape, node: &Node) -> Result<(), Reason> {
        if node.spec.cordoned && !node_rules::tolerates_cordon(&shape.tolerations) {
            return Err(Reason::fixed(NAME, "node(s) were unschedulable"));
        }
        if self.taints
            && let Some(taint) = node_rules::barring_taint(&shape.tolerations, node)
        {
            return Err(Reason::naming(NAME, "node(s) had untolerated taint {}", taint.key.clone()));
        }
        if self.node_affinity && !node_rules::selects(&shape.node_selector, shape.node_affinity.required.as_ref(), node)
        {
            return Err(Reason::fixed(NAME, "node(s) didn't match Pod's node affinity/selector"));
        }
        Ok(())
    }
}

impl PreFilter for Predicates {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, horizon: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let pod = &model.tasks[task].template;
        if self.ports && !pod.host_ports.is_empty() {
            probes.add(ports::Ports { model, wanted: &pod.host_ports, horizon });
        }
        self.spread.iter().for_each(|counts| spread::probe(counts, model, pod, horizon, probes));
        self.affinity.iter().for_each(|counts| affinity::probe(counts, model, pod, horizon, probes));
        Verdict::Fits
    }
}

/// Lists each holder once, in an order that does not depend on the order of events.
fn full(reason: Reason, horizon: Horizon, holders: impl Iterator<Item = TaskId>) -> Verdict {
    Verdict::full(reason, horizon, || {
        let mut holders: Vec<TaskId> = holders.collect();
        holders.sort_unstable();
        holders.dedup();
        holders
    })
}
