//! Builds HyperNodes from what nodes say about their switches.

mod branches;
mod chain;
mod discovery;
mod forest;
mod plan;
mod reconciler;
pub(crate) mod record;

use std::sync::Arc;
use std::time::Duration;

use basalt_api::{
    Decision, Event, Kind, Node, Object, ObjectRef, PolicyError, Problem, Text, Ticket, Time, TopologyDiscovery,
    WriteError,
};

use self::discovery::Discovery;
use self::plan::Plan;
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
    plan: Plan,
    reconciler: Reconciler,
    /// `None` until the first reconcile.
    last_reconcile: Option<Time>,
    /// Something that the plan reads has changed since the last reconcile.
    changed: bool,
    burst: Option<Burst>,
    /// The discovery or the names that are free have changed, which may bear on any node.
    is_plan_void: bool,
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
        self.is_plan_void |= discovery != self.discovery;
        self.changed |= self.is_plan_void;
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
            self.plan.recall(self.reconciler.seen());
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
        // Another pool's scheduler may be ahead of a plan that is still due, and must not have its writes undone.
        if self.burst.is_none() {
            self.reconciler.write(now, decisions);
        }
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
        planning.or_else(|| self.reconciler.next_wake(last)).into_iter().chain(self.building_until).min()
    }

    fn apply_node(&mut self, node: &Arc<Node>) {
        let (new, known) = (&node.metadata, self.plan.node(&node.metadata.name));
        let (has_changed, starts_afresh) = match known.map(|known| &known.metadata) {
            Some(old) if old.uid == new.uid => {
                let has_changed =
                    chain::written(old) != chain::written(new) || self.discovery.differs(&old.labels, &new.labels);
                // A dropped key is forgotten now, as it may be back before the burst is over.
                (has_changed, has_changed && !chain::is_asked_for(new))
            }
            _ => (self.concerns(node) || known.is_some_and(|old| self.concerns(old)), true),
        };
        if starts_afresh {
            self.plan.forget(&new.name);
        }
        self.plan.store(node);
        if has_changed {
            self.plan.reconsider(&new.name);
            self.changed = true;
        }
    }

    fn delete_node(&mut self, object: &ObjectRef) {
        if let Some(node) = self.plan.node(&object.name).filter(|node| names(object, &node.metadata.uid)) {
            self.changed |= self.concerns(node);
            self.plan.forget(&object.name);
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
        if was_taken != is_taken && (self.plan.has_refusals() || self.reconciler.wants(name)) {
            (self.changed, self.is_plan_void) = (true, true);
        }
        self.reconciler.observe(name, record);
    }

    fn replan(&mut self, decisions: &mut Vec<Decision>) {
        if std::mem::take(&mut self.is_plan_void) {
            self.plan.start_over(self.reconciler.seen());
        }
        decisions.extend(self.plan.settle(&self.discovery, self.reconciler.seen()).into_iter().map(Decision::from));
        for (name, wanted) in self.plan.take_changes() {
            self.reconciler.want(name, wanted);
        }
    }
}

/// Whether a deletion is about the object with this UID.
fn names(deleted: &ObjectRef, uid: &str) -> bool {
    deleted.uid.is_empty() || deleted.uid == uid
}
