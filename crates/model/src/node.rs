//! A node and its books.

use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{CsiNode, Labels, Taint, Text};

use crate::{NodeId, Resources, TaskId, Template, fingerprint};

/// What the Node and the CSINode say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeSpec {
    /// False for a name that only pods know.
    pub exists: bool,
    /// Whether it matches `--node-selector`.
    pub in_pool: bool,
    pub cordoned: bool,
    /// False only if its Ready condition says so, or is unknown.
    pub ready: bool,
    /// A pod on it could not be decoded, so its books cannot be trusted.
    pub unaccounted: bool,
    pub labels: Labels,
    /// Only those that some plugin declares.
    pub annotations: Labels,
    /// `status.declaredFeatures`.
    pub declared_features: Vec<Text>,
    /// Another scheduler's waiting pods that are nominated to it.
    pub nominees: Vec<Rc<Template>>,
    pub taints: Vec<Taint>,
    pub allocatable: Resources,
    /// What the node has, with what is reserved or broken.
    pub capacity: Resources,
    /// Sizes in bytes by [`image_key`], sorted.
    pub images: Vec<(u64, i64)>,
    pub csi: Option<Arc<CsiNode>>,
}

impl NodeSpec {
    /// Whether basalt may place pods on it at all.
    pub fn is_ours(&self) -> bool {
        self.exists && self.in_pool
    }

    /// Whether its allocatable counts in the total that queues share.
    pub fn is_usable(&self) -> bool {
        self.is_ours() && self.ready && !self.cordoned && !self.unaccounted
    }

    /// How many volumes of the driver can be attached. `None` is unlimited.
    pub fn attach_limit(&self, driver: &str) -> Option<u32> {
        let driver = self.csi.as_ref()?.spec.drivers.iter().find(|known| known.name == driver)?;
        driver.allocatable.count.map(|count| count.max(0).unsigned_abs())
    }
}

#[derive(Clone)]
pub struct Node {
    pub id: NodeId,
    pub name: Text,
    pub spec: Rc<NodeSpec>,
    /// What a new pod may take: it must fit both now and once the nominated have replaced the leaving.
    pub free: Resources,
    /// By every task on it, the leaving and the nominated included.
    pub used: Resources,
    /// The sum of its tasks' [`crate::Shape::scoring_request`].
    pub scoring_used: [i128; 2],
    pub tasks: Vec<TaskId>,
    /// The value of [`crate::Model::node_clock`] when `spec` last changed.
    pub spec_stamp: u64,
    /// By other schedulers' pods.
    pub(crate) foreign: Resources,
    pub(crate) leaving: Resources,
    pub(crate) nominated: Resources,
    /// Its parts of the cluster's total and of what is idle.
    pub(crate) supply: Resources,
    pub(crate) idle: Resources,
}

impl Node {
    pub(crate) fn unknown(id: NodeId, name: Text) -> Self {
        Self {
            id,
            name,
            spec: Rc::default(),
            free: Resources::ZERO,
            used: Resources::ZERO,
            scoring_used: [0; 2],
            tasks: Vec::new(),
            spec_stamp: 0,
            foreign: Resources::ZERO,
            leaving: Resources::ZERO,
            nominated: Resources::ZERO,
            supply: Resources::ZERO,
            idle: Resources::ZERO,
        }
    }

    pub(crate) fn recount_free(&mut self) {
        self.free = self.spec.allocatable.clone() - &self.used;
        if !self.nominated.is_zero() {
            self.free += &self.leaving.min(&self.nominated);
        }
    }
}

/// Stands for an image's name. A name with no tag or digest means `:latest`.
pub fn image_key(name: &str) -> u64 {
    fingerprint(name.strip_suffix(":latest").unwrap_or(name))
}
