//! The engine's explanations, as parts of an answer.

use basalt_engine::{Cause, Explanation, FitErrors, Limit, NearMiss, Obstacle};
use basalt_model::{Model, Task};

use crate::answer::{Blocker, ConfiningVolume, NodeCount, PassedLimit, Shortfall};
use crate::volumes::{Confinement, confinements};

pub(crate) fn blocker(model: &Model, explanation: &Explanation) -> Blocker {
    let task = explanation.task.map(|task| &model.tasks[task]);
    let mut blocker = Blocker {
        pod: task.map(|task| task.name.clone()),
        reason: explanation.reason.as_str().into(),
        message: obstacle_message(explanation),
        request: task.map(|task| task.request().into()).unwrap_or_default(),
        ..Blocker::default()
    };
    match &explanation.obstacle {
        Obstacle::NoNode(errors) => {
            blocker.volumes = task.map(|task| confining_volumes(model, task)).unwrap_or_default();
            if let Some(errors) = errors {
                let count = |(cause, nodes): &(Cause, usize)| NodeCount { cause: cause.to_string(), nodes: *nodes };
                blocker.causes = errors.causes.iter().map(count).collect();
                blocker.nearest_misses = nearest_misses(model, errors);
            }
        }
        Obstacle::Refused(reason) => {
            if let Cause::Limit(limit) = &reason.cause {
                blocker.limit = Some(passed_limit(limit));
            }
        }
    }
    blocker
}

/// The rest of the pod's message is about eviction and reservations, which an answer tells apart.
pub(crate) fn obstacle_message(explanation: &Explanation) -> String {
    let obstacle = explanation.obstacle.to_string();
    let preamble = explanation.message.split_once(&obstacle).map_or("", |(preamble, _)| preamble);
    format!("{preamble}{obstacle}")
}

fn nearest_misses(model: &Model, errors: &FitErrors) -> Vec<Shortfall> {
    // A node with no GPUs at all is not near to running a pod that needs them.
    let is_near = |miss: &&NearMiss| {
        let room = model.node_named(&miss.node).map(|node| &model.nodes[node].spec.allocatable);
        room.is_some_and(|room| miss.lacks.iter().all(|(resource, _)| room.get(resource) > 0))
    };
    let misses = errors.near_misses.iter().filter(is_near);
    misses.map(|miss| Shortfall { node: miss.node.clone(), lacks: miss.lacks.iter().collect() }).collect()
}

fn passed_limit(passed: &Limit) -> PassedLimit {
    let [limit, used, asked] = [passed.limit, passed.used, passed.asked].map(|amount| passed.resource.display(amount));
    let owner = passed.owner.as_ref().map(|owner| format!("{} {owner}", owner.kind));
    PassedLimit { owner, bound: passed.bound, resource: passed.resource.to_string(), limit, used, asked }
}

/// Those of its volumes that keep the pod off some usable node.
pub(crate) fn confining_volumes(model: &Model, task: &Task) -> Vec<ConfiningVolume> {
    let usable = || model.nodes.values().filter(|node| node.spec.is_usable());
    let describe = |confinement: Confinement| {
        let nodes = usable().filter(|node| confinement.admits(&node.spec.labels)).count();
        let (place, Confinement { claim, volume, .. }) = (confinement.place(), confinement);
        (nodes == 0 || nodes < usable().count()).then_some(ConfiningVolume { claim, volume, place, nodes })
    };
    confinements(model, task).into_iter().filter_map(describe).collect()
}
