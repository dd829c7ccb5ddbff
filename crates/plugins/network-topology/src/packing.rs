//! The score that draws pods into domains that are already used, so that the others stay whole.
//!
//! A domain's fill is cut into a few steps, and its nodes are rescored only when its step changes.

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::{PolicyError, Time};
use basalt_model::{Model, Node, NodeId, Resource, Resources, TaskId};
use basalt_session::{Outbox, Setup};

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

#[derive(Clone)]
pub(crate) struct Packing {
    /// Zero if the score is off.
    weight: f64,
    fading: f64,
    resources: Vec<(Resource, f64)>,
    /// By node.
    loads: Vec<Load>,
    /// By switch.
    fills: Vec<Fill>,
    /// Switches whose step is still too high.
    lagging: BTreeSet<usize>,
    /// By node.
    bonuses: Vec<f64>,
}

#[derive(Clone, Default)]
struct Load {
    /// By all pods but daemons.
    used: Resources,
    total: Resources,
    large_pods: i32,
}

#[derive(Clone, Default)]
struct Fill {
    load: Load,
    step: u8,
    since: Time,
    /// It holds the whole tree, so its step would favour no node over another.
    idle: bool,
}

impl Load {
    fn of(model: &Model, node: &Node) -> Self {
        let mut load = Self { total: node.spec.allocatable.clone(), ..Self::default() };
        for task in node.tasks.iter().map(|task| &model.tasks[*task]).filter(|task| !is_daemon(task)) {
            load.used += task.request();
            load.large_pods += i32::from(is_large(task, node));
        }
        load
    }

    fn shift(&mut self, other: &Self, sign: i8) {
        self.used.shift(&other.used, sign);
        self.total.shift(&other.total, sign);
        self.large_pods += other.large_pods * i32::from(sign);
    }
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
            loads: Vec::new(),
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
        if !self.is_on() || is_daemon(task) {
            return;
        }
        let large_pods = is_large(task, &model.nodes[node]).into();
        let load = Load { used: task.request().clone(), total: Resources::ZERO, large_pods };
        self.load_on(node).shift(&load, sign);
        if let Some(tree) = tree {
            self.shift_fills(tree, tree.home(node), &load, sign);
            self.restep(tree, tree.home(node), model.now, out);
        }
    }

    /// The node's size has changed, and with it which of its pods are small.
    pub(crate) fn resize(&mut self, tree: Option<&Tree>, model: &Model, node: &Node, out: &mut Outbox) {
        if !self.is_on() {
            return;
        }
        let new = Load::of(model, node);
        let old = std::mem::replace(self.load_on(node.id), new.clone());
        if let Some(tree) = tree {
            self.shift_fills(tree, tree.home(node.id), &old, -1);
            self.shift_fills(tree, tree.home(node.id), &new, 1);
            self.restep(tree, tree.home(node.id), model.now, out);
        }
    }

    /// The tree has moved the node away from `left`.
    pub(crate) fn rehome(&mut self, tree: &Tree, node: NodeId, left: Option<usize>, now: Time, out: &mut Outbox) {
        if !self.is_on() {
            return;
        }
        let (load, home) = (self.load_on(node).clone(), tree.home(node));
        if self.bonuses.len() <= node.index() {
            self.bonuses.resize(node.index() + 1, 0.0);
        }
        self.shift_fills(tree, left, &load, -1);
        self.shift_fills(tree, home, &load, 1);
        self.restep(tree, left, now, out);
        self.restep(tree, home, now, out);
        self.bonuses[node.index()] = home.map_or(0.0, |home| self.bonus_under(tree, home));
    }

    fn load_on(&mut self, node: NodeId) -> &mut Load {
        if self.loads.len() <= node.index() {
            self.loads.resize(node.index() + 1, Load::default());
        }
        &mut self.loads[node.index()]
    }

    fn shift_fills(&mut self, tree: &Tree, home: Option<usize>, load: &Load, sign: i8) {
        for index in tree.upwards(home) {
            if self.fills[index].idle {
                break;
            }
            self.fills[index].load.shift(load, sign);
        }
    }

    fn restep(&mut self, tree: &Tree, home: Option<usize>, now: Time, out: &mut Outbox) {
        for index in tree.upwards(home) {
            let (step, due) = (self.fills[index].step, self.due_step(index));
            if due < step && tree.switches[index].size > SMALL_DOMAIN {
                self.lagging.insert(index);
            } else {
                self.set_step(tree, index, due, now, out);
            }
        }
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
        let in_tree = root.size - root.members.len();
        for (index, switch) in tree.switches.iter().enumerate() {
            let mut fill = Fill { idle: switch.size >= in_tree, since: model.now, ..Fill::default() };
            let of_nodes = switch.members.iter().filter_map(|node| self.loads.get(node.index()));
            for load in of_nodes.chain(switch.children.iter().map(|child| &self.fills[*child].load)) {
                fill.load.shift(load, 1);
            }
            self.fills.push(fill);
            self.fills[index].step = self.due_step(index);
        }
    }

    fn due_step(&self, index: usize) -> u8 {
        let Fill { load: Load { used, total, large_pods }, idle, .. } = &self.fills[index];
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
            for node in &tree.switches[home].members {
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
