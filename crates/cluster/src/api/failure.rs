use std::error::Error;
use std::time::Duration;

use http::header::RETRY_AFTER;
use serde::Deserialize;
use tower::BoxError;

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Failure {
    /// The request never left.
    #[error("{0}")]
    Unsent(String),
    /// No whole answer came, and the request may yet take effect.
    #[error("{0}")]
    Lost(String),
    #[error("{message}")]
    Answered { status: u16, message: String, retry_after: Option<Duration> },
}

#[derive(Deserialize)]
struct Status {
    message: String,
}

impl Failure {
    pub(super) fn silence(patience: Duration) -> Self {
        Self::Lost(format!("no answer for {patience:?}"))
    }

    pub(super) fn of_transport(error: BoxError) -> Self {
        let causes = std::iter::successors(Some(&*error as &dyn Error), |&error| error.source());
        let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        match error.downcast_ref::<hyper_util::client::legacy::Error>() {
            Some(error) if error.is_connect() => Self::Unsent(message),
            _ => Self::Lost(message),
        }
    }

    pub(super) fn of_answer(head: &http::response::Parts, body: &[u8]) -> Self {
        let seconds = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Self::Answered {
            status: head.status.as_u16(),
            message: serde_json::from_slice(body)
                .map_or_else(|_| head.status.to_string(), |Status { message }| message),
            retry_after: seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER)),
        }
    }

    pub(crate) fn status(&self) -> Option<u16> {
        match self {
            Self::Answered { status, .. } => Some(*status),
            Self::Unsent(_) | Self::Lost(_) => None,
        }
    }

    /// Zero unless the server asked for a pause.
    pub(crate) fn retry_after(&self) -> Duration {
        match self {
            Self::Answered { retry_after: Some(pause), .. } => *pause,
            _ => Duration::ZERO,
        }
    }

    /// Whether it says something about the server's state, and nothing about this request.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self.status(), None | Some(401 | 408 | 429 | 502..=504))
    }

    pub(crate) fn may_still_land(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::Answered { status: 502 | 504, .. })
    }
}
