//! Leader election on a Lease, compatible with client-go's.
//!
//! Every write is a compare-and-swap. Expiry is timed on the local clock from the last change that was seen, so
//! clocks need not agree. A leader's fence is timed from before its renewal was sent, so it shuts first.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout};

use crate::api::{Call, Failure, segment};
use crate::{Api, Clock, Fence};

/// How long a process that is exiting tries to give the lease up.
const RELEASE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct LeaseSettings {
    pub namespace: String,
    pub name: String,
    /// Unique to this process.
    pub identity: String,
    pub duration: Duration,
    /// How long a renewal lets the leader write. Shorter than `duration`.
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

pub struct Election {
    api: Api,
    settings: LeaseSettings,
    /// The lease as last seen, and since when its spec has been so.
    seen: Option<(Value, Instant)>,
    claims: u64,
}

enum Attempt {
    /// When the winning write was sent.
    Won(Instant),
    /// When the holder's time runs out.
    Taken(Instant),
}

impl Election {
    /// Give it an `api` of its own, so that other requests cannot delay renewals.
    pub fn new(api: &Api, settings: LeaseSettings) -> Self {
        Self { api: api.fenced(Fence::always_open()), settings, seen: None, claims: 0 }
    }

    /// Waits until this process holds the lease.
    pub async fn acquire(&mut self) -> Fence {
        loop {
            let retry = Instant::now() + self.settings.retry_period.mul_f64(1.0 - fastrand::f64() / 5.0);
            match self.attempt().await {
                Ok(Attempt::Won(sent)) => return Fence::until(sent + self.settings.renew_deadline),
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

    /// Renews the lease until it is lost, and returns with the fence shut.
    pub async fn hold(&mut self, fence: &Fence) {
        let renewals = async {
            let mut next = Instant::now() + self.settings.retry_period;
            loop {
                sleep_until(next).await;
                next = Instant::now() + self.settings.retry_period;
                match self.attempt().await {
                    Ok(Attempt::Won(sent)) => fence.move_to(sent + self.settings.renew_deadline),
                    Ok(Attempt::Taken(_)) => break,
                    Err(failure) => tracing::warn!(error = failure.to_string(), "cannot renew the lease"),
                }
            }
        };
        tokio::select! {
            biased;
            () = fence.lapsed() => {}
            () = renewals => fence.shut(),
        }
    }

    /// Empties the lease if this process holds it, so that a standby need not wait. Stop writing first.
    pub async fn release(mut self) {
        if self.seen.as_ref().is_none_or(|(lease, _)| holder(lease) != self.settings.identity) {
            return;
        }
        match timeout(RELEASE_PATIENCE, self.vacate()).await {
            Ok(Ok(())) => tracing::info!("released the lease"),
            Ok(Err(failure)) => tracing::warn!(error = failure.to_string(), "cannot release the lease"),
            Err(_) => tracing::warn!("cannot release the lease: the API server does not answer"),
        }
    }

    async fn vacate(&mut self) -> Result<(), Failure> {
        while let Some(mut lease) = self.read().await?.filter(|lease| holder(lease) == self.settings.identity) {
            set_spec(&mut lease, json!({"holderIdentity": "", "leaseDurationSeconds": 1}));
            match self.exchange(Call::replace(self.path(), &lease)).await {
                // A renewal was still on its way.
                Err(failure) if failure.status() == Some(409) => {}
                result => return result.map(drop),
            }
        }
        Ok(())
    }

    async fn attempt(&mut self) -> Result<Attempt, Failure> {
        let current = self.read().await?;
        // A deleted lease still counts until it would have expired: its holder has not noticed yet.
        if let Some((lease, since)) = &self.seen
            && !["", &self.settings.identity].contains(&holder(lease))
        {
            let seconds = lease["spec"]["leaseDurationSeconds"].as_u64().and_then(|n| u32::try_from(n).ok());
            let expiry = *since + seconds.map_or(self.settings.duration, |n| Duration::from_secs(n.into()));
            if Instant::now() < expiry {
                return Ok(Attempt::Taken(expiry));
            }
        }
        let sent = Instant::now();
        self.claims += 1;
        let call = match current {
            Some(lease) => Call::replace(self.path(), &self.claimed(lease)),
            None => {
                let metadata = json!({"name": self.settings.name});
                let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata});
                Call::create(self.collection(), &self.claimed(lease))
            }
        };
        self.exchange(call).await.map(|_| Attempt::Won(sent))
    }

    fn claimed(&self, mut lease: Value) -> Value {
        let now = micro_time(self.claims);
        if holder(&lease) != self.settings.identity {
            let transitions = lease["spec"]["leaseTransitions"].as_u64().map_or(0, |count| count.saturating_add(1));
            set_spec(&mut lease, json!({"acquireTime": now, "leaseTransitions": transitions}));
        }
        let seconds = self.settings.duration.as_secs_f64().ceil() as u32;
        let claim =
            json!({"holderIdentity": self.settings.identity, "leaseDurationSeconds": seconds, "renewTime": now});
        set_spec(&mut lease, claim);
        lease
    }

    async fn read(&mut self) -> Result<Option<Value>, Failure> {
        match self.exchange(Call::get(self.path())).await {
            Err(failure) if failure.status() == Some(404) => Ok(None),
            result => result.map(Some),
        }
    }

    async fn exchange(&mut self, call: Call) -> Result<Value, Failure> {
        // One hung request must leave time for another.
        let call = call.named("lease").whole_answer().within(self.settings.renew_deadline.mul_f64(0.4));
        let lease: Value = serde_json::from_slice(&self.api.send(call).await?)
            .map_err(|error| Failure::Lost(format!("unreadable lease: {error}")))?;
        let unchanged = self.seen.take().filter(|(seen, _)| seen["spec"] == lease["spec"]);
        self.seen = Some((lease.clone(), unchanged.map_or_else(Instant::now, |(_, since)| since)));
        Ok(lease)
    }

    fn collection(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", segment(&self.settings.namespace))
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), segment(&self.settings.name))
    }
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

fn set_spec(lease: &mut Value, fields: Value) {
    let spec = lease.as_object_mut().map(|lease| lease.entry("spec").or_insert_with(|| json!({})));
    if let (Some(Value::Object(spec)), Value::Object(fields)) = (spec, fields) {
        spec.extend(fields);
    }
}

/// The server insists on six decimals. The last three count the claims, since others see a renewal only if it differs
/// from the one before, and the wall clock may stand still.
fn micro_time(claims: u64) -> String {
    let millis = Clock::wall().0;
    let whole = basalt_api::Time(millis - millis % 1000).to_string();
    format!("{}.{:03}{:03}Z", whole.trim_end_matches('Z'), millis % 1000, claims % 1000)
}
