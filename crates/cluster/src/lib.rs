//! The Kubernetes client: watches, writers and the lease.
//!
//! A [`Feed`] turns the cluster into the engine's events, a [`DecisionWriter`] carries out its decisions, and an
//! [`Election`] says who may write. All three run as tasks of the caller's tokio runtime and stop when dropped.

mod api;
mod backoff;
mod clock;
mod election;
mod feed;
mod fence;
mod field_claims;
mod limiter;
mod rights;
#[cfg(test)]
mod tests;
mod writer;

use std::time::Duration;

pub use api::{Access, Api, ConnectError, Destination};
use basalt_api::{Bind, Evict};
pub use clock::Clock;
pub use election::{Election, LeaseName, LeaseSettings};
pub use feed::{Feed, ListError, Selection, list};
pub use fence::Fence;
pub use field_claims::disown_queue_states;
pub use limiter::Rate;
pub use rights::{Permission, missing_permissions};
pub use writer::{DecisionWriter, Reporter};

/// Hears what the client does, for metrics.
pub trait Observer: Send + Sync {
    /// `status` is `None` if no answer came.
    fn request_failed(&self, _verb: &'static str, _status: Option<u16>) {}
    /// `took` covers the last attempt alone.
    fn bound(&self, _bind: &Bind, _took: Duration) {}
    fn evicted(&self, _evict: &Evict) {}
    fn event_dropped(&self) {}
}

/// Observes nothing.
impl Observer for () {}
