//! When each task is sent: binds first, the rest behind them, all within the rate limits.

use std::sync::Arc;
use std::time::Duration;

use basalt_api::{Decision, Outcome};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::backlog::{Backlog, Key};
use super::bind_events::BindEvents;
use super::budgets::BudgetTurns;
use super::courier::{Courier, Verdict};
use super::pending::{Class, PendingWrite, Work};
use crate::limiter::Limiter;
use crate::{Rate, backoff};

/// Requests on their way at once. Each takes a connection.
const URGENT_SLOTS: usize = 64;
const EVICTION_SLOTS: usize = 32;
const BACKGROUND_SLOTS: usize = 16;
/// While urgent tasks queue, this many of them start for each other task, or fewer once that is overdue.
const URGENT_RUN: u32 = 200;
const URGENT_RUN_WHEN_OVERDUE: u32 = 3;
const OVERDUE: Duration = Duration::from_secs(20);
/// Status goes before an event that is older by up to this much.
const EVENT_DELAY: Duration = Duration::from_secs(15);
const REWORDING: Rate = Rate { per_second: 10.0, burst: 10 };
/// A task that met an outage keeps its slot this long, which bounds the request rate however long the backlog is.
const COOL_DOWN: Duration = Duration::from_millis(500);
const LONGEST_URGENT_REST: Duration = Duration::from_secs(4);
const LONGEST_REST: Duration = Duration::from_secs(30);
const DRAIN_STATUS: Duration = Duration::from_secs(1);
const DRAIN_URGENT: Duration = Duration::from_secs(10);

pub(super) struct Dispatcher {
    courier: Arc<Courier>,
    answer: Box<dyn Fn(Outcome) + Send>,
    backlog: Backlog,
    budgets: BudgetTurns,
    bind_events: BindEvents,
    urgent: JoinSet<Attempt>,
    evictions: JoinSet<Attempt>,
    background: JoinSet<Attempt>,
    rewording: Limiter,
    /// Until then, `rewording` is known to have no token.
    next_rewording: Instant,
    urgent_run: u32,
    last_started: Class,
}

type Attempt = (Arc<Key>, PendingWrite, Verdict);

impl Dispatcher {
    pub(super) fn new(courier: Courier, answer: Box<dyn Fn(Outcome) + Send>) -> Self {
        Self {
            courier: Arc::new(courier),
            answer,
            backlog: Backlog::default(),
            budgets: BudgetTurns::default(),
            bind_events: BindEvents::default(),
            urgent: JoinSet::new(),
            evictions: JoinSet::new(),
            background: JoinSet::new(),
            rewording: Limiter::new(REWORDING),
            next_rewording: Instant::now(),
            urgent_run: 0,
            last_started: Class::Eviction,
        }
    }

    pub(super) async fn run(
        mut self,
        mut inbox: mpsc::UnboundedReceiver<Vec<Decision>>,
        mut drain: oneshot::Receiver<()>,
    ) {
        loop {
            tokio::select! {
                biased;
                Some(decisions) = inbox.recv() => {
                    let now = Instant::now();
                    for decision in decisions {
                        if let Some(task) = self.budgets.admit(decision.into()) {
                            self.push(task, now);
                        }
                    }
                }
                _ = &mut drain => break,
                () = self.advance() => {}
            }
        }
        if tokio::time::timeout(DRAIN_URGENT, self.drain()).await.is_err() {
            tracing::warn!("exiting with binds or evictions unsent");
        }
    }

    async fn drain(&mut self) {
        let status = async {
            while !self.background.is_empty()
                || [Class::Status, Class::Event].into_iter().any(|class| self.backlog.first(class).is_some())
                || self.has_pressing()
            {
                self.advance().await;
            }
        };
        let _ = tokio::time::timeout(DRAIN_STATUS, status).await;
        while self.has_pressing() {
            self.advance().await;
        }
    }

    fn has_pressing(&self) -> bool {
        !self.urgent.is_empty() || !self.evictions.is_empty() || self.backlog.holds_pressing()
    }

    /// Starts what may start, and waits for an attempt to end or for more to become possible. Safe to cancel.
    async fn advance(&mut self) {
        let wake = self.start_due();
        let attempt = tokio::select! {
            Some(attempt) = self.urgent.join_next() => attempt,
            Some(attempt) = self.evictions.join_next() => attempt,
            Some(attempt) = self.background.join_next() => attempt,
            () = async { sleep_until(wake.unwrap_or_else(Instant::now)).await }, if wake.is_some() => return,
            else => std::future::pending().await,
        };
        match attempt {
            Ok(attempt) => self.conclude(attempt),
            Err(error) => tracing::error!(%error, "a write was lost"),
        }
    }

