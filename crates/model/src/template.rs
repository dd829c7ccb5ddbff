//! What pods have in common. Equal values are interned, so the members of a gang share them.

use std::hash::{Hash, Hasher};
use std::rc::Rc;
use std::time::Duration;

use basalt_api::{
    Labels, NodeAffinity, OwnerReference, PodAffinity, Text, Toleration, TopologySpreadConstraint, WorkloadReference,
};

use crate::{Resources, Sizing};

/// All that a pod asks of a node by itself. Verdicts and scores are cached by shape.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// Never reused, and no part of equality.
    pub id: u64,
    /// With one pod slot.
    pub request: Resources,
    /// See [`crate::scoring_request`].
    pub scoring_request: [i64; 2],
    pub node_selector: Labels,
    pub node_affinity: NodeAffinity,
    pub tolerations: Vec<Toleration>,
    /// What a node must list in `status.declaredFeatures`.
    pub node_features: Vec<&'static str>,
}

impl Shape {
    /// All that it asks of a node other than room.
    pub fn node_rules(&self) -> impl Eq + Hash {
        (&self.node_selector, &self.node_affinity, &self.tolerations, &self.node_features)
    }

    fn content(&self) -> impl Eq + Hash {
        (&self.request, self.scoring_request, self.node_rules())
    }
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        self.content() == other.content()
    }
}

impl Eq for Shape {}

impl Hash for Shape {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.content().hash(state);
    }
}

/// A pod's rules about other pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PeerRules {
    pub affinity: PodAffinity,
    pub anti_affinity: PodAffinity,
    pub spread: Vec<TopologySpreadConstraint>,
}

/// With the defaults filled in: `0.0.0.0` and `TCP`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub ip: Text,
    pub protocol: Text,
    pub port: i32,
}

/// A pod's group in Kubernetes' own gang API.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SchedulingGroup {
    PodGroup(Text),
    Workload(WorkloadReference),
}

/// Everything about a pod but its name, its own claims and its state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Template {
    pub shape: Rc<Shape>,
    pub sizing: Sizing,
    pub namespace: Text,
    pub labels: Labels,
    /// Only those that the cache or some plugin declares.
    pub annotations: Labels,
    pub owner: Option<OwnerReference>,
    pub scheduling_group: Option<Box<SchedulingGroup>>,
    /// `None` if the pod has no such rule.
    pub peers: Option<Rc<PeerRules>>,
    pub host_ports: Vec<HostPort>,
    /// One [`crate::image_key`] per container, init containers included.
    pub images: Vec<u64>,
    /// `volcano.sh/task-spec`, or the role that its operator gave it.
    pub role: Text,
    /// The pod's own, which admission took from its priority class.
    pub priority: i32,
    /// `volcano.sh/task-priority`, or else `priority`. A tenant writes it, so it only orders the pods of one job.
    pub task_priority: i32,
    pub priority_class: Text,
    /// False under `preemptionPolicy: Never`.
    pub may_preempt: bool,
    /// False if Volcano's or Koordinator's mark forbids its eviction, or cannot be read.
    pub preemptable: bool,
    /// `volcano.sh/cooldown-time`. One that cannot be read is [`Duration::MAX`].
    pub cooldown: Option<Duration>,
    /// Among victims that are otherwise equal, a higher cost goes later. It is the pod's deletion cost, raised above
    /// every such cost if the pod asks an autoscaler not to disrupt it.
    pub disruption_cost: i64,
    /// Whether `gates` has any.
    pub gated: bool,
    /// The names of its scheduling gates.
    pub gates: Vec<Text>,
    pub active_deadline: Option<Duration>,
    /// `basalt.sh/expected-runtime`.
    pub expected_runtime: Option<Duration>,
    pub grace_period: Duration,
}
