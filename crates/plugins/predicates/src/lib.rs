//! Filters that equal kube-scheduler's.

mod affinity;
mod nominees;
mod ports;
mod spread;
mod verdict;

use basalt_affinity::node_rules;
use basalt_api::{Labels, PolicyError, Text};
use basalt_model::{Change, Model, Node, Shape, TaskId};
use basalt_session::{
    Classify, EventHandler, Filter, Horizon, Outbox, Plugin, PreFilter, Probes, Reason, Registration, Setup, Verdict,
};

use crate::nominees::Nominations;
use crate::verdict::NAME;
use basalt_affinity::topology_counts::TopologyCounts;

pub const PLUGINS: &[Registration] = &[Registration::new(&[NAME], build)];

#[derive(Clone)]
struct Predicates {
    node_affinity: bool,
    taints: bool,
    ports: bool,
    declared_features: bool,
    nominations: Nominations,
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
        declared_features: enabled("predicate.NodeDeclaredFeaturesEnable")?,
        nominations: Nominations::default(),
        affinity: enabled("predicate.PodAffinityEnable")?.then(|| TopologyCounts::new(affinity::rules)),
        spread: enabled("predicate.PodTopologySpreadEnable")?.then(|| TopologyCounts::new(spread::rules)),
    }))
}

basalt_session::plugin!(Predicates);

impl EventHandler for Predicates {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        if let Change::NodeChanged { node, .. } = change {
            self.nominations.node_changed(&model.nodes[node]);
        }
        if let Some(counts) = &mut self.affinity {
            counts.observe(model, change, out);
        }
        if let Some(counts) = &mut self.spread {
            counts.observe(model, change, out);
        }
    }
}

impl Filter for Predicates {
    fn filter_reads_requests(&self) -> bool {
        false
    }

    fn required_labels<'a>(&self, shape: &'a Shape) -> Option<&'a Labels> {
        self.node_affinity.then_some(&shape.node_selector)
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
        if self.declared_features
            && let Some(feature) = node_rules::lacking_feature(shape, node)
        {
            return Err(Reason::naming(NAME, "node(s) didn't declare the feature {}", Text::new_static(feature)));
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
        self.nominations.probe(model, task, horizon, probes);
        if let Some(counts) = &self.spread {
            spread::probe(counts, model, pod, horizon, probes);
        }
        if let Some(counts) = &self.affinity {
            affinity::probe(counts, model, pod, horizon, probes);
        }
        Verdict::Fits
    }
}

impl Classify for Predicates {
    fn class_of(&self, model: &Model, task: TaskId) -> Option<u64> {
        nominees::priority_below_job(model, task).map(|priority| priority.cast_unsigned().into())
    }
}
