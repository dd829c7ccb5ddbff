//! Keeps the tree in step with the cluster, and answers from it.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{HyperNode, Kind, Notice, Object, ObjectRef, PolicyError, Sample};
use basalt_model::{Change, Model, Node, NodeId, NodeSpec, Shape};
use basalt_session::{
    CycleHooks, Domain, DomainQuery, EventHandler, Filter, NodeSet, Outbox, Plugin, QueueingHint, Reason, Report,
    Score, Setup, ShapeRange, Topology,
};
use basalt_views::Views;

use crate::arrivals::ClosedSwitches;
use crate::declared::{Declarations, Impact};
use crate::labelled::LabelDomains;
use crate::packing::Packing;
use crate::room::Rooms;
use crate::tree::{self, Tree};
use crate::{report, search, spill};

#[derive(Clone)]
pub(crate) struct NetworkTopology {
    declarations: Declarations,
    /// `None` without HyperNodes.
    tree: Option<Tree>,
    closed: ClosedSwitches,
    /// The tree must be rebuilt before the next cycle.
    stale: bool,
    /// Otherwise only these nodes may have come, gone or changed their switch.
    moved: BTreeSet<NodeId>,
    labelled: RefCell<LabelDomains>,
    /// What a soft limit gets while there is no tree.
    everything: OnceCell<Domain>,
    /// Brought up to date when a search asks, so that placing a pod costs nothing here.
    rooms: RefCell<Rooms>,
    packing: Packing,
    warned: BTreeSet<(ObjectRef, String)>,
}

impl NetworkTopology {
    pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
        // Volcano's cap on the domains that eviction looks at. Here it looks at all of them.
        setup.arguments.integer("hypernode.gradient.evict.max-hypernodes", 0)?;
        Ok(Box::new(Self {
            declarations: Declarations::default(),
            tree: None,
            closed: ClosedSwitches::default(),
            stale: false,
            moved: BTreeSet::new(),
            labelled: RefCell::default(),
            everything: OnceCell::new(),
            rooms: RefCell::default(),
            packing: Packing::new(setup)?,
            warned: BTreeSet::new(),
        }))
    }

    fn node_changed(&mut self, model: &Model, node: &Node, before: &NodeSpec, out: &mut Outbox) {
        if node.spec.allocatable != before.allocatable {
            self.packing.resize(self.tree.as_ref().filter(|_| !self.stale), model, node, out);
        }
        let came_or_went = node.spec.exists != before.exists;
        if came_or_went {
            self.everything.take();
        }
        if came_or_went || node.spec.labels != before.labels {
            self.stale |= self.declarations.rematch(node);
            if self.labelled.get_mut().clear() {
                out.raise(QueueingHint::DOMAINS);
            }
        }
        if came_or_went && self.tree.is_some() {
            // If two HyperNodes name the node, their fault comes and goes with it.
            self.stale |= self.declarations.listers(&node.name).is_none_or(|listers| listers.len() > 1);
            self.moved.insert(node.id);
        }
    }

    fn hypernode_changed(&mut self, model: &Model, hypernode: &Arc<HyperNode>) {
        match self.declarations.apply(hypernode) {
            Impact::Nodes(names) => self.moved.extend(names.iter().filter_map(|name| model.node_named(name))),
            Impact::Structure => self.stale = true,
        }
    }

    /// Where the nodes that may have moved now belong, or `None` if it takes a new tree to tell.
    fn new_homes(&self, tree: &Tree, model: &Model) -> Option<Vec<(NodeId, Option<usize>)>> {
        let home_of = |id: &NodeId| {
            let Some(node) = model.nodes.get(*id).filter(|node| node.spec.exists) else { return Some((*id, None)) };
            match self.declarations.listers(&node.name)?.as_slice() {
                [] => Some((*id, Some(tree.root()))),
                [lister] => Some((*id, Some(tree.find(lister)?))),
                _ => None,
            }
        };
        self.moved.iter().map(home_of).collect()
    }

    /// Moves single nodes, unless that gives a switch its first node or takes its last, which may change every score.
    fn move_nodes(&mut self, model: &Model, out: &mut Outbox) {
        let homes = self.tree.as_ref().and_then(|tree| self.new_homes(tree, model));
        let (Some(tree), Some(homes)) = (&mut self.tree, homes) else { return self.stale = true };
        for (node, home) in homes {
            let left = tree.home(node);
            let has_size = |switch: Option<usize>, size| switch.is_some_and(|at| tree.switches[at].size == size);
            if left != home && (has_size(left, 1) || has_size(home, 0)) {
                return self.stale = true;
            }
            tree.rehome(node, home);
            self.packing.rehome(tree, node, left, model.now, out);
            if home.is_some() {
                out.refilter(node);
            }
            out.raise(QueueingHint::DOMAINS);
        }
    }

    /// A label stands in for a tier that no HyperNode is named after. Sub-groups cannot be confined inside such a domain.
    fn label_domains(&self, model: &Model, query: &DomainQuery<'_>) -> Option<Vec<Domain>> {
        let (name, job) = (&query.limit.highest_tier_name, model.job_of(*query.tasks.first()?)?);
        let is_tier = name.is_empty() || self.tree.as_ref().is_some_and(|tree| tree.has_tier_named(name));
        let has_parts = job.spec.sub_groups.iter().any(|policy| policy.topology.is_some());
        if is_tier || has_parts || query.limit.is_soft() || query.limit.highest_tier_allowed.is_some() {
            return None;
        }
        self.labelled.borrow_mut().domains(model, query)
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
            if closed.admit(old.as_ref(), node) != self.closed.admit(self.tree.as_ref(), node) {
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

basalt_session::plugin!(NetworkTopology);

impl EventHandler for NetworkTopology {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        let tree = self.tree.as_ref().filter(|_| !self.stale);
        match change {
            Change::Placed(task, node) => self.packing.shift(tree, model, task, node, 1, out),
            Change::Unplaced(task, node) => self.packing.shift(tree, model, task, node, -1, out),
            Change::NodeChanged { node, before } => self.node_changed(model, &model.nodes[node], before, out),
            Change::Object { new: Some(Object::HyperNode(new)), .. } => self.hypernode_changed(model, new),
            Change::Object { old: Some(Object::HyperNode(_)), new: None } | Change::Doubt(Kind::HyperNode) => {
                self.stale = true;
            }
            _ => {}
        }
    }
}

impl CycleHooks for NetworkTopology {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        if !self.stale && !self.moved.is_empty() {
            self.move_nodes(model, out);
        }
        self.moved.clear();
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
        self.closed.admit(self.tree.as_ref(), node)
    }
}

impl Score for NetworkTopology {
    fn highest_score(&self, shapes: &ShapeRange, node: &Node) -> f64 {
        self.score(&shapes.least, node)
    }

    fn score_basis(&self, node: &Node) -> u64 {
        self.packing.bonus(node.id).to_bits()
    }

    fn score(&self, _: &Shape, node: &Node) -> f64 {
        self.packing.bonus(node.id)
    }
}

impl Topology for NetworkTopology {
    fn domains(&self, model: &Model, query: &DomainQuery<'_>) -> Result<Vec<Domain>, Reason> {
        if let Some(domains) = self.label_domains(model, query) {
            return Ok(domains);
        }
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
