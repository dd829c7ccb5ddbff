//! When a job starts if pods end as expected and nothing new arrives.

use std::collections::BTreeMap;

use basalt_api::{ObjectRef, Time};
use basalt_model::{Model, Task};
use basalt_simulator::{Cluster, Error};

use crate::goal::Goal;

/// How many moments at which pods end are played.
const MOST_MOMENTS: usize = 2_000;

/// `None` if the known ends do not start it.
pub(crate) fn start(goal: &Goal, cluster: &mut Cluster) -> Result<Option<Time>, Error> {
    let mut ends = Ends::default();
    let model = cluster.engine().model();
    model.tasks.values().for_each(|task| ends.note(model, task));
    for _ in 0..MOST_MOMENTS {
        let Some((moment, pods)) = ends.0.pop_first() else { break };
        let bound_before = cluster.bindings().len();
        // A job that starves meanwhile has its reservation before the room is freed.
        cluster.advance(moment);
        cluster.settle()?;
        for (pod, is_leaving) in &pods {
            if *is_leaving { cluster.remove(pod) } else { cluster.finish(pod) }
        }
        cluster.settle()?;
        if goal.is_met(cluster) {
            return Ok(Some(cluster.now()));
        }
        let model = cluster.engine().model();
        let started = cluster.bindings().iter().skip(bound_before);
        let started = started.filter_map(|bind| model.task_named(&bind.pod.namespace, &bind.pod.name));
        started.for_each(|task| ends.note(model, &model.tasks[task]));
    }
    Ok(None)
}

/// The pods that end at each moment, and whether they are being deleted.
#[derive(Default)]
struct Ends(BTreeMap<Time, Vec<(ObjectRef, bool)>>);

impl Ends {
    fn note(&mut self, model: &Model, task: &Task) {
        let expected = || model.expected_end(task, task.started.or(task.scheduled).unwrap_or(model.now));
        // Nothing is known of a pod that has outlived its time.
        if let Some(end) = task.leaving.or_else(expected).filter(|end| task.is_bound() && *end > model.now) {
            self.0.entry(end).or_default().push((task.reference(), task.leaving.is_some()));
        }
    }
}
