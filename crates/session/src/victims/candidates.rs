//! Which tasks may be victims in one search, and what each costs with all that must go with it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use basalt_api::{EvictionCause, Time};
use basalt_model::{JobId, Resources, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::policy::Refusal;
use super::rules::Rules;
use crate::placement::Cost;
use crate::session::Session;
use crate::victim_bounds::breaks_its_job;

/// How much more a step in the undo log costs than a look at a task.
const STEPS_PER_LIFT: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Preference {
    LowestPriority,
    /// Whatever the victims' priority. It also gets further where victims draw on a common budget.
    LeastLoss,
}

/// What kept tasks from being victims.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Protections {
    /// How many pods each protection covers, by a text that completes "N pods …".
    pub(crate) pods: BTreeMap<&'static str, u32>,
    /// When the first protection that has a term ends.
    pub(crate) first_release: Option<Time>,
}

impl Protections {
    pub(crate) fn release_at(&mut self, times: impl IntoIterator<Item = Time>) {
        self.first_release = self.first_release.into_iter().chain(times).min();
    }
}

pub(crate) struct Candidates {
    pub(crate) rules: Rules,
    pub(super) preference: Preference,
    /// A task that could have gone first could not go after others, so another choice might succeed.
    pub(super) hit_budget: bool,
    pub(crate) protections: Protections,
    /// Under which cause each victim was taken.
    pub(crate) causes: FxHashMap<TaskId, EvictionCause>,
    /// Those that must stay for this claimant's sake.
    pub(super) excluded: FxHashSet<TaskId>,
    /// `None` for a task that may not go.
    known: FxHashMap<TaskId, Option<Cost>>,
    /// The last member of each job that was judged. Most of the others are like it, and asking the plugins is costly.
    likes: FxHashMap<JobId, (TaskId, Result<Cost, Refusal>)>,
    /// The answer for all the members that take their job with them.
    whole_jobs: FxHashMap<JobId, Result<Cost, Refusal>>,
}

/// Holders that may go: the least important first, and of equals the one that loses least for what it frees.
pub(super) struct Holders {
    heap: BinaryHeap<Reverse<(Cost, TaskId)>>,
    lacking: Resources,
}

impl Candidates {
    pub(super) fn new(rules: Rules) -> Self {
        let (protections, causes, excluded, known, likes, whole_jobs) = Default::default();
        Self {
            rules,
            preference: Preference::LowestPriority,
            hit_budget: false,
            protections,
            causes,
            excluded,
            known,
            likes,
            whole_jobs,
        }
    }

    /// What the task costs with all that must go with it, if it may go at all.
    pub(super) fn cost_of(&mut self, session: &Session, task: TaskId) -> Option<Cost> {
        if self.excluded.contains(&task) {
            return None;
        }
        let cost = self.known.get(&task).copied().unwrap_or_else(|| self.judge(session, task));
        cost.map(|cost| self.preferred(cost))
    }

    fn judge(&mut self, session: &Session, task: TaskId) -> Option<Cost> {
        let job = session.model.tasks[task].job;
        let like = job.and_then(|job| self.likes.get(&job));
        let answer = match like.filter(|(other, _)| self.rules.judges_alike(session, *other, task)) {
            Some((_, answer)) => *answer,
            None => {
                let ask = || self.rules.unit(session, task).map(|unit| self.rules.cost(session, &unit));
                match job.filter(|job| session.model.jobs[*job].tasks.len() > 1) {
                    None => ask(),
                    Some(job) => {
                        let takes_its_job = self.rules.takes_its_job(session, task);
                        let answer =
                            if takes_its_job { *self.whole_jobs.entry(job).or_insert_with(ask) } else { ask() };
                        self.likes.insert(job, (task, answer));
                        answer
                    }
                }
            }
        };
        if let Err(Refusal::Protected(why)) = answer {
            // It was judged with other victims gone, and might have been allowed in their place.
            self.hit_budget |= !self.causes.is_empty();
            *self.protections.pods.entry(why).or_default() += 1;
            self.protections.release_at(
                session.framework.victim_policies().filter_map(|it| it.protected_until(&session.model, task)).max(),
            );
        }
        self.known.insert(task, answer.ok());
        answer.ok()
    }

