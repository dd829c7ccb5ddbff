//! Listing one kind, or all of them once.

use std::time::Duration;

use basalt_api::{Event, Kind, Text};
use futures::future::try_join_all;
use serde_json::Value;

use super::decode::{Header, Sighting, sight};
use super::split::Items;
use super::{is_vital, resource_name, watched};
use crate::Api;
use crate::api::{Call, Failure, collection_path, group_path};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Freshness {
    /// Whatever the server's watch cache has, which costs it least.
    Cached,
    /// Everything that was written before the request.
    Latest,
}

/// Hands over the objects as they arrive, and returns the version to watch from.
/// The list is not paged, since older servers answer further pages from etcd.
pub(super) async fn list(
    api: &Api,
    kind: Kind,
    freshness: Freshness,
    patience: Duration,
    mut found: impl FnMut(Vec<Sighting>),
) -> Result<Text, Failure> {
    api.limiter().acquire().await;
    let query = if freshness == Freshness::Cached { "?resourceVersion=0" } else { "" };
    let mut stream = api.stream(Call::get(collection_path(kind, "") + query).named("list").within(patience)).await?;
    let mut items = Items::default();
    while let Some(chunk) = stream.next().await? {
        let mut batch = Vec::new();
        items.push(&chunk, |item| match sight(kind, &String::from_utf8_lossy(item)) {
            Ok(sighting) => batch.push(sighting),
            Err(error) => {
                tracing::warn!(%kind, error = error.to_string(), "skipped an object with unreadable metadata")
            }
        });
        found(batch);
    }
    match serde_json::from_slice(items.envelope()) {
        Ok(Header { metadata }) if !metadata.resource_version.is_empty() => Ok(metadata.resource_version),
        _ => Err(Failure::Lost("the answer is not a whole list".to_owned())),
    }
}

/// Whether discovery, which every account may read, says that `kind` does not exist.
pub(super) async fn is_unserved(api: &Api, kind: Kind) -> bool {
    match api.send(Call::get(group_path(kind))).await {
        Ok(answer) => {
            let group: Value = serde_json::from_slice(&answer).unwrap_or_default();
            group["resources"].as_array().is_some_and(|served| !served.iter().any(|it| it["name"] == kind.plural()))
        }
        Err(failure) => failure.status() == Some(404),
    }
}

/// Whether a list failed because `kind` does not exist. Authorization comes first, so that may read as "forbidden".
pub(super) async fn means_unserved(api: &Api, kind: Kind, failure: &Failure) -> bool {
    let optional = kind.may_be_absent() || kind.group() == "resource.k8s.io";
    optional && (failure.status() == Some(404) || failure.status() == Some(403) && is_unserved(api, kind).await)
}

#[derive(Debug, thiserror::Error)]
#[error("cannot list {}: {failure}", resource_name(*.kind))]
pub struct ListError {
    kind: Kind,
    failure: Failure,
}

/// Everything that scheduling reads, as [`Event::Applied`] and [`Event::Undecodable`].
pub async fn list_all(api: &Api) -> Result<Vec<Event>, ListError> {
    Ok(try_join_all(watched().map(|kind| list_once(api, kind))).await?.into_iter().flatten().collect())
}

async fn list_once(api: &Api, kind: Kind) -> Result<Vec<Event>, ListError> {
    let mut throttled = 0;
    loop {
        let mut events = Vec::new();
        let keep = |batch: Vec<Sighting>| events.extend(batch.into_iter().map(|sighting| sighting.event));
        let Err(failure) = list(api, kind, Freshness::Latest, Duration::from_secs(60), keep).await else {
            return Ok(events);
        };
        if means_unserved(api, kind, &failure).await {
            return Ok(Vec::new());
        }
        match failure.status() {
            Some(403) if !is_vital(kind) => {
                tracing::warn!("{}", ListError { kind, failure });
                return Ok(Vec::new());
            }
            Some(429) if throttled < 10 => {
                throttled += 1;
                tokio::time::sleep(failure.retry_after().max(Duration::from_secs(1))).await;
            }
            _ => return Err(ListError { kind, failure }),
        }
    }
}
