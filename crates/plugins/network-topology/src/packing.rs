//! The score that draws pods into domains that are already used, so that the others stay whole.
//!
//! A domain's fill is cut into a few steps, and its nodes are rescored only when its step changes.

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::{PolicyError, Time};
use basalt_model::{Model, Node, NodeId, Resource, Resources, TaskId};
use basalt_session::{Outbox, Setup};
use rustc_hash::FxHashMap;

use crate::occupancy::{is_daemon, is_large};
use crate::tree::Tree;

/// The steps above [`TOUCHED`] are so many equal parts of the fill.
const STEPS: u8 = 4;
const UNUSED: u8 = 0;
const TOUCHED: u8 = 1;
// At default weights, the first alone beats spreading by resources (100), and all three lose to a pod's own
// preferences (200).
const NEAREST_IN_USE: f64 = 120.0;
/// In its place for a domain that holds only a few small pods, such as an agent on each node.
const NEAREST_TOUCHED: f64 = 30.0;
const NEAREST_FILL: f64 = 30.0;
const HIGHER_FILL: f64 = 40.0;
/// A larger domain's step falls only between cycles, and only once it has stood for `LINGER`. So neither a search that
/// places and undoes nor a pod that comes and goes rescores all its nodes each time.
const SMALL_DOMAIN: usize = 64;
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Packing {
    /// Zero if the score is off.
    weight: f64,
    fading: f64,
    resources: Vec<(Resource, f64)>,
    /// What runs on a node merely because it is a node. That does not make its domain used.
    daemons: FxHashMap<NodeId, Resources>,
    /// By node: how many of its other pods are not small.
    large_pods: Vec<i32>,
    /// By switch.
    fills: Vec<Fill>,
    /// Switches whose step is still too high.
    lagging: BTreeSet<usize>,
    /// By node.
    bonuses: Vec<f64>,
}

#[derive(Clone, Default)]
struct Fill {
    used: Resources,
    total: Resources,
    large_pods: i32,
    step: u8,
    since: Time,
    /// It holds the whole tree, so its step would favour no node over another.
    idle: bool,
}

impl Packing {
    pub(crate) fn new(setup: &Setup<'_>) -> Result<Self, PolicyError> {
        const FADING: &str = "hypernode.binpack.normal-pod.fading";
        let arguments = setup.arguments;
        let weight = arguments.weight("weight", 1)? as f64;
        let is_on = arguments.boolean("hypernode.binpack.normal-pod.enable", true)? && setup.switches.node_order;
        let fading = arguments.float(FADING, 0.8)?;
        if !(0.0..=1000.0).contains(&fading) {
            return Err(arguments.problem(FADING, format!("{FADING} must be from 0 to 1000")));
        }
        let extras = arguments.text("hypernode.binpack.resources")?.unwrap_or_default();
        let extras = extras.split(',').map(str::trim).filter(|name| !name.is_empty());
        let keys = ["cpu", "memory"].map(|name| (name, format!("hypernode.binpack.{name}")));
        let keys = keys.into_iter().chain(extras.map(|name| (name, format!("hypernode.binpack.resources.{name}"))));
        let resources = keys.map(|(name, key)| Ok((Resource::named(name), arguments.weight(&key, 1)? as f64)));
        Ok(Self {
            weight: if is_on { weight } else { 0.0 },
            fading,
            resources: resources.collect::<Result<_, PolicyError>>()?,
            daemons: FxHashMap::default(),
            large_pods: Vec::new(),
            fills: Vec::new(),
            lagging: BTreeSet::new(),
            bonuses: Vec::new(),
        })
    }

    pub(crate) fn is_on(&self) -> bool {
        self.weight > 0.0
    }

    pub(crate) fn bonus(&self, node: NodeId) -> f64 {
        self.bonuses.get(node.index()).copied().unwrap_or(0.0)
    }

    /// A task came to the node, or with a `sign` of -1 left it. With no current tree, `recount` makes up for it.
    pub(crate) fn shift(
        &mut self,
        tree: Option<&Tree>,
        model: &Model,
        task: TaskId,
        node: NodeId,
        sign: i8,
        out: &mut Outbox,
    ) {
        let task = &model.tasks[task];
        if is_daemon(task) {
            let daemons = self.daemons.entry(node).or_default();
            daemons.shift(task.request(), sign);
            if daemons.is_zero() {
                self.daemons.remove(&node);
            }
            return;
        }
        let large_pods = if is_large(task, &model.nodes[node]) { sign.into() } else { 0 };
        *self.large_pods_on(node) += large_pods;
        if let Some(tree) = tree.filter(|_| self.is_on()) {
            for index in tree.upwards(tree.home(node)) {
                if self.fills[index].idle {
                    break;
                }
                self.fills[index].used.shift(task.request(), sign);
                self.fills[index].large_pods += large_pods;
                let (step, due) = (self.fills[index].step, self.due_step(index));
                if due < step && tree.switches[index].nodes.nodes().len() > SMALL_DOMAIN {
                    self.lagging.insert(index);
                } else {
                    self.set_step(tree, index, due, model.now, out);
                }
            }
        }
    }

