//! Holds queues to their budgets, and warns before one is spent.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::{Notice, Text, Time, format_duration};
use basalt_model::{Job, JobId, Model, Queue};
use basalt_session::{Outbox, QueueingHint, Reason};

use crate::NAME;
use crate::budget::Budget;
use crate::keys::BUDGET;
use crate::queue::{lineage, warn};
use crate::usage::{Ledger, Spending};

const NEARLY_SPENT: f64 = 0.9;

#[derive(Clone, Default)]
pub(super) struct Budgets {
    /// By queue, as the annotations have them.
    pub(super) set: BTreeMap<Text, Result<Budget, String>>,
    /// Why the stored spending is not known.
    pub(super) doubt: Option<String>,
    /// For the budgets that have been warned of in this period.
    levels: BTreeMap<Text, Level>,
    next_check: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Ample,
    NearlySpent,
    Spent,
}

pub(super) fn changed() -> QueueingHint {
    QueueingHint::new("Budget", ())
}

/// A job that has begun may replace its members, and a Job's next pod may follow one that succeeded. It may not grow.
pub(super) fn is_finishing(model: &Model, job: &Job) -> bool {
    let is_of_a_job = |task| model.tasks[task].template.owner.as_ref().is_some_and(|owner| owner.kind == "Job");
    job.is_broken() || job.counts.succeeded > 0 && job.waiting_tasks().next().is_some_and(is_of_a_job)
}

/// The worst level among its resources, with that resource's limit in words.
fn level(spending: &Spending, now: Time) -> Option<(Level, String)> {
    let levels = spending.at(now).filter_map(|(resource, limit, spent)| {
        let level = if spent >= limit { Level::Spent } else { Level::NearlySpent };
        let time = || format_duration(Duration::try_from_secs_f64(limit).unwrap_or(Duration::MAX));
        (spent >= NEARLY_SPENT * limit).then(|| (level, format!("{BUDGET} of {resource}={}", time())))
    });
    levels.max()
}

fn spent(queue: &str, limit: &str, spending: &Spending, now: Time) -> String {
    let renewal = spending.budget.period.end(now).map(|time| format!(", which is renewed at {time}"));
    format!("queue {queue:?} has spent its {limit}{}", renewal.unwrap_or_default())
}

impl Budgets {
    /// Says whether the queue's budget has changed.
    pub(super) fn read(&mut self, queue: &Queue, out: &mut Outbox) -> bool {
        let budget = Budget::of(queue);
        if self.set.get(&queue.name) == budget.as_ref() {
            return false;
        }
        if let Some(Err(fault)) = &budget {
            warn(queue, &format!("{fault}; its jobs wait"), out);
        }
        self.levels.remove(&queue.name);
        self.set.remove(&queue.name);
        self.set.extend(budget.map(|budget| (queue.name.clone(), budget)));
        true
    }

    pub(super) fn refusal(&self, model: &Model, ledger: &Ledger, job: JobId) -> Option<Reason> {
        let job = &model.jobs[job];
        let queue = job.spec.queue.filter(|_| !self.set.is_empty() && !is_finishing(model, job))?;
        let text = lineage(model, &model.queues[queue].name).into_iter().find_map(|queue| {
            match (self.set.get(queue)?, &self.doubt) {
                (Err(fault), _) => Some(fault.clone()),
                (Ok(_), Some(doubt)) => {
                    Some(format!("what queue {queue:?} has spent of its {BUDGET} is unknown: {doubt}"))
                }
                (Ok(_), None) => {
                    let spending = ledger.spendings().get(queue)?;
                    let (_, limit) = level(spending, model.now).filter(|(level, _)| *level == Level::Spent)?;
                    Some(spent(queue, &limit, spending, model.now))
                }
            }
        });
        Some(Reason::text(NAME, text?).hard().woken_by(changed()))
    }

    /// Whether time alone may have changed a budget's level.
    pub(super) fn is_due(&self, now: Time) -> bool {
        self.next_check.is_some_and(|time| time <= now)
    }

    /// Warns of budgets that run out, wakes the jobs of those that are renewed, and says when to look again.
    pub(super) fn check(&mut self, model: &Model, ledger: &Ledger, out: &mut Outbox) {
        let (now, mut next) = (model.now, None);
        for (name, spending) in ledger.spendings() {
            let (level, limit) = level(spending, now).unwrap_or((Level::Ample, String::new()));
            let before = self.levels.insert(name.clone(), level).unwrap_or(Level::Ample);
            if level < before {
                out.raise(changed());
            }
            if let Some(queue) = model.queue_named(name).filter(|_| level > before) {
                let (reason, message) = match level {
                    Level::Spent => ("BudgetSpent", spent(name, &limit, spending, now)),
                    _ => ("BudgetNearlySpent", format!("queue {name:?} has spent nine tenths of its {limit}")),
                };
                out.notice(Notice::warning(model.queues[queue].reference(), reason, message));
            }
            let runs_out = spending.reaches(if level == Level::Ample { NEARLY_SPENT } else { 1.0 }, now);
            let renewal = spending.budget.period.end(now).filter(|_| level > Level::Ample);
            next = [next, runs_out, renewal].into_iter().flatten().min();
        }
        // A timer cannot be taken back, so one that is too early stands.
        if let Some(next) = next.filter(|next| self.next_check.is_none_or(|known| known <= now || *next < known)) {
            self.next_check = Some(next);
            out.wake_at(next);
        }
        self.next_check = self.next_check.filter(|time| *time > now);
    }
}
