//! The limits on placing a queue's pods.

use basalt_model::{Model, Resource, Resources, TaskId};
use basalt_session::{Horizon, Limit, Reason, Verdict};

use super::tree::At;
use super::{Cure, Sharing};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Bound {
    Capability,
    /// What its siblings' guarantees leave.
    Fence,
    Share,
}

impl Bound {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Capability => "capability",
            Self::Fence => "limit under other queues' guarantees",
            Self::Share => "share",
        }
    }
}

impl Sharing {
    /// Capabilities go first, so that nobody is told that more nodes would help when they would not.
    pub(super) fn check_limits(&self, model: &Model, leaf: At, charge: &Resources, horizon: Horizon) -> Verdict {
        for bound in [Bound::Capability, Bound::Fence, Bound::Share] {
            for at in self.tree.path(leaf) {
                let (limits, held) = match bound {
                    Bound::Capability => (&self.tree.branches[at].capability, &self.usage[at].allocated),
                    Bound::Fence => (&self.allotments[at].fence, &self.usage[at].staying),
                    Bound::Share => (&self.allotments[at].ceiling, &self.usage[at].staying),
                };
                for (resource, limit) in limits.iter() {
                    let (used, asked) = (held.get(resource), charge.get(resource));
                    if asked > 0 && used + asked > limit {
                        let owner = Some(self.tree.branches[at].object.clone());
                        let limit =
                            Limit { owner, bound: bound.name(), resource: resource.clone(), used, asked, limit };
                        return self.refuse(model, (leaf, at), bound, limit, horizon);
                    }
                }
            }
        }
        Verdict::Fits
    }

    fn refuse(&self, model: &Model, (leaf, at): (At, At), bound: Bound, limit: Limit, horizon: Horizon) -> Verdict {
        let (resource, too_large) = (&limit.resource.clone(), limit.asked > limit.limit);
        let reason = Reason::limit(self.name, limit).woken_by(self.topic(leaf, Cure::Rearranged));
        let reason = match bound {
            Bound::Capability => reason.hard(),
            Bound::Fence => reason.woken_by(self.topic(at, Cure::FenceRose(resource))),
            Bound::Share => reason.woken_by(self.topic(at, Cure::ShareRose(resource))),
        };
        if too_large {
            return Verdict::Never(reason);
        }
        let reason = reason.woken_by(self.topic(at, Cure::UseFell(resource)));
        Verdict::full(reason, horizon, || self.holders(model, at, resource, bound == Bound::Capability))
    }

    fn holders(&self, model: &Model, at: At, resource: &Resource, with_leaving: bool) -> Vec<TaskId> {
        let jobs = self.tree.queues(model, at).flat_map(|queue| &queue.jobs).map(|job| &model.jobs[*job]);
        let tasks = jobs.filter(|job| job.counts.placed() + job.counts.leaving > 0).flat_map(|job| &job.tasks);
        let holds = |id: &TaskId| {
            let task = &model.tasks[*id];
            task.node().is_some() && (with_leaving || task.leaving.is_none()) && task.charge().get(resource) > 0
        };
        tasks.copied().filter(holds).collect()
    }
}
