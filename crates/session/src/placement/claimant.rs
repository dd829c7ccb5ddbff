//! The tasks that must be placed together, and how they are chosen from a job's waiting ones.

use std::collections::BTreeMap;
use std::rc::Rc;

use basalt_model::{Job, JobId, Model, Resources, SubGroupKey, TaskClass, TaskId};
use rustc_hash::FxHashSet;

use super::pending_tasks::PendingTasks;
use crate::{CORE, Reason};

/// A job's unmet minimums, one further pod, or one further sub-group.
#[derive(Clone, Debug)]
pub(crate) struct Claimant {
    pub(crate) job: JobId,
    /// The members of one sub-group stand next to each other.
    pub(crate) tasks: Vec<TaskId>,
    pub(crate) charge: Resources,
}

/// Waiting tasks that are not to be chosen.
#[derive(Default)]
pub(crate) struct Excluded {
    pub(crate) tasks: FxHashSet<TaskId>,
    pub(crate) classes: FxHashSet<TaskClass>,
    pub(crate) hopeless: bool,
}

impl Excluded {
    fn is_empty(&self) -> bool {
        self.tasks.is_empty() && self.classes.is_empty()
    }
}

impl Claimant {
    pub(crate) fn new(model: &Model, job: JobId, mut tasks: Vec<TaskId>) -> Self {
        if !model.jobs[job].spec.sub_groups.is_empty() {
            tasks.sort_by_key(|task| std::cmp::Reverse(model.tasks[*task].sub_group.as_ref().map(std::cmp::Reverse)));
        }
        Self { job, charge: tasks.iter().map(|task| model.tasks[*task].charge()).sum(), tasks }
    }

    /// The task alone, or with the waiting members that its sub-group needs to be whole.
    pub(crate) fn around(model: &Model, id: JobId, task: TaskId, gangs: bool) -> Result<Self, Reason> {
        let job = &model.jobs[id];
        let Some(key) = model.tasks[task].sub_group.as_ref().filter(|_| gangs) else {
            return Ok(Self::new(model, id, vec![task]));
        };
        let missing = missing_in_sub_group(job, key).max(1);
        let is_mate = |other: &TaskId| *other != task && model.tasks[*other].sub_group.as_ref() == Some(key);
        let tasks: Vec<TaskId> =
            std::iter::once(task).chain(job.waiting_tasks().filter(is_mate)).take(missing).collect();
        if tasks.len() < missing {
            return Err(Reason::text(CORE, format!("sub-group {key} of {job} lacks {} pod(s)", missing - tasks.len())));
        }
        Ok(Self::new(model, id, tasks))
    }

    /// The first tasks in order that meet all the job's minimums: of sub-groups, then of roles, then of members.
    pub(crate) fn minimum(model: &Model, id: JobId, excluded: &Excluded) -> Result<Self, Reason> {
        let job = &model.jobs[id];
        let needed = job.spec.min_member.saturating_sub(job.counts.standing()) as usize;
        let is_plain = job.spec.min_roles.is_empty() && job.spec.sub_groups.is_empty();
        let (mut pending, mut pool) = (PendingTasks::of(job), Vec::new());
        let has_no_choice = job.waiting.len() == 1 && job.counts.hopeless == 0 && excluded.is_empty();
        if is_plain && has_no_choice {
            pool.extend(job.waiting_tasks().take(needed));
        }
        while (!is_plain || !has_no_choice && pool.len() < needed)
            && let Some(task) = pending.next(job)
        {
            if excluded.classes.contains(&model.task_class(&model.tasks[task])) {
                pending.skip_class();
            } else if !(excluded.tasks.contains(&task) || excluded.hopeless && model.tasks[task].hopeless) {
                pool.push(task);
            }
        }
        let chosen = if is_plain { pool } else { Choice::new(model, job, pool).meet_minimums(needed)? };
        if chosen.len() < needed {
            return Err(too_few(
                model,
                job,
                job.counts.standing() as usize + chosen.len(),
                job.spec.min_member,
                "pods",
            ));
        }
        Ok(Self::new(model, id, chosen))
    }
}

fn missing_in_sub_group(job: &Job, key: &SubGroupKey) -> usize {
    let size = job.spec.sub_groups.get(key.policy).map_or(1, |policy| policy.size);
    size.saturating_sub(job.standing_in_sub_group(key)) as usize
}

