//! Binds a node's pods in turn, with their grants.
//!
//! The kubelet does not tell the device plugin for which pod it calls. The plugin takes the one that has waited
//! longest, so two pods that wait on one node could get each other's cards.

use std::rc::Rc;

use basalt_api::{Labels, Text, Time};
use basalt_model::{Model, State, Task, TaskId};
use basalt_session::{Binder, Outbox, Readiness, Reason};

use crate::ask::Ask;
use crate::grant::Grant;
use crate::node_cards::{Holder, Holding, NodeCards};
use crate::plugin::{DeviceShare, Sent};
use crate::settings::Protocol;
use crate::{NAME, keys};

impl Binder for DeviceShare {
    fn may_bind(&self, model: &Model, id: TaskId) -> Readiness {
        let Some(asker) = self.pods.get(&id) else { return Readiness::Ready };
        let stands = |holder: &Holder| holder.task != id && model.tasks[holder.task].state != State::Nominated;
        let still_fits = |(node, grant): &(&NodeCards, &Rc<Grant>)| {
            node.can_honour(grant, node.allowed(&asker.ask, model.tasks[id].job, stands), node.loads_of(stands))
        };
        let Some((node, _)) = self.grant_of(model, id).filter(still_fits) else {
            return Readiness::Failed(Reason::fixed(NAME, "the cards that were chosen for the pod are no longer free"));
        };
        let ahead = node.holders.iter().filter_map(|holder| Some((self.holds_up_until(model, holder)?, holder.task)));
        match ahead.max().filter(|(timeout, _)| *timeout > model.now && asker.ask.reaches_device_plugin()) {
            None => Readiness::Ready,
            Some((timeout, other)) => {
                self.next_timeout.set(Some(self.next_timeout.get().map_or(timeout, |next| next.min(timeout))));
                let text = "waiting for the node's device plugin to serve pod {}";
                Readiness::Waiting(Reason::naming(NAME, text, model.tasks[other].to_string()))
            }
        }
    }

    fn binding(&mut self, model: &Model, id: TaskId, annotations: &mut Labels, _: &mut Outbox) {
        let (Some(asker), Some((node, grant))) = (self.pods.get(&id), self.grant_of(model, id)) else { return };
        let Some(assigned) = model.tasks[id].assigned else { return };
        let stamp = match self.settings.protocol {
            Some(Protocol::Vgpu) => annotate_vgpu(model, id, node, &asker.ask, grant, annotations),
            _ => annotate_indexed(model.now, grant, annotations),
        };
        let sent = Sent { node: assigned, grant: grant.clone(), stamp };
        if let Some(asker) = self.pods.get_mut(&id) {
            asker.sent = Some(sent);
        }
    }
}

impl DeviceShare {
    fn grant_of(&self, model: &Model, task: TaskId) -> Option<(&NodeCards, &Rc<Grant>)> {
        let node = self.nodes.get(&model.tasks[task].assigned?)?;
        match &node.holders.iter().find(|holder| holder.task == task)?.holding {
            Holding::Granted(grant) => Some((node, grant)),
            Holding::Unknown | Holding::Garbled => None,
        }
    }

    /// `None` unless the pod is bound and the device plugin is yet to serve it.
    fn holds_up_until(&self, model: &Model, holder: &Holder) -> Option<Time> {
        let task = &model.tasks[holder.task];
        if !task.is_bound() || !holder.ask.reaches_device_plugin() {
            return None;
        }
        let annotation = |key| task.template.annotations.get(key);
        let is_vgpu = self.settings.protocol == Some(Protocol::Vgpu);
        let stamp = annotation(if is_vgpu { keys::BIND_TIME } else { keys::PREDICATE_TIME });
        let waits = match &self.pods.get(&holder.task)?.sent {
            Some(sent) if stamp != Some(&sent.stamp) => !task.running,
            _ if is_vgpu => annotation(keys::BIND_PHASE).map_or(!task.running, |phase| phase == keys::ALLOCATING),
            _ => !task.running && annotation(keys::ASSIGNED) != Some("true"),
        };
        waits.then_some(task.scheduled? + self.settings.allocation_timeout)
    }

    pub(crate) fn note_ending(&mut self, model: &Model, id: TaskId) {
        let name = unserved_turn(&model.tasks[id]).map(|(name, _)| name);
        if let Some(node) = name.and_then(|name| self.nodes.get_mut(&model.node_named(name)?)) {
            node.never_served.retain(|other| *other != id && model.tasks.get(*other).is_some_and(Task::is_finished));
            node.never_served.push(id);
        }
    }
}

/// The node on which the device plugin would still take the pod for a waiting one, and its place in that line.
fn unserved_turn(task: &Task) -> Option<(&str, u64)> {
    let annotations = &task.template.annotations;
    let turn = annotations.get(keys::TURN)?.parse().ok().filter(|turn| *turn < u64::MAX)?;
    Some((annotations.get(keys::NODE)?, turn))
}

/// Returns the stamp.
fn annotate_vgpu(
    model: &Model,
    id: TaskId,
    node: &NodeCards,
    ask: &Ask,
    grant: &Grant,
    annotations: &mut Labels,
) -> Text {
    let seconds = model.now.since(Time::EPOCH).as_secs();
    let stamp = Text::from(seconds.to_string());
    annotations.insert(keys::RECORD, grant.vgpu_record(ask, |_| true));
    annotations.insert(keys::BIND_TIME, stamp.clone());
    // A pod that the device plugin is never called for must not stand in its line.
    if let Some(assigned) = model.tasks[id].assigned.filter(|_| ask.reaches_device_plugin()) {
        let name = &model.nodes[assigned].name;
        let others = node.holders.iter().map(|holder| holder.task).chain(node.never_served.iter().copied());
        let others = others.filter(|other| *other != id).filter_map(|other| model.tasks.get(other));
        let unserved = others.filter(|other| other.is_bound() || other.is_finished()).filter_map(unserved_turn);
        // It goes before the pods that were never served, or it would get their cards.
        let turn =
            unserved.filter(|(on, _)| on == name).fold(seconds, |turn, (_, other)| turn.min(other.saturating_sub(1)));
        annotations.insert(keys::NODE, name.clone());
        annotations.insert(keys::TURN, turn.to_string());
        annotations.insert(keys::BIND_PHASE, keys::ALLOCATING);
        annotations.insert(keys::TO_ALLOCATE, grant.vgpu_record(ask, |need| need.reaches_device_plugin));
    }
    stamp
}

/// Returns the stamp.
fn annotate_indexed(now: Time, grant: &Grant, annotations: &mut Labels) -> Text {
    let stamp = Text::from(now.since(Time::EPOCH).as_nanos().to_string());
    annotations.insert(keys::INDEX, grant.indices());
    annotations.insert(keys::PREDICATE_TIME, stamp.clone());
    stamp
}
