//! `nodegroup`: ties queues to groups of nodes, and limits what they hold in each.

mod affinity;
pub(crate) mod limits;

use basalt_api::PolicyError;
use basalt_model::{Change, Model, NodeSpec, TaskId};
use basalt_session::{CycleHooks, EventHandler, Horizon, Outbox, Plugin, PreFilter, Probes, Setup, Verdict};

use affinity::{Affinities, Options};
use limits::Limits;

pub(crate) const NAME: &str = "nodegroup";
const GROUP_LABEL: &str = "volcano.sh/nodegroup-name";

#[derive(Clone)]
struct NodeGroup {
    affinities: Affinities,
    limits: Limits,
    /// `enablePredicate`.
    filters: bool,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let options = Options {
        strict: setup.arguments.boolean("strict", true)?,
        exclusive: setup.arguments.boolean("exclusiveGroups", true)?,
        ordered: setup.arguments.boolean("enablePreferredOrder", false)?,
        inherits: setup.switches.hierarchy,
    };
    let filters = setup.switches.predicate;
    Ok(Box::new(NodeGroup { affinities: Affinities::new(options), limits: Limits::default(), filters }))
}

basalt_session::plugin!(NodeGroup);

impl EventHandler for NodeGroup {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        if let Change::QueueChanged(queue) | Change::QueueRemoving(queue) = change {
            self.affinities.queue_changed(&model.queues[queue]);
        }
        if self.filters {
            self.limits.observe(model, change, out);
        }
    }
}

impl CycleHooks for NodeGroup {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        self.affinities.refresh(model, out);
        self.limits.refresh(model, out);
    }
}

impl PreFilter for NodeGroup {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, horizon: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let Some(queue) = model.queue_of(task) else { return Verdict::Fits };
        self.affinities.probe(queue, probes);
        self.limits.probe(queue, model.tasks[task].request(), horizon, probes)
    }
}

fn group_of(node: &NodeSpec) -> Option<&str> {
    node.labels.get(GROUP_LABEL)
}
