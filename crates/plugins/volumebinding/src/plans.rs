//! What has been chosen for claims, from a pod's placement until the watch shows the choice.
//!
//! A write names the version of its target that it was based on. So once the watch shows any other version, the write
//! has landed or never will, and the objects tell which.

use std::collections::BTreeMap;

use basalt_api::{PersistentVolume, Text};
use basalt_model::{Model, Node, NodeId, TaskId};
use basalt_session::Outbox;
use basalt_storage::{ClaimName, claim_class, selected_node, stock};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::fit::assign;
use crate::needs::Want;
use crate::pools::Draw;
use crate::supply::Supply;
use crate::{VolumeBinding, released};

pub(crate) enum Choice<'a> {
    Volume(&'a PersistentVolume),
    /// The node to provision for.
    Node(&'a str),
}

/// A write that the watch does not show yet.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) ticket: u64,
    /// `None` if the target is the claim.
    pub(crate) volume: Option<Text>,
    pub(crate) version: Text,
    pub(crate) node: Text,
    pub(crate) landed: bool,
}

#[derive(Clone, Default)]
struct Plan {
    /// Taken from the stock.
    volume: Option<Text>,
    users: BTreeMap<TaskId, NodeId>,
    /// It keeps the plan alive when the users are gone.
    request: Option<Request>,
}

#[derive(Clone, Default)]
pub(crate) struct Plans {
    plans: FxHashMap<ClaimName, Plan>,
    tickets: FxHashMap<u64, ClaimName>,
}

impl Plans {
    pub(crate) fn choice<'a>(&'a self, model: &'a Model, claim: &ClaimName) -> Option<Choice<'a>> {
        let plan = self.plans.get(claim)?;
        Some(match (&plan.volume, &plan.request) {
            (Some(volume), _) => Choice::Volume(model.objects.volume(volume)?),
            (None, Some(request)) => Choice::Node(&request.node),
            (None, None) => Choice::Node(&model.nodes[*plan.users.values().next()?].name),
        })
    }

    pub(crate) fn is_writing(&self, claim: &ClaimName) -> bool {
        self.plans.get(claim).is_some_and(|plan| plan.request.is_some())
    }

    pub(crate) fn send(&mut self, claim: ClaimName, request: Request) {
        self.tickets.insert(request.ticket, claim.clone());
        self.plans.entry(claim).or_default().request = Some(request);
    }

    /// Returns the claim that the write was for.
    pub(crate) fn answer(&mut self, ticket: u64, landed: bool) -> Option<ClaimName> {
        let claim = self.tickets.remove(&ticket)?;
        let plan = self.plans.get_mut(&claim)?;
        plan.request = plan.request.take().filter(|_| landed).map(|request| Request { landed, ..request });
        Some(claim)
    }

    /// Says whether the task was part of a plan for the claim.
    pub(crate) fn leave(
        &mut self,
        claim: &ClaimName,
        task: TaskId,
        node: NodeId,
        supply: &mut Supply,
        out: &mut Outbox,
    ) -> bool {
        let Some(plan) = self.plans.get_mut(claim) else { return false };
        let was_user = plan.users.remove(&task).is_some();
        if was_user && plan.users.is_empty() && plan.request.is_none() {
            self.discard(claim, Some(node), supply, out);
        }
        was_user
    }

    /// Drops the plan if the objects have caught up with it, or rule it out. Returns whether it was written, and has
    /// been undone since.
    pub(crate) fn review(&mut self, model: &Model, name: &ClaimName, supply: &mut Supply, out: &mut Outbox) -> bool {
        let Some(plan) = self.plans.get_mut(name) else { return false };
        let claim = name.find(&model.objects);
        let undecided = claim.filter(|claim| claim.spec.volume_name.is_empty() && selected_node(claim).is_none());
        let mut was_undone = false;
        if let Some(request) = &plan.request {
            let (version, is_shown) = match request.volume.as_ref().map(|volume| model.objects.volume(volume)) {
                Some(volume) => (
                    volume.map(|volume| &volume.metadata.resource_version),
                    volume.and_then(|volume| volume.spec.claim_ref.as_ref()).is_some_and(|to| {
                        claim.is_some_and(|claim| (&to.name, &to.uid) == (&name.name, &claim.metadata.uid))
                    }),
                ),
                None => (claim.map(|claim| &claim.metadata.resource_version), undecided.is_none()),
            };
            // Either the watch is behind, or only the answer can tell a conflict from an undoing.
            if !is_shown && version.is_some_and(|version| *version == request.version || !request.landed) {
                return false;
            }
            was_undone = request.landed && !is_shown;
            self.tickets.remove(&request.ticket);
            plan.request = None;
        }
        let holds = undecided.is_some_and(|claim| {
            let suits = |name: &Text| model.objects.volume(name).is_some_and(|volume| stock::suits(volume, claim));
            plan.volume.as_ref().is_none_or(suits)
        });
        if !holds || plan.users.is_empty() {
            self.discard(name, None, supply, out);
        }
        was_undone
    }

    fn discard(&mut self, claim: &ClaimName, vacated: Option<NodeId>, supply: &mut Supply, out: &mut Outbox) {
        if let Some(volume) = self.plans.remove(claim).and_then(|plan| plan.volume) {
            supply.give_back(&volume, vacated, out);
        }
        out.raise(released(claim));
    }
}

impl VolumeBinding {
    /// Decides the task's open claims, and has it join the plans for the others. It does nothing if the node cannot
    /// serve the task, as a nomination is restored without a check.
    pub(crate) fn choose(&mut self, model: &Model, task: TaskId, node: &Node, out: &mut Outbox) {
        let chosen: SmallVec<[_; 2]> = {
            let Ok(needs) = self.needs(model, task) else { return };
            let Ok(picks) = assign(&needs, node) else { return };
            let needs = needs.into_iter().zip(picks);
            let undecided = needs.filter(|(need, _)| need.is_planned || matches!(need.want, Want::Open(..)));
            undecided.map(|(need, pick)| (need.name, pick.cloned())).collect()
        };
        for (claim, pick) in chosen {
            let plan = self.plans.plans.entry(claim.clone()).or_default();
            plan.users.insert(task, node.id);
            if let Some(volume) = pick {
                plan.volume = Some(volume.metadata.name.clone());
                self.supply.take(volume, claim);
            } else {
                self.redraw(model, &claim, Some(node.id), out);
            }
        }
    }

    /// Books what the claim is about to take from a storage pool. `vacated` is the node of a step that may be undone.
    pub(crate) fn redraw(&mut self, model: &Model, name: &ClaimName, vacated: Option<NodeId>, out: &mut Outbox) {
        let unbound = name.find(&model.objects).filter(|claim| claim.spec.volume_name.is_empty());
        let draw = unbound.and_then(|claim| {
            let node = selected_node(claim).or_else(|| match self.plans.choice(model, name)? {
                Choice::Node(node) => Some(node),
                Choice::Volume(_) => None,
            })?;
            Some(Draw { class: claim_class(claim).into(), node: node.into(), size: stock::request(claim) })
        });
        self.supply.set_draw(model, name, draw, vacated, out);
    }
}
