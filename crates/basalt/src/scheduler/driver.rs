//! The engine's thread: take in everything that has come, run a cycle if there is cause, sleep.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use basalt_api::{Decision, Event, Kind, Lane, Object, Outcome, Pod, PolicyError, Time};
use basalt_cluster::Clock;
use basalt_engine::{Engine, Settings};
use basalt_outside::Outside;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::calls::Caller;
use super::handle::{EngineHandle, Input, Role};
use super::rehearsal::Rehearsal;
use super::{Health, profile, shadow};
use crate::metrics::Metrics;
use crate::policy_file::PolicyVersion;

/// A flood of events must not put off deciding for ever.
const LONGEST_INTAKE: Duration = Duration::from_secs(1);
/// With this many binds unanswered a new one would only queue, so events are left to gather between cycles.
const DEEP_BACKLOG: usize = 256;
const GATHERING_TIME: Duration = Duration::from_millis(20);
/// A kubelet's reasons for refusing a pod, beside `OutOf` and a resource's name.
const REJECTIONS: [&str; 6] = [
    "NodeAffinity",
    "NodePorts",
    "TaintToleration",
    "TopologyAffinityError",
    "UnexpectedAdmissionError",
    "VolumeAttachmentLimitExceeded",
];
const STACK_SIZE: usize = 16 << 20;

pub(super) struct Setup {
    pub(super) version: PolicyVersion,
    pub(super) settings: Settings,
    pub(super) period: Duration,
    pub(super) metrics: Arc<Metrics>,
    pub(super) health: Arc<Health>,
}

