//! Which nodes a starving job keeps.

use basalt_api::Time;
use basalt_model::{JobId, Model, NodeId, Resources, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::placement::{Claimant, Turn, Turns};
use crate::reservation::{Reservation, awaits_admission};
use crate::session::Session;
use crate::victims::{Rules, Search};

impl Reservation {
    /// Plans the job onto the nodes that come free soonest. `None` if it could not run even then.
    pub(crate) fn plan(session: &mut Session, job: JobId, starving_since: Time, work: &mut usize) -> Option<Self> {
        if awaits_admission(&session.model, &session.model.jobs[job]) {
            *work += session.model.tasks.len();
            return Self::plan_admission(&session.model, &session.framework, job, starving_since);
        }
        let mut plan = Self::plan_around(session, job, FxHashSet::default(), starving_since, work)?;
        if plan.start.is_none() && session.framework.precedence(&session.model, job).is_some() {
            let second = Self::plan_around(session, job, plan.awaited_jobs(&session.model), starving_since, work);
            second.into_iter().for_each(|second| plan.hedge(second, session.model.nodes.len() / 2));
        }
        Some(plan)
    }

    /// With no run times to go by, the pods in the way may be the very ones that last. So the job also keeps the
    /// nodes that it would need then, and starts on whichever come free first.
    fn hedge(&mut self, second: Self, most_nodes: usize) {
        let further: Vec<_> = second.room.into_iter().filter(|(node, _)| !self.room.contains_key(node)).collect();
        if self.room.len() + further.len() <= most_nodes {
            self.room.extend(further);
            self.awaited.extend(second.awaited);
        }
    }

    /// The pods in the way, with the others of their jobs, which tend to end with them.
    fn awaited_jobs(&self, model: &Model) -> FxHashSet<TaskId> {
        let jobs: FxHashSet<JobId> = self.awaited.iter().filter_map(|task| model.tasks[*task].job).collect();
        jobs.into_iter().flat_map(|job| &model.jobs[job].tasks).chain(&self.awaited).copied().collect()
    }

    /// The plan if the pods in `staying` never end.
    fn plan_around(
        session: &mut Session,
        job: JobId,
        staying: FxHashSet<TaskId>,
        starving_since: Time,
        work: &mut usize,
    ) -> Option<Self> {
        let model = &session.model;
        let ends = model.tasks.iter().filter(|(id, task)| {
            task.node().is_some() && task.job != Some(job) && !task.never_ends() && !staying.contains(id)
        });
        let end = |task: &basalt_model::Task| {
            task.leaving.or_else(|| model.expected_end(task, task.running_since().unwrap_or(model.now)))
        };
        let ending = ends.map(|(id, task)| (id, end(task).map_or(i64::MAX, |end| end.0))).collect();
        let (before, mut search) = (session.steps, Search::new(Rules::Ending(ending)));
        let planned = session.suppose(|session| {
            let Turn::Taken(claimant, plan) =
                Turns::of(job).next(session, &mut |session, claimant| search.plan(session, claimant))
            else {
                return None;
            };
            let last_end = search.candidates.rules.cost(session, &plan.victims).tier;
            Some(Self {
                room: room_of(&session.model, &claimant),
                awaited: plan.victims.into_iter().collect(),
                start: (last_end != i64::MAX).then_some(Time(last_end.max(0))),
                is_limited: plan.is_limited,
                ..Self::empty(&session.model, job, starving_since)
            })
        });
        *work += session.steps - before;
        planned
    }
}

/// Ports, disks and devices are no amounts, so a pod that needs any keeps its whole node.
fn room_of(model: &Model, claimant: &Claimant) -> FxHashMap<NodeId, Resources> {
    let mut room: FxHashMap<NodeId, Resources> = FxHashMap::default();
    for task in claimant.tasks.iter().map(|task| &model.tasks[*task]) {
        let Some(node) = task.node() else { continue };
        let is_plain = task.claims.is_none() && task.template.host_ports.is_empty();
        *room.entry(node).or_default() += if is_plain { task.request() } else { &model.nodes[node].spec.allocatable };
    }
    room
}