    /// Forgets every verdict, as some may hold only for a plan that has been undone.
    pub(super) fn forget(&mut self) {
        (self.known, self.likes, self.whole_jobs, self.protections) = Default::default();
    }

    pub(super) fn forget_likes(&mut self) {
        self.likes.clear();
    }

    pub(super) fn verdicts(&self) -> usize {
        self.known.len()
    }

    /// The candidates that are known so far, in no order.
    pub(super) fn known(&self) -> impl Iterator<Item = TaskId> {
        self.known.iter().filter(|(task, cost)| cost.is_some() && !self.excluded.contains(task)).map(|(task, _)| *task)
    }

    pub(super) fn price(&self, session: &Session, victims: &[TaskId]) -> Cost {
        self.preferred(self.rules.cost(session, victims))
    }

    fn preferred(&self, cost: Cost) -> Cost {
        if self.preference == Preference::LeastLoss { Cost { tier: i64::MIN, ..cost } } else { cost }
    }

    pub(super) fn line_up(&mut self, session: &mut Session, holders: Vec<TaskId>, lacking: Resources) -> Holders {
        session.steps += holders.len();
        let ranked =
            holders.into_iter().filter_map(|holder| Some(Reverse((self.rank(session, holder, &lacking)?, holder))));
        Holders { heap: ranked.collect(), lacking }
    }

    /// The next to take. One whose job has lost its surplus meanwhile goes back into the line at its new cost.
    pub(super) fn next(&mut self, session: &Session, holders: &mut Holders) -> Option<TaskId> {
        loop {
            let Reverse((known, holder)) = holders.heap.pop()?;
            match self.rank(session, holder, &holders.lacking) {
                Some(rank) if rank > known => holders.heap.push(Reverse((rank, holder))),
                _ => return Some(holder),
            }
        }
    }

    fn rank(&mut self, session: &Session, holder: TaskId, lacking: &Resources) -> Option<Cost> {
        let (mut cost, task) = (self.cost_of(session, holder)?, &session.model.tasks[holder]);
        if matches!(self.rules, Rules::Eviction(_)) && cost.pods == 1 && breaks_its_job(&session.model, task) {
            let members = task.job.map_or(1, |job| session.model.jobs[job].counts.placed());
            cost.loss = self.rules.cost_of(session, holder).loss.saturating_mul(members.into());
        }
        let covered = |(resource, _)| (task.charge().approximate(resource) / lacking.approximate(resource)).min(1.0);
        let gain = 1e-3 + lacking.iter().map(covered).sum::<f64>();
        Some(Cost { loss: (cost.loss.max(1000 * u64::from(cost.pods)) as f64 / gain) as u64, ..cost })
    }

    /// Lifts the task and all that must go with it, and returns them.
    pub(super) fn take(&mut self, session: &mut Session, task: TaskId) -> Option<Vec<TaskId>> {
        session.model.tasks[task].node()?;
        let (unit, cause) = match self.rules.unit_and_cause(session, task) {
            Ok(taken) => taken,
            Err(refusal) => {
                self.hit_budget = true;
                if let Refusal::Protected(why) = refusal {
                    self.protections.pods.entry(why).or_insert(1);
                }
                return None;
            }
        };
        if unit.iter().any(|victim| self.excluded.contains(victim)) {
            return None;
        }
        session.steps += unit.len() * STEPS_PER_LIFT;
        for victim in &unit {
            self.causes.extend(cause.map(|cause| (*victim, cause)));
            session.lift(*victim);
        }
        Some(unit)
    }
}
