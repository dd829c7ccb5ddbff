//! Keeps basalt from owning a Queue's `status.state`.
//!
//! basalt opens new queues, since Volcano's controller may be absent. The API server then records basalt as the field's
//! manager, and the controller's server-side apply conflicts with that for ever. No write can set a field without
//! claiming it, so the claim is removed afterwards.

use std::pin::pin;
use std::time::Duration;

use basalt_api::{Kind, ObjectRef};
use futures::StreamExt;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, PartialObjectMeta};
use kube::runtime::watcher;
use serde_json::json;
use tokio::time::sleep;

use crate::api::{Call, Failure};
use crate::{Api, Fence, backoff};

/// The API server names a manager after the client's user agent.
const MANAGER: &str = "basalt";
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const DEFINITION_PERIOD: Duration = Duration::from_millis(500);

/// Runs until it is cancelled. `api` must be the one that the feed uses.
pub async fn disown_queue_states(api: &Api, fence: Fence) {
    let api = api.fenced(fence);
    let mut failures = 0;
    loop {
        while api.lacks(Kind::Queue) {
            sleep(DEFINITION_PERIOD).await;
        }
        let failure = follow(&api, &mut failures).await;
        if failure.is_outage() || matches!(failure.status(), Some(404 | 410)) {
            tracing::debug!(error = failure.to_string(), "cannot let go of the queues' state");
        } else {
            tracing::warn!(error = failure.to_string(), "cannot let go of the queues' state");
        }
        sleep(backoff::delay(failures, LONGEST_RETRY)).await;
        failures = failures.saturating_add(1);
    }
}

async fn follow(api: &Api, failures: &mut u32) -> Failure {
    let kind = Kind::Queue;
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(kind.group(), kind.version(), kind.name()));
    let queues = kube::Api::<PartialObjectMeta<DynamicObject>>::all_with(api.paced_client(|| ()), &resource);
    let mut changes = pin!(watcher(queues, watcher::Config::default()));
    while let Some(change) = changes.next().await {
        match change {
            Ok(watcher::Event::Apply(queue) | watcher::Event::InitApply(queue)) => {
                if let Err(failure) = disown(api, queue.metadata).await {
                    return failure;
                }
            }
            Ok(watcher::Event::InitDone) => *failures = 0,
            Ok(watcher::Event::Init | watcher::Event::Delete(_)) => {}
            Err(error) => return error.into(),
        }
    }
    Failure::Lost("the watch has ended".to_owned())
}

async fn disown(api: &Api, metadata: ObjectMeta) -> Result<(), Failure> {
    let mut entries = metadata.managed_fields.unwrap_or_default();
    let mut was_claimed = false;
    for entry in entries.iter_mut().filter(|entry| entry.manager.as_deref() == Some(MANAGER)) {
        let status = entry.fields_v1.as_mut().and_then(|fields| fields.0.get_mut("f:status")?.as_object_mut());
        was_claimed |= status.and_then(|status| status.remove("f:state")).is_some();
    }
    if !was_claimed {
        return Ok(());
    }
    let queue = ObjectRef::named(Kind::Queue, "", metadata.name.unwrap_or_default());
    let patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "managedFields": entries}});
    match api.send(Call::merge(api.object_path(&queue, ""), &patch)).await {
        // The watch brings the newer version.
        Err(failure) if matches!(failure.status(), Some(404 | 409)) => Ok(()),
        result => result.map(drop),
    }
}
