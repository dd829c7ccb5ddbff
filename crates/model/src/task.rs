//! A pod.

use std::fmt;
use std::rc::Rc;

use basalt_api::{Kind, Labels, ObjectRef, Text, Time, Volume, WaitReason};
use smallvec::SmallVec;

use crate::{JobId, NodeId, Resources, Shape, SubGroupKey, Template};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Pending,
    /// Its bind was refused, and it sits out for a while.
    BackingOff,
    /// Planned on room that others are still leaving.
    Nominated,
    /// Planned on room that is free. It binds once its gang's volumes and devices are ready.
    Planned,
    /// The bind is on its way.
    Binding,
    Bound,
    Succeeded,
    Failed,
}

/// What is a pod's own, and no part of its template.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claims {
    /// Each once, by name.
    pub volumes: SmallVec<[VolumeClaim; 1]>,
    /// Only those that scheduling reads.
    pub inline_volumes: Box<[Volume]>,
    pub devices: Box<[DeviceClaim]>,
}

/// A PersistentVolumeClaim that the pod mounts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeClaim {
    pub name: Text,
    /// The volume is ephemeral, so the pod must own the claim.
    pub generated: bool,
}

/// An entry of `spec.resourceClaims`. Entries that need no claim are left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceClaim {
    pub entry: Text,
    /// `None` until the claim has been generated from its template.
    pub claim: Option<Text>,
    pub generated: bool,
}

/// A pod that is ours, or another scheduler's pod that holds room.
#[derive(Clone, Debug)]
pub struct Task {
    pub name: Text,
    pub uid: Text,
    pub created: Time,
    pub template: Rc<Template>,
    pub claims: Option<Box<Claims>>,
    /// What queues and jobs are charged, if it differs from the shape's request.
    pub surcharged: Option<Box<Resources>>,
    /// `None` for another scheduler's pod.
    pub job: Option<JobId>,
    pub sub_group: Option<Rc<SubGroupKey>>,
    pub state: State,
    /// Where it is planned or bound.
    pub assigned: Option<NodeId>,
    /// Taken off its node for a moment, to see what would fit without it.
    pub lifted: bool,
    /// It is terminating or being evicted, and should be gone by then. This changes only while the task is unplaced.
    pub leaving: Option<Time>,
    /// No node could take it even if it were empty, so it adds to nobody's demand.
    pub hopeless: bool,
    /// Its job cannot start, whoever ends or is evicted, so it adds to nobody's demand either.
    pub(crate) blocked: bool,
    pub running: bool,
    pub ready: bool,
    /// When it was bound.
    pub scheduled: Option<Time>,
    /// When the kubelet took it on.
    pub started: Option<Time>,
    /// The reason and the fingerprint of the message that its condition shows.
    pub shown: Option<(WaitReason, u64)>,
    /// The `nominatedNodeName` that it shows.
    pub nominated: Text,
    /// Its positions in its node's and its job's lists.
    pub(crate) node_slot: u32,
    pub(crate) job_slot: u32,
}

impl Task {
    /// A pending task of no job.
    pub fn new(name: Text, uid: Text, created: Time, template: Rc<Template>) -> Self {
        Self {
            name,
            uid,
            created,
            template,
            claims: None,
            surcharged: None,
            job: None,
            sub_group: None,
            state: State::Pending,
            assigned: None,
            lifted: false,
            leaving: None,
            hopeless: false,
            blocked: false,
            running: false,
            ready: false,
            scheduled: None,
            started: None,
            shown: None,
            nominated: Text::default(),
            node_slot: 0,
            job_slot: 0,
        }
    }

    pub fn namespace(&self) -> &Text {
        &self.template.namespace
    }

    pub fn labels(&self) -> &Labels {
        &self.template.labels
    }

    pub fn shape(&self) -> &Rc<Shape> {
        &self.template.shape
    }

    /// What it takes from a node.
    pub fn request(&self) -> &Resources {
        &self.template.shape.request
    }

    /// What it takes from its queue: the request, and its devices.
    pub fn charge(&self) -> &Resources {
        self.surcharged.as_deref().unwrap_or(self.request())
    }

    pub fn has_volumes(&self) -> bool {
        self.claims.as_ref().is_some_and(|claims| !claims.volumes.is_empty() || !claims.inline_volumes.is_empty())
    }

    pub fn volume_claims(&self) -> &[VolumeClaim] {
        self.claims.as_ref().map_or(&[], |claims| &claims.volumes)
    }

    pub fn inline_volumes(&self) -> &[Volume] {
        self.claims.as_ref().map_or(&[], |claims| &claims.inline_volumes)
    }

    pub fn devices(&self) -> &[DeviceClaim] {
        self.claims.as_ref().map_or(&[], |claims| &claims.devices)
    }

    /// The node on which it holds room now.
    pub fn node(&self) -> Option<NodeId> {
        self.assigned.filter(|_| !self.lifted)
    }

    /// Whether it has a node that only eviction can take from it.
    pub fn is_bound(&self) -> bool {
        matches!(self.state, State::Binding | State::Bound)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.state, State::Succeeded | State::Failed)
    }

    /// Whether an action may try to place it.
    pub fn is_waiting(&self) -> bool {
        self.state == State::Pending && !self.template.gated
    }

    /// Whether it counts as demand for room that it does not hold yet.
    pub fn is_demand(&self) -> bool {
        self.is_waiting() && !self.hopeless && !self.blocked
    }

    /// Whether its controller keeps it running for good.
    pub fn never_ends(&self) -> bool {
        let owner = self.template.owner.as_ref().map(|owner| owner.kind.as_str());
        self.leaving.is_none()
            && matches!(owner, Some("ReplicaSet" | "StatefulSet" | "DaemonSet" | "ReplicationController" | "Node"))
    }

    /// Whether nothing but the name tells the two apart.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.template, &other.template) && self.claims.is_none() && other.claims.is_none()
    }

    pub fn has_required_affinity(&self) -> bool {
        self.template.peers.as_ref().is_some_and(|peers| !peers.affinity.required.is_empty())
    }

    /// When it began to run. `None` if it is not bound.
    pub fn running_since(&self) -> Option<Time> {
        self.started.or(self.scheduled).filter(|_| self.is_bound())
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef {
            kind: Kind::Pod,
            namespace: self.namespace().clone(),
            name: self.name.clone(),
            uid: self.uid.clone(),
        }
    }

    /// The number that ends a name such as `train-worker-12`.
    pub(crate) fn ordinal(&self) -> u32 {
        self.name.rsplit_once('-').and_then(|(_, suffix)| suffix.parse().ok()).unwrap_or(u32::MAX)
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace(), self.name)
    }
}
