//! `conformance`: the cluster's own pods are never evicted.

use basalt_api::PolicyError;
use basalt_model::{Model, Task, TaskId};
use basalt_session::{EvictionRequest, Plugin, Setup, VictimPolicy, Vote};

#[derive(Clone)]
struct Conformance;

pub(crate) fn build(_: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(Conformance))
}

fn is_critical(task: &Task) -> bool {
    task.namespace() == "kube-system"
        || matches!(task.template.priority_class.as_str(), "system-cluster-critical" | "system-node-critical")
}

basalt_session::plugin!(Conformance);

impl VictimPolicy for Conformance {
    fn vote(&self, model: &Model, _: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        let protected = victims.iter().any(|victim| is_critical(&model.tasks[*victim]));
        if protected { Vote::Veto("are critical to the cluster") } else { Vote::Abstain }
    }
}
