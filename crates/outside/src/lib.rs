//! Carries the engine's [`Call`]s to extenders and sources of metrics, and brings their replies back.
//!
//! Every call is answered, in bounded time and memory. Nothing is retried, and no redirect is followed.

mod exchange;
mod objects;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use basalt_api::{Call, Endpoint, Outcome, Server};
use rustc_hash::FxHashMap;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::exchange::exchange;
use crate::objects::WholeObjects;

/// For each plugin, so that a slow server holds up only those who call it.
const MOST_AT_ONCE: usize = 16;
/// Endpoints come from the policy, so only a long line of reloads can name more.
const MOST_CLIENTS: usize = 16;

/// Its clones share their connections.
#[derive(Clone)]
pub struct Outside(Arc<Shared>);

struct Shared {
    cluster: kube::Client,
    objects: WholeObjects,
    clients: Mutex<FxHashMap<Endpoint, kube::Client>>,
    /// By the issuer of the tickets.
    callers: Mutex<FxHashMap<&'static str, Caller>>,
}

struct Caller {
    turns: Arc<Semaphore>,
    is_failing: bool,
}

impl Outside {
    /// `cluster` is only read from, and its credentials go to no other server.
    pub fn new(cluster: kube::Client) -> Self {
        let (objects, clients, callers) = Default::default();
        Self(Arc::new(Shared { cluster, objects, clients, callers }))
    }

    /// Spawn it for each call.
    pub async fn answer(self, call: Call) -> Outcome {
        let ticket = call.ticket;
        let turns = self.caller(ticket.issuer, |caller| caller.turns.clone());
        let _turn = turns.acquire().await;
        let result = self.send(call).await;
        let was_failing = self.caller(ticket.issuer, |it| std::mem::replace(&mut it.is_failing, result.is_err()));
        match &result {
            Err(error) if !was_failing => tracing::warn!(plugin = ticket.issuer, error, "a plugin's calls are failing"),
            Ok(_) if was_failing => tracing::info!(plugin = ticket.issuer, "a plugin's calls are answered again"),
            _ => {}
        }
        Outcome::Replied { ticket, result }
    }

    async fn send(&self, Call { server, path, mut body, whole_objects, timeout, .. }: Call) -> Result<Value, String> {
        if let Some(body) = &mut body {
            self.0.objects.fill(&self.0.cluster, body, &whole_objects).await?;
        }
        let client = match server {
            Server::Cluster => self.0.cluster.clone(),
            Server::Other(endpoint) => self.client_for(endpoint)?,
        };
        exchange(&client, &path, body, timeout).await
    }

    fn client_for(&self, endpoint: Endpoint) -> Result<kube::Client, String> {
        let mut clients = locked(&self.0.clients);
        if let Some(client) = clients.get(&endpoint) {
            return Ok(client.clone());
        }
        if clients.len() >= MOST_CLIENTS {
            clients.clear();
        }
        let client = exchange::connect(&endpoint)?;
        clients.insert(endpoint, client.clone());
        Ok(client)
    }

    fn caller<T>(&self, issuer: &'static str, work: impl FnOnce(&mut Caller) -> T) -> T {
        let new = || Caller { turns: Arc::new(Semaphore::new(MOST_AT_ONCE)), is_failing: false };
        work(locked(&self.0.callers).entry(issuer).or_insert_with(new))
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
