//! What goes into the engine, and what comes out of it.

use crate::{Kind, Labels, Object, ObjectRef, Text, Time};

/// A change in the cluster.
#[derive(Clone, Debug)]
pub enum Event {
    /// The object was created or changed. A known name with a new UID replaces the old object.
    Applied(Object),
    /// An empty UID matches whichever object has the name.
    Deleted(ObjectRef),
    /// The object exists but could not be decoded. `node` is where it runs, if it is a pod that holds room.
    Undecodable { object: ObjectRef, node: Option<Text>, error: String },
    /// The kind is served but may not be listed, so objects of it may exist unseen.
    Unlistable { kind: Kind, error: String },
    /// A kind that was unlistable has been listed whole, or is no longer served.
    Listed(Kind),
}

/// Something that the engine wants done. Each is boxed, as one cycle may decide on a whole backlog.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Bind(Box<Bind>),
    Evict(Box<Evict>),
    /// Sets an unbound pod's `PodScheduled=False` condition, with a `FailedScheduling` event.
    Wait(Box<Wait>),
    Nominate(Box<Nominate>),
    Write(Box<Write>),
    Notice(Box<Notice>),
}

macro_rules! into_decisions {
    ($($variant:ident),*) => {$(
        impl From<$variant> for Decision {
            fn from(decision: $variant) -> Self {
                Self::$variant(Box::new(decision))
            }
        }
    )*};
}

into_decisions!(Bind, Evict, Wait, Nominate, Write, Notice);

/// Sets or clears an unbound pod's `status.nominatedNodeName`.
#[derive(Clone, Debug, PartialEq)]
pub struct Nominate {
    pub pod: ObjectRef,
    pub node: Option<Text>,
}

/// Always answered with [`Outcome::Bound`] or [`Outcome::BindFailed`].
#[derive(Clone, Debug, PartialEq)]
pub struct Bind {
    pub pod: ObjectRef,
    pub node: Text,
    /// The name of the pod's group, or of its implicit job.
    pub job: Text,
    pub queue: Text,
    /// Empty if the pod is under none.
    pub quota: Text,
    pub pod_created: Time,
    pub job_created: Time,
    /// Sent in the binding, from which the API server copies them to the pod.
    pub annotations: Labels,
}

/// Answered only if it fails, with [`Outcome::EvictionFailed`].
#[derive(Clone, Debug, PartialEq)]
pub struct Evict {
    pub pod: ObjectRef,
    pub cause: EvictionCause,
    /// The `namespace/name` of the pod that gets the room.
    pub claimant: Option<String>,
    /// For the `DisruptionTarget` condition and the event.
    pub message: String,
    /// Go through the Eviction API, which enforces disruption budgets, instead of deleting.
    pub respect_budgets: bool,
    /// The disruption budget that covers the pod, in its namespace.
    pub budget: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum EvictionCause {
    Preempt,
    Reclaim,
    Revoke,
    BrokenGang,
    Consolidate,
    Shuffle,
}

impl EvictionCause {
    pub const ALL: [Self; 6] =
        [Self::Preempt, Self::Reclaim, Self::Revoke, Self::BrokenGang, Self::Consolidate, Self::Shuffle];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Preempt => "preempt",
            Self::Reclaim => "reclaim",
            Self::Revoke => "revoke",
            Self::BrokenGang => "broken-gang",
            Self::Consolidate => "consolidate",
            Self::Shuffle => "shuffle",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub pod: ObjectRef,
    pub reason: WaitReason,
    pub message: String,
    /// [`Lane::Status`] for a new reason, [`Lane::Rewording`] if only the message changed.
    pub lane: Lane,
}

/// The reason of a waiting pod's condition. Autoscalers act on `Unschedulable` alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum WaitReason {
    Unschedulable,
    /// A limit that more nodes cannot raise.
    WaitingForQuota,
    /// The pod has its node, and waits for its volumes or devices.
    Preparing,
    /// The API server refused the bind.
    SchedulerError,
}

impl WaitReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unschedulable => "Unschedulable",
            Self::WaitingForQuota => "WaitingForQuota",
            Self::Preparing => "Preparing",
            Self::SchedulerError => "SchedulerError",
        }
    }
}

/// A change to any object. Writes to one object are sent in order, one at a time.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub target: ObjectRef,
    pub operation: Operation,
    pub lane: Lane,
    /// With a ticket, the write is tried once and answered with [`Outcome::Written`].
    /// Without, it is retried until it lands, the object is gone or a later patch is merged into it.
    pub ticket: Option<Ticket>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// The whole manifest. Without a ticket, "already exists" counts as success.
    Create(serde_json::Value),
    /// A JSON merge patch. It may carry `metadata.resourceVersion` or `metadata.uid` as a precondition.
    Patch(serde_json::Value),
    /// The same, on the `status` subresource.
    PatchStatus(serde_json::Value),
    /// With the target's UID, if it has one, as a precondition.
    Delete,
}

/// How urgent a write is, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lane {
    /// A job waits for it, as for a bind.
    Urgent,
    Status,
    /// It only rewords why something waits, and is rate-limited.
    Rewording,
}

/// Names a write in its answer. `issuer` keeps the numbers of different plugins apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub issuer: &'static str,
    pub number: u64,
}

/// A Kubernetes event.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub object: ObjectRef,
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
    pub lane: Lane,
}

impl Notice {
    pub fn warning(object: ObjectRef, reason: &'static str, message: impl Into<String>) -> Self {
        Self { object, warning: true, reason, message: message.into(), lane: Lane::Status }
    }
}

/// What came of a decision.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Bound {
        pod: ObjectRef,
    },
    /// The pod is known not to be bound by this request. A lost answer is resolved by looking before this is sent.
    BindFailed {
        pod: ObjectRef,
        message: String,
    },
    EvictionFailed {
        pod: ObjectRef,
        message: String,
    },
    /// `Ok` holds the object's new resource version.
    Written {
        ticket: Ticket,
        result: Result<Text, WriteError>,
    },
    /// The reply to a [`crate::Call`], or why there is none.
    Replied {
        ticket: Ticket,
        result: Result<serde_json::Value, String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct WriteError {
    /// The HTTP status, or `None` if no answer came and the write may have landed.
    pub status: Option<u16>,
    pub message: String,
}

/// One current value of a metric that the engine keeps.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// A name that ends in `_total` is a counter, and any other a gauge.
    pub name: &'static str,
    pub help: &'static str,
    pub labels: Vec<(&'static str, String)>,
    pub value: f64,
}
