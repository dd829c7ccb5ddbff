//! A plugin's answer, as data. It becomes text only at the edge.

use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::time::Duration;

use basalt_api::{Kind, ObjectRef, Text, WaitReason};
use basalt_model::{Resource, TaskId};
use smallvec::SmallVec;

/// How long a plan waits for a pod that is past its grace period, or for what a departed pod left behind.
pub const RELEASE_PATIENCE: Duration = Duration::from_secs(180);

/// The `plugin` of the reasons that the session gives itself.
pub(crate) const CORE: &str = "core";

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Fits,
    /// The obstacle is other pods, or their absence. Evicting some of `holders` could help, and they may stand on
    /// other nodes. They need be listed only under [`Horizon::Soon`].
    Full {
        reason: Reason,
        holders: Vec<TaskId>,
    },
    /// No placement and no eviction helps: a wrong zone, a missing claim.
    Never(Reason),
    /// The answer has to come from outside. Nobody is evicted for the job, which sleeps on the reason's hints.
    NotYet(Reason),
}

impl Verdict {
    /// `holders` is called only if the horizon wants them.
    pub fn full(reason: Reason, horizon: Horizon, holders: impl FnOnce() -> Vec<TaskId>) -> Self {
        Self::Full { reason, holders: if horizon == Horizon::Soon { holders() } else { Vec::new() } }
    }

    pub fn fits(&self) -> bool {
        matches!(self, Self::Fits)
    }

    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Fits => None,
            Self::Full { reason, .. } | Self::Never(reason) | Self::NotYet(reason) => Some(reason),
        }
    }

    pub fn into_reason(self) -> Option<Reason> {
        match self {
            Self::Fits => None,
            Self::Full { reason, .. } | Self::Never(reason) | Self::NotYet(reason) => Some(reason),
        }
    }
}

/// The moment that a question is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Horizon {
    Now,
    /// Once the unplaced pods are gone and what they held (attachments, devices) has been released. What has been
    /// left behind for longer than [`crate::RELEASE_PATIENCE`] is stuck, and does not count as released.
    Soon,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reason {
    pub plugin: &'static str,
    pub cause: Cause,
    /// A limit that more nodes cannot raise.
    pub hard: bool,
    /// A hard limit under which the job may yet take room from others, so that its pods still count as demand.
    pub is_contested: bool,
    /// For an answer about a job or a whole pod: the only things that wake it. Probes name theirs in
    /// [`crate::Probe::hints`].
    pub hints: SmallVec<[QueueingHint; 1]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// About a node, it follows a count: `node(s) were unschedulable`.
    Fixed(&'static str),
    /// A text with one `{}`, and the name that goes there.
    Naming(&'static str, Text),
    Insufficient(Resource),
    Missing(Box<ObjectRef>),
    Limit(Box<Limit>),
    /// No single card of the node has enough. Nodes that differ only in `free` are counted together, with the largest.
    Fragmented {
        needs: u64,
        unit: &'static str,
        free: u64,
    },
    /// A node lacks the attach slots for a pod's `asked` volumes of the driver.
    AttachLimit {
        driver: Text,
        asked: u32,
        limit: u32,
    },
}

/// A queue's or a quota's limit that a request would pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Limit {
    /// The object to change in order to raise it, or `None` for the cluster.
    pub owner: Option<ObjectRef>,
    /// Such as `capability`, `share` or `max`.
    pub bound: &'static str,
    pub resource: Resource,
    pub used: i128,
    pub asked: i128,
    pub limit: i128,
}

impl Limit {
    pub fn excess(&self) -> i128 {
        self.used + self.asked - self.limit
    }
}

impl Reason {
    pub fn new(plugin: &'static str, cause: Cause) -> Self {
        Self { plugin, cause, hard: false, is_contested: false, hints: SmallVec::new() }
    }

    pub fn fixed(plugin: &'static str, text: &'static str) -> Self {
        Self::new(plugin, Cause::Fixed(text))
    }

    pub fn naming(plugin: &'static str, text: &'static str, name: impl Into<Text>) -> Self {
        Self::new(plugin, Cause::Naming(text, name.into()))
    }

    /// For rare answers only, as the text is built at once.
    pub fn text(plugin: &'static str, text: impl Into<Text>) -> Self {
        Self::naming(plugin, "{}", text)
    }

    /// Cured when the object appears.
    pub fn missing(plugin: &'static str, kind: Kind, namespace: &str, name: &str) -> Self {
        let object = ObjectRef::named(kind, namespace, name);
        Self::new(plugin, Cause::Missing(Box::new(object))).woken_by(QueueingHint::object(kind, namespace, name))
    }

    pub fn limit(plugin: &'static str, limit: Limit) -> Self {
        Self::new(plugin, Cause::Limit(Box::new(limit)))
    }

    pub fn hard(self) -> Self {
        Self { hard: true, ..self }
    }

    pub fn contested(self) -> Self {
        Self { is_contested: true, ..self }
    }

    pub fn woken_by(mut self, hint: QueueingHint) -> Self {
        self.hints.push(hint);
        self
    }

    pub fn wait_reason(&self) -> WaitReason {
        if self.hard { WaitReason::WaitingForQuota } else { WaitReason::Unschedulable }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(text) => f.write_str(text),
            Self::Naming(text, name) => f.write_str(&text.replacen("{}", name, 1)),
            Self::Insufficient(Resource::Pods) => f.write_str("Too many pods"),
            Self::Insufficient(resource) => write!(f, "Insufficient {resource}"),
            Self::Missing(object) => write!(f, "{} \"{}\" not found", object.kind.name().to_lowercase(), object.name),
            Self::Limit(limit) => limit.fmt(f),
            Self::Fragmented { needs, unit, free } => {
                write!(f, "node(s) had no card with room (needs {needs} {unit}, at most {free} free)")
            }
            Self::AttachLimit { driver, asked, limit } => {
                write!(f, "node(s) exceed max volume count of driver {driver} (mounts {asked}, limit {limit})")
            }
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.owner {
            Some(owner) => write!(f, "{} \"{}\"", owner.kind.name().to_lowercase(), owner.name)?,
            None => f.write_str("the cluster")?,
        }
        let [used, asked, limit] = [self.used, self.asked, self.limit].map(|amount| self.resource.display(amount));
        write!(f, " would pass its {} of {limit} {}: {used} used, {asked} asked for", self.bound, self.resource)
    }
}

/// Something that can happen, and that a waiting job can sleep on.
///
/// Room that is freed on a node and changes of a node need no hint: the job's pod is checked against that node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueingHint {
    /// The `event` label of the wake-up counter.
    pub event: &'static str,
    key: u64,
}

impl QueueingHint {
    /// The topology tree changed. Every job with a topology sleeps on it, and the plugin that owns the tree raises it.
    pub const DOMAINS: Self = Self { event: "HyperNode", key: 0 };

    /// A hint that a plugin raises itself. Two keys with one hash cost a needless attempt, and nothing else.
    pub fn new(event: &'static str, key: impl Hash) -> Self {
        Self { event, key: rustc_hash::FxBuildHasher.hash_one(key) }
    }

    /// For large indexes. Two hints may have the same.
    pub fn digest(self) -> u64 {
        self.key
    }

    /// Raised whenever that object is added, changed or deleted. Not for pods and nodes.
    pub fn object(kind: Kind, namespace: &str, name: &str) -> Self {
        Self::new(kind.name(), (kind, namespace, name))
    }

    /// Raised whenever any object of the kind is added, changed or deleted. Not for pods and nodes.
    pub fn kind(kind: Kind) -> Self {
        Self::new(kind.name(), kind)
    }
}
