//! The engine's thread: take in everything that has come, run a cycle if there is cause, sleep.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use basalt_api::{Decision, Event, Kind, Lane, Object, Outcome, Policy, PolicyError, Time};
use basalt_cluster::Clock;
use basalt_engine::{Engine, Settings};
use tokio::sync::oneshot;

use super::handle::{EngineHandle, Input, Role};
use super::{Health, shadow};
use crate::metrics::Metrics;

/// A flood of events must not put off deciding for ever.
const LONGEST_INTAKE: Duration = Duration::from_secs(1);
/// With this many binds unanswered a new one would only queue, so events are left to gather between cycles.
const DEEP_BACKLOG: usize = 256;
const GATHERING_TIME: Duration = Duration::from_millis(20);
const STACK_SIZE: usize = 16 << 20;

pub(super) struct Setup {
    pub(super) policy: Policy,
    pub(super) settings: Settings,
    pub(super) period: Duration,
    pub(super) metrics: Arc<Metrics>,
    pub(super) health: Arc<Health>,
}

/// Starts the thread, and fails if the engine refuses the policy. The receiver resolves if the thread ends.
pub(super) async fn spawn(setup: Setup) -> Result<(EngineHandle, oneshot::Receiver<()>)> {
    let (handle, inputs) = mpsc::channel();
    let (report, started) = oneshot::channel();
    let (alive, ended) = oneshot::channel();
    thread::Builder::new().name("engine".to_owned()).stack_size(STACK_SIZE).spawn(move || {
        let _alive = alive;
        match Driver::new(setup) {
            Err(error) => drop(report.send(Err(error))),
            Ok(driver) => {
                let _ = report.send(Ok(()));
                if let Err(error) = driver.run(&inputs) {
                    tracing::error!(error = error.to_string(), "cannot rebuild the engine");
                }
            }
        }
    })?;
    started.await.context("the engine did not start")??;
    Ok((EngineHandle(handle), ended))
}

struct Driver {
    setup: Setup,
    engine: Engine,
    role: Role,
    clock: Clock,
    /// Whether anything has come in since the last cycle.
    changed: bool,
    unanswered_binds: usize,
}

impl Driver {
    fn new(setup: Setup) -> Result<Self, PolicyError> {
        let engine = Engine::new(&setup.policy, setup.settings.clone())?;
        log_warnings(&engine);
        Ok(Self { setup, engine, role: Role::Syncing, clock: Clock::default(), changed: false, unanswered_binds: 0 })
    }

    fn run(mut self, inputs: &Receiver<Input>) -> Result<(), PolicyError> {
        loop {
            let now = self.clock.now();
            let sleep = self.due().map_or(self.setup.period, |due| due.since(now).min(self.setup.period));
            self.setup.health.set_busy_since(None);
            let first = match inputs.recv_timeout(sleep) {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                received => received.ok(),
            };
            let woken = Instant::now();
            self.setup.health.set_busy_since(Some(woken));
            for input in first.into_iter().chain(inputs.try_iter()) {
                self.take(input)?;
                if woken.elapsed() > LONGEST_INTAKE {
                    break;
                }
            }
            let now = self.clock.now();
            if self.due().is_some_and(|due| due <= now) {
                self.decide(now);
            }
            if self.unanswered_binds > DEEP_BACKLOG {
                thread::sleep(GATHERING_TIME);
            }
        }
    }

    /// When to decide next, if nothing more comes in.
    fn due(&self) -> Option<Time> {
        let wanted = || if self.changed { Some(Time(0)) } else { self.engine.next_wake() };
        match &self.role {
            Role::Syncing | Role::Standby => None,
            Role::Leader(_) => wanted(),
            Role::Shadow(shadow) => wanted().map(|due| due.max(shadow.earliest_rehearsal(self.setup.period))),
        }
    }

    fn take(&mut self, input: Input) -> Result<(), PolicyError> {
        self.changed |= !matches!(input, Input::Samples(_));
        match input {
            Input::Events(events) => events.into_iter().for_each(|event| self.apply(event)),
            Input::Outcome(outcome) => self.settle(outcome),
            Input::Role(role) => self.assume(role),
            Input::Policy(policy) => self.reload(policy),
            Input::StepDown(reply) => {
                self.step_down();
                let _ = reply.send(());
            }
            Input::StartOver => {
                self.assume(Role::Syncing);
                self.setup.metrics.forget_queues();
                self.engine = Engine::new(&self.setup.policy, self.setup.settings.clone())?;
            }
            // A standby reports no state, so that sums over replicas stay right.
            Input::Samples(reply) => drop(reply.send(match self.role {
                Role::Leader(_) | Role::Shadow(_) => self.engine.samples(),
                Role::Syncing | Role::Standby => Vec::new(),
            })),
        }
        Ok(())
    }

