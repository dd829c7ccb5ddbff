//! `gpupack.learn`: judges fragmentation by the pods that have arrived.

use std::collections::BTreeMap;
use std::rc::Rc;

use basalt_affinity::node_rules::selects;
use basalt_api::Text;
use basalt_model::{Change, Model, Node, Resource, Shape, fingerprint};
use basalt_packing::{Arrivals, ENTRY, Outlook, PodClass, Room, learn};
use basalt_session::{CycleHooks, EventHandler, Outbox, Score};

/// The labels in which the makers' own feature discovery names a node's model of GPU.
const MODEL_LABELS: [&str; 2] = ["nvidia.com/gpu.product", "amd.com/gpu.product-name"];

#[derive(Clone)]
pub(super) struct LearningGpuPack {
    weight: f64,
    /// Each kind of accelerator, with an outlook for each of its models.
    outlooks: Vec<(Resource, BTreeMap<Text, Outlook>)>,
    arrivals: Arrivals<Rc<Shape>>,
}

basalt_session::plugin!(LearningGpuPack);

impl LearningGpuPack {
    pub(super) fn new(weight: f64, accelerators: Vec<Resource>) -> Self {
        let outlooks = accelerators.into_iter().map(|resource| (resource, BTreeMap::new())).collect();
        Self { weight, outlooks, arrivals: Arrivals::default() }
    }
}

impl EventHandler for LearningGpuPack {
    fn observe(&mut self, model: &Model, change: Change<'_>, _: &mut Outbox) {
        match change {
            Change::TaskAdded(task) => {
                let task = &model.tasks[task];
                if self.outlooks.iter().any(|(resource, _)| task.request().get(resource) > 0) {
                    self.arrivals.added(task, task.shape().clone());
                }
            }
            Change::TaskRemoving(task) => self.arrivals.removing(&model.tasks[task]),
            Change::NodeChanged { node, .. } => {
                let node = &model.nodes[node];
                let mut present = self.outlooks.iter().filter(|(resource, _)| has(node, resource));
                if present.any(|(_, by_model)| !by_model.contains_key(model_of(node))) {
                    self.arrivals.outdate();
                }
            }
            _ => {}
        }
    }
}

impl CycleHooks for LearningGpuPack {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        let Some(mix) = self.arrivals.take_if_due(model.nodes.len()) else { return };
        for (resource, outlooks) in &mut self.outlooks {
            let mut pools: BTreeMap<Text, Vec<&Node>> = BTreeMap::new();
            for node in model.nodes.values().filter(|node| has(node, resource)) {
                pools.entry(model_of(node).into()).or_default().push(node);
                out.rescore(node.id);
            }
            let classes = mix.iter().map(|(shape, pods)| {
                let is_selected =
                    |node: &&Node| selects(&shape.node_selector, shape.node_affinity.required.as_ref(), node);
                PodClass {
                    pods: *pods,
                    request: &shape.request,
                    cards: u32::try_from(shape.request.get(resource)).unwrap_or(u32::MAX),
                    parts: pools.values().map(|nodes| nodes.iter().any(is_selected).then_some(1.0)).collect(),
                }
            });
            let rooms = pools.values().map(|nodes| {
                let usable = nodes.iter().filter(|node| node.spec.is_usable());
                usable.map(|node| Room::new(node, idle(node, resource))).collect()
            });
            let learnt = learn(&classes.collect::<Vec<_>>(), &rooms.collect::<Vec<_>>());
            *outlooks = pools.into_keys().zip(learnt).collect();
        }
    }
}

impl Score for LearningGpuPack {
    fn score_basis(&self, node: &Node) -> u64 {
        fingerprint(model_of(node))
    }

    fn score(&self, shape: &Shape, node: &Node) -> f64 {
        let costs = self.outlooks.iter().filter(|(resource, _)| has(node, resource)).map(|(resource, by_model)| {
            let idle = idle(node, resource);
            let after = Room::new(node, (idle - shape.request.approximate(resource)).max(0.0)).less(&shape.request);
            by_model.get(model_of(node)).map_or(0.0, |outlook| outlook.cost(&Room::new(node, idle), &after))
        });
        self.weight * costs.reduce(|a, b| a + b).map_or(ENTRY, |cost| -cost)
    }
}

fn has(node: &Node, resource: &Resource) -> bool {
    node.spec.allocatable.get(resource) > 0
}

fn idle(node: &Node, resource: &Resource) -> f64 {
    node.free.approximate(resource).max(0.0)
}

fn model_of(node: &Node) -> &str {
    MODEL_LABELS.iter().find_map(|label| node.spec.labels.get(label)).unwrap_or_default()
}
