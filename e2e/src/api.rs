//! A thin client for the API server.

use std::fmt;
use std::io::BufReader;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use ureq::http::{Request, Response};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Body, BodyReader};

use crate::kinds::Kind;
use crate::{Json, Manifest, items, text};

const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const PARALLEL_CALLS: usize = 32;

/// The server answered, with an error status.
#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    body: String,
}

impl Refusal {
    /// Treats one status, such as "already exists" or "not found", as success.
    pub fn allow<T>(status: u16, result: Result<T>) -> Result<()> {
        match result {
            Err(error) if error.downcast_ref::<Self>().is_none_or(|refusal| refusal.status != status) => Err(error),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "status {}: {}", self.status, self.body)
    }
}

impl std::error::Error for Refusal {}

#[derive(Clone)]
pub struct Api {
    calls: Agent,
    /// Has no time-out, as a watch may be silent for long.
    streams: Agent,
    url: String,
    token: String,
    namespace: String,
}

impl Api {
    pub(crate) fn new(url: &str, authority_pem: &[u8], token: &str) -> Result<Self> {
        let mut roots = Vec::new();
        for item in ureq::tls::parse_pem(authority_pem) {
            if let PemItem::Certificate(certificate) = item? {
                roots.push(certificate);
            }
        }
        #[allow(deprecated, reason = "kube builds with ring, and loopback needs nothing newer")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(provider.into())
            .build();
        Ok(Self {
            calls: agent(tls.clone(), Some(CALL_TIMEOUT)),
            streams: agent(tls, None),
            url: url.to_owned(),
            token: token.to_owned(),
            namespace: "default".to_owned(),
        })
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    pub fn create(&self, manifest: &Manifest) -> Result<Json> {
        let namespace = manifest.json["metadata"]["namespace"].as_str().unwrap_or(&self.namespace);
        self.call("POST", &manifest.kind.path(Some(namespace)), Some(&manifest.json))
    }

    /// Creates the objects one after the other.
    pub fn create_each(&self, manifests: impl IntoIterator<Item = Manifest>) -> Result<()> {
        manifests.into_iter().try_for_each(|manifest| self.create(&manifest).map(drop))
    }

    /// Creates many objects, in any order.
    pub fn create_all(&self, manifests: &[Manifest]) -> Result<()> {
        self.in_parallel(manifests.len(), |index| self.create(&manifests[index]).map(drop))
    }

    /// Runs `work` for each index below `count`, on as many threads as there are pooled connections.
    pub fn in_parallel(&self, count: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
        let next = AtomicUsize::new(0);
        let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < count);
        thread::scope(|scope| {
            let workers: Vec<_> =
                (0..PARALLEL_CALLS).map(|_| scope.spawn(|| std::iter::from_fn(take).try_for_each(&work))).collect();
            workers.into_iter().try_for_each(|worker| worker.join().map_err(|_| anyhow!("a worker panicked"))?)
        })
    }

    /// Posts to a subresource, such as `binding` or `token`.
    pub fn post(&self, kind: Kind, name: &str, subresource: &str, body: Json) -> Result<Json> {
        self.call("POST", &format!("{}/{subresource}", self.path(kind, name)), Some(&body))
    }

    pub fn get(&self, kind: Kind, name: &str) -> Result<Json> {
        self.call("GET", &self.path(kind, name), None)
    }

    /// The objects of all namespaces.
    pub fn list(&self, kind: Kind) -> Result<Vec<Json>> {
        Ok(items(&self.call("GET", &kind.path(None), None)?, "/items").to_vec())
    }

    pub fn patch(&self, kind: Kind, name: &str, patch: Json) -> Result<Json> {
        self.call("PATCH", &self.path(kind, name), Some(&patch))
    }

    pub fn patch_status(&self, kind: Kind, name: &str, status: Json) -> Result<Json> {
        self.call("PATCH", &format!("{}/status", self.path(kind, name)), Some(&json!({"status": status})))
    }

    /// Deletes at once, with no grace period.
    pub fn delete(&self, kind: Kind, name: &str) -> Result<()> {
        self.call("DELETE", &format!("{}?gracePeriodSeconds=0", self.path(kind, name)), None).map(drop)
    }

    pub(crate) fn path_of(kind: Kind, object: &Json) -> String {
        format!("{}/{}", kind.path(Some(text(object, "/metadata/namespace"))), text(object, "/metadata/name"))
    }

    fn path(&self, kind: Kind, name: &str) -> String {
        format!("{}/{name}", kind.path(Some(&self.namespace)))
    }

    pub fn call(&self, method: &str, path: &str, body: Option<&Json>) -> Result<Json> {
        Ok(serde_json::from_str(&self.call_for_text(method, path, body)?)?)
    }

    pub fn call_for_text(&self, method: &str, path: &str, body: Option<&Json>) -> Result<String> {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = self.request(path).method(method).header("content-type", content_type);
        let response = match body {
            Some(body) => self.calls.run(request.body(body.to_string())?),
            None => self.calls.run(request.body(())?),
        };
        let read = || Ok::<_, anyhow::Error>(accepted(response?)?.into_with_config().read_to_string()?);
        read().with_context(|| format!("{method} {path}"))
    }

    pub(crate) fn stream(&self, path: &str, accept: &str) -> Result<BufReader<BodyReader<'static>>> {
        let response = self.streams.run(self.request(path).header("accept", accept).body(())?)?;
        Ok(BufReader::new(accepted(response)?.into_reader()))
    }

    /// Sends someone else's request as it is, with their credentials. Its URI is only a path.
    pub fn forward(&self, mut request: Request<Vec<u8>>) -> Result<Response<Body>> {
        *request.uri_mut() = format!("{}{}", self.url, request.uri()).parse()?;
        let response =
            if request.body().is_empty() { self.streams.run(request.map(drop)) } else { self.streams.run(request) };
        Ok(response?)
    }

    fn request(&self, path: &str) -> ureq::http::request::Builder {
        Request::builder().uri(format!("{}{path}", self.url)).header("authorization", format!("Bearer {}", self.token))
    }
}

/// Fetches a page from a plain HTTP server on this machine.
pub fn http_get(address: &str, path: &str, query: &[(&str, &str)]) -> Result<String> {
    ensure!(address.starts_with("127.0.0.1:"), "{address} is not a loopback address");
    let request = agent(TlsConfig::default(), Some(CALL_TIMEOUT)).get(format!("http://{address}{path}"));
    let response = request.query_pairs(query.iter().copied()).call().with_context(|| format!("GET {path}"))?;
    Ok(accepted(response)?.read_to_string()?)
}

fn agent(tls: TlsConfig, timeout: Option<Duration>) -> Agent {
    Agent::config_builder()
        .tls_config(tls)
        .proxy(None)
        .http_status_as_error(false)
        .timeout_global(timeout)
        .max_idle_connections(PARALLEL_CALLS)
        .max_idle_connections_per_host(PARALLEL_CALLS)
        .build()
        .new_agent()
}

fn accepted(response: Response<Body>) -> Result<Body> {
    let (status, mut body) = (response.status(), response.into_body());
    if status.is_success() {
        return Ok(body);
    }
    Err(Refusal { status: status.as_u16(), body: body.read_to_string()? }.into())
}
