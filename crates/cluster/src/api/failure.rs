use std::error::Error;
use std::time::Duration;

use http::header::RETRY_AFTER;
use kube::core::Status;
use kube::runtime::watcher;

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

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self::of_status(*status);
        }
        // kube's own text only repeats its cause's.
        let causes = || std::iter::successors(error.source().or(Some(&error)), |&error| error.source());
        let message = causes().map(ToString::to_string).collect::<Vec<_>>().join(": ");
        let mut client_errors = causes().filter_map(|cause| cause.downcast_ref::<hyper_util::client::legacy::Error>());
        if client_errors.any(|error| error.is_connect()) { Self::Unsent(message) } else { Self::Lost(message) }
    }
}

impl From<watcher::Error> for Failure {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::*;
        match error {
            // An event may have been lost, so it counts as an expiry.
            WatchFailed(kube::Error::SerdeError(_) | kube::Error::Api(_)) | NoResourceVersion => {
                Self::Answered { status: 410, message: error.to_string(), retry_after: None }
            }
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
            WatchError(status) => Self::of_status(*status),
        }
    }
}

impl Failure {
    pub(crate) fn silence(patience: Duration) -> Self {
        Self::Lost(format!("no answer for {patience:?}"))
    }

    fn of_status(status: Status) -> Self {
        let seconds = status.details.map(|details| details.retry_after_seconds.into());
        Self::Answered { status: status.code, message: status.message, retry_after: seconds.map(pause_of) }
    }

    pub(super) fn of_answer(head: &http::response::Parts, body: &[u8]) -> Self {
        let seconds = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let message = serde_json::from_slice(body).ok().map(|status: Status| status.message);
        Self::Answered {
            status: head.status.as_u16(),
            message: message.filter(|message| !message.is_empty()).unwrap_or_else(|| head.status.to_string()),
            retry_after: seconds.map(pause_of),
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
        // An admission webhook may refuse with any status.
        let is_denial = matches!(self, Self::Answered { message, .. } if message.contains("denied the request"));
        !is_denial && matches!(self.status(), None | Some(401 | 408 | 429 | 502..=504))
    }

    pub(crate) fn may_still_land(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::Answered { status: 502 | 504, .. })
    }
}

fn pause_of(seconds: u64) -> Duration {
    Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER)
}
