//! An API server that is a function.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tower::BoxError;

use crate::{Api, Rate};

type Incoming = UnsyncBoxBody<Bytes, BoxError>;

const LATENCY: Duration = Duration::from_millis(10);

#[derive(Clone, Debug)]
pub(super) struct Request {
    /// The method and the path, as in `GET /api/v1/pods`.
    pub(super) line: String,
    pub(super) body: Value,
    /// Since the server started.
    pub(super) at: Duration,
}

impl Request {
    pub(super) fn has(&self, part: &str) -> bool {
        self.line.contains(part)
    }
}

pub(super) enum Reply {
    Json(Value),
    Status(u16, &'static str),
    RetryAfter(u64),
    /// Sends this much, and then nothing more.
    Stall(String),
    /// Sends this much, and ends.
    Text(String),
    /// Comes this many seconds late.
    After(u64, Box<Reply>),
    Silence,
    Reset,
}

impl Reply {
    pub(super) const OK: Self = Self::Json(Value::Null);
}

pub(super) struct Server {
    client: kube::Client,
    log: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub(super) fn new(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let (log, script, started) = (Arc::<Mutex<Vec<_>>>::default(), Arc::new(Mutex::new(script)), Instant::now());
        let requests = log.clone();
        let serve = move |request: http::Request<kube::client::Body>| {
            let (log, script) = (requests.clone(), script.clone());
            async move {
                let line = format!("{} {}", request.method(), request.uri());
                sleep(LATENCY).await;
                let body = serde_json::from_slice(&request.collect().await?.to_bytes()).unwrap_or_default();
                let request = Request { line, body, at: started.elapsed() };
                let reply = script.lock().unwrap()(&request);
                log.lock().unwrap().push(request);
                respond(reply).await
            }
        };
        Self { client: kube::Client::new(tower::service_fn(serve), "default"), log }
    }

    pub(super) fn api(&self) -> Api {
        self.limited(Rate::UNLIMITED)
    }

    pub(super) fn limited(&self, rate: Rate) -> Api {
        Api::new(self.client.clone(), rate, Arc::new(()))
    }

    /// The requests whose line contains `part`.
    pub(super) fn requests(&self, part: &str) -> Vec<Request> {
        self.log.lock().unwrap().iter().filter(|request| request.has(part)).cloned().collect()
    }
}

async fn respond(reply: Reply) -> Result<http::Response<Incoming>, BoxError> {
    let head = http::Response::builder();
    let (head, text, stalls) = match reply {
        Reply::Json(value) => (head, value.to_string(), false),
        Reply::Status(status, message) => {
            (head.status(status), json!({"message": message, "code": status}).to_string(), false)
        }
        Reply::RetryAfter(seconds) => (head.status(429).header("Retry-After", seconds), String::new(), false),
        Reply::Stall(text) => (head, text, true),
        Reply::Text(text) => (head, text, false),
        Reply::After(seconds, reply) => {
            sleep(Duration::from_secs(seconds)).await;
            return Box::pin(respond(*reply)).await;
        }
        Reply::Silence => std::future::pending().await,
        Reply::Reset => return Err("connection reset".into()),
    };
    let frames = stream::iter([Ok(Frame::data(Bytes::from(text)))]).chain(stream::pending().take(stalls.into()));
    Ok(head.body(Incoming::new(StreamBody::new(frames)))?)
}
