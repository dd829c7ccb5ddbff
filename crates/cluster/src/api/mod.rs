//! Requests to the API server, as bytes. Nothing here retries or knows what an object means.

mod call;
mod connect;
mod failure;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::Mutex;
use std::time::Duration;

use basalt_api::Kind;
use bytes::Bytes;
pub(crate) use call::{Call, Outgoing, collection_path, group_path, object_path, segment};
pub use connect::{Access, ConnectError};
pub(crate) use failure::Failure;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use tokio::time::timeout;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use crate::limiter::Limiter;
use crate::{Fence, Observer, Rate};

pub(crate) type Incoming = UnsyncBoxBody<Bytes, BoxError>;
pub(crate) type Transport = BoxCloneSyncService<http::Request<Outgoing>, http::Response<Incoming>, BoxError>;

/// A pool of connections to the API server. It only reads until it is given a [`Fence`].
#[derive(Clone)]
pub struct Api {
    transport: Transport,
    fence: Option<Fence>,
    shared: Arc<Shared>,
}

struct Shared {
    limiter: Limiter,
    observer: Arc<dyn Observer>,
    absent: Mutex<BTreeSet<Kind>>,
}

impl Api {
    pub(crate) fn new(transport: Transport, rate: Rate, observer: Arc<dyn Observer>) -> Self {
        let shared = Shared { limiter: Limiter::new(rate), observer, absent: Mutex::default() };
        Self { transport, fence: None, shared: Arc::new(shared) }
    }

    pub(crate) fn fenced(&self, fence: Fence) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    pub(crate) fn limiter(&self) -> &Limiter {
        &self.shared.limiter
    }

    pub(crate) fn observer(&self) -> &dyn Observer {
        &*self.shared.observer
    }

    /// Whether the feed last found that the server does not serve `kind`.
    pub(crate) fn lacks(&self, kind: Kind) -> bool {
        self.shared.absent.lock().is_ok_and(|absent| absent.contains(&kind))
    }

    pub(crate) fn set_lacks(&self, kind: Kind, lacks: bool) {
        let Ok(mut absent) = self.shared.absent.lock() else { return };
        if lacks {
            absent.insert(kind);
        } else {
            absent.remove(&kind);
        }
    }

    /// Waits for the rate limit, then sends.
    pub(crate) async fn send(&self, call: Call) -> Result<Bytes, Failure> {
        self.limiter().acquire().await;
        self.send_now(call).await
    }

    /// For a caller that has taken its token from the limiter.
    pub(crate) async fn send_now(&self, call: Call) -> Result<Bytes, Failure> {
        let (verb, patience) = (call.verb, call.patience);
        let exchange = async { collect(self.exchange(call).await?).await };
        self.observed(verb, timeout(patience, exchange).await.unwrap_or_else(|_| Err(Failure::silence(patience))))
    }

    /// Starts a long answer. The call's patience applies to each silence in it.
    pub(crate) async fn stream(&self, call: Call) -> Result<Stream<'_>, Failure> {
        let (verb, patience) = (call.verb, call.patience);
        let body = timeout(patience, self.exchange(call)).await.unwrap_or_else(|_| Err(Failure::silence(patience)));
        Ok(Stream { api: self, body: self.observed(verb, body)?, verb, patience })
    }

    async fn exchange(&self, call: Call) -> Result<Incoming, Failure> {
        if call.writes() && !self.fence.as_ref().is_some_and(Fence::is_open) {
            return Err(Failure::Unsent(call::FENCED.to_owned()));
        }
        let request = call.into_request(self.fence.clone()).map_err(|error| Failure::Unsent(error.to_string()))?;
        let (head, body) = self.transport.clone().oneshot(request).await.map_err(Failure::of_transport)?.into_parts();
        if head.status.is_success() { Ok(body) } else { Err(Failure::of_answer(&head, &collect(body).await?)) }
    }

    fn observed<T>(&self, verb: &'static str, result: Result<T, Failure>) -> Result<T, Failure> {
        // "Not found" is an answer: absent kinds and deleted objects are everyday matters.
        if let Some(failure) = result.as_ref().err().filter(|failure| failure.status() != Some(404)) {
            self.observer().request_failed(verb, failure.status());
        }
        result
    }
}

async fn collect(body: Incoming) -> Result<Bytes, Failure> {
    Ok(body.collect().await.map_err(Failure::of_transport)?.to_bytes())
}

pub(crate) struct Stream<'a> {
    api: &'a Api,
    body: Incoming,
    verb: &'static str,
    patience: Duration,
}

impl Stream<'_> {
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        let chunk = match timeout(self.patience, self.body.frame()).await {
            Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(Some(Err(error))) => Err(Failure::of_transport(error)),
            Ok(None) => Ok(None),
            Err(_) => Err(Failure::silence(self.patience)),
        };
        self.api.observed(self.verb, chunk)
    }
}
