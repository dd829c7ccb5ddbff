//! Keeps the cards and their holders in step with the model.

use basalt_api::{CONFIG_MAP, Kind, Notice, ObjectRef};
use basalt_model::{Change, Model, NodeId, TaskId};
use basalt_session::{CycleHooks, EventHandler, Outbox};

use crate::ask::Ask;
use crate::card::cards_of;
use crate::device_config::DeviceConfig;
use crate::node_cards::NodeCards;
use crate::plugin::{Asker, DeviceShare};
use crate::settings::{Preference, Protocol};

impl EventHandler for DeviceShare {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::TaskAdded(task) => self.add_task(model, task, out),
            Change::TaskRemoving(task) => self.remove_task(model, task),
            Change::TaskEnding { task, .. } => self.note_ending(model, task),
            Change::Placed(task, node) => self.place(model, task, node),
            Change::Unplaced(task, node) => self.unplace(model, task, node),
            Change::NodeChanged { node, .. } => self.read_node(model, node, out),
            Change::Object { old, new } => {
                let (namespace, name) = &self.settings.config_map;
                let object = new.or(old).filter(|object| object.kind() == CONFIG_MAP).map(|object| object.metadata());
                if object.is_some_and(|object| object.namespace == *namespace && object.name == *name) {
                    self.read_config(model, out);
                }
            }
            Change::Doubt(kind) if kind == CONFIG_MAP => self.read_config(model, out),
            _ => {}
        }
    }
}

impl CycleHooks for DeviceShare {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        if self.pools.take_change() {
            self.uncharged.extend(self.pods.keys());
            self.learning.outdate();
        }
        self.charge_queues(model, out);
        if self.cycle == 0 {
            for (id, _) in model.tasks.iter().filter(|(_, task)| task.is_finished()) {
                self.note_ending(model, id);
            }
        }
        if self.settings.preference == Preference::Fragmentation {
            self.learning.refresh(model, &self.nodes, &self.pools);
        }
    }

    fn close(&mut self, _: &Model, out: &mut Outbox) {
        self.cycle += 1;
        self.undo = Default::default();
        if let Some(timeout) = self.next_timeout.take() {
            out.wake_at(timeout);
        }
    }
}

impl DeviceShare {
    fn add_task(&mut self, model: &Model, id: TaskId, out: &mut Outbox) {
        let task = &model.tasks[id];
        let earlier = self.just_removed.take().filter(|(uid, _)| *uid == task.uid && task.assigned.is_some());
        let Some(ask) = Ask::of(&task.template, &self.settings, &self.config) else { return };
        let ask = self.asks.intern(ask);
        if self.settings.preference == Preference::Fragmentation {
            self.learning.added(task, &ask);
        }
        let is_news = earlier.is_none();
        let (former, sent) = earlier.map_or((None, None), |(_, asker)| (asker.former, asker.sent));
        self.pods.insert(id, Asker { ask, former, sent });
        self.uncharged.insert(id);
        if let (true, Err(error)) = (is_news && task.is_bound(), self.record_of(model, id)) {
            let message = format!("{error}, so the cards of its node get nothing new until the pod ends");
            out.notice(Notice::warning(task.reference(), "InvalidAnnotation", message));
        }
    }

    fn remove_task(&mut self, model: &Model, id: TaskId) {
        let Some(asker) = self.pods.remove(&id) else { return };
        let task = &model.tasks[id];
        self.learning.removing(task);
        self.uncharged.remove(&id);
        self.just_removed = Some((task.uid.clone(), asker));
    }

    fn read_node(&mut self, model: &Model, id: NodeId, out: &mut Outbox) {
        let (Some(protocol), node) = (self.settings.protocol, &model.nodes[id]) else { return };
        let (cards, fault) = match cards_of(&node.spec, protocol, &self.config) {
            Ok(cards) => (cards, None),
            Err(fault) => (Vec::new(), Some(fault)),
        };
        let known = self.nodes.entry(id).or_default();
        if let Some(fault) = fault.as_ref().filter(|_| fault != known.fault) {
            let (object, message) = (ObjectRef::named(Kind::Node, "", node.name.clone()), "its cards cannot be used");
            out.notice(Notice::warning(object, "InvalidAnnotation", format!("{message}: {fault}")));
        }
        let pools = cards.iter().map(|card| self.pools.join(&card.model)).collect();
        for pool in std::mem::replace(&mut known.pools, pools) {
            self.pools.leave(pool);
        }
        (known.cards, known.fault) = (cards, fault);
        self.undo.clear();
        known.recount();
        self.forget_if_bare(id);
    }

    pub(crate) fn forget_if_bare(&mut self, node: NodeId) {
        let is_bare = |node: &NodeCards| node.cards.is_empty() && node.fault.is_none() && node.holders.is_empty();
        if self.nodes.get(&node).is_some_and(is_bare) {
            self.nodes.remove(&node);
        }
    }

    /// A ConfigMap that cannot be read leaves the last one in force.
    fn read_config(&mut self, model: &Model, out: &mut Outbox) {
        if self.settings.protocol != Some(Protocol::Vgpu) {
            return;
        }
        let config = DeviceConfig::read(model, &self.settings.config_map).unwrap_or_else(|error| {
            let (namespace, name) = self.settings.config_map.clone();
            let message = format!("the configuration of shared GPUs cannot be read: {error}");
            out.notice(Notice::warning(ObjectRef::named(CONFIG_MAP, namespace, name), "InvalidConfiguration", message));
            DeviceConfig { is_in_doubt: true, ..self.config.clone() }
        });
        if config == self.config {
            return;
        }
        self.config = config;
        for node in model.nodes.ids() {
            self.read_node(model, node, out);
            out.refilter(node);
        }
        // The resources may have other names now. While the plugin is being built up, no task is placed.
        for (id, task) in model.tasks.iter().filter(|(_, task)| !task.is_finished()) {
            let ask = Ask::of(&task.template, &self.settings, &self.config);
            if ask.as_ref() != self.pods.get(&id).map(|asker| &*asker.ask) {
                self.read_again(model, id, out);
            }
        }
        out.retry_all();
    }

    fn read_again(&mut self, model: &Model, id: TaskId, out: &mut Outbox) {
        let node = model.tasks[id].node();
        if let Some(node) = node {
            self.unplace(model, id, node);
        }
        self.pods.remove(&id);
        self.add_task(model, id, out);
        if let Some(node) = node {
            self.place(model, id, node);
        }
    }
}
