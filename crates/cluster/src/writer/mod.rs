//! Carries out the engine's decisions.
//!
//! The [`backlog`] orders and merges what is to be written, the [`dispatcher`] decides when to send it, and the
//! [`courier`] makes one attempt at one task.

mod backlog;
mod bind_events;
mod budgets;
mod courier;
mod dispatcher;
mod event;
mod eviction;
mod merge;
mod pending;
mod pods;

use basalt_api::{Decision, Outcome};
use courier::Courier;
use dispatcher::Dispatcher;
pub use event::Reporter;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::{Api, Fence};

/// Dropping it abandons whatever is not yet written.
pub struct DecisionWriter {
    decisions: mpsc::UnboundedSender<Vec<Decision>>,
    drain: oneshot::Sender<()>,
    task: JoinSet<()>,
}

impl DecisionWriter {
    /// Nothing is sent once `fence` has shut.
    pub fn start(api: &Api, fence: Fence, reporter: Reporter, answer: impl Fn(Outcome) + Send + 'static) -> Self {
        let (decisions, inbox) = mpsc::unbounded_channel();
        let (drain, draining) = oneshot::channel();
        let courier = Courier { api: api.fenced(fence), reporter };
        let mut task = JoinSet::new();
        task.spawn(Dispatcher::new(courier, Box::new(answer)).run(inbox, draining));
        Self { decisions, drain, task }
    }

    /// A way to hand over one cycle's decisions from any thread. It never blocks.
    pub fn inbox(&self) -> impl Fn(Vec<Decision>) + Send + use<> {
        let inbox = self.decisions.clone();
        move |decisions| drop(inbox.send(decisions))
    }

    /// Takes no more decisions. Finishes binds and other urgent writes, so that no gang is left half bound,
    /// and gives status a moment. It ends within ten seconds.
    pub async fn drain(mut self) {
        let _ = self.drain.send(());
        self.task.join_next().await;
    }
}
