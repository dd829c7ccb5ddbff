//! What evicting a pod loses, and the least that evicting any pod of a node would.

use std::time::Duration;

use basalt_api::Time;
use basalt_model::{Model, NodeId, Resource, Resources, Task, TaskId};

/// What starting a pod again loses, however briefly it ran.
pub(crate) const POD_RESTART: Duration = Duration::from_secs(300);
/// What each member loses beyond that if its job must start again as a whole.
const JOB_RESTART: Duration = Duration::from_secs(1800);
/// One accelerator-hour.
pub(crate) const SLIGHT_LOSS: u64 = 1000 * 3600;
/// What a pod that asks not to be disrupted is taken to lose besides.
const RELUCTANCE: Duration = Duration::from_secs(900);

/// In thousandths of an accelerator. A pod counts a tenth of one, and each CPU a hundredth.
pub(crate) fn weight(charge: &Resources) -> u64 {
    (1000.0 * charge.accelerators() + 100.0 + charge.approximate(&Resource::Cpu) / 100.0) as u64
}

/// The priority of the task's job, and then its own.
pub(crate) fn importance(model: &Model, task: TaskId) -> i64 {
    let of_job = model.job_of(task).map_or(0, |job| job.spec.priority);
    (i64::from(of_job) << 32) + (i64::from(model.tasks[task].template.priority) - i64::from(i32::MIN))
}

/// Whether the task, lifted or not, leaves a job of several pods below its minimum.
pub(crate) fn breaks_its_job(model: &Model, task: &Task) -> bool {
    task.job.map(|job| &model.jobs[job]).is_some_and(|job| {
        let without = job.counts.placed().saturating_sub(u32::from(!task.lifted));
        job.tasks.len() > 1 && (without == 0 || without + job.counts.succeeded < job.spec.min_member)
    })
}

/// The task's weight times the time that it has run and needs to start again. A plan that is called off loses nothing.
pub fn loss(model: &Model, task: &Task) -> u64 {
    if !task.is_bound() {
        return 0;
    }
    let ran = model.now.since(task.running_since().unwrap_or(model.now));
    let restart = if breaks_its_job(model, task) { POD_RESTART + JOB_RESTART } else { POD_RESTART };
    // A tenant writes the marks, so they only decide between victims that are about equal.
    let reluctance = if task.template.disruption_cost > 0 { RELUCTANCE + ran / 10 } else { Duration::ZERO };
    weight(task.charge()).saturating_mul((ran + restart + reluctance).as_secs())
}

/// Whether the first loss is more than slight, and over `ratio` times the second.
pub fn is_out_of_proportion(loss: u64, other: u64, ratio: f64) -> bool {
    loss > SLIGHT_LOSS && loss as f64 > ratio * other as f64
}

/// The best that any claimant could hope for from each node's pods. It outlasts searches and cycles.
#[derive(Clone, Default)]
pub(crate) struct VictimBounds {
    as_of: u64,
    nodes: Vec<Option<VictimBound>>,
}

#[derive(Clone)]
pub(crate) struct VictimBound {
    pub(crate) least_important: i64,
    pub(crate) least_reluctant: i64,
    pub(crate) lightest: u64,
    /// `None` if some pod has not been bound yet, and so costs nothing.
    pub(crate) youngest: Option<Time>,
    pub(crate) largest: Resources,
}

impl VictimBounds {
    /// `None` if none of our pods is on the node.
    pub(crate) fn of(&self, node: NodeId) -> Option<&VictimBound> {
        self.nodes.get(node.index())?.as_ref()
    }

    pub(crate) fn catch_up(&mut self, model: &Model) {
        self.nodes.resize(model.nodes.span(), None);
        for id in model.nodes_changed_since(self.as_of) {
            let tasks = model.nodes.get(id).into_iter().flat_map(|node| &node.tasks);
            let each = tasks.filter(|task| model.tasks[**task].job.is_some()).map(|id| {
                let task = &model.tasks[*id];
                VictimBound {
                    least_important: importance(model, *id),
                    least_reluctant: task.template.disruption_cost,
                    lightest: weight(task.charge()),
                    youngest: task.running_since(),
                    largest: task.request().clone(),
                }
            });
            self.nodes[id.index()] = each.reduce(|a, b| VictimBound {
                least_important: a.least_important.min(b.least_important),
                least_reluctant: a.least_reluctant.min(b.least_reluctant),
                lightest: a.lightest.min(b.lightest),
                youngest: a.youngest.zip(b.youngest).map(|(a, b)| a.max(b)),
                largest: a.largest.max(&b.largest),
            });
        }
        self.as_of = model.node_clock();
    }
}
