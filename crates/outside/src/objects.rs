//! Reads the whole objects that a call's body asks for.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use basalt_api::ObjectRef;
use futures::future::try_join_all;
use serde_json::Value;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::Instant;

use crate::exchange::exchange;
use crate::locked;

/// The calls about one pod or node come in bursts, and share one reading.
const FRESH_FOR: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_AT_ONCE: usize = 8;

type Reading = Arc<OnceCell<Result<Value, String>>>;

pub(crate) struct WholeObjects {
    /// All are forgotten together, once the instant has passed.
    recent: Mutex<(Instant, BTreeMap<ObjectRef, Reading>)>,
    turns: Semaphore,
}

impl Default for WholeObjects {
    fn default() -> Self {
        Self { recent: Mutex::new((Instant::now(), BTreeMap::new())), turns: Semaphore::new(MOST_AT_ONCE) }
    }
}

impl WholeObjects {
    pub(crate) async fn fill(
        &self,
        cluster: &kube::Client,
        body: &mut Value,
        places: &[(String, ObjectRef)],
    ) -> Result<(), String> {
        let objects = try_join_all(places.iter().map(|(_, object)| self.read(cluster, object))).await?;
        for ((pointer, _), object) in places.iter().zip(objects) {
            *body.pointer_mut(pointer).ok_or_else(|| format!("the request has no {pointer}"))? = object;
        }
        Ok(())
    }

    async fn read(&self, cluster: &kube::Client, object: &ObjectRef) -> Result<Value, String> {
        let reading = {
            let (until, readings) = &mut *locked(&self.recent);
            if *until <= Instant::now() {
                (*until, *readings) = (Instant::now() + FRESH_FOR, BTreeMap::new());
            }
            readings.entry(object.clone()).or_default().clone()
        };
        let get = || async {
            let _turn = self.turns.acquire().await;
            let whole = exchange(cluster, &path_of(object), None, TIMEOUT).await;
            whole.map_err(|error| format!("cannot read {} {}: {error}", object.kind, object.name))
        };
        reading.get_or_init(get).await.clone()
    }
}

/// The names come from the API server, which allows nothing in them that a path would need escaped.
fn path_of(ObjectRef { kind, namespace, name, .. }: &ObjectRef) -> String {
    let root = if kind.api_version().contains('/') { "apis" } else { "api" };
    let scope = if kind.namespaced() { format!("/namespaces/{namespace}") } else { String::new() };
    format!("/{root}/{}{scope}/{}/{name}", kind.api_version(), kind.plural())
}