/// Starts the thread, and fails if the engine refuses the policy. The receiver resolves if the thread ends.
pub(super) async fn spawn(setup: Setup, outside: Outside) -> Result<(EngineHandle, oneshot::Receiver<()>)> {
    let (handle, inputs) = mpsc::channel();
    let caller = Caller { outside, runtime: Handle::current(), engine: EngineHandle(handle.clone()), term: 0 };
    let (report, started) = oneshot::channel();
    let (alive, ended) = oneshot::channel();
    thread::Builder::new().name("engine".to_owned()).stack_size(STACK_SIZE).spawn(move || {
        let _alive = alive;
        match Driver::new(setup, caller) {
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
    caller: Caller,
    role: Role,
    clock: Clock,
    /// Whether anything has come in since the last cycle.
    changed: bool,
    unanswered_binds: usize,
}

impl Driver {
    fn new(setup: Setup, caller: Caller) -> Result<Self, PolicyError> {
        let engine = Engine::new(&setup.version.policy, setup.settings.clone())?;
        log_warnings(&engine);
        Ok(Self {
            setup,
            engine,
            caller,
            role: Role::Syncing,
            clock: Clock::default(),
            changed: false,
            unanswered_binds: 0,
        })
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
                self.decide(now)?;
            }
            if self.unanswered_binds > DEEP_BACKLOG {
                thread::sleep(GATHERING_TIME);
            }
        }
    }

    /// When to decide next, if nothing more comes in.
    fn due(&self) -> Option<Time> {
        let or_at_once = |wake| if self.changed { Some(Time::EPOCH) } else { wake };
        match &self.role {
            Role::Syncing | Role::Standby => None,
            Role::Leader(_) => or_at_once(self.engine.next_wake()),
            Role::Shadow(shadow) => {
                or_at_once(shadow.next_wake()).map(|due| due.max(shadow.earliest_rehearsal(self.setup.period)))
            }
        }
    }

    fn take(&mut self, input: Input) -> Result<(), PolicyError> {
        self.changed |= !matches!(input, Input::Samples(_));
        match input {
            Input::Events(events) => {
                for event in events {
                    self.apply(event);
                }
            }
            Input::Outcome(outcome) => self.settle(outcome),
            Input::Reply { term, .. } if term != self.caller.term => {}
            Input::Reply { outcome, .. } => match &mut self.role {
                Role::Shadow(shadow) => shadow.replies.store(outcome),
                _ => self.settle(outcome),
            },
            Input::Role(role) => self.assume(role),
            Input::Policy(policy) => self.reload(policy),
            Input::StepDown(reply) => {
                self.step_down();
                let _ = reply.send(());
            }
            Input::StartOver => {
                self.assume(Role::Syncing);
                self.caller.term += 1;
                self.setup.metrics.forget_queues();
                self.engine = Engine::new(&self.setup.version.policy, self.setup.settings.clone())?;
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
        self.publish_profile();
    }

    fn publish_profile(&mut self) {
        if let Role::Leader(write) = &self.role {
            write(profile::publish(&self.setup.version.text, &self.setup.settings, self.clock.now()));
        }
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
            Event::Applied(Object::Pod(pod)) if matches!(self.role, Role::Leader(_)) && self.is_newly_rejected(pod) => {
                metrics.rejected_pods.inc();
                let (name, node) = (format!("{}/{}", pod.metadata.namespace, pod.metadata.name), &pod.spec.node_name);
                tracing::warn!(pod = name, %node, reason = %pod.status.reason, "a kubelet rejected a pod");
            }
            Event::Applied(Object::Queue(queue)) => metrics.queue_exists(&queue.metadata.name),
            Event::Deleted(object) if object.kind == Kind::Queue => metrics.queue_deleted(&object.name),
            Event::Deleted(object) if matches!(object.kind, Kind::ElasticQuota | Kind::NamespaceQuota) => {
                metrics.quota_deleted(object);
            }
            _ => {}
        }
        self.engine.apply(event);
    }

    /// As when another scheduler has filled the node at the same moment.
    fn is_newly_rejected(&self, pod: &Pod) -> bool {
        let (reason, model) = (pod.status.reason.as_str(), self.engine.model());
        (reason.starts_with("OutOf") || REJECTIONS.contains(&reason))
            && pod.is_finished()
            && self.setup.settings.scheduler_names.contains(&pod.spec.scheduler_name)
            && model
                .task_named(&pod.metadata.namespace, &pod.metadata.name)
                .is_some_and(|task| !model.tasks[task].is_finished())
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

    fn reload(&mut self, version: Result<Box<PolicyVersion>, String>) {
        let reloaded = version.and_then(|version| match self.engine.reload(&version.policy) {
            Ok(()) => Ok(version),
            Err(error) => Err(error.to_string()),
        });
        self.setup.metrics.policy_changed(reloaded.is_ok());
        match reloaded {
            Ok(version) => {
                self.setup.version = *version;
                self.publish_profile();
                tracing::info!("reloaded the policy");
                log_warnings(&self.engine);
            }
            Err(error) => {
                tracing::error!(error, "the new policy is invalid; keeping the old one")
            }
        }
    }

    fn decide(&mut self, now: Time) -> Result<(), PolicyError> {
        self.changed = false;
        let metrics = &self.setup.metrics;
        match &mut self.role {
            Role::Leader(write) => {
                let mut timer = metrics.stages.start();
                let decisions = self.engine.cycle_staged(now, &mut |stage| timer.finished(stage));
                timer.stop();
                self.caller.send(self.engine.take_calls());
                if !decisions.is_empty() {
                    metrics.decided(&decisions, now);
                    for decision in &decisions {
                        log_decision(decision);
                    }
                    self.unanswered_binds += decisions.iter().filter(|it| matches!(it, Decision::Bind(_))).count();
                    write(decisions);
                }
            }
            Role::Shadow(shadow) => {
                self.engine.take_stock(now);
                // Only the fork's calls are answered.
                self.engine.take_calls();
                let rehearsal =
                    Rehearsal::play(self.engine.fork(&self.setup.version.policy)?, now, &mut shadow.replies);
                self.caller.send(shadow.replies.take_unsent(now));
                shadow.report(rehearsal, now, &metrics.shadow);
            }
            Role::Syncing | Role::Standby => {}
        }
        Ok(())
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
