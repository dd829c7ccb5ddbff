//! `nodeorder`: a weighted sum of kube-scheduler's scores.

mod images;
mod peers;
mod preferences;
mod resources;

use basalt_api::PolicyError;
use basalt_model::{Change, Model, Node, Shape, TaskId};
use basalt_session::{EventHandler, Horizon, Outbox, Plugin, PreFilter, Probes, Score, Setup, ShapeRange, Verdict};

use images::Images;
use peers::{PodAffinity, Spread};
use preferences::Preferences;
use resources::ResourceWeights;

/// A part whose weight is zero is absent, and keeps no books.
#[derive(Clone)]
struct NodeOrder {
    resources: ResourceWeights,
    preferences: Preferences,
    images: Option<Images>,
    pod_affinity: Option<PodAffinity>,
    spread: Option<Spread>,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let weight = |key, default| setup.arguments.weight(key, default).map(|weight| weight as f64);
    let positive = |key, default| weight(key, default).map(|weight| Some(weight).filter(|weight| *weight > 0.0));
    Ok(Box::new(NodeOrder {
        resources: ResourceWeights {
            least: weight("leastrequested.weight", 1)?,
            most: weight("mostrequested.weight", 0)?,
            balanced: weight("balancedresource.weight", 1)?,
        },
        preferences: Preferences::new(weight("nodeaffinity.weight", 2)?, weight("tainttoleration.weight", 3)?),
        images: positive("imagelocality.weight", 1)?.map(Images::new),
        pod_affinity: positive("podaffinity.weight", 2)?.map(PodAffinity::new),
        spread: positive("podtopologyspread.weight", 2)?.map(Spread::new),
    }))
}

basalt_session::plugin!(NodeOrder);

impl EventHandler for NodeOrder {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        if let Change::NodeChanged { node, before } = change {
            let after = &model.nodes[node].spec;
            self.preferences.follow_node(before, after);
            if let Some(images) = &mut self.images {
                images.follow_node(before, after);
            }
        }
        if let Some(pod_affinity) = &mut self.pod_affinity {
            pod_affinity.counts.observe(model, change, out);
        }
        if let Some(spread) = &mut self.spread {
            spread.counts.observe(model, change, out);
        }
    }
}

impl Score for NodeOrder {
    fn score_basis(&self, _: &Node) -> u64 {
        0
    }

    fn score(&self, shape: &Shape, node: &Node) -> f64 {
        self.resources.highest_score(shape, shape, node)
    }

    fn highest_score(&self, shapes: &ShapeRange, node: &Node) -> f64 {
        self.resources.highest_score(&shapes.least, &shapes.most, node)
    }
}

impl PreFilter for NodeOrder {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, _: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let pod = &model.tasks[task].template;
        self.preferences.probe(model, &pod.shape, probes);
        if let Some(images) = &self.images {
            images.probe(pod, probes);
        }
        if let Some(pod_affinity) = &self.pod_affinity {
            pod_affinity.probe(model, pod, probes);
        }
        if let Some(spread) = &self.spread {
            spread.probe(pod, probes);
        }
        Verdict::Fits
    }
}

/// kube-scheduler's scores are whole numbers.
#[inline]
fn truncated(score: f64) -> f64 {
    f64::from(score as i32)
}
