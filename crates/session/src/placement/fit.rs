//! One task against the nodes.

use basalt_model::{Node, NodeId, Shape, TaskId, fingerprint};

use super::failure::{Obstacle, PlacementFailure, Sharing};
use super::fit_errors::judge;
use crate::session::Session;
use crate::{CORE, Horizon, NodeSet, Probe, Probes, QueueingHint, Reason, Role, Verdict};

impl Session {
    /// A node that could take the shape if it were empty.
    pub(crate) fn feasible_node(&mut self, shape: &Shape) -> Option<NodeId> {
        self.feasible_nodes.find(&self.model, &self.framework, shape)
    }

    /// Flags the waiting task if no node could take it, whoever were evicted.
    pub(crate) fn triage(&mut self, task: TaskId) {
        let shape = self.model.tasks[task].shape().clone();
        let hopeless = self.feasible_node(&shape).is_none_or(|feasible_node| {
            match self.framework.probes(&self.model, task, Horizon::Now) {
                Err(verdict) => matches!(*verdict, Verdict::Never(_)),
                Ok(probes) => {
                    let is_out = |node: &Node| matches!(probes.check(node), Verdict::Never(_));
                    let is_useless = |node: &Node| is_out(node) || !self.framework.could_take(&shape, node);
                    match probes.only() {
                        _ if !is_out(&self.model.nodes[feasible_node]) => false,
                        Some(few) => few.iter().filter_map(|node| self.model.nodes.get(*node)).all(is_useless),
                        None => {
                            let key = probes.anonymous_key().map(|key| (shape.id, key, self.model.node_clock()));
                            let known = self.last_triage.filter(|(known, _)| Some(*known) == key);
                            let hopeless = known.map_or_else(|| self.model.nodes.values().all(is_useless), |it| it.1);
                            self.last_triage = key.map(|key| (key, hopeless));
                            hopeless
                        }
                    }
                }
            }
        });
        self.model.set_hopeless(task, hopeless, &mut self.framework);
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
            Err(verdict) if self.framework.could_take(shape, node) => *verdict,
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
        let Self { model, framework, rankings, reservations, earmarks, refusals, .. } = self;
        let mut probes =
            framework.probes(model, task, horizon).map_err(|verdict| PlacementFailure::outright(task, *verdict))?;
        earmarks.guard(model, task, &mut probes);
        let is_personal = probes.are_personal();
        let is_timed = reservations.guard(model, framework, task, horizon, &mut probes);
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
