//! Finds a layout for a gang that does not fit when each pod takes its best node: a search with backtracking.

use std::cmp::Reverse;
use std::rc::Rc;

use basalt_model::{NodeId, Resources, Shape, State, Task, TaskId};

use super::failure::Effort;
use crate::ranking::in_scope;
use crate::session::Session;
use crate::{Horizon, NodeSet};

/// What placing a task or asking the plugins about a node costs, where plain arithmetic on a node costs one step.
const STEPS_PER_CHECK: usize = 8;

pub(super) struct Layout {
    /// In the order in which they are placed.
    tasks: Vec<TaskId>,
    /// The distinct shapes, and for each task the position of its own among them.
    shapes: Vec<Rc<Shape>>,
    shape_of: Vec<usize>,
    /// The nodes that have room for any of the tasks, roomiest first, each with the shapes that it accepts.
    nodes: Vec<(NodeId, Vec<bool>)>,
    /// Whether nodes with equal room are interchangeable, as no plugin has a probe for any task.
    is_arithmetic: bool,
    horizon: Horizon,
    /// How many tasks of each shape have no node yet.
    unplaced: Vec<u64>,
}

/// Whether nothing that a filter reads tells the two apart.
pub(super) fn are_alike(a: &Task, b: &Task) -> bool {
    (a.shape().id, &a.template.host_ports, &a.template.peers, &a.claims)
        == (b.shape().id, &b.template.host_ports, &b.template.peers, &b.claims)
}

impl Layout {
    pub(super) fn new(session: &mut Session, tasks: &[TaskId], scope: Option<&NodeSet>, horizon: Horizon) -> Self {
        let model = &session.model;
        let mut tasks = tasks.to_vec();
        // A pod that needs a sibling comes after those that need none, and large pods before small ones.
        tasks.sort_by_cached_key(|task| {
            let task = &model.tasks[*task];
            (
                task.has_required_affinity(),
                Reverse(crate::rank_of_share(task.request().dominant_share(&model.total))),
                task.shape().id,
            )
        });
        let (mut shapes, mut shape_of, mut unplaced) = (Vec::<Rc<Shape>>::new(), Vec::new(), Vec::new());
        for shape in tasks.iter().map(|task| model.tasks[*task].shape()) {
            let position = shapes.iter().rposition(|known| known.id == shape.id).unwrap_or(shapes.len());
            if position == shapes.len() {
                shapes.push(shape.clone());
                unplaced.push(0);
            }
            unplaced[position] += 1;
            shape_of.push(position);
        }
        let mut nodes = Vec::new();
        for node in in_scope(model, scope).filter_map(|node| model.nodes.get(node)) {
            let takes =
                |shape: &Rc<Shape>| shape.request.fits_in(&node.free) && session.framework.accepts(shape, node).is_ok();
            if shapes.iter().any(takes) {
                nodes.push((node.id, shapes.iter().map(takes).collect()));
            }
        }
        nodes.sort_by_cached_key(|(node, _)| {
            Reverse(shapes.iter().map(|shape| u64::from(shape.request.times_in(&model.nodes[*node].free))).sum::<u64>())
        });
        let has_no_filter =
            |task: &TaskId| session.probes(*task, horizon).is_ok_and(|it| it.filters().next().is_none());
        let is_arithmetic = tasks.iter().all(has_no_filter);
        session.steps += model.nodes.len() + tasks.len();
        Self { tasks, shapes, shape_of, nodes, is_arithmetic, horizon, unplaced }
    }

    /// Places all the tasks, or none. It stops once the session has taken `last_step` steps.
    pub(super) fn search(mut self, session: &mut Session, state: State, last_step: usize) -> Result<(), Effort> {
        let mut statement = session.statement();
        // For each placed task, the position of its node. `from` is where the next task's search goes on.
        let (mut path, mut from): (Vec<usize>, usize) = (Vec::new(), 0);
        while let Some(&task) = self.tasks.get(path.len()) {
            if statement.steps >= last_step {
                return Err(Effort::GaveUp);
            }
            let depth = path.len();
            if let Some(position) = self.next_node(&mut statement, &path, from) {
                statement.place(task, self.nodes[position].0, state);
                self.unplaced[self.shape_of[depth]] -= 1;
                path.push(position);
                from = 0;
            } else {
                from = path.pop().ok_or(Effort::Complete)? + 1;
                statement.withdraw(self.tasks[depth - 1]);
                self.unplaced[self.shape_of[depth - 1]] += 1;
            }
            statement.steps += STEPS_PER_CHECK;
        }
        statement.commit();
        Ok(())
    }

    /// The next node from `from` on that takes the next task, leaving out those that only mirror a layout already tried.
    fn next_node(&self, session: &mut Session, path: &[usize], from: usize) -> Option<usize> {
        let (depth, mut steps) = (path.len(), self.nodes.len());
        let model = &session.model;
        let (task, shape) = (&model.tasks[self.tasks[depth]], self.shape_of[depth]);
        // Under a spread constraint the order of like pods matters, and under no other rule.
        let is_ordered = task.template.peers.as_ref().is_some_and(|peers| !peers.spread.is_empty());
        let twin = depth.checked_sub(1).map(|before| &model.tasks[self.tasks[before]]);
        let mirrors =
            twin.is_some_and(|twin| !is_ordered && are_alike(twin, task) && self.is_blind_to_labels(twin, task));
        let first = path.last().copied().filter(|_| mirrors).unwrap_or(0);
        let room = |position: usize| (&model.nodes[self.nodes[position].0].free, &self.nodes[position].1);
        let mut found = None;
        if from > 0 || self.has_room_for_the_rest(session) {
            let tried = from.checked_sub(1).map(room);
            found = (first.max(from)..self.nodes.len()).find(|position| {
                let (free, accepted) = room(*position);
                if !accepted[shape] || !task.request().fits_in(free) {
                    return false;
                }
                if self.is_arithmetic {
                    return tried != Some((free, accepted));
                }
                steps += STEPS_PER_CHECK;
                session.check(self.tasks[depth], self.nodes[*position].0, self.horizon).fits()
            });
        }
        session.steps += steps;
        found
    }

    /// Other pods' rules may select by label, and so tell two pods apart that ask for the same.
    fn is_blind_to_labels(&self, a: &Task, b: &Task) -> bool {
        self.is_arithmetic || a.labels() == b.labels()
    }

    /// Each shape needs enough slots, and all together enough of the room that any of them can still use.
    fn has_room_for_the_rest(&self, session: &Session) -> bool {
        let (mut slots, mut usable) = (vec![0; self.shapes.len()], Resources::ZERO);
        for (node, accepted) in &self.nodes {
            let (free, mut is_usable) = (&session.model.nodes[*node].free, false);
            for (index, shape) in self.shapes.iter().enumerate() {
                if accepted[index] && self.unplaced[index] > 0 && shape.request.fits_in(free) {
                    slots[index] += u64::from(shape.request.times_in(free));
                    is_usable = true;
                }
            }
            if is_usable {
                usable += &free.max(&Resources::ZERO);
            }
        }
        let mut needed = Resources::ZERO;
        for (shape, count) in self.shapes.iter().zip(&self.unplaced) {
            needed += &shape.request.map(|amount| amount * i128::from(*count));
        }
        slots.iter().zip(&self.unplaced).all(|(slots, count)| slots >= count) && needed.fits_in(&usable)
    }
}
