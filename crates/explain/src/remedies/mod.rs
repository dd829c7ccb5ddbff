//! Guesses at what would remove an obstacle. None is offered before it has been tried.

mod access;
mod gang;
mod limits;
mod missing;
mod nodes;
mod remedy;
mod tenancy;

use basalt_api::Policy;
use basalt_engine::{Cause, Explanation, Obstacle};
use basalt_fake_cluster::FakeCluster;
use remedy::Case;
pub(crate) use remedy::{Means, Remedy};

use crate::goal::Goal;

pub(crate) fn propose(policy: &Policy, goal: &Goal, cluster: &FakeCluster, obstacles: &[Explanation]) -> Vec<Remedy> {
    let model = cluster.engine().model();
    let (Some(job), Some(explanation)) = (goal.job(cluster), obstacles.first()) else { return Vec::new() };
    let case = &Case { policy, cluster, model, job: &model.jobs[job], explanation };
    let (causes, lacks_room): (Vec<&Cause>, bool) = match &explanation.obstacle {
        Obstacle::Refused(reason) => (vec![&reason.cause], !reason.hard && matches!(reason.cause, Cause::Limit(_))),
        Obstacle::NoNode(errors) => (errors.iter().flat_map(|it| &it.causes).map(|(cause, _)| cause).collect(), true),
    };
    let mut remedies = Vec::new();
    for cause in causes {
        match cause {
            Cause::Missing(object) => remedies.extend(missing::create(case, object)),
            Cause::Limit(limit) => remedies.extend(limits::raise(case, limit)),
            _ => {}
        }
    }
    remedies.extend(limits::open_queue(case));
    if case.job.spec.queue.is_none_or(|queue| !model.queues[queue].is_open()) {
        return remedies;
    }
    remedies.extend(tenancy::loosen(case));
    remedies.extend(gang::ungate(case));
    if lacks_room {
        remedies.extend(access::uncordon(case));
        remedies.extend(access::end_maintenance(case));
        remedies.extend(access::tolerate(case));
        remedies.extend(nodes::add(case));
        remedies.extend(nodes::consolidate(case));
    }
    remedies.extend(gang::widen(case));
    remedies.extend(gang::shrink(case));
    remedies
}
