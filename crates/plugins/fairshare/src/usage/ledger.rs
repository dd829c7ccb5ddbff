//! The books of use. Each account is brought up to date only when what it holds changes, and at midnight.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::{Text, Time};
use basalt_model::{Model, Resources};

pub(crate) use super::history::AccountKey;
use super::history::History;
use super::meter::{RecentUse, Seconds};
use super::spending::Spending;
use crate::budget::Budget;
use crate::calendar::Period;
use crate::queue::lineage;

/// What a section of the store may take, less a margin for its frame.
pub(super) const MOST_BYTES: usize = 255 << 10;
/// An idle account whose recent use is below so many seconds is closed.
const NEGLIGIBLE: f64 = 1e-3;

/// What one pod holds.
#[derive(Clone, PartialEq)]
pub(crate) struct Holding {
    pub(crate) account: AccountKey,
    pub(crate) charge: Resources,
    /// In millionths.
    pub(crate) weight: i128,
}

#[derive(Clone, Default)]
pub(super) struct Account {
    held: Resources,
    pub(super) recent: RecentUse,
    /// Since the account was opened or restored.
    total: Seconds,
}

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    pub(super) half_life: Duration,
    /// All use up to then has been booked, and none is booked before it. `None` until the first is.
    pub(super) clock: Option<Time>,
    pub(super) accounts: BTreeMap<AccountKey, Account>,
    /// Of each queue with those below it.
    subtrees: BTreeMap<Text, RecentUse>,
    pub(super) spendings: BTreeMap<Text, Spending>,
    pub(super) history: History,
}

impl Account {
    /// No midnight may lie between.
    fn advance(&mut self, key: &AccountKey, time: Time, half_life: Duration, history: &mut History) {
        let (from, elapsed) = (self.recent.as_of, time.since(self.recent.as_of));
        if !self.held.is_zero() && !elapsed.is_zero() {
            self.total.accrue(&self.held, elapsed);
            history.row(key, from).accrue(&self.held, elapsed);
        }
        self.recent.advance(time, half_life);
    }
}

impl Ledger {
    pub(crate) fn new(half_life: Duration) -> Self {
        Self { half_life, ..Self::default() }
    }

    /// Moves the clock on, never back, and returns it.
    pub(crate) fn advance(&mut self, time: Time) -> Time {
        while let Some(midnight) = self.clock.map(|clock| Period::Day.around(clock).1).filter(|it| *it <= time) {
            self.settle(midnight);
            self.accounts.retain(|_, account| !account.held.is_zero() || account.recent.seconds > NEGLIGIBLE);
            self.subtrees.retain(|_, recent| recent.weight > 0 || recent.at(midnight, self.half_life) > NEGLIGIBLE);
            self.history.roll_up(midnight, MOST_BYTES);
            let is_idle = self.accounts.values().all(|account| account.held.is_zero());
            self.clock = Some(if is_idle { time } else { midnight });
        }
        *self.clock.insert(self.clock.map_or(time, |clock| clock.max(time)))
    }

    /// Adds the holding from the time on or, with a `sign` of -1, takes it away.
    pub(crate) fn book(&mut self, model: &Model, holding: &Holding, sign: i8, time: Time) {
        let (time, weight) = (self.advance(time), holding.weight * i128::from(sign));
        let account = self.accounts.entry(holding.account.clone()).or_default();
        account.advance(&holding.account, time, self.half_life, &mut self.history);
        account.held.shift(&holding.charge, sign);
        account.recent.weight += weight;
        for queue in lineage(model, &holding.account.queue) {
            let recent = self.subtrees.entry(queue.into()).or_default();
            recent.advance(time, self.half_life);
            recent.weight += weight;
            if let Some(spending) = self.spendings.get_mut(queue) {
                spending.advance(time);
                spending.held.shift(&holding.charge, sign);
            }
        }
    }

    /// Sums the accounts up the tree as it is now. A new budget counts what the history has of its period.
    pub(crate) fn rearrange<'a>(&mut self, model: &Model, budgets: impl Iterator<Item = (&'a Text, &'a Budget)>) {
        let time = self.clock.unwrap_or(Time::from_millis(i64::MIN));
        self.settle(time);
        let mut known = std::mem::take(&mut self.spendings);
        for (queue, budget) in budgets {
            let spent = match known.remove(queue).filter(|known| known.budget.period == budget.period) {
                Some(known) => known.spent,
                None => self.used_below(model, queue, budget.period.around(time).0),
            };
            let spending = Spending { budget: budget.clone(), held: Resources::ZERO, spent, as_of: time };
            self.spendings.insert(queue.clone(), spending);
        }
        self.subtrees.clear();
        for (key, account) in &self.accounts {
            for queue in lineage(model, &key.queue) {
                let recent =
                    self.subtrees.entry(queue.into()).or_insert(RecentUse { as_of: time, ..Default::default() });
                recent.weight += account.recent.weight;
                recent.seconds += account.recent.seconds;
                if let Some(spending) = self.spendings.get_mut(queue) {
                    spending.held += &account.held;
                }
            }
        }
    }

    fn used_below(&self, model: &Model, queue: &str, from: Time) -> Seconds {
        let mut used = Seconds::default();
        for (key, seconds) in self.history.spans.iter().filter(|span| span.from >= from).flat_map(|span| &span.rows) {
            if lineage(model, &key.queue).contains(&queue) {
                used.add(seconds);
            }
        }
        used
    }

    /// Brings every account up to the time, which must be in the clock's day or end it.
    pub(super) fn settle(&mut self, time: Time) {
        for (key, account) in &mut self.accounts {
            account.advance(key, time, self.half_life, &mut self.history);
        }
        for spending in self.spendings.values_mut() {
            spending.advance(time);
        }
    }

    /// Recent use, with what is held now counted for `ahead` more.
    pub(crate) fn standing_of_account(&self, key: &AccountKey, now: Time, ahead: Duration) -> f64 {
        self.accounts.get(key).map_or(0.0, |account| self.standing(&account.recent, now, ahead))
    }

    pub(crate) fn standing_of_queue(&self, queue: &str, now: Time, ahead: Duration) -> f64 {
        self.subtrees.get(queue).map_or(0.0, |recent| self.standing(recent, now, ahead))
    }

    fn standing(&self, recent: &RecentUse, now: Time, ahead: Duration) -> f64 {
        recent.at(now, self.half_life) + recent.weight as f64 / 1e6 * ahead.as_secs_f64()
    }

    pub(crate) fn spendings(&self) -> &BTreeMap<Text, Spending> {
        &self.spendings
    }

    /// Each account with all that it has used since it was opened, and its recent use.
    pub(crate) fn totals(&self, now: Time) -> impl Iterator<Item = (&AccountKey, Seconds, f64)> {
        self.accounts.iter().map(move |(key, account)| {
            let mut total = account.total.clone();
            total.accrue(&account.held, now.since(account.recent.as_of));
            (key, total, account.recent.at(now, self.half_life))
        })
    }
}