    /// Returns when to look again if no attempt ends before.
    fn start_due(&mut self) -> Option<Instant> {
        let now = Instant::now();
        loop {
            let (at, class) = self.next(now)?;
            if at > now {
                return Some(at);
            }
            if class == Class::Rewording
                && let Err(ready) = self.rewording.try_take()
            {
                self.next_rewording = ready;
                continue;
            }
            if let Err(ready) = self.courier.api.limiter().try_take() {
                return Some(ready);
            }
            self.start(class, now);
        }
    }

    /// The class whose turn it is, and from when.
    fn next(&self, now: Instant) -> Option<(Instant, Class)> {
        let crowded = self.backlog.first(Class::Urgent).is_some_and(|since| since <= now);
        let may_start = |since: Instant| {
            let run = if now.duration_since(since) > OVERDUE { URGENT_RUN_WHEN_OVERDUE } else { URGENT_RUN };
            self.background.len() < BACKGROUND_SLOTS && (!crowded || self.urgent_run >= run)
        };
        let background = [Class::Status, Class::Event, Class::Rewording].into_iter().filter_map(|class| {
            let since = self.backlog.first(class).filter(|&since| may_start(since))?;
            let at = since.max(if class == Class::Rewording { self.next_rewording.max(now) } else { now });
            Some((at, if class == Class::Event { since + EVENT_DELAY } else { since }, class))
        });
        let background = background.min().map(|(at, _, class)| (at, class));
        // Binds and evictions take turns, so that neither holds up the other under the rate limit.
        let mut pressing =
            [(Class::Urgent, &self.urgent, URGENT_SLOTS), (Class::Eviction, &self.evictions, EVICTION_SLOTS)];
        if self.last_started == Class::Urgent {
            pressing.reverse();
        }
        let pressing = pressing.into_iter().filter(|(_, running, slots)| running.len() < *slots);
        let pressing = pressing.filter_map(|(class, ..)| Some((self.backlog.first(class)?.max(now), class)));
        // A crowd of binds lets the background go only when its turn has come, so then it wins a tie.
        if crowded {
            background.into_iter().chain(pressing).min_by_key(|&(at, _)| at)
        } else {
            pressing.chain(background).min_by_key(|&(at, _)| at)
        }
    }

    fn start(&mut self, class: Class, now: Instant) {
        let Some((key, mut task)) = self.backlog.start(class) else { return };
        if self.courier.must_wait_for_kind(&task.work) {
            return self.backlog.finish(key, Some((task, now + Duration::from_secs(1))), now);
        }
        // Only a run that keeps others waiting counts.
        let crowded = class.is_pressing() && self.backlog.first(Class::Urgent).is_some();
        self.urgent_run = if crowded { self.urgent_run.saturating_add(1) } else { 0 };
        let courier = self.courier.clone();
        self.last_started = class;
        let slots = match class {
            Class::Urgent => &mut self.urgent,
            Class::Eviction => &mut self.evictions,
            Class::Status | Class::Event | Class::Rewording => &mut self.background,
        };
        slots.spawn(async move {
            let verdict = courier.attempt(&mut task).await;
            if let Verdict::Again(failure) = &verdict
                && failure.is_outage()
            {
                sleep(failure.retry_after().max(COOL_DOWN)).await;
            }
            (key, task, verdict)
        });
    }

    fn conclude(&mut self, (key, mut task, verdict): Attempt) {
        let now = Instant::now();
        match verdict {
            Verdict::Again(failure) => {
                let (object, error) = (task.work.object(), failure.to_string());
                // An outage shows in the watches' log lines, and would show here once for every pod.
                if failure.is_outage() {
                    tracing::debug!(kind = %object.kind, name = object.to_string(), error, "will write again");
                } else {
                    tracing::warn!(kind = %object.kind, name = object.to_string(), error, "will write again");
                }
                let longest = if task.class.is_pressing() { LONGEST_URGENT_REST } else { LONGEST_REST };
                let rest = backoff::delay(task.failures, longest);
                task.failures = task.failures.saturating_add(1);
                self.backlog.finish(key, Some((task, now + rest)), now);
            }
            Verdict::Done { outcome, mut next } => {
                if let (Work::Bind { bind, .. }, Some(Outcome::Bound { .. })) = (&task.work, &outcome) {
                    self.backlog.forget_reports(&key, &bind.pod);
                    next.extend(self.bind_events.after(bind).map(PendingWrite::notice));
                }
                let outdated = matches!(task.work, Work::Report(_)) && self.backlog.awaits_bind(&key);
                self.backlog.finish(key, None, now);
                if !outdated {
                    for task in next {
                        self.push(task, now);
                    }
                }
                if let Some(eviction) = self.budgets.pass_on(&task, outcome.as_ref()) {
                    self.push(eviction, now);
                }
                if let Some(outcome) = outcome {
                    (self.answer)(outcome);
                }
            }
        }
    }

    fn push(&mut self, task: PendingWrite, now: Instant) {
        if !self.backlog.push(task, now) {
            self.courier.api.observer().event_dropped();
        }
    }
}
