//! Checks a job's placed members against its topology limits.

use std::collections::BTreeSet;

use basalt_model::{JobId, Resources, TaskId};

use crate::DomainQuery;
use crate::session::Session;

impl Session {
    /// Whether the job, with these tasks placed, keeps the hard limits that bear on them.
    pub(crate) fn is_within_topology(&self, job: JobId, tasks: &[TaskId]) -> bool {
        let (model, spec) = (&self.model, &self.model.jobs[job].spec);
        let sub_groups: BTreeSet<_> = tasks.iter().filter_map(|task| model.tasks[*task].sub_group.as_deref()).collect();
        let of_sub_groups = sub_groups
            .into_iter()
            .map(|key| (spec.sub_groups.get(key.policy).and_then(|it| it.topology.as_ref()), Some(key)));
        let mut limits = of_sub_groups.chain([(spec.topology.as_deref(), None)]);
        limits.all(|(limit, sub_group)| {
            let Some(limit) = limit.filter(|limit| !limit.is_soft()) else { return true };
            let (anchors, request) = (&model.jobs[job].anchors(sub_group), &Resources::ZERO);
            let query = DomainQuery { limit, within: None, anchors, tasks, request, needs_free_room: false };
            self.framework
                .topology()
                .is_some_and(|(topology, _)| topology.domains(model, &query).is_ok_and(|domains| !domains.is_empty()))
        })
    }
}
