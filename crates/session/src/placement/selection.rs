//! Walks a job's claimants: first its minimums, then each further pod or sub-group.

use basalt_model::{JobId, TaskId};

use super::claimant::{Claimant, Excluded};
use super::failure::{Obstacle, PlacementFailure, Sharing};
use super::pending_tasks::PendingTasks;
use crate::session::Session;
use crate::{Cause, Reason};

/// How often a gang with spare pods chooses others in place of those that found no node.
const MOST_CHOICES: usize = 32;

pub(crate) struct Turns {
    job: JobId,
    pending: Option<PendingTasks>,
    pub(crate) failures: Vec<PlacementFailure>,
    /// Whether pods were tried and found no place, as opposed to being too few to try.
    pub(crate) has_failed: bool,
}

pub(crate) enum Turn<T> {
    Taken(Claimant, T),
    /// Nothing more can be done for the job.
    Over,
}

type Plan<'a, T> = dyn FnMut(&mut Session, &Claimant) -> Result<T, Box<PlacementFailure>> + 'a;

impl Turns {
    pub(crate) fn of(job: JobId) -> Self {
        Self { job, pending: None, failures: Vec::new(), has_failed: false }
    }

    /// Which other jobs would fail as this one has.
    pub(crate) fn sharing(&self) -> Sharing {
        self.failures.iter().map(|failure| failure.sharing).max().unwrap_or_default()
    }

    /// Tries claimants until `plan` succeeds for one. A plan that fails must leave no trace.
    pub(crate) fn next<T>(&mut self, session: &mut Session, plan: &mut Plan<'_, T>) -> Turn<T> {
        let job = &session.model.jobs[self.job];
        let is_plain = job.spec.min_roles.is_empty() && job.spec.sub_groups.is_empty();
        if session.is_whole(job) || is_plain && job.spec.min_member == 1 {
            return self.further(session, plan);
        }
        self.minimum(session, plan).unwrap_or_else(|failure| {
            self.has_failed |= failure.progress.is_some();
            self.failures.push(*failure);
            Turn::Over
        })
    }

    fn minimum<T>(&self, session: &mut Session, plan: &mut Plan<'_, T>) -> Result<Turn<T>, Box<PlacementFailure>> {
        let mut excluded = Excluded { hopeless: true, ..Excluded::default() };
        // A gang that needs a hopeless pod is tried with it, so that the failure names that pod.
        let mut claimant = Claimant::minimum(&session.model, self.job, &excluded)
            .or_else(|_| Claimant::minimum(&session.model, self.job, &Excluded::default()))
            .map_err(|reason| PlacementFailure::refused(None, reason).personal())?;
        let mut first: Option<Box<PlacementFailure>> = None;
        for choices in 1.. {
            let mut failure = match plan(session, &claimant) {
                Ok(answer) => return Ok(Turn::Taken(claimant, answer)),
                Err(failure) => failure,
            };
            failure.progress.get_or_insert((0, claimant.tasks.len()));
            let has_spares = session.model.jobs[self.job].counts.waiting as usize > claimant.tasks.len();
            let is_worth_it =
                has_spares && choices < MOST_CHOICES && exclude(session, &claimant, &failure, &mut excluded);
            match &mut first {
                Some(first) => first.absorb(*failure),
                None => first = Some(failure),
            }
            match is_worth_it.then(|| Claimant::minimum(&session.model, self.job, &excluded)) {
                Some(Ok(other)) => claimant = other,
                _ => break,
            }
        }
        first.map_or(Ok(Turn::Over), Err)
    }

    fn further<T>(&mut self, session: &mut Session, plan: &mut Plan<'_, T>) -> Turn<T> {
        let pending = self.pending.get_or_insert_with(|| PendingTasks::of(&session.model.jobs[self.job]));
        while let Some(task) = pending.next(&session.model.jobs[self.job]) {
            if self
                .failures
                .last()
                .and_then(|failure| failure.task)
                .is_some_and(|failed| session.model.tasks[failed].is_twin_of(&session.model.tasks[task]))
            {
                continue;
            }
            let gangs = session.framework.features.enforces_gangs;
            let outcome = Claimant::around(&session.model, self.job, task, gangs)
                .map_err(|reason| PlacementFailure::refused(task, reason))
                .and_then(|claimant| plan(session, &claimant).map(|answer| Turn::Taken(claimant, answer)));
            let mut failure = match outcome {
                Ok(turn) => return turn,
                Err(failure) => failure,
            };
            (failure.task, self.has_failed) = (Some(task), true);
            let depends_on_class = failure.is_about_class && session.framework.class_of(&session.model, task).is_some();
            if session.model.tasks[task].sub_group.is_some() {
                failure.sharing = Sharing::Personal;
            } else if failure.sharing == Sharing::Alike && !depends_on_class {
                pending.skip_class();
            }
            self.failures.push(*failure);
        }
        Turn::Over
    }
}

/// Rules out what the failure speaks against, and says whether there was anything.
fn exclude(session: &Session, claimant: &Claimant, failure: &PlacementFailure, excluded: &mut Excluded) -> bool {
    let model = &session.model;
    let failed: Vec<TaskId> = match &failure.obstacle {
        Obstacle::Refused(Reason { cause: Cause::Limit(limit), .. }) => {
            let dearest = claimant.tasks.iter().max_by_key(|task| model.tasks[**task].charge().get(&limit.resource));
            dearest.into_iter().copied().collect()
        }
        _ => failure.task.iter().chain(&failure.also).copied().collect(),
    };
    // Some of the class found a place, and may be needed again: only those beyond them are ruled out.
    for task in failed.iter().filter(|_| failure.sharing == Sharing::Alike) {
        let class = model.task_class(&model.tasks[*task]);
        if !claimant
            .tasks
            .iter()
            .any(|other| model.task_class(&model.tasks[*other]) == class && !failed.contains(other))
        {
            excluded.classes.insert(class);
        } else if excluded.tasks.insert(*task) {
            let rest = model.jobs[claimant.job].waiting.get(&class).into_iter().flatten().map(|turn| turn.task);
            let chosen: rustc_hash::FxHashSet<&TaskId> = claimant.tasks.iter().collect();
            excluded.tasks.extend(rest.filter(|other| !chosen.contains(other)).chain(failed.iter().copied()));
        }
    }
    excluded.tasks.extend(&failed);
    !failed.is_empty() && (failure.sharing != Sharing::Alike || model.jobs[claimant.job].waiting.len() > 1)
}
