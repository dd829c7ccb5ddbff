//! Listing once.

use std::pin::pin;
use std::time::Duration;

use basalt_api::{Event, Kind};
use futures::future::try_join_all;
use futures::{Stream, StreamExt};
use kube::runtime::watcher;
use tokio::time::{sleep, timeout};

use super::decode::{KIND, Sighting};
use super::selection::{Selection, resource_name};
use crate::Api;
use crate::api::{Diagnosis, Failure};

const PAGE_PATIENCE: Duration = Duration::from_secs(60);
const MOST_ATTEMPTS: u32 = 10;

/// The next object of the list with which a watcher starts, or `None` at its end.
pub(super) async fn next_listed(
    watcher: &mut (impl Stream<Item = watcher::Result<watcher::Event<Sighting>>> + Unpin),
    patience: Duration,
) -> Result<Option<Sighting>, Failure> {
    loop {
        match timeout(patience, watcher.next()).await.map_err(|_| Failure::silence(patience))?.transpose()? {
            Some(watcher::Event::Init) => {}
            Some(watcher::Event::InitApply(sighting)) => return Ok(Some(sighting)),
            _ => return Ok(None),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot list {}: {failure}", resource_name(*.kind))]
pub struct ListError {
    kind: Kind,
    failure: Failure,
}

impl ListError {
    pub fn is_forbidden(&self) -> bool {
        self.failure.status() == Some(403)
    }
}

/// The selected objects as [`Event::Applied`] and [`Event::Undecodable`], and [`Event::Unlistable`] for a kind that is
/// forbidden and not required. A kind that is not served is empty.
pub async fn list(api: &Api, selections: &[Selection]) -> Result<Vec<Event>, ListError> {
    let lists = selections.iter().map(|selection| KIND.scope(selection.kind, list_one(api, selection)));
    Ok(try_join_all(lists).await?.into_iter().flatten().collect())
}

async fn list_one(api: &Api, selection: &Selection) -> Result<Vec<Event>, ListError> {
    let kind = selection.kind;
    let mut attempts = 0;
    loop {
        attempts += 1;
        let failure = match attempt(api, selection).await {
            Ok(events) => return Ok(events),
            Err(failure) if attempts == MOST_ATTEMPTS => return Err(ListError { kind, failure }),
            Err(failure) => failure,
        };
        match (api.diagnose(kind, &failure).await, failure.status()) {
            (Diagnosis::Absent, _) => return Ok(Vec::new()),
            (Diagnosis::Moved(api_version), _) => api.set_served(kind, Some(api_version)),
            (_, Some(403)) if !selection.is_required => {
                return Ok(vec![Event::Unlistable { kind, error: failure.to_string() }]);
            }
            (_, Some(410 | 429)) => sleep(failure.retry_after().max(Duration::from_secs(1))).await,
            _ => return Err(ListError { kind, failure }),
        }
    }
}

async fn attempt(api: &Api, selection: &Selection) -> Result<Vec<Event>, Failure> {
    let mut watcher = pin!(selection.watcher(api.client(), api.version_of(selection.kind)));
    let mut events = Vec::new();
    while let Some(sighting) = next_listed(&mut watcher, PAGE_PATIENCE).await? {
        events.extend(sighting.found.map(|(_, event)| event));
    }
    Ok(events)
}
