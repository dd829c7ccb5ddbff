//! Takes the process through its terms: sync, stand by, lead, and start over if the lease is lost.

use std::future::pending;
use std::sync::Arc;

use basalt_cluster::{Api, DecisionWriter, Election, Feed, Fence, Reporter, disown_queue_states};

use super::handle::{EngineHandle, Input, Role};
use super::policies::Policies;
use crate::metrics::Metrics;

/// What entitles this process to write.
pub(super) enum Authority {
    Shadow,
    Sole,
    Elected(Box<Election>),
}

pub(super) struct Supervisor {
    pub(super) authority: Authority,
    pub(super) policies: Policies,
    pub(super) leadership: Leadership,
}

/// What it takes to lead.
pub(super) struct Leadership {
    pub(super) api: Api,
    pub(super) reporter: Reporter,
    pub(super) engine: EngineHandle,
    pub(super) metrics: Arc<Metrics>,
    /// Kept here so that it outlives a cancelled [`Supervisor::run`], and can be drained.
    pub(super) writer: Option<DecisionWriter>,
}

impl Supervisor {
    /// Runs until it is cancelled.
    pub(super) async fn run(&mut self) {
        loop {
            self.term().await;
            // Binds that were cut off leave the engine's books in doubt, so nothing of this term is kept.
            self.leadership.writer = None;
            self.leadership.metrics.leader.set(0);
            tracing::error!("lost the lease; starting over as a standby");
            self.leadership.engine.send(Input::StartOver);
        }
    }

    /// Returns when the lease is lost.
    async fn term(&mut self) {
        let (engine, events) = (self.leadership.engine.clone(), self.leadership.engine.clone());
        let sink = move |batch| events.send(Input::Events(batch));
        let feed = Feed::start(&self.leadership.api, &self.policies.selections(), sink);
        tokio::select! {
            () = self.authority.serve(&feed, &mut self.leadership) => {}
            () = self.policies.reload_forever(&feed, &engine) => {}
        }
    }

    /// Finishes the writes that cannot be left, and only then lets a standby in.
    pub(super) async fn shut_down(self) {
        self.leadership.engine.step_down().await;
        if let Some(writer) = self.leadership.writer {
            writer.drain().await;
        }
        if let Authority::Elected(election) = self.authority {
            election.release().await;
        }
    }
}

impl Authority {
    async fn serve(&mut self, feed: &Feed, leadership: &mut Leadership) {
        feed.synced().await;
        tracing::info!("the caches are in sync");
        match self {
            Self::Shadow => {
                leadership.engine.send(Input::Role(Role::Shadow(Box::default())));
                tracing::info!("shadowing; nothing will be written");
                pending().await
            }
            Self::Sole => leadership.lead(Fence::always_open()).await,
            Self::Elected(election) => {
                leadership.engine.send(Input::Role(Role::Standby));
                let fence = election.acquire().await;
                tracing::info!("acquired the lease");
                let take_over = async {
                    feed.catch_up().await;
                    leadership.lead(fence.clone()).await;
                };
                tokio::select! {
                    () = election.hold(&fence) => {}
                    () = take_over => {}
                }
            }
        }
    }
}

impl Leadership {
    /// Runs until it is cancelled.
    async fn lead(&mut self, fence: Fence) {
        let engine = self.engine.clone();
        let answer = move |outcome| engine.send(Input::Outcome(outcome));
        let writer = self.writer.insert(DecisionWriter::start(&self.api, fence.clone(), self.reporter.clone(), answer));
        self.engine.send(Input::Role(Role::Leader(Box::new(writer.inbox()))));
        self.metrics.leader.set(1);
        tracing::info!("scheduling");
        disown_queue_states(&self.api, fence).await;
    }
}
