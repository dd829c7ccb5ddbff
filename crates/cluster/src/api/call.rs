//! Paths and requests.

use std::fmt::Display;
use std::time::Duration;

use basalt_api::ObjectRef;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method, Request};
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(crate) fn segment(text: &str) -> impl Display {
    utf8_percent_encode(text, RESERVED)
}

pub(super) fn group_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

pub(super) fn collection_path(object: &ObjectRef, api_version: &str) -> String {
    let (group, plural) = (group_path(api_version), object.kind.plural());
    if object.kind.namespaced() {
        format!("{group}/namespaces/{}/{plural}", segment(&object.namespace))
    } else {
        format!("{group}/{plural}")
    }
}

pub(crate) struct Call {
    /// Names the call in metrics.
    pub(super) verb: &'static str,
    pub(super) patience: Duration,
    method: Method,
    path: String,
    accept: &'static str,
    body: Option<(&'static str, Vec<u8>)>,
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
        let body = Some((content_type, serde_json::to_vec(body).unwrap_or_default()));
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

    pub(super) fn into_request(self) -> http::Result<Request<Body>> {
        let request =
            Request::builder().method(self.method).uri(self.path).header(ACCEPT, HeaderValue::from_static(self.accept));
        match self.body {
            Some((media_type, bytes)) => {
                request.header(CONTENT_TYPE, HeaderValue::from_static(media_type)).body(bytes.into())
            }
            None => request.body(Body::empty()),
        }
    }
}
