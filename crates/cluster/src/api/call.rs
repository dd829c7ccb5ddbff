//! Paths and requests.

use std::fmt::Display;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use basalt_api::{Kind, ObjectRef};
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, Request};
use http_body::{Body, Frame, SizeHint};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tower::BoxError;

use crate::Fence;

pub(super) const FENCED: &str = "this replica does not hold the lease";
const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(crate) fn segment(text: &str) -> impl Display {
    utf8_percent_encode(text, RESERVED)
}

pub(crate) fn group_path(kind: Kind) -> String {
    format!("/{}/{}", if kind.group().is_empty() { "api" } else { "apis" }, kind.api_version())
}

/// An empty namespace means all of them.
pub(crate) fn collection_path(kind: Kind, namespace: &str) -> String {
    if kind.namespaced() && !namespace.is_empty() {
        format!("{}/namespaces/{}/{}", group_path(kind), segment(namespace), kind.plural())
    } else {
        format!("{}/{}", group_path(kind), kind.plural())
    }
}

/// `subresource` is empty or begins with a slash.
pub(crate) fn object_path(object: &ObjectRef, subresource: &str) -> String {
    format!("{}/{}{subresource}", collection_path(object.kind, &object.namespace), segment(&object.name))
}

pub(crate) struct Call {
    /// Names the call in metrics.
    pub(super) verb: &'static str,
    pub(super) patience: Duration,
    method: Method,
    path: String,
    accept: &'static str,
    body: Option<(&'static str, Bytes)>,
}

impl Call {
    pub(crate) fn get(path: String) -> Self {
        Self { verb: "get", patience: Duration::from_secs(12), method: Method::GET, path, accept: JSON, body: None }
    }

    pub(crate) fn create(path: String, body: &Value) -> Self {
        Self::write("create", Method::POST, path, JSON, body)
    }

    pub(crate) fn replace(path: String, body: &Value) -> Self {
        Self::write("update", Method::PUT, path, JSON, body)
    }

    pub(crate) fn delete(path: String, options: &Value) -> Self {
        Self::write("delete", Method::DELETE, path, JSON, options)
    }

    pub(crate) fn merge(path: String, patch: &Value) -> Self {
        Self::patch(path, "application/merge-patch+json", patch)
    }

    pub(crate) fn strategic_merge(path: String, patch: &Value) -> Self {
        Self::patch(path, "application/strategic-merge-patch+json", patch)
    }

    /// The server gives up before we do, so that an abandoned patch does not land after the next one.
    fn patch(path: String, content_type: &'static str, patch: &Value) -> Self {
        Self::write("patch", Method::PATCH, path + "?timeout=10s", content_type, patch)
    }

    fn write(verb: &'static str, method: Method, path: String, content_type: &'static str, body: &Value) -> Self {
        let body = Some((content_type, serde_json::to_vec(body).unwrap_or_default().into()));
        Self { verb, method, body, accept: METADATA_ONLY, ..Self::get(path) }
    }

    pub(crate) fn named(self, verb: &'static str) -> Self {
        Self { verb, ..self }
    }

    pub(crate) fn within(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// A write is otherwise answered with the object's metadata alone.
    pub(crate) fn whole_answer(self) -> Self {
        Self { accept: JSON, ..self }
    }

    pub(super) fn writes(&self) -> bool {
        self.body.is_some()
    }

    pub(super) fn into_request(self, fence: Option<Fence>) -> http::Result<Request<Outgoing>> {
        let mut request = Request::builder()
            .method(self.method)
            .uri(self.path)
            .header(ACCEPT, HeaderValue::from_static(self.accept))
            .header(USER_AGENT, HeaderValue::from_static(concat!("basalt/", env!("CARGO_PKG_VERSION"))));
        if let Some((content_type, _)) = self.body {
            request = request.header(CONTENT_TYPE, HeaderValue::from_static(content_type));
        }
        request.body(Outgoing { bytes: self.body.map(|(_, bytes)| bytes), fence })
    }
}

/// A request's body. It checks the fence as the connection takes it, which may be long after the call was made.
pub(crate) struct Outgoing {
    bytes: Option<Bytes>,
    fence: Option<Fence>,
}

impl Body for Outgoing {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let open = self.fence.as_ref().is_some_and(Fence::is_open);
        Poll::Ready(self.bytes.take().map(|bytes| if open { Ok(Frame::data(bytes)) } else { Err(FENCED.into()) }))
    }

    fn is_end_stream(&self) -> bool {
        self.bytes.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes.as_ref().map_or(0, |bytes| bytes.len() as u64))
    }
}
