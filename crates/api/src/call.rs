//! Questions whose answers come from outside the engine, as from extenders and sources of metrics.

use std::fmt;
use std::time::Duration;

use crate::{ObjectRef, Text, Ticket, Time};

/// An HTTP request whose reply is JSON. It is always answered, with [`crate::Outcome::Replied`].
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub ticket: Ticket,
    pub server: Server,
    /// With its query. It begins with a slash, and is percent-encoded.
    pub path: String,
    /// With a body the method is POST, and without one GET.
    pub body: Option<serde_json::Value>,
    /// JSON pointers into the body, each to be given the whole object. The engine keeps only what it reads.
    pub whole_objects: Vec<(String, ObjectRef)>,
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Server {
    /// The cluster's API server, as the scheduler itself.
    Cluster,
    Other(Endpoint),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// It may have a path, and does not end in a slash.
    url: Text,
    pub login: Option<Login>,
    pub accepts_any_certificate: bool,
}

/// For HTTP's basic authentication.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Login {
    pub username: Text,
    pub password: Text,
}

impl Ticket {
    /// The ticket after the number `last`. Numbers follow the clock, so that a plugin which a reload has built anew does
    /// not take a reply to its predecessor for its own.
    pub fn after(issuer: &'static str, last: u64, now: Time) -> Self {
        Self { issuer, number: (last + 1).max(now.millis().max(0).unsigned_abs() << 12) }
    }
}

impl Endpoint {
    /// The error completes a sentence that begins with the setting's name. It does not repeat the URL, which may hold
    /// a password.
    pub fn new(url: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str = "must be a URL such as http://name.namespace:8080, with no query";
        let (scheme, rest) = url.trim().trim_end_matches('/').split_once("://").ok_or(EXPECTED)?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (login, host) = authority.rsplit_once('@').map_or((None, authority), |(login, host)| (Some(login), host));
        let is_plain = |text: &str| text.chars().all(|each| each.is_ascii_graphic() && !"?#".contains(each));
        if !matches!(scheme, "http" | "https") || host.is_empty() || !is_plain(host) || !is_plain(path) {
            return Err(EXPECTED);
        }
        let login = login.map(|login| {
            let (username, password) = login.split_once(':').unwrap_or((login, ""));
            Login { username: username.into(), password: password.into() }
        });
        Ok(Self { url: format!("{scheme}://{host}{path}").into(), login, accepts_any_certificate: false })
    }

    pub fn url(&self) -> &str {
        &self.url
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("username", &self.username).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_leaves_the_url_and_is_never_shown() {
        let endpoint = Endpoint::new("https://me:secret@search:9200/base/").unwrap();
        assert_eq!(endpoint.url(), "https://search:9200/base");
        assert_eq!(endpoint.login.as_ref().unwrap().password, "secret");
        assert!(!format!("{endpoint:?}").contains("secret"));
    }

    #[test]
    fn only_http_urls_are_taken() {
        for url in ["", "prometheus:9090", "file:///x", "http://", "http://a b", "http://a/?x=1"] {
            assert!(Endpoint::new(url).is_err(), "{url}");
        }
    }
}
