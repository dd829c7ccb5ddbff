//! One Lease, in client-go's format.
//!
//! Every write is a compare-and-swap. Expiry is timed on the local clock from the last change that was seen, so
//! clocks need not agree.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{LeaseName, LeaseSettings};
use crate::api::{Call, Failure, segment};
use crate::{Api, Clock};

pub(super) struct Lease {
    api: Api,
    pub(super) name: LeaseName,
    settings: Arc<LeaseSettings>,
    /// The lease as last seen, and since when its spec has been so.
    seen: Option<(Value, Instant)>,
    /// Whether the last read found it.
    exists: bool,
    claims: u64,
    /// When our last successful claim was sent.
    pub(super) claimed_at: Option<Instant>,
}

pub(super) enum Renewal {
    Done,
    Taken,
}

impl Lease {
    pub(super) fn new(api: Api, name: LeaseName, settings: Arc<LeaseSettings>) -> Self {
        Self { api, name, settings, seen: None, exists: false, claims: 0, claimed_at: None }
    }

    pub(super) fn is_ours(&self) -> bool {
        self.seen.as_ref().is_some_and(|(lease, _)| holder(lease) == self.settings.identity)
    }

    /// Another holder, and when its time runs out. A deleted lease still counts: its holder has not noticed yet.
    pub(super) fn rival(&self) -> Option<(&str, Instant)> {
        let (lease, since) = self.seen.as_ref().filter(|(lease, _)| !holder(lease).is_empty() && !self.is_ours())?;
        let seconds = lease["spec"]["leaseDurationSeconds"].as_u64().and_then(|n| u32::try_from(n).ok());
        let expiry = *since + seconds.map_or(self.settings.duration, |n| Duration::from_secs(n.into()));
        (Instant::now() < expiry).then_some((holder(lease), expiry))
    }

    pub(super) async fn read(&mut self) -> Result<(), Failure> {
        match self.exchange(Call::get(self.path())).await {
            Err(failure) if failure.status() == Some(404) => {
                self.exists = false;
                Ok(())
            }
            result => result,
        }
    }

    /// Writes our name over the version that was last seen.
    pub(super) async fn claim(&mut self) -> Result<(), Failure> {
        let sent = Instant::now();
        self.claims += 1;
        let call = match &self.seen {
            Some((lease, _)) if self.exists => Call::replace(self.path(), &self.claimed(lease.clone())),
            _ => {
                let metadata = json!({"name": self.name.name});
                let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata});
                Call::create(self.collection(), &self.claimed(lease))
            }
        };
        self.exchange(call).await?;
        self.claimed_at = Some(sent);
        Ok(())
    }

    /// One write, unless the lease has changed since our last.
    pub(super) async fn renew(&mut self) -> Result<Renewal, Failure> {
        if self.rival().is_some() {
            return Ok(Renewal::Taken);
        }
        match self.claim().await {
            Err(failure) if matches!(failure.status(), Some(404 | 409)) => self.read().await?,
            result => return result.map(|()| Renewal::Done),
        }
        if self.rival().is_some() { Ok(Renewal::Taken) } else { self.claim().await.map(|()| Renewal::Done) }
    }

    /// Empties the lease if it is ours.
    pub(super) async fn vacate(&mut self) -> Result<(), Failure> {
        while let Some((mut lease, _)) = self.seen.clone().filter(|_| self.exists && self.is_ours()) {
            set_spec(&mut lease, json!({"holderIdentity": "", "leaseDurationSeconds": 1}));
            match self.exchange(Call::replace(self.path(), &lease)).await {
                // A renewal was still on its way.
                Err(failure) if matches!(failure.status(), Some(404 | 409)) => self.read().await?,
                result => return result,
            }
        }
        Ok(())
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

    async fn exchange(&mut self, call: Call) -> Result<(), Failure> {
        // One hung request must leave time for another.
        let call = call.named("lease").whole_answer().within(self.settings.renew_deadline / 2);
        let lease: Value = serde_json::from_slice(&self.api.send(call).await?)
            .map_err(|error| Failure::Lost(format!("unreadable lease: {error}")))?;
        let unchanged = self.seen.take().filter(|(seen, _)| seen["spec"] == lease["spec"]);
        self.seen = Some((lease, unchanged.map_or_else(Instant::now, |(_, since)| since)));
        self.exists = true;
        Ok(())
    }

    fn collection(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", segment(&self.name.namespace))
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), segment(&self.name.name))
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
    let now = Clock::wall();
    let (whole, millis) = (now.whole_seconds().to_string(), now.millis());
    format!("{}.{:03}{:03}Z", whole.trim_end_matches('Z'), millis % 1000, claims % 1000)
}