    /// The node's size has changed, and with it which of its pods are small.
    pub(crate) fn resize(&mut self, model: &Model, node: &Node) {
        let tasks = node.tasks.iter().map(|task| &model.tasks[*task]);
        *self.large_pods_on(node.id) = tasks.map(|task| i32::from(!is_daemon(task) && is_large(task, node))).sum();
    }

    fn large_pods_on(&mut self, node: NodeId) -> &mut i32 {
        if self.large_pods.len() <= node.index() {
            self.large_pods.resize(node.index() + 1, 0);
        }
        &mut self.large_pods[node.index()]
    }

    pub(crate) fn catch_up(&mut self, tree: &Tree, now: Time, out: &mut Outbox) {
        let ripe: Vec<usize> =
            self.lagging.extract_if(.., |index| now.since(self.fills[*index].since) >= LINGER).collect();
        for index in ripe {
            self.set_step(tree, index, self.due_step(index), now, out);
        }
    }

    /// Starts over with a new tree.
    pub(crate) fn recount(&mut self, tree: Option<&Tree>, model: &Model, out: &mut Outbox) {
        let before = std::mem::take(&mut self.bonuses);
        self.lagging.clear();
        self.fills.clear();
        if let Some(tree) = tree.filter(|_| self.is_on()) {
            self.count_fills(tree, model);
            let by_home: Vec<f64> = (0..tree.switches.len()).map(|home| self.bonus_under(tree, home)).collect();
            let homes = (0..model.nodes.span()).map(|index| tree.home(NodeId::from_index(index)));
            self.bonuses = homes.map(|home| home.map_or(0.0, |home| by_home[home])).collect();
        }
        let differs = |node: &NodeId| before.get(node.index()).copied().unwrap_or(0.0) != self.bonus(*node);
        for node in model.nodes.ids().filter(differs) {
            out.rescore(node);
        }
    }

    fn count_fills(&mut self, tree: &Tree, model: &Model) {
        let root = &tree.switches[tree.root()];
        let in_tree = root.nodes.nodes().len() - root.own.nodes().len();
        for (index, switch) in tree.switches.iter().enumerate() {
            let mut fill = Fill { idle: switch.nodes.nodes().len() >= in_tree, since: model.now, ..Fill::default() };
            for node in switch.own.nodes().iter().map(|node| &model.nodes[*node]) {
                fill.total += &node.spec.allocatable;
                fill.used += &node.used;
                fill.large_pods += self.large_pods.get(node.id.index()).copied().unwrap_or(0);
                fill.used -= self.daemons.get(&node.id).unwrap_or(&Resources::ZERO);
            }
            for child in switch.children.iter().map(|child| &self.fills[*child]) {
                fill.total += &child.total;
                fill.used += &child.used;
                fill.large_pods += child.large_pods;
            }
            self.fills.push(fill);
            self.fills[index].step = self.due_step(index);
        }
    }

    fn due_step(&self, index: usize) -> u8 {
        let Fill { used, total, idle, large_pods, .. } = &self.fills[index];
        if *idle || used.is_zero() {
            return UNUSED;
        }
        let (mut filled, mut weights) = (0.0, 0.0);
        for (resource, weight) in self.resources.iter().filter(|(resource, _)| total.get(resource) > 0) {
            filled += weight * used.approximate(resource) / total.approximate(resource);
            weights += weight;
        }
        let fill = if weights > 0.0 { filled / weights } else { 0.0 };
        match ((fill * f64::from(STEPS)).ceil() as u8).clamp(1, STEPS) {
            1 if *large_pods == 0 => TOUCHED,
            parts => TOUCHED + parts,
        }
    }

    fn set_step(&mut self, tree: &Tree, index: usize, step: u8, now: Time, out: &mut Outbox) {
        if self.fills[index].step == step {
            return;
        }
        (self.fills[index].step, self.fills[index].since) = (step, now);
        for (home, _) in tree.downwards(index) {
            let bonus = self.bonus_under(tree, home);
            for node in tree.switches[home].own.nodes() {
                if std::mem::replace(&mut self.bonuses[node.index()], bonus) != bonus {
                    out.rescore(*node);
                }
            }
        }
    }

    /// A pod on a node outside the tree breaks no domain, so such a node scores best.
    fn bonus_under(&self, tree: &Tree, home: usize) -> f64 {
        if home == tree.root() {
            return self.weight * (NEAREST_IN_USE + NEAREST_FILL + HIGHER_FILL);
        }
        let fill = |index: usize| f64::from(self.fills[index].step.saturating_sub(TOUCHED)) / f64::from(STEPS);
        let nearest = match self.fills[home].step {
            UNUSED => 0.0,
            TOUCHED => NEAREST_TOUCHED,
            _ => NEAREST_IN_USE + NEAREST_FILL * fill(home),
        };
        let (mut filled, mut weights, mut weight) = (0.0, 0.0, self.fading);
        for index in tree.upwards(Some(home)).skip(1).take_while(|index| !self.fills[*index].idle) {
            filled += weight * fill(index);
            weights += weight;
            weight *= self.fading;
        }
        self.weight * (nearest + HIGHER_FILL * filled / weights.max(1.0))
    }
}
