//! One task against the nodes.

use basalt_model::{Model, Node, NodeId, Shape, TaskId, fingerprint};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{PlacementFailure, Sharing};
use crate::framework::Framework;
use crate::session::Session;
use crate::waiting::Obstacle;
use crate::{CORE, Cause, Horizon, NodeSet, Probe, Probes, QueueingHint, Reason, Role, Verdict};

const MOST_WITNESSES: usize = 1 << 16;

/// For each shape, a node that could take it if it were empty, or the knowledge that there is none.
#[derive(Default)]
pub(crate) struct FeasibleNodeCache {
    found: FxHashMap<u64, NodeId>,
    none: FxHashSet<u64>,
}

impl FeasibleNodeCache {
    pub(crate) fn nodes_changed(&mut self) {
        self.none.clear();
    }
}

impl Session {
    /// Whether the node could take the shape if it were empty.
    pub(crate) fn could_take(&self, shape: &Shape, node: &Node) -> bool {
        shape.request.fits_in(&node.spec.allocatable) && self.framework.accepts(shape, node).is_ok()
    }

    pub(crate) fn feasible_node(&mut self, shape: &Shape) -> Option<NodeId> {
        let known = self.feasible_nodes.found.get(&shape.id).and_then(|node| self.model.nodes.get(*node));
        if let Some(node) = known.filter(|node| self.could_take(shape, node)) {
            return Some(node.id);
        }
        if self.feasible_nodes.none.contains(&shape.id) {
            return None;
        }
        if self.feasible_nodes.found.len() + self.feasible_nodes.none.len() > MOST_WITNESSES {
            self.feasible_nodes = FeasibleNodeCache::default();
        }
        let found = self.model.nodes.values().find(|node| self.could_take(shape, node)).map(|node| node.id);
        match found {
            Some(node) => drop(self.feasible_nodes.found.insert(shape.id, node)),
            None => drop(self.feasible_nodes.none.insert(shape.id)),
        }
        found
    }

    /// Flags the waiting task if no node could take it, whoever were evicted.
    pub(crate) fn triage(&mut self, task: TaskId) {
        let shape = self.model.tasks[task].shape().clone();
        let hopeless = self.feasible_node(&shape).is_none_or(|feasible_node| {
            match self.framework.probes(&self.model, task, Horizon::Now) {
                Err(verdict) => matches!(*verdict, Verdict::Never(_)),
                Ok(probes) => {
                    let is_out = |node: &Node| matches!(probes.check(node), Verdict::Never(_));
                    let is_useless = |node: &Node| is_out(node) || !self.could_take(&shape, node);
                    match probes.only() {
                        Some(few) => few.iter().filter_map(|node| self.model.nodes.get(*node)).all(is_useless),
                        None => is_out(&self.model.nodes[feasible_node]) && self.model.nodes.values().all(is_useless),
                    }
                }
            }
        });
        self.model.set_hopeless(task, hopeless, &mut self.framework);
    }

