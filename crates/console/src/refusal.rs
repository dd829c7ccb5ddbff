//! Why a request gets no answer.

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::json;

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub(crate) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<basalt_explain::Error> for Refusal {
    fn from(error: basalt_explain::Error) -> Self {
        let is_missing = matches!(error, basalt_explain::Error::NotFound(_));
        Self::new(if is_missing { StatusCode::NOT_FOUND } else { StatusCode::UNPROCESSABLE_ENTITY }, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, [(CONTENT_TYPE, "application/json")], json!({"error": self.message}).to_string()).into_response()
    }
}

/// Reads a query string or a form. A field that was left empty counts as absent.
pub(crate) fn fields<T: DeserializeOwned>(encoded: Option<&str>) -> Result<T, Refusal> {
    let given = encoded.unwrap_or_default().split('&').filter(|pair| !pair.ends_with('='));
    serde_urlencoded::from_str(&given.collect::<Vec<_>>().join("&"))
        .map_err(|error| Refusal::bad_request(format!("the request cannot be read: {error}")))
}
