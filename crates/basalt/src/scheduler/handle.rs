//! How other threads talk to the engine's.

use std::sync::mpsc;
use std::time::Duration;

use basalt_api::{Decision, Event, Outcome, Sample};
use tokio::sync::oneshot;

use super::shadow::Shadow;
use crate::policy_file::PolicyVersion;

/// Shorter than Prometheus's usual timeout, so that a busy engine costs a scrape only its own samples.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) enum Input {
    Events(Vec<Event>),
    Outcome(Outcome),
    /// The outcome of a call that the engine of that term made.
    Reply {
        term: u64,
        outcome: Outcome,
    },
    Role(Role),
    /// The policy file has changed.
    Policy(Result<Box<PolicyVersion>, String>),
    /// Hand over what is not stored yet, and decide no more.
    StepDown(oneshot::Sender<()>),
    /// Forget the cluster. New watches follow.
    StartOver,
    Samples(oneshot::Sender<Vec<Sample>>),
}

pub(super) enum Role {
    /// The engine has not seen the whole cluster yet.
    Syncing,
    Standby,
    /// With where its decisions go.
    Leader(Box<dyn Fn(Vec<Decision>) + Send>),
    Shadow(Box<Shadow>),
}

#[derive(Clone)]
pub(crate) struct EngineHandle(pub(super) mpsc::Sender<Input>);

impl EngineHandle {
    /// If the engine's thread has ended, the process is about to.
    pub(super) fn send(&self, input: Input) {
        let _ = self.0.send(input);
    }

    pub(super) async fn step_down(&self) {
        let (reply, done) = oneshot::channel();
        self.send(Input::StepDown(reply));
        let _ = tokio::time::timeout(PATIENCE, done).await;
    }

    pub(crate) async fn samples(&self) -> Vec<Sample> {
        let (reply, samples) = oneshot::channel();
        self.send(Input::Samples(reply));
        tokio::time::timeout(PATIENCE, samples).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}
