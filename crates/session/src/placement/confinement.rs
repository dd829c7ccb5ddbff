//! Where a job's placed members stand, for its topology limits.

use std::collections::BTreeSet;

use basalt_model::{JobId, NodeId, Resources, SubGroupKey, TaskId};

use crate::DomainQuery;
use crate::session::Session;

impl Session {
    /// The nodes of the job's members that stay, or of one of its sub-groups.
    pub(crate) fn anchors(&self, job: JobId, sub_group: Option<&SubGroupKey>) -> Vec<NodeId> {
        let job = &self.model.jobs[job];
        let members = job.tasks.iter().take(if job.counts.placed() == 0 { 0 } else { usize::MAX });
        let members = members.map(|task| &self.model.tasks[*task]);
        let staying = members
            .filter(|task| task.leaving.is_none() && (sub_group.is_none() || task.sub_group.as_deref() == sub_group));
        let mut nodes: Vec<NodeId> = staying.filter_map(|task| task.node()).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    /// Whether the job, with these tasks placed, keeps the hard limits that bear on them.
    pub(crate) fn is_within_topology(&self, job: JobId, tasks: &[TaskId]) -> bool {
        let (model, spec) = (&self.model, &self.model.jobs[job].spec);
        let sub_groups: BTreeSet<_> = tasks.iter().filter_map(|task| model.tasks[*task].sub_group.as_deref()).collect();
        let of_sub_groups = sub_groups
            .into_iter()
            .map(|key| (spec.sub_groups.get(key.policy).and_then(|it| it.topology.as_ref()), Some(key)));
        let mut limits = of_sub_groups.chain([(spec.topology.as_deref(), None)]);
        limits.all(|(limit, sub_group)| {
            let Some(limit) = limit.filter(|limit| limit.mode != "soft") else { return true };
            let (anchors, request) = (&self.anchors(job, sub_group), &Resources::ZERO);
            let query = DomainQuery { limit, within: None, anchors, tasks, request, needs_free_room: false };
            self.roster
                .confiner()
                .is_some_and(|member| member.plugin.domains(model, &query).is_ok_and(|domains| !domains.is_empty()))
        })
    }
}
