//! One round of moves, made from one measurement.
//!
//! Pods are offered one at a time, because only the action knows which may go.

use std::cmp::Reverse;

use basalt_api::Text;
use basalt_model::{Model, Node, NodeId, Task, TaskId};
use basalt_session::{Move, NodeSet};
use basalt_usage::MEASURED;

use crate::settings::Settings;

/// CPU in millicores, and memory in bytes.
type Amounts = [f64; 2];

#[derive(Clone)]
pub(crate) struct Round {
    /// The busiest last.
    high: Vec<High>,
    /// Each low node, with what it can take before it reaches a target.
    low: Vec<(NodeId, Amounts)>,
    /// What the low nodes can still take together.
    headroom: Amounts,
}

#[derive(Clone)]
struct High {
    node: NodeId,
    /// Its load above the targets.
    excess: Amounts,
    /// With their UIDs, the first to go last.
    candidates: Vec<(TaskId, Text)>,
    message: String,
}

impl Round {
    /// `loads` has the measured nodes.
    pub(crate) fn new(model: &Model, settings: &Settings, mut loads: Vec<(&Node, [f64; 2])>) -> Self {
        loads.sort_by(|(_, a), (_, b)| (a[0] + a[1]).total_cmp(&(b[0] + b[1])));
        let (mut high, mut low) = (Vec::new(), Vec::new());
        for (node, load) in loads {
            let excess: Amounts = std::array::from_fn(|index| {
                (load[index] - settings.targets[index]) * node.spec.allocatable.approximate(&MEASURED[index])
            });
            if excess.iter().any(|excess| *excess > 0.0) {
                let [cpu, memory] = load.map(|part| (100.0 * part).round());
                let message =
                    format!("moved off node {}, which uses {cpu}% of its CPU and {memory}% of its memory", node.name);
                high.push(High { node: node.id, excess, candidates: candidates(model, settings, node), message });
            } else if node.spec.is_usable() && load.iter().zip(settings.thresholds).all(|(load, limit)| *load < limit) {
                low.push((node.id, excess.map(|excess| -excess)));
            }
        }
        let headroom = std::array::from_fn(|index| low.iter().map(|(_, room)| room[index]).sum());
        Self { high, low, headroom }
    }

    /// `None` ends the round.
    pub(crate) fn next_move(&mut self, model: &Model) -> Option<Move> {
        loop {
            let high = self.high.last_mut()?;
            let Some((id, uid)) = high.candidates.pop().filter(|_| high.excess.iter().any(|excess| *excess >= 0.0))
            else {
                self.high.pop();
                continue;
            };
            let Some(task) = model.tasks.get(id).filter(|task| task.uid == uid && task.leaving.is_none()) else {
                continue;
            };
            let has_room = |room: &Amounts| size(task).iter().zip(room).all(|(size, room)| size <= room);
            let roomy: Vec<NodeId> =
                self.low.iter().filter(|(_, room)| has_room(room)).map(|(node, _)| *node).collect();
            if has_room(&self.headroom) && !roomy.is_empty() {
                return Some(Move { task: id, destinations: Some(NodeSet::new(roomy)), message: high.message.clone() });
            }
        }
    }

    /// Says whether the task was one of this round's.
    pub(crate) fn moved(&mut self, task: &Task) -> bool {
        let Some(high) = self.high.last_mut().filter(|high| task.assigned == Some(high.node)) else { return false };
        for (index, size) in size(task).into_iter().enumerate() {
            high.excess[index] -= size;
            self.headroom[index] -= size;
        }
        true
    }
}

fn candidates(model: &Model, settings: &Settings, node: &Node) -> Vec<(TaskId, Text)> {
    let mut running: Vec<TaskId> = node
        .tasks
        .iter()
        .copied()
        .filter(|task| model.tasks[*task].running && settings.selects(model, *task))
        .collect();
    running.sort_by_key(|id| {
        let task = &model.tasks[*id];
        let priority = (model.job_of(*id).map(|job| job.spec.priority), task.template.priority);
        Reverse((priority, task.template.sizing.qos, Reverse(task.running_since()), &task.name))
    });
    running.into_iter().map(|task| (task, model.tasks[task].uid.clone())).collect()
}

/// Its request, in which a container that sets none has a default.
fn size(task: &Task) -> Amounts {
    task.shape().scoring_request.map(|amount| amount as f64)
}
