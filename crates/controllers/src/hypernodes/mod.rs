//! Builds HyperNodes from what nodes say about their switches.

mod chain;
mod discovery;
mod forest;
mod plan;
mod reconciler;
pub(crate) mod record;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use basalt_api::{
    Decision, Event, Kind, Node, Notice, Object, ObjectRef, PolicyError, Problem, Text, Ticket, Time,
    TopologyDiscovery, WriteError,
};

use self::discovery::Discovery;
use self::plan::Member;
use self::reconciler::Reconciler;
use self::record::Record;

/// A burst of changes is over once there has been none for this long.
const QUIET: Duration = Duration::from_millis(500);
/// A burst that goes on is written out this often.
const LONGEST_BURST: Duration = Duration::from_secs(10);
/// How long placement may wait for the first tree.
const FIRST_TREE_PATIENCE: Duration = Duration::from_secs(3);

/// Keeps the HyperNodes that nodes ask for, and touches no others.
#[derive(Clone, Default)]
pub struct HyperNodeController {
    discovery: Discovery,
    nodes: BTreeMap<Text, Member>,
    reconciler: Reconciler,
    /// `None` until the first reconcile.
    last_reconcile: Option<Time>,
    /// Something that the plan reads has changed since the last reconcile.
    changed: bool,
    burst: Option<Burst>,
    any_refused: bool,
    /// Set while the first tree is on its way.
    building_until: Option<Time>,
}

#[derive(Clone, Copy)]
struct Burst {
    began: Time,
    due: Time,
}

impl HyperNodeController {
    /// `owner` is the scheduler's name, with which it marks the HyperNodes that it makes.
    pub fn new(owner: Text) -> Self {
        Self { reconciler: Reconciler::new(owner), ..Self::default() }
    }

    /// At start and on reload. `Ok` holds warnings, and on error nothing changes.
    pub fn configure(&mut self, discovery: &[TopologyDiscovery]) -> Result<Vec<Problem>, PolicyError> {
        let (discovery, warnings) = Discovery::read(discovery)?;
        self.changed |= discovery != self.discovery;
        self.discovery = discovery;
        Ok(warnings)
    }

    /// Hears every event, also before the caches are in sync.
    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::Applied(Object::Node(node)) => self.apply_node(node),
            Event::Deleted(object) if object.kind == Kind::Node => self.delete_node(object),
            Event::Applied(Object::HyperNode(object)) => self.record(&object.metadata.name, Some(Record::of(object))),
            Event::Undecodable { object, .. } if object.kind == Kind::HyperNode => {
                self.record(&object.name, Some(Record::unreadable(object)));
            }
            Event::Deleted(object) if object.kind == Kind::HyperNode => self.delete_hypernode(object),
            _ => {}
        }
    }

    /// Hears the answer to every ticket, and picks its own.
    pub fn written(&mut self, ticket: Ticket, result: &Result<Text, WriteError>) {
        self.reconciler.answer(ticket, result);
    }

    /// Runs in each cycle, on the leader and with the caches in sync. The first call writes at once.
    pub fn reconcile(&mut self, now: Time, decisions: &mut Vec<Decision>) {
        let first = self.last_reconcile.replace(now).is_none();
        if first {
            plan::recall(&mut self.nodes, self.reconciler.seen());
            self.building_until = Some(now + FIRST_TREE_PATIENCE);
        }
        if std::mem::take(&mut self.changed) {
            let began = self.burst.map_or(now, |burst| burst.began);
            self.burst = Some(Burst { began, due: (now + QUIET).min(began + LONGEST_BURST) });
        }
        if first || self.burst.is_some_and(|burst| burst.due <= now) {
            self.burst = None;
            self.replan(decisions);
        }
        self.reconciler.write(now, decisions);
        self.building_until.take_if(|until| *until <= now || !self.reconciler.is_creating());
    }

    /// Whether the HyperNodes of the first reconcile are still on their way, as of the last one. Pods that were placed
    /// meanwhile would see no tree, or a part of it. It ends with the first failure, and after a few seconds at most.
    pub fn is_building(&self) -> bool {
        self.building_until.is_some()
    }

    /// When `reconcile` next has work, unless an event comes first.
    pub fn next_wake(&self) -> Option<Time> {
        let last = self.last_reconcile?;
        let planning = if self.changed { Some(last) } else { self.burst.map(|burst| burst.due) };
        planning.into_iter().chain(self.building_until).chain(self.reconciler.next_wake(last)).min()
    }

    fn apply_node(&mut self, node: &Arc<Node>) {
        let new = &node.metadata;
        match self.nodes.get_mut(&new.name) {
            Some(member) if member.node.metadata.uid == new.uid => {
                let old = &member.node.metadata;
                if chain::written(old) != chain::written(new) || self.discovery.differs(&old.labels, &new.labels) {
                    self.changed = true;
                    // Forgotten now, as the key may be back before the burst is over.
                    if !chain::is_asked_for(new) {
                        *member = Member::new(node);
                    }
                }
                member.node = Arc::clone(node);
            }
            _ => {
                let replaced = self.nodes.insert(new.name.clone(), Member::new(node));
                self.changed |= self.concerns(node) || replaced.is_some_and(|old| self.concerns(&old.node));
            }
        }
    }

    fn delete_node(&mut self, object: &ObjectRef) {
        if self.nodes.get(&object.name).is_some_and(|member| names(object, &member.node.metadata.uid))
            && let Some(member) = self.nodes.remove(&object.name)
        {
            self.changed |= self.concerns(&member.node);
        }
    }

    fn delete_hypernode(&mut self, object: &ObjectRef) {
        if self.reconciler.seen().get(&object.name).is_some_and(|record| names(object, &record.uid)) {
            self.record(&object.name, None);
        }
    }

    fn concerns(&self, node: &Node) -> bool {
        chain::is_asked_for(&node.metadata) || self.discovery.covers(&node.metadata.labels)
    }

    fn record(&mut self, name: &Text, record: Option<Record>) {
        let was_taken = self.reconciler.seen().get(name).is_some_and(Record::is_foreign);
        let is_taken = record.as_ref().is_some_and(Record::is_foreign);
        self.changed |= was_taken != is_taken && (self.any_refused || self.reconciler.wants(name));
        self.reconciler.observe(name, record);
    }

    fn replan(&mut self, decisions: &mut Vec<Decision>) {
        let plan = plan::plan(&mut self.nodes, &self.discovery, self.reconciler.seen());
        self.any_refused = !plan.refusals.is_empty();
        let mut refusals = plan.refusals;
        for (name, member) in &mut self.nodes {
            let warning = refusals.remove(name);
            if let Some(message) = warning.as_ref().filter(|_| warning != member.warning) {
                let node = ObjectRef::of(Kind::Node, &member.node.metadata);
                decisions.push(Decision::Notice(Notice::warning(node, "HyperNodesRefused", message)));
            }
            member.warning = warning;
        }
        self.reconciler.want(plan.wanted);
    }
}

/// Whether a deletion is about the object with this UID.
fn names(deleted: &ObjectRef, uid: &str) -> bool {
    deleted.uid.is_empty() || deleted.uid == uid
}
