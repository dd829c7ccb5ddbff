//! Single requests to the API server, through kube's client. Nothing here retries or knows what an object means.

mod call;
mod connect;
mod discovery;
mod failure;

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use basalt_api::{Kind, ObjectRef};
use bytes::Bytes;
pub(crate) use call::{Call, segment};
pub use connect::{Access, ConnectError, Destination};
pub(crate) use discovery::Diagnosis;
pub(crate) use failure::Failure;
use tokio::time::timeout;

use crate::limiter::Limiter;
use crate::{Fence, Observer, Rate};

/// kube's watcher follows a watch that ends with the next at once, however short it was.
const WATCH_RATE: Rate = Rate { per_second: 0.5, burst: 5 };
const FENCED: &str = "this replica does not hold the lease";

/// A pool of connections to the API server. It only reads until it is given a [`Fence`].
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    fence: Option<Fence>,
    shared: Arc<Shared>,
}

struct Shared {
    limiter: Limiter,
    observer: Arc<dyn Observer>,
    /// The version in which a kind was last found served, or `None` if it was not.
    served: Mutex<BTreeMap<Kind, Option<&'static str>>>,
    catalogue: tokio::sync::Mutex<discovery::Catalogue>,
}

impl Api {
    pub(crate) fn new(client: kube::Client, rate: Rate, observer: Arc<dyn Observer>) -> Self {
        let shared =
            Shared { limiter: Limiter::new(rate), observer, served: Mutex::default(), catalogue: Default::default() };
        Self { client, fence: None, shared: Arc::new(shared) }
    }

    pub(crate) fn fenced(&self, fence: Fence) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    /// It has neither the rate limit nor the fence, so use it only to read.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// A client for one watcher. It paces the watches, and says when one has begun, which the watcher does not.
    pub(crate) fn paced_client(&self, on_watch: impl Fn() + Clone + Send + 'static) -> kube::Client {
        let (client, pace) = (self.client(), Arc::new(Limiter::new(WATCH_RATE)));
        let send = move |request: http::Request<kube::client::Body>| {
            let (client, pace, on_watch) = (client.clone(), pace.clone(), on_watch.clone());
            async move {
                let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
                if is_watch {
                    pace.acquire().await;
                }
                let response = client.send(request).await?;
                if is_watch && response.status().is_success() {
                    on_watch();
                }
                Ok::<_, kube::Error>(response)
            }
        };
        kube::Client::new(tower::service_fn(send), "")
    }

    pub(crate) fn limiter(&self) -> &Limiter {
        &self.shared.limiter
    }

    pub(crate) fn observer(&self) -> &dyn Observer {
        &*self.shared.observer
    }

    /// Whether the feed last found that the server does not serve `kind`.
    pub(crate) fn lacks(&self, kind: Kind) -> bool {
        self.served().get(&kind) == Some(&None)
    }

    /// The `apiVersion` in which `kind` is read and written.
    pub(crate) fn version_of(&self, kind: Kind) -> &'static str {
        self.served().get(&kind).copied().flatten().unwrap_or(kind.api_version())
    }

    pub(crate) fn set_served(&self, kind: Kind, api_version: Option<&'static str>) {
        self.served().insert(kind, api_version);
    }

    fn served(&self) -> MutexGuard<'_, BTreeMap<Kind, Option<&'static str>>> {
        self.shared.served.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn collection_path(&self, object: &ObjectRef) -> String {
        call::collection_path(object, self.version_of(object.kind))
    }

    /// `subresource` is empty or begins with a slash.
    pub(crate) fn object_path(&self, object: &ObjectRef, subresource: &str) -> String {
        format!("{}/{}{subresource}", self.collection_path(object), segment(&object.name))
    }

    /// Waits for the rate limit, then sends.
    pub(crate) async fn send(&self, call: Call) -> Result<Bytes, Failure> {
        self.limiter().acquire().await;
        self.send_now(call).await
    }

    /// For a caller that has taken its token from the limiter.
    pub(crate) async fn send_now(&self, call: Call) -> Result<Bytes, Failure> {
        let (verb, patience, writes) = (call.verb, call.patience, call.writes());
        let is_barred = || writes && !self.fence.as_ref().is_some_and(Fence::is_open);
        if is_barred() {
            return Err(Failure::Unsent(FENCED.to_owned()));
        }
        // A request may wait long for its connection, so the fence is checked each time that it moves.
        let mut exchange = pin!(self.exchange(call));
        let guarded = poll_fn(|context| {
            if is_barred() {
                Poll::Ready(Err(Failure::Lost(FENCED.to_owned())))
            } else {
                exchange.as_mut().poll(context)
            }
        });
        let result = timeout(patience, guarded).await.unwrap_or_else(|_| Err(Failure::silence(patience)));
        result.inspect_err(|failure| self.count(verb, failure))
    }

    async fn exchange(&self, call: Call) -> Result<Bytes, Failure> {
        let request = call.into_request().map_err(|error| Failure::Unsent(error.to_string()))?;
        let (head, body) = self.client.send(request).await?.into_parts();
        let body = body.collect_bytes().await?;
        if head.status.is_success() { Ok(body) } else { Err(Failure::of_answer(&head, &body)) }
    }

    pub(crate) fn count(&self, verb: &'static str, failure: &Failure) {
        // "Not found" is an answer: absent kinds and deleted objects are everyday matters.
        if failure.status() != Some(404) {
            self.observer().request_failed(verb, failure.status());
        }
    }
}
