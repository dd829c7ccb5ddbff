//! How much of a budget has been spent.

use std::time::Duration;

use basalt_api::{Text, Time};
use basalt_model::{Resource, Resources};
use basalt_views::BudgetView;

use super::meter::{Seconds, units};
use crate::budget::Budget;

#[derive(Clone, Debug)]
pub(crate) struct Spending {
    pub(crate) budget: Budget,
    /// By the queue and those below it.
    pub(super) held: Resources,
    /// In the period that holds `as_of`.
    pub(super) spent: Seconds,
    pub(super) as_of: Time,
}

impl Spending {
    pub(super) fn advance(&mut self, time: Time) {
        let (start, _) = self.budget.period.around(time);
        if start > self.as_of {
            (self.spent, self.as_of) = (Seconds::default(), start);
        }
        self.spent.accrue(&self.held, time.since(self.as_of));
        self.as_of = time.max(self.as_of);
    }

    /// Each resource with its limit, and what has been spent of it.
    pub(crate) fn at(&self, time: Time) -> impl Iterator<Item = (&Resource, f64, f64)> {
        let (start, _) = self.budget.period.around(time);
        self.budget.limits.iter().map(move |(resource, limit)| {
            let before = if start > self.as_of { 0.0 } else { self.spent.get(resource) };
            (resource, *limit, before + units(&self.held, resource) * time.since(start.max(self.as_of)).as_secs_f64())
        })
    }

    /// When this part of some limit will be spent at the present rate, if no renewal comes first.
    pub(crate) fn reaches(&self, part: f64, now: Time) -> Option<Time> {
        let times = self.at(now).filter_map(|(resource, limit, spent)| {
            let left = Duration::try_from_secs_f64((part * limit - spent) / units(&self.held, resource));
            Some(now + left.ok()? + Duration::from_millis(1))
        });
        times.min().filter(|time| *time != Time::MAX)
    }

    pub(crate) fn views(&self, queue: &Text, now: Time) -> impl Iterator<Item = BudgetView> {
        self.at(now).map(move |(resource, limit_seconds, used_seconds)| BudgetView {
            queue: queue.clone(),
            resource: resource.name().into(),
            period: self.budget.period.to_string().into(),
            limit_seconds,
            used_seconds,
            renews: self.budget.period.end(now),
        })
    }
}