/// `have` and `needs` count the members that `what` names.
fn too_few(model: &Model, job: &Job, have: usize, needs: u32, what: &str) -> Reason {
    let mut text = format!("gang {job} has {have} of the {needs} {what} that it needs");
    if let Some(gates) = job.gates(model) {
        text += &format!("; {} more {gates}", job.counts.gated);
    }
    if job.counts.backing_off > 0 {
        text += &format!("; {} more are backing off after a failure", job.counts.backing_off);
    }
    Reason::text(CORE, text)
}

/// A choice in the making, for a job with roles or sub-groups.
struct Choice<'a> {
    model: &'a Model,
    job: &'a Job,
    pool: Vec<TaskId>,
    members: BTreeMap<&'a Rc<SubGroupKey>, Vec<TaskId>>,
    chosen: Vec<TaskId>,
    taken: FxHashSet<TaskId>,
}

impl<'a> Choice<'a> {
    fn new(model: &'a Model, job: &'a Job, pool: Vec<TaskId>) -> Self {
        let mut members: BTreeMap<_, Vec<TaskId>> = BTreeMap::new();
        for task in &pool {
            if let Some(key) = &model.tasks[*task].sub_group {
                members.entry(key).or_default().push(*task);
            }
        }
        Self { model, job, pool, members, chosen: Vec::new(), taken: FxHashSet::default() }
    }

    fn meet_minimums(mut self, needed: usize) -> Result<Vec<TaskId>, Reason> {
        let (model, job) = (self.model, self.job);
        for (index, policy) in job.spec.sub_groups.iter().enumerate() {
            let open = self.members.iter().filter(|(key, _)| key.policy == index && missing_in_sub_group(job, key) > 0);
            let mut open: Vec<(usize, TaskId)> =
                open.map(|(key, tasks)| (missing_in_sub_group(job, key), tasks[0])).collect();
            // Those that have begun are completed first.
            open.sort_by_key(|(missing, _)| *missing);
            let mut whole = job.whole_sub_groups(index);
            for (_, task) in open {
                whole += u32::from(whole < policy.min_sub_groups && self.take(task));
            }
            if whole < policy.min_sub_groups {
                let what = format!("whole sub-groups {:?}", policy.name);
                return Err(too_few(model, job, whole as usize, policy.min_sub_groups, &what));
            }
        }
        for (role, least) in &job.spec.min_roles {
            let has_role = |task: &TaskId| model.tasks[*task].template.role == *role;
            let missing = least.saturating_sub(job.standing_in_role(role)) as usize;
            let short = self.take_until(missing, has_role);
            if short > 0 {
                return Err(too_few(model, job, *least as usize - short, *least, &format!("{role:?} pods")));
            }
        }
        self.take_until(needed, |_| true);
        Ok(self.chosen)
    }

    /// Takes tasks until `wanted` of the chosen ones count, and returns how many are still lacking.
    fn take_until(&mut self, wanted: usize, counts: impl Fn(&TaskId) -> bool) -> usize {
        let mut have = self.chosen.iter().filter(|task| counts(task)).count();
        for index in 0..self.pool.len() {
            let (task, before) = (self.pool[index], self.chosen.len());
            if have < wanted && counts(&task) && self.take(task) {
                have += self.chosen[before..].iter().filter(|task| counts(task)).count();
            }
        }
        wanted.saturating_sub(have)
    }

    /// Takes the task with what its sub-group needs, or nothing if the sub-group cannot be whole.
    fn take(&mut self, task: TaskId) -> bool {
        let mut unit = vec![task];
        if let Some(key) = &self.model.tasks[task].sub_group {
            let mates = self.members.get(key).map_or(&[][..], Vec::as_slice);
            let begun = mates.iter().any(|mate| self.taken.contains(mate));
            let missing = if begun { 1 } else { missing_in_sub_group(self.job, key).max(1) };
            unit.extend(mates.iter().filter(|mate| **mate != task).take(missing - 1));
            if unit.len() < missing {
                return false;
            }
        }
        let is_new = self.taken.insert(task);
        if is_new {
            self.taken.extend(&unit);
            self.chosen.extend(unit);
        }
        is_new
    }
}