    /// The plugins' probes, and the one that keeps reserved room.
    pub(crate) fn probes(&self, task: TaskId, horizon: Horizon) -> Result<Probes<'_>, Box<Verdict>> {
        let mut probes = self.framework.probes(&self.model, task, horizon)?;
        self.reservations.guard(&self.model, task, horizon, &mut probes);
        Ok(probes)
    }

    /// The full verdict for an unplaced task on one node.
    pub(crate) fn check(&self, task: TaskId, node: NodeId, horizon: Horizon) -> Verdict {
        self.check_with(self.probes(task, horizon), task, node, horizon)
    }

    /// The same for a task that was promised the node, whatever has been reserved since.
    pub(crate) fn check_promised(&self, task: TaskId, node: NodeId, horizon: Horizon) -> Verdict {
        self.check_with(self.framework.probes(&self.model, task, horizon), task, node, horizon)
    }

    fn check_with(
        &self,
        probes: Result<Probes<'_>, Box<Verdict>>,
        task: TaskId,
        node: NodeId,
        horizon: Horizon,
    ) -> Verdict {
        let (shape, node) = (self.model.tasks[task].shape(), &self.model.nodes[node]);
        match probes {
            Ok(probes) => judge(&self.model, &self.framework, shape, node, &probes, horizon),
            Err(verdict) if self.could_take(shape, node) => *verdict,
            Err(_) => judge(&self.model, &self.framework, shape, node, &Probes::default(), horizon),
        }
    }

    /// The best node that has room for the task.
    pub(crate) fn pick(
        &mut self,
        task: TaskId,
        scope: Option<&NodeSet>,
        avoid: &[NodeId],
        horizon: Horizon,
    ) -> Result<NodeId, Box<PlacementFailure>> {
        let Self { model, framework, rankings, reservations, refusals, .. } = self;
        let mut probes =
            framework.probes(model, task, horizon).map_err(|verdict| PlacementFailure::outright(task, *verdict))?;
        let is_personal = probes.are_personal();
        let is_timed = reservations.guard(model, task, horizon, &mut probes);
        let shape = model.tasks[task].shape();
        probes.asking = (CORE, true, false);
        if !avoid.is_empty() {
            probes.add(Avoid(avoid));
        }
        if let Some(refused) = refusals.get(&task) {
            probes.add(Avoid(refused));
            if let Some(node) = rankings.best(model, framework, shape, scope, &probes) {
                return Ok(node);
            }
            probes.all.pop();
        }
        rankings.best(model, framework, shape, scope, &probes).ok_or_else(|| {
            let mut failure = PlacementFailure::new(task, Obstacle::NoNode(None));
            failure.sharing = Sharing::of(is_personal, is_timed);
            failure.reaches_beyond_node = probes.all.iter().any(|entry| entry.role == Role::Global);
            collect_hints(&probes, &mut failure.hints);
            failure
        })
    }

    /// What could change the probes' answers for the task.
    pub(crate) fn hints(&self, task: TaskId, hints: &mut Vec<(QueueingHint, &'static str)>) {
        match self.probes(task, Horizon::Now) {
            Ok(probes) => collect_hints(&probes, hints),
            Err(verdict) => hints.extend(PlacementFailure::outright(task, *verdict).hints),
        }
    }
}

fn collect_hints(probes: &Probes<'_>, hints: &mut Vec<(QueueingHint, &'static str)>) {
    let mut of_probe = Vec::new();
    for entry in probes.filters() {
        entry.probe.hints(&mut of_probe);
        hints.extend(of_probe.drain(..).map(|hint| (hint, entry.plugin)));
    }
}

/// What is final comes first, so that the verdict names the true blocker.
pub(crate) fn judge(
    model: &Model,
    framework: &Framework,
    shape: &Shape,
    node: &Node,
    probes: &Probes<'_>,
    horizon: Horizon,
) -> Verdict {
    let insufficient = |resource: &basalt_model::Resource| Reason::new(CORE, Cause::Insufficient(resource.clone()));
    if let Err(reason) = framework.accepts(shape, node) {
        return Verdict::Never(reason);
    }
    if let Some(resource) = shape.request.shortages(&node.spec.allocatable).next() {
        return Verdict::Never(insufficient(resource));
    }
    match (probes.check(node), shape.request.shortages(&node.free).last()) {
        (verdict @ Verdict::Never(_), _) | (verdict, None) => verdict,
        // The last shortage is the rarest resource, whose holders are the ones that must go in any case.
        (_, Some(resource)) => Verdict::full(insufficient(resource), horizon, || {
            node.tasks.iter().copied().filter(|task| model.tasks[*task].request().get(resource) > 0).collect()
        }),
    }
}

struct Avoid<'a>(&'a [NodeId]);

impl Probe for Avoid<'_> {
    fn key(&self) -> u64 {
        fingerprint(self.0)
    }

    fn role(&self) -> Role {
        Role::Local
    }

    fn check(&self, node: &Node) -> Verdict {
        if self.0.contains(&node.id) {
            Verdict::Never(Reason::fixed(CORE, "node(s) were tried before"))
        } else {
            Verdict::Fits
        }
    }
}
