//! One request and its reply.

use std::error::Error;
use std::time::Duration;

use basalt_api::Endpoint;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use serde_json::Value;

const JSON: &str = "application/json";
const MOST_REPLY_MIB: usize = 10;

/// kube's client is a plain HTTP client when it is given no credentials of a cluster.
pub(crate) fn connect(endpoint: &Endpoint) -> Result<kube::Client, String> {
    let url: http::Uri = endpoint.url().parse().map_err(|error| format!("{} is no URL: {error}", endpoint.url()))?;
    let needs_roots = url.scheme_str() == Some("https") && !endpoint.accepts_any_certificate;
    let mut config = kube::Config::new(url);
    config.default_retry = false;
    config.accept_invalid_certs = endpoint.accepts_any_certificate;
    if !needs_roots {
        config.root_cert = Some(Vec::new());
    }
    if let Some(login) = &endpoint.login {
        config.auth_info.username = Some(login.username.to_string());
        config.auth_info.password = Some(login.password.to_string().into());
    }
    kube::Client::try_from(config).map_err(|error| format!("cannot set up a client for {}: {error}", endpoint.url()))
}

/// An empty reply reads as null.
pub(crate) async fn exchange(
    client: &kube::Client,
    path: &str,
    body: Option<Value>,
    timeout: Duration,
) -> Result<Value, String> {
    let request = Request::builder().uri(path).header(ACCEPT, JSON);
    let request = match body {
        Some(body) => {
            request.method(Method::POST).header(CONTENT_TYPE, JSON).body(body.to_string().into_bytes().into())
        }
        None => request.body(Body::empty()),
    };
    let request = request.map_err(|error| format!("the request cannot be sent: {error}"))?;
    let reply = async {
        let (head, body) = client.send(request).await.map_err(|error| root_cause(&error))?.into_parts();
        if !head.status.is_success() {
            return Err(format!("the server answered {}", head.status));
        }
        Limited::new(body, MOST_REPLY_MIB << 20).collect().await.map_err(|error| match error.is::<LengthLimitError>() {
            true => format!("the reply is larger than {MOST_REPLY_MIB} MiB"),
            false => root_cause(&*error),
        })
    };
    let bytes =
        tokio::time::timeout(timeout, reply).await.map_err(|_| format!("no answer in {timeout:?}"))??.to_bytes();
    if bytes.trim_ascii().is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_slice(&bytes).map_err(|error| format!("the reply is not JSON: {error}"))
}

/// The outer errors name only the layers that passed it on.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
