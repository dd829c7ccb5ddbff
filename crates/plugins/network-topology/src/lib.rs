//! Places jobs inside the HyperNode tree.

mod arrivals;
mod declared;
mod occupancy;
mod packing;
mod report;
mod room;
mod search;
mod spill;
mod tree;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use basalt_api::{Kind, Notice, Object, ObjectRef, PolicyError, Sample};
use basalt_model::{Change, Model, Node, NodeSpec, Shape};
use basalt_session::{
    CycleHooks, Domain, DomainQuery, EventHandler, Filter, NodeSet, Outbox, Plugin, QueueingHint, Reason, Registration,
    Report, Score, Setup, Topology,
};
use basalt_views::Views;

use crate::arrivals::ClosedSwitches;
use crate::declared::Declarations;
use crate::packing::Packing;
use crate::room::Rooms;
use crate::search::NAME;
use crate::tree::Tree;

pub const PLUGINS: &[Registration] = &[Registration {
    reads: &[Kind::HyperNode],
    annotations: &[declared::UNSCHEDULABLE],
    ..Registration::new(&[NAME, "network-topology-aware"], NetworkTopology::build)
}];

struct NetworkTopology {
    declarations: Declarations,
    /// `None` without HyperNodes.
    tree: Option<Tree>,
    closed: ClosedSwitches,
    /// The tree must be rebuilt before the next cycle.
    stale: bool,
    /// What a soft limit gets while there is no tree.
    everything: OnceCell<Domain>,
    /// Brought up to date when a search asks, so that placing a pod costs nothing here.
    rooms: RefCell<Rooms>,
    packing: Packing,
    warned: BTreeSet<(ObjectRef, String)>,
}

impl NetworkTopology {
    fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
        // Volcano's cap on the domains that eviction looks at. Here it looks at all of them.
        setup.arguments.integer("hypernode.gradient.evict.max-hypernodes", 0)?;
        Ok(Box::new(Self {
            declarations: Declarations::default(),
            tree: None,
            closed: ClosedSwitches::default(),
            stale: false,
            everything: OnceCell::new(),
            rooms: RefCell::default(),
            packing: Packing::new(setup)?,
            warned: BTreeSet::new(),
        }))
    }

    fn node_changed(&mut self, model: &Model, node: &Node, before: &NodeSpec) {
        if node.spec.allocatable != before.allocatable {
            self.packing.resize(model, node);
        }
        let came_or_went = node.spec.exists != before.exists;
        if came_or_went {
            self.everything.take();
        }
        if self.declarations.is_empty() {
            return;
        }
        if came_or_went || node.spec.labels != before.labels {
            self.stale |= self.declarations.rematch(node);
        }
        self.stale |= came_or_went || node.spec.allocatable != before.allocatable;
    }

    fn rebuild(&mut self, model: &Model, out: &mut Outbox) {
        self.declarations.forget_deleted(model);
        self.declarations.match_new(model);
        let tree = (!self.declarations.is_empty()).then(|| Tree::build(&self.declarations, model));
        let old = std::mem::replace(&mut self.tree, tree);
        if old.as_ref().map(Tree::hypernodes) != self.tree.as_ref().map(Tree::hypernodes) {
            out.raise(QueueingHint::DOMAINS);
        }
        let closed = std::mem::replace(&mut self.closed, ClosedSwitches::of(&self.declarations, model));
        if closed != self.closed {
            out.raise(QueueingHint::DOMAINS);
        }
        for node in model.nodes.values() {
            if admit(old.as_ref(), &closed, node) != admit(self.tree.as_ref(), &self.closed, node) {
                out.refilter(node.id);
            }
        }
        self.rooms.take();
        self.packing.recount(self.tree.as_ref(), model, out);

        let faults = self.tree.iter().flat_map(|tree| &tree.faults);
        let faults: BTreeSet<_> = faults.map(|(object, fault)| (object.clone(), fault.to_string())).collect();
        for (object, message) in faults.difference(&self.warned) {
            out.notice(Notice::warning(object.clone(), "BrokenHyperNode", message));
        }
        self.warned = faults;
    }
}

fn admit(tree: Option<&Tree>, closed: &ClosedSwitches, node: &Node) -> Result<(), Reason> {
    match tree.map(|tree| (tree, tree.offline_above(node.id))) {
        Some((_, Some(switch))) => Err(arrivals::offline(switch)),
        Some((tree, None)) if tree.home(node.id).is_some_and(|home| home != tree.root()) => Ok(()),
        _ => closed.admit(&node.spec),
    }
}

basalt_session::plugin!(NetworkTopology);

impl EventHandler for NetworkTopology {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        let tree = self.tree.as_ref().filter(|_| !self.stale);
        match change {
            Change::Placed(task, node) => self.packing.shift(tree, model, task, node, 1, out),
            Change::Unplaced(task, node) => self.packing.shift(tree, model, task, node, -1, out),
            Change::NodeChanged { node, before } => self.node_changed(model, &model.nodes[node], before),
            Change::Object { new: Some(Object::HyperNode(new)), .. } => self.stale |= self.declarations.apply(new),
            Change::Object { old: Some(Object::HyperNode(_)), new: None } | Change::Doubt(Kind::HyperNode) => {
                self.stale = true;
            }
            _ => {}
        }
    }
}

impl CycleHooks for NetworkTopology {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        if std::mem::take(&mut self.stale) {
            self.rebuild(model, out);
        } else if let Some(tree) = &self.tree {
            self.packing.catch_up(tree, model.now, out);
        }
    }
}

impl Filter for NetworkTopology {
    fn filter_reads_requests(&self) -> bool {
        false
    }

    fn accepts(&self, _: &Shape, node: &Node) -> Result<(), Reason> {
        admit(self.tree.as_ref(), &self.closed, node)
    }
}

impl Score for NetworkTopology {
    fn score_basis(&self, node: &Node) -> u64 {
        self.packing.bonus(node.id).to_bits()
    }

    fn score(&self, _: &Shape, node: &Node) -> f64 {
        self.packing.bonus(node.id)
    }
}

impl Topology for NetworkTopology {
    fn domains(&self, model: &Model, query: &DomainQuery<'_>) -> Result<Vec<Domain>, Reason> {
        match &self.tree {
            Some(tree) => search::domains(tree, &mut self.rooms.borrow_mut(), model, query),
            None if query.limit.is_soft() => Ok(vec![self.everything.get_or_init(|| tree::cluster(model, 1)).clone()]),
            None => Err(search::no_tree(model, query.limit)),
        }
    }

    fn fill_order(&self, model: &Model, domain: &Domain, query: &DomainQuery<'_>) -> Vec<Rc<NodeSet>> {
        let Some(tree) = &self.tree else { return Vec::new() };
        spill::fill_order(tree, &mut self.rooms.borrow_mut(), model, domain, query)
    }
}

impl Report for NetworkTopology {
    fn samples(&self, model: &Model, samples: &mut Vec<Sample>) {
        if let Some(tree) = &self.tree {
            report::samples(tree, model, samples);
        }
    }

    fn view(&self, model: &Model, views: &mut Views) {
        views.topology = self.tree.as_ref().map(|tree| report::views(tree, model)).unwrap_or_default();
    }
}