    fn assume(&mut self, role: Role) {
        self.setup.health.set_ready(!matches!(role, Role::Syncing));
        self.role = role;
        self.unanswered_binds = 0;
    }

    fn step_down(&mut self) {
        if let Role::Leader(write) = &self.role
            && let Some(mut state) = self.engine.flush()
        {
            // A writer that drains finishes only what is urgent.
            if let Decision::Write(write) = &mut state {
                write.lane = Lane::Urgent;
            }
            write(vec![state]);
        }
        self.assume(Role::Standby);
    }

    fn apply(&mut self, event: Event) {
        let metrics = &self.setup.metrics;
        match &event {
            Event::Applied(Object::Pod(pod)) if matches!(self.role, Role::Shadow(_)) => {
                shadow::audit(&mut self.engine, pod, &metrics.shadow);
            }
            Event::Applied(Object::Queue(queue)) => metrics.queue_exists(&queue.metadata.name),
            Event::Deleted(object) if object.kind == Kind::Queue => metrics.queue_deleted(&object.name),
            _ => {}
        }
        self.engine.apply(event);
    }

    fn settle(&mut self, outcome: Outcome) {
        if matches!(outcome, Outcome::Bound { .. } | Outcome::BindFailed { .. }) {
            self.unanswered_binds = self.unanswered_binds.saturating_sub(1);
        }
        match &outcome {
            Outcome::BindFailed { pod, message } => {
                self.setup.metrics.failed_binds.inc();
                tracing::warn!(pod = pod.to_string(), error = message, "a bind was refused");
            }
            Outcome::EvictionFailed { pod, message } => {
                self.setup.metrics.failed_evictions.inc();
                tracing::warn!(pod = pod.to_string(), error = message, "an eviction was refused");
            }
            Outcome::Bound { .. } | Outcome::Written { .. } | Outcome::Replied { .. } => {}
        }
        self.engine.settle(outcome);
    }

    fn reload(&mut self, policy: Result<Box<Policy>, String>) {
        let reloaded =
            policy.and_then(|policy| self.engine.reload(&policy).map(|()| policy).map_err(|error| error.to_string()));
        self.setup.metrics.policy_changed(reloaded.is_ok());
        match reloaded {
            Ok(policy) => {
                self.setup.policy = *policy;
                tracing::info!("reloaded the policy");
                log_warnings(&self.engine);
            }
            Err(error) => {
                tracing::error!(error, "the new policy is invalid; keeping the old one")
            }
        }
    }

    fn decide(&mut self, now: Time) {
        self.changed = false;
        let metrics = &self.setup.metrics;
        match &mut self.role {
            Role::Leader(write) => {
                let mut timer = metrics.stages.start();
                let decisions = self.engine.cycle_staged(now, &mut |stage| timer.finished(stage));
                timer.stop();
                if !decisions.is_empty() {
                    metrics.decided(&decisions, now);
                    decisions.iter().for_each(log_decision);
                    self.unanswered_binds += decisions.iter().filter(|it| matches!(it, Decision::Bind(_))).count();
                    write(decisions);
                }
            }
            Role::Shadow(shadow) => shadow.rehearse(&mut self.engine, now, &metrics.shadow),
            Role::Syncing | Role::Standby => {}
        }
    }
}

fn log_warnings(engine: &Engine) {
    for warning in engine.warnings() {
        tracing::warn!(warning = warning.to_string(), "the policy has a doubtful entry");
    }
}

fn log_decision(decision: &Decision) {
    match decision {
        Decision::Bind(bind) => tracing::debug!(pod = bind.pod.to_string(), node = bind.node.as_str(), "binding"),
        Decision::Evict(evict) => {
            tracing::info!(pod = evict.pod.to_string(), cause = evict.cause.as_str(), why = evict.message, "evicting");
        }
        Decision::Notice(notice) if notice.warning => {
            let object = &notice.object;
            tracing::warn!(kind = %object.kind, name = object.to_string(), why = notice.message, "{}", notice.reason);
        }
        _ => {}
    }
}
