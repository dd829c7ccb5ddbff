//! All that is known and planned about one ResourceClaim.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{AllocationResult, ResourceClaim, ResourceClaimConsumerReference as Consumer, Text, Time};
use basalt_model::{Model, Task, TaskId};
use basalt_session::{QueueingHint, RELEASE_PATIENCE};

use crate::device::DeviceId;
use crate::needs::Needs;
use crate::packing::Appetite;
use crate::writes::ClaimWriter;

/// While a claim has it, Kubernetes' claim controller deallocates the claim when its last pod ends.
pub(crate) const FINALIZER: &str = "resource.kubernetes.io/delete-protection";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ClaimKey {
    pub(crate) namespace: Text,
    pub(crate) name: Text,
}

impl ClaimKey {
    /// The claims that the task names, each once.
    pub(crate) fn all_of(task: &Task) -> impl Iterator<Item = Self> {
        let entries = task.devices();
        entries.iter().enumerate().filter_map(move |(index, entry)| {
            let repeated = entries.iter().take(index).any(|earlier| earlier.claim == entry.claim);
            Some(Self { namespace: task.namespace().clone(), name: entry.claim.clone().filter(|_| !repeated)? })
        })
    }

    pub(crate) fn hint(&self) -> QueueingHint {
        QueueingHint::object(basalt_api::Kind::ResourceClaim, &self.namespace, &self.name)
    }
}

#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) allocation: Rc<AllocationResult>,
    /// It has outlasted the trial that made it.
    pub(crate) is_firm: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Claim {
    /// The newest version that is known to be stored: from the watch, or from a write that was confirmed.
    pub(crate) object: Option<Arc<ResourceClaim>>,
    pub(crate) needs: Needs,
    /// Known once a cycle has opened with a pod that uses it.
    pub(crate) appetite: Appetite,
    /// Whether packing has counted it among the arrivals.
    pub(crate) has_arrived: bool,
    /// The devices chosen for a placed task, until they are stored.
    pub(crate) plan: Option<Plan>,
    pub(crate) writer: ClaimWriter,
    /// The tasks that name it, and those of them that are placed.
    pub(crate) users: BTreeSet<TaskId>,
    pub(crate) placed: BTreeSet<TaskId>,
    /// The users whose queues are charged for it. Sorted.
    pub(crate) payers: Vec<TaskId>,
    /// Since when it has been allocated with no pod left to use it.
    pub(crate) idle_since: Option<Time>,
    /// What the ledger has down as taken by it.
    pub(crate) booked: Vec<DeviceId>,
}

impl Claim {
    pub(crate) fn stored_allocation(&self) -> Option<&AllocationResult> {
        self.object.as_ref()?.status.allocation.as_ref()
    }

    /// The version that has an allocation, which may be a write that is still open.
    fn allocated(&self) -> Option<&ResourceClaim> {
        [self.object.as_deref(), self.writer.open_write()].into_iter().flatten().find(|c| c.status.allocation.is_some())
    }

    /// An allocation that is stored, or may be.
    pub(crate) fn written_allocation(&self) -> Option<&AllocationResult> {
        self.allocated()?.status.allocation.as_ref()
    }

    pub(crate) fn allocation(&self) -> Option<&AllocationResult> {
        self.written_allocation().or(self.planned_allocation())
    }

    pub(crate) fn planned_allocation(&self) -> Option<&AllocationResult> {
        self.plan.as_ref().map(|plan| &*plan.allocation)
    }

    pub(crate) fn is_being_released(&self) -> bool {
        self.stored_allocation().is_some() && self.writer.open_write().is_some_and(|c| c.status.allocation.is_none())
    }

    /// Whether its devices come free once its pods are gone. Nothing frees an allocation that was made by hand, or one
    /// that something other than a pod has reserved.
    pub(crate) fn ends_with_its_pods(&self) -> bool {
        let Some(claim) = self.allocated() else { return true };
        let consumers = &claim.status.reserved_for;
        let collected = is_protected(claim) || claim.metadata.controller().is_some_and(|owner| owner.kind == "Pod");
        collected && !consumers.is_empty() && consumers.iter().all(is_pod)
    }

    /// Whether it is allocated, and only waits to be deallocated.
    pub(crate) fn is_idle(&self, model: &Model) -> bool {
        let Some(claim) = self.allocated().filter(|_| self.placed.is_empty()) else { return false };
        let is_away = |consumer| pod_of(model, claim, consumer).is_none_or(|task| task.node().is_none());
        self.ends_with_its_pods() && claim.status.reserved_for.iter().all(is_away)
    }

    pub(crate) fn is_free_soon(&self, model: &Model) -> bool {
        self.idle_since.is_none_or(|since| model.now < since + RELEASE_PATIENCE) && self.is_idle(model)
    }

    pub(crate) fn is_forgettable(&self) -> bool {
        self.object.is_none() && self.users.is_empty()
    }
}

pub(crate) fn is_protected(claim: &ResourceClaim) -> bool {
    claim.metadata.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
}

pub(crate) fn is_reserved_for(claim: &ResourceClaim, uid: &str) -> bool {
    claim.status.reserved_for.iter().any(|consumer| consumer.uid == uid)
}

fn is_pod(consumer: &Consumer) -> bool {
    consumer.api_group.is_empty() && consumer.resource == "pods"
}

pub(crate) fn pod_of<'a>(model: &'a Model, claim: &ResourceClaim, consumer: &Consumer) -> Option<&'a Task> {
    let task = &model.tasks[model.task_named(&claim.metadata.namespace, &consumer.name)?];
    (is_pod(consumer) && task.uid == consumer.uid).then_some(task)
}
