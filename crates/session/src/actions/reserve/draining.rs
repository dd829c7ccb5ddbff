//! Plans a job by arithmetic alone, if its pods are alike and ask for nothing but amounts. The general search finds the
//! same start, but pays for every step in the undo log, and looks at every node each time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use basalt_api::Time;
use basalt_model::{JobId, Node, NodeId, Resources, Shape, Task, TaskId};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::placement::Claimant;
use crate::reservation::{Footing, Reservation, Timing};
use crate::session::Session;
use crate::{Horizon, rank_of_share};

/// A guess must be this much better before a reservation moves, since a node that is let go fills up again at once.
const LOYALTY: f64 = 0.75;
/// What looking at a pod costs, in the session's steps.
const STEPS_PER_POD: usize = 6;

/// The claimant's one shape, if nothing but room is in its way.
pub(super) fn plain_shape<'a>(session: &'a Session, claimant: &Claimant) -> Option<&'a Shape> {
    let (model, spec) = (&session.model, &session.model.jobs[claimant.job].spec);
    let shape = model.tasks[*claimant.tasks.first()?].shape();
    let is_plain = |alike: &[TaskId]| {
        let task = &model.tasks[alike[0]];
        task.shape().id == shape.id
            && task.claims.is_none()
            && task.template.peers.is_none()
            && task.template.host_ports.is_empty()
            && session.probes(alike[0], Horizon::Soon).is_ok_and(|probes| probes.filters().next().is_none())
    };
    let is_free = spec.topology.is_none()
        && spec.sub_groups.is_empty()
        && claimant.tasks.chunk_by(|a, b| model.tasks[*a].is_twin_of(&model.tasks[*b])).all(is_plain)
        && session.framework.admit(model, claimant.job, &claimant.tasks, &claimant.charge, Horizon::Now).fits();
    is_free.then_some(&**shape)
}

pub(super) struct Drain<'a> {
    pub(super) timing: Timing<'a>,
    pub(super) job: JobId,
    pub(super) footing: Footing,
    pub(super) shape: &'a Shape,
    pub(super) pods: usize,
    pub(super) known: Option<&'a Reservation>,
}

/// One node, as its pods end one after the other.
struct Draining {
    node: NodeId,
    room: Resources,
    /// The last to end comes first.
    ending: SmallVec<[(Time, TaskId); 8]>,
    /// Those that must end before it takes one more pod.
    awaited: SmallVec<[(Time, TaskId); 8]>,
    /// In milliseconds: until the last sure end, and the sum of the guessed times.
    sure: i64,
    guessed: i64,
    /// Whether any of those ends is other than the pod has declared.
    is_guessed: bool,
}

impl Drain<'_> {
    pub(super) fn plan<'n>(&self, nodes: impl Iterator<Item = &'n Node>, steps: &mut usize) -> Option<Reservation> {
        let (mut draining, mut cheapest) = (Vec::new(), BinaryHeap::new());
        for node in nodes.filter(|node| self.timing.framework.could_take(self.shape, node)) {
            *steps += (1 + node.tasks.len()) * STEPS_PER_POD;
            let mut node = self.begin(node);
            cheapest.extend(self.make_room(&mut node).map(|cost| Reverse((cost, draining.len()))));
            draining.push(node);
        }
        let mut plan = Reservation::empty(self.timing.model, self.job, self.footing);
        let (mut awaited, mut start) = (FxHashSet::default(), Time::EPOCH);
        for _ in 0..self.pods {
            let Reverse((_, index)) = cheapest.pop()?;
            let node = &mut draining[index];
            for (end, task) in node.awaited.drain(..) {
                awaited.insert(task);
                start = start.max(end);
            }
            plan.is_guessed |= node.is_guessed;
            *plan.room.entry(node.node).or_default() += &self.shape.request;
            node.room -= &self.shape.request;
            cheapest.extend(self.make_room(node).map(|cost| Reverse((cost, index))));
        }
        (plan.awaited, plan.start) = (awaited, Some(start).filter(|start| *start != Time::MAX));
        Some(plan)
    }

    fn begin(&self, node: &Node) -> Draining {
        let tasks = node.tasks.iter().map(|id| (*id, &self.timing.model.tasks[*id]));
        let mortal = tasks.filter(|(_, task)| task.job != Some(self.job) && !task.never_ends());
        // Of pods that end together, or at times unknown, the largest does most.
        let size = |task: &Task| Reverse(rank_of_share(task.request().dominant_share(&node.spec.allocatable)));
        let end = |task| self.timing.end(task, self.footing).unwrap_or(Time::MAX);
        let mut in_order: SmallVec<[_; 8]> = mortal.map(|(id, task)| (end(task), size(task), id)).collect();
        in_order.sort_unstable();
        let ending = in_order.into_iter().rev().map(|(end, _, id)| (end, id)).collect();
        let room = node.spec.allocatable.clone() - &node.used;
        Draining {
            node: node.id,
            room,
            ending,
            awaited: SmallVec::new(),
            sure: i64::MIN,
            guessed: 0,
            is_guessed: false,
        }
    }

    /// Lets pods end until one more fits, and returns the cost: a time, then the pods in the way, then a change of node.
    /// Guessed times add up, as any one of several pods may be the one that lasts.
    fn make_room(&self, node: &mut Draining) -> Option<(i64, usize, bool)> {
        let (model, request) = (self.timing.model, &self.shape.request);
        while !request.fits_in(&node.room) {
            let helps = |task: TaskId| request.shortages(&node.room).any(|it| model.tasks[task].request().get(it) > 0);
            let (end, id) = node.ending.remove(node.ending.iter().rposition(|(_, task)| helps(*task))?);
            let (task, left) = (&model.tasks[id], end.millis().saturating_sub(model.now.millis()));
            let declared = if self.footing == Footing::Tentative { self.timing.declared_end(task) } else { Some(end) };
            node.is_guessed |= declared != Some(end);
            if declared.is_none() {
                node.guessed = node.guessed.saturating_add(left);
            } else {
                node.sure = node.sure.max(if end == Time::MAX { i64::MAX } else { left });
            }
            node.room += task.request();
            node.awaited.push((end, id));
        }
        let is_held = self.known.is_some_and(|known| known.room.contains_key(&node.node));
        let time = match self.footing {
            Footing::Tentative => (node.sure.max(node.guessed) as f64 * if is_held { LOYALTY } else { 1.0 }) as i64,
            Footing::Firm { .. } => node.sure,
        };
        Some((time, node.awaited.len(), !is_held))
    }
}
