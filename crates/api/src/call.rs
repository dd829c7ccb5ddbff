//! Questions to servers outside the cluster's API, such as extenders and sources of metrics.

use std::time::Duration;

use crate::Ticket;

/// An HTTP request whose reply is JSON. It is answered with [`crate::Outcome::Replied`].
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub ticket: Ticket,
    pub url: String,
    /// With a body the method is POST, and without one GET.
    pub body: Option<serde_json::Value>,
    pub timeout: Duration,
}
