//! Takes the process through its terms: sync, stand by, lead, and start over if the lease is lost.

use std::future::pending;
use std::sync::Arc;

use basalt_cluster::{Api, Election, Feed, Fence, Reporter, Writer};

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
    pub(super) api: Api,
    pub(super) authority: Authority,
    pub(super) policies: Policies,
    pub(super) reporter: Reporter,
    pub(super) engine: EngineHandle,
    pub(super) metrics: Arc<Metrics>,
    /// Kept here so that it outlives a cancelled [`Self::run`], and can be drained.
    pub(super) writer: Option<Writer>,
}

impl Supervisor {
    /// Runs until it is cancelled.
    pub(super) async fn run(&mut self) {
        loop {
            self.term().await;
            // Binds that were cut off leave the engine's books in doubt, so nothing of this term is kept.
            self.writer = None;
            self.metrics.leader.set(0);
            tracing::error!("lost the lease; starting over as a standby");
            self.engine.send(Input::StartOver);
        }
    }

    /// Returns when the lease is lost.
    async fn term(&mut self) {
        let Self { api, authority, policies, reporter, engine, metrics, writer } = self;
        let events = engine.clone();
        let feed = Feed::start(api, &policies.selections(), move |batch| events.send(Input::Events(batch)));
        let mut lead = |fence| {
            let outcomes = engine.clone();
            let answer = move |outcome| outcomes.send(Input::Outcome(outcome));
            let inbox = writer.insert(Writer::start(api, fence, reporter.clone(), answer)).inbox();
            engine.send(Input::Role(Role::Leader(Box::new(inbox))));
            metrics.leader.set(1);
            tracing::info!("scheduling");
        };
        let serve = async {
            feed.synced().await;
            tracing::info!("the caches are in sync");
            match authority {
                Authority::Shadow => {
                    engine.send(Input::Role(Role::Shadow(Box::default())));
                    tracing::info!("shadowing; nothing will be written");
                    pending().await
                }
                Authority::Sole => {
                    lead(Fence::always_open());
                    pending().await
                }
                Authority::Elected(election) => {
                    engine.send(Input::Role(Role::Standby));
                    let fence = election.acquire().await;
                    tracing::info!("acquired the lease");
                    let take_over = async {
                        feed.catch_up().await;
                        lead(fence.clone());
                        pending().await
                    };
                    tokio::select! {
                        () = election.hold(&fence) => {}
                        () = take_over => {}
                    }
                }
            }
        };
        tokio::select! {
            () = serve => {}
            () = policies.reload_forever(&feed, engine) => {}
        }
    }

    /// Finishes the writes that cannot be left, and only then lets a standby in.
    pub(super) async fn shut_down(self) {
        self.engine.step_down().await;
        if let Some(writer) = self.writer {
            writer.drain().await;
        }
        if let Authority::Elected(election) = self.authority {
            election.release().await;
        }
    }
}
