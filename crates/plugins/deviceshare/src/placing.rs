//! Gives a pod its cards when it is placed, and takes them back.

use std::hash::BuildHasher;
use std::rc::Rc;

use basalt_model::{Model, NodeId, State, TaskId};
use rustc_hash::FxBuildHasher;

use crate::grant::Grant;
use crate::node_cards::{Holder, Holding, NodeCards};
use crate::plugin::{Asker, DeviceShare};

#[derive(Clone)]
pub(crate) struct Former {
    pub(crate) node: NodeId,
    pub(crate) grant: Rc<Grant>,
    cycle: u64,
    /// The pod is only lifted, and its grant stands.
    pub(crate) is_lifted: bool,
}

/// A pod that is about to be placed on a node, and what the others there hold.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Situation {
    task: TaskId,
    node: NodeId,
    is_nominated: bool,
    others: u64,
}

impl Situation {
    fn new(task: TaskId, state: State, node: NodeId, cards: &NodeCards) -> Self {
        let each = cards.holders.iter().map(|holder| FxBuildHasher.hash_one((holder.task, &holder.holding)));
        // Holders come back in another order.
        let others = each.map(basalt_model::fingerprint).fold(0, u64::wrapping_add);
        Self { task, node, is_nominated: state == State::Nominated, others }
    }
}

impl DeviceShare {
    pub(crate) fn record_of(&self, model: &Model, task: TaskId) -> Result<Option<Grant>, String> {
        let (Some(protocol), Some(asker)) = (self.settings.protocol, self.pods.get(&task)) else { return Ok(None) };
        Grant::recorded(&model.tasks[task].template.annotations, protocol, &asker.ask)
    }

    /// A plan is reviewed by taking it back and making it again within one cycle. Older grants mean nothing.
    pub(crate) fn former<'a>(&self, asker: &'a Asker) -> Option<&'a Former> {
        asker.former.as_ref().filter(|former| former.cycle == self.cycle)
    }

    pub(crate) fn place(&mut self, model: &Model, id: TaskId, node: NodeId) {
        let Some(asker) = self.pods.get(&id) else { return };
        let task = &model.tasks[id];
        let holding = match &asker.sent {
            _ if !task.is_bound() => self.plan(model, id, asker, node).map_or(Holding::Unknown, Holding::Granted),
            Some(sent) if sent.node == node => Holding::Granted(sent.grant.clone()),
            _ => match self.record_of(model, id) {
                Ok(Some(grant)) => Holding::Granted(Rc::new(grant)),
                Ok(None) => Holding::Unknown,
                Err(_) => Holding::Garbled,
            },
        };
        let holder = Holder { task: id, job: task.job, ask: asker.ask.clone(), holding, placed_as: task.state };
        self.nodes.entry(node).or_default().add(holder);
    }

    /// Cards that are free come first. A nominated pod may have to take those that others are still leaving.
    fn plan(&self, model: &Model, id: TaskId, asker: &Asker, node: NodeId) -> Option<Rc<Grant>> {
        let former = self.former(asker).filter(|former| former.node == node);
        if let Some(former) = former.filter(|former| former.is_lifted) {
            return Some(former.grant.clone());
        }
        let (cards, task) = (self.nodes.get(&node)?, &model.tasks[id]);
        if let Some(grant) = self.undo.get(&Situation::new(id, task.state, node, cards)) {
            return Some(grant.clone());
        }
        let beside = |counts: &dyn Fn(&Holder) -> bool| {
            let (allowed, loads) = (cards.allowed(&asker.ask, task.job, counts), cards.loads_of(counts));
            if let Some(former) = former.filter(|former| cards.can_honour(&former.grant, allowed, loads.clone())) {
                return Some(former.grant.clone());
            }
            let choice = self.chooser(cards, allowed).choose(&asker.ask, &loads).ok()?;
            Some(Rc::new(choice.grant(&asker.ask, &cards.cards)))
        };
        beside(&|_| true).or_else(|| beside(&|holder| model.tasks[holder.task].leaving.is_none()))
    }

    pub(crate) fn unplace(&mut self, model: &Model, id: TaskId, node: NodeId) {
        let (Some(asker), Some(cards)) = (self.pods.get_mut(&id), self.nodes.get_mut(&node)) else { return };
        let Some(position) = cards.holders.iter().position(|holder| holder.task == id) else { return };
        let (holder, is_lifted) = (cards.holders.swap_remove(position), model.tasks[id].lifted);
        asker.former = None;
        if let Holding::Granted(grant) = holder.holding {
            if !is_lifted {
                self.undo.insert(Situation::new(id, holder.placed_as, node, cards), grant.clone());
            }
            asker.former = Some(Former { node, grant, cycle: self.cycle, is_lifted });
        }
        // A refused bind leaves the pod waiting again.
        asker.sent.take_if(|sent| sent.node == node && !is_lifted);
        cards.recount();
        self.forget_if_bare(node);
    }
}
