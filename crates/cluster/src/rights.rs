//! Asks the API server what this account may do.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use basalt_api::{Right, Text};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::api::{Call, Failure};
use crate::{Api, Fence, backoff};

const QUESTIONS_AT_ONCE: usize = 4;
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// One verb on one resource, as RBAC sees it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    /// Empty for the core group.
    pub group: &'static str,
    pub resource: &'static str,
    /// Empty for the object itself.
    pub subresource: &'static str,
    /// `None` for the whole cluster.
    pub namespace: Option<Text>,
    /// `None` for every object.
    pub name: Option<Text>,
    pub verb: &'static str,
}

impl Permission {
    pub fn to(verb: &'static str, group: &'static str, resource: &'static str) -> Self {
        Self { group, resource, subresource: "", namespace: None, name: None, verb }
    }

    /// Narrows it to one object. RBAC cannot limit `create` to a name.
    pub fn only(self, namespace: impl Into<Text>, name: impl Into<Text>) -> Self {
        let name = if self.verb == "create" { None } else { Some(name.into()) };
        Self { namespace: Some(namespace.into()), name, ..self }
    }

    /// As a role's `resources` has it.
    pub fn path(&self) -> String {
        format!("{}/{}", self.resource, self.subresource).trim_end_matches('/').to_owned()
    }
}

impl From<Right> for Permission {
    fn from(Right { kind, subresource, verb }: Right) -> Self {
        Self { subresource, ..Self::to(verb, kind.group(), kind.plural()) }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.path())?;
        if let Some(name) = &self.name {
            write!(f, " {name:?}")?;
        }
        if !self.group.is_empty() {
            write!(f, " of {}", self.group)?;
        }
        if let Some(namespace) = &self.namespace {
            write!(f, " in namespace {namespace}")?;
        }
        Ok(())
    }
}

/// Those of `wanted` that are denied. It waits out an outage.
pub async fn missing_permissions(api: &Api, wanted: &BTreeSet<Permission>) -> Result<Vec<Permission>, String> {
    // A review is a POST that stores nothing, so it needs no lease.
    let api = api.fenced(Fence::always_open());
    let mut failures = 0;
    loop {
        match review(&api, wanted).await {
            Err(failure) if failure.is_outage() => sleep(backoff::delay(failures, LONGEST_RETRY)).await,
            result => return result.map_err(|failure| failure.to_string()),
        }
        failures = failures.saturating_add(1);
    }
}

async fn review(api: &Api, wanted: &BTreeSet<Permission>) -> Result<Vec<Permission>, Failure> {
    let mut missing = Vec::new();
    if is_allowed(api, &Permission::to("*", "*", "*")).await? {
        return Ok(missing);
    }
    let ask = |permission| async move { (is_allowed(api, &permission).await, permission) };
    let mut answers = stream::iter(wanted.clone()).map(ask).buffered(QUESTIONS_AT_ONCE);
    while let Some((is_allowed, permission)) = answers.next().await {
        if !is_allowed? {
            missing.push(permission);
        }
    }
    Ok(missing)
}

async fn is_allowed(api: &Api, permission: &Permission) -> Result<bool, Failure> {
    let Permission { group, resource, subresource, namespace, name, verb } = permission;
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {
            "group": group, "resource": resource, "subresource": subresource,
            "namespace": namespace, "name": name, "verb": verb,
        }},
    });
    let call = Call::create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".to_owned(), &review);
    let answer = api.send(call.named("review").whole_answer()).await?;
    Ok(serde_json::from_slice::<Value>(&answer).unwrap_or_default()["status"]["allowed"] == true)
}
