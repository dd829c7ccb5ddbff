//! A simulation without a replay: no pod ends, and the clock moves only for the scheduler's own delays.

use std::time::Duration;

use basalt_api::{Object, ObjectRef};
use basalt_engine::Engine;
use basalt_fake_cluster::FakeCluster;
use basalt_manifests::{Manifests, Milestone, latest_time};

use crate::Error;
use crate::report::Run;
use crate::stages::Stages;

/// The scheduler's delays run out for this long after its last move.
const QUIET: Duration = Duration::from_mins(15);

pub(crate) fn settle(policy: String, engine: Engine, input: &Manifests) -> Result<Run, Error> {
    let mut stages = Stages::new(&input.stages);
    for object in &input.objects {
        if matches!(object, Object::Pod(pod) if !pod.spec.node_name.is_empty()) {
            stages.reach(&object.reference(), Milestone::Running);
        }
    }
    let present: Vec<Object> = input.objects.iter().filter_map(|object| stages.admit(object.clone())).collect();
    let mut cluster = FakeCluster::new(engine, present, latest_time(&input.objects));
    let mut seen = 0;
    loop {
        cluster.wait_out(QUIET)?;
        let started: Vec<&ObjectRef> = cluster.bindings()[seen..].iter().map(|bind| &bind.pod).collect();
        seen += started.len();
        let mut released = Vec::new();
        for pod in started {
            released.append(&mut stages.reach(pod, Milestone::Running));
        }
        if released.is_empty() {
            return Ok(Run { policy, cluster, forbidden: Vec::new(), notes: stages.notes(), replay: None });
        }
        cluster.apply_all(released);
    }
}
