//! Leader election on a set of Leases. A process leads only while it holds them all.
//!
//! A leader's fence is timed from before its renewals were sent, so it shuts before a standby takes over.

mod lease;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use lease::{Lease, Renewal};
use tokio::time::{Instant, sleep_until, timeout};

use crate::api::Failure;
use crate::{Api, Fence};

/// How long a process that is exiting tries to give its leases up.
const RELEASE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeaseName {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for LeaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Debug)]
pub struct LeaseSettings {
    /// Every contender takes them in this order, so two never hold half each.
    pub leases: BTreeSet<LeaseName>,
    /// Unique to this process.
    pub identity: String,
    pub duration: Duration,
    /// How long a renewal lets the leader write. Shorter than `duration`.
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

pub struct Election {
    settings: Arc<LeaseSettings>,
    leases: Vec<Lease>,
    /// The holder that was last logged.
    known_rival: Option<String>,
}

enum Attempt {
    Won(Fence),
    /// When the holder's time runs out.
    Taken(Instant),
}

impl Election {
    /// Give it an `api` of its own, so that other requests cannot delay renewals.
    pub fn new(api: &Api, settings: LeaseSettings) -> Self {
        let (api, settings) = (api.fenced(Fence::always_open()), Arc::new(settings));
        let leases = settings.leases.iter().map(|name| Lease::new(api.clone(), name.clone(), settings.clone()));
        Self { leases: leases.collect(), settings, known_rival: None }
    }

    /// Waits until this process holds every lease.
    pub async fn acquire(&mut self) -> Fence {
        loop {
            let retry = Instant::now() + self.settings.retry_period.mul_f64(1.0 - fastrand::f64() / 5.0);
            match self.attempt().await {
                Ok(Attempt::Won(fence)) => return fence,
                Ok(Attempt::Taken(expiry)) => sleep_until(retry.min(expiry)).await,
                Err(failure) => {
                    if failure.status() != Some(409) {
                        tracing::warn!(error = failure.to_string(), "cannot contend for the lease");
                    }
                    sleep_until(retry.max(Instant::now() + failure.retry_after())).await;
                }
            }
        }
    }

    /// Renews the leases until one is lost, and returns with the fence shut.
    pub async fn hold(&mut self, fence: &Fence) {
        let renewals = async {
            let mut next = self.oldest_claim() + self.settings.retry_period;
            loop {
                sleep_until(next).await;
                next = Instant::now() + self.settings.retry_period;
                for renewal in join_all(self.leases.iter_mut().map(Lease::renew)).await {
                    match renewal {
                        Ok(Renewal::Done) => {}
                        Ok(Renewal::Taken) => return,
                        Err(failure) => tracing::warn!(error = failure.to_string(), "cannot renew the lease"),
                    }
                }
                fence.move_to(self.oldest_claim() + self.settings.renew_deadline);
            }
        };
        tokio::select! {
            biased;
            () = fence.lapsed() => {}
            () = renewals => fence.shut(),
        }
    }

    /// Empties the leases that this process holds, so that a standby need not wait. Stop writing first.
    pub async fn release(mut self) {
        if !self.leases.iter().any(Lease::is_ours) {
            return;
        }
        match timeout(RELEASE_PATIENCE, try_join_all(self.leases.iter_mut().map(Lease::vacate))).await {
            Ok(Ok(_)) => tracing::info!("released the lease"),
            Ok(Err(failure)) => tracing::warn!(error = failure.to_string(), "cannot release the lease"),
            Err(_) => tracing::warn!("cannot release the lease: the API server does not answer"),
        }
    }

    /// Takes no lease unless all are free, so that a standby keeps nobody else from leading.
    async fn attempt(&mut self) -> Result<Attempt, Failure> {
        try_join_all(self.leases.iter_mut().map(Lease::read)).await?;
        let rivals = self.leases.iter().filter_map(|lease| Some((&lease.name, lease.rival()?)));
        if let Some((lease, (holder, expiry))) = rivals.max_by_key(|&(_, (_, expiry))| expiry) {
            if self.known_rival.replace(holder.to_owned()).as_deref() != Some(holder) {
                tracing::info!(%lease, holder, "standing by");
            }
            return Ok(Attempt::Taken(expiry));
        }
        for lease in &mut self.leases {
            lease.claim().await?;
        }
        // On a slow server the first claim is old by now.
        if self.oldest_claim().elapsed() > self.settings.renew_deadline / 2 {
            try_join_all(self.leases.iter_mut().map(Lease::claim)).await?;
        }
        self.known_rival = None;
        Ok(Attempt::Won(Fence::until(self.oldest_claim() + self.settings.renew_deadline)))
    }

    fn oldest_claim(&self) -> Instant {
        self.leases.iter().filter_map(|lease| lease.claimed_at).min().unwrap_or_else(Instant::now)
    }
}
