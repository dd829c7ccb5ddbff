//! List, then watch, for one kind.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use basalt_api::{Event, Kind, ObjectRef, Text};
use rustc_hash::{FxBuildHasher, FxHashMap};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::decode::{Change, Sighting};
use super::list::{Freshness, is_unserved, list, means_unserved};
use super::split::Lines;
use super::{Shared, resource_name};
use crate::Api;
use crate::api::{Call, Failure, collection_path, segment};
use crate::backoff::Backoff;

/// The server is asked to end each watch this soon, because that is how a dead connection is told from a quiet one.
const WATCH_SECONDS: Range<u64> = 20..30;
const WATCH_GRACE: Duration = Duration::from_secs(5);
/// A watch that ends sooner counts as a failure.
const STEADY: Duration = Duration::from_secs(2);
const LIST_PATIENCE: Duration = Duration::from_secs(15);
const LONGEST_RETRY: Duration = Duration::from_secs(4);
const LONGEST_WAIT_FOR_OTHERS: Duration = Duration::from_secs(5);
const LONGEST_FORBIDDEN_RETRY: Duration = Duration::from_secs(60);
const DISCOVERY_PERIOD: Duration = Duration::from_secs(2);

/// By namespace and name, a digest of the UID and version that the sink last got.
type Known = FxHashMap<(Text, Text), u64>;

pub(super) struct Mirror {
    api: Api,
    kind: Kind,
    vital: bool,
    shared: Arc<Shared>,
    current: watch::Sender<bool>,
    /// Whether the kind has ever been reported as current, so that the engine may be deciding.
    live: bool,
    /// Held from a watch's failure until events flow again.
    interruption: Option<watch::Receiver<()>>,
    unreachable: bool,
    known: Known,
    backoff: Backoff,
}

impl Mirror {
    pub(super) fn new(api: Api, kind: Kind, vital: bool, shared: Arc<Shared>, current: watch::Sender<bool>) -> Self {
        let (known, backoff) = Default::default();
        Self { api, kind, vital, shared, current, live: false, interruption: None, unreachable: false, known, backoff }
    }

    pub(super) async fn run(mut self) {
        let mut current = self.current.subscribe();
        loop {
            current.mark_unchanged();
            let listed = self.relist().await;
            let settled = self.settle(&listed).await;
            if settled {
                // A list that began before it was asked for is not the one that was asked for.
                if current.has_changed().unwrap_or(false) {
                    continue;
                }
                self.live = true;
                self.interruption = None;
                self.current.send_replace(true);
            }
            tokio::select! {
                () = self.carry_on(listed) => {}
                _ = current.wait_for(|current| !current), if settled => {}
            }
        }
    }

    /// Whether a list's result tells all that can be known.
    async fn settle(&mut self, listed: &Result<Text, Failure>) -> bool {
        let resource = resource_name(self.kind);
        let Err(failure) = listed else {
            if self.api.lacks(self.kind) {
                tracing::info!(resource, "now served");
            }
            self.api.set_lacks(self.kind, false);
            return true;
        };
        if means_unserved(&self.api, self.kind, failure).await {
            // Objects are deleted before their definition, so with some left this may be a server still starting.
            if !self.known.is_empty() && self.backoff.failures() < 5 {
                return false;
            }
            tracing::debug!(resource, "not served");
            self.api.set_lacks(self.kind, true);
            self.replace_known(Known::default(), Vec::new());
            return true;
        }
        self.api.set_lacks(self.kind, false);
        let (forbidden, error) = (failure.status() == Some(403), failure.to_string());
        match (forbidden, self.vital) {
            (true, true) => tracing::error!(resource, error, "forbidden to list; scheduling is unsafe without it"),
            (true, false) => tracing::error!(resource, error, "forbidden to list; scheduling goes on without it"),
            (false, _) => self.complain("cannot list", failure),
        }
        forbidden && !self.vital
    }

    /// Returns when it is time to list again.
    async fn carry_on(&mut self, listed: Result<Text, Failure>) {
        match listed {
            Ok(version) => self.follow(version).await,
            Err(_) if self.api.lacks(self.kind) => loop {
                sleep(DISCOVERY_PERIOD).await;
                if !is_unserved(&self.api, self.kind).await {
                    break;
                }
            },
            Err(failure) => self.pause(Some(&failure)).await,
        }
    }

    async fn pause(&mut self, failure: Option<&Failure>) {
        let hopeless = !self.vital && failure.and_then(Failure::status) == Some(403);
        let delay = self.backoff.next(if hopeless { LONGEST_FORBIDDEN_RETRY } else { LONGEST_RETRY });
        sleep(delay.max(failure.map(Failure::retry_after).unwrap_or_default())).await;
    }

    /// The first list flows to the sink as it arrives. A later one gives only its differences, in one batch,
    /// so that nothing is decided on half of it.
    async fn relist(&mut self) -> Result<Text, Failure> {
        let (mut seen, mut changes) = (Known::default(), Vec::new());
        let patience = LIST_PATIENCE * (1 + self.backoff.failures().min(3));
        // A later list must not turn the clock back, as one from a lagging server's cache could.
        let freshness = if self.live { Freshness::Latest } else { Freshness::Cached };
        let listed = list(&self.api, self.kind, freshness, patience, |batch| {
            for sighting in batch {
                let (key, digest) = entry(&sighting);
                if self.known.get(&key) != Some(&digest) {
                    changes.push(sighting.event);
                }
                seen.insert(key, digest);
            }
            if !self.live {
                self.emit(std::mem::take(&mut changes));
            }
        })
        .await;
        match listed {
            Ok(_) => {
                self.resume().await;
                self.replace_known(seen, changes);
            }
            Err(_) if !self.live => self.known.extend(seen),
            Err(_) => {}
        }
        listed
    }

    fn replace_known(&mut self, seen: Known, changes: Vec<Event>) {
        let before = std::mem::replace(&mut self.known, seen);
        let vanished = before.into_keys().filter(|key| !self.known.contains_key(key));
        let deletions = vanished.map(|(namespace, name)| Event::Deleted(ObjectRef::named(self.kind, namespace, name)));
        self.emit(deletions.chain(changes).collect());
    }

    /// Watches for as long as `version` can be resumed from.
    async fn follow(&mut self, mut version: Text) {
        loop {
            let started = Instant::now();
            let failure = self.watch(&mut version).await.err();
            let steady = started.elapsed() >= STEADY;
            if steady {
                self.backoff = Backoff::default();
            }
            if let Some(failure) = &failure {
                self.interruption = Some(self.shared.interrupted.subscribe());
                self.unreachable = matches!(failure, Failure::Unsent(_));
                self.complain("the watch failed", failure);
            }
            if failure.is_some() || !steady {
                self.pause(failure.as_ref()).await;
            }
            // A 504 is how a server says that it has never seen this version.
            if failure.is_some_and(|failure| !failure.is_outage() || failure.status() == Some(504)) {
                return;
            }
        }
    }

    async fn watch(&mut self, version: &mut Text) -> Result<(), Failure> {
        let seconds = fastrand::u64(WATCH_SECONDS);
        let path = format!(
            "{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            collection_path(self.kind, ""),
            segment(version)
        );
        let api = self.api.clone();
        let call = Call::get(path).named("watch").within(Duration::from_secs(seconds) + WATCH_GRACE);
        let mut stream = api.stream(call).await?;
        if std::mem::take(&mut self.unreachable) {
            self.backoff = Backoff::default();
        }
        self.resume().await;
        let mut lines = Lines::default();
        while let Some(chunk) = stream.next().await? {
            let (mut events, mut outcome) = (Vec::new(), Ok(()));
            lines.push(&chunk, |line| {
                if outcome.is_ok() && !line.trim_ascii().is_empty() {
                    outcome = Change::read(self.kind, line).map(|change| events.extend(self.absorb(change, version)));
                }
            });
            self.emit(events);
            outcome.inspect_err(|failure| api.observer().request_failed("watch", failure.status()))?;
        }
        Ok(())
    }

    fn absorb(&mut self, change: Change, version: &mut Text) -> Option<Event> {
        match change {
            Change::Applied(sighting) => {
                self.known.extend([entry(&sighting)]);
                *version = sighting.version;
                Some(sighting.event)
            }
            Change::Deleted(metadata) => {
                let object = metadata.reference(self.kind);
                self.known.remove(&(metadata.namespace, metadata.name));
                *version = metadata.resource_version;
                Some(Event::Deleted(object))
            }
            Change::Bookmark(bookmark) => {
                *version = bookmark;
                None
            }
        }
    }

    /// Ends an interruption. Pods resume last, so that a new one is not placed by an old picture of the rest.
    async fn resume(&mut self) {
        if self.interruption.take().is_some() && self.kind == Kind::Pod {
            let _ = timeout(LONGEST_WAIT_FOR_OTHERS, self.shared.interrupted.closed()).await;
        }
    }

    /// An outage hits every kind at once, and a few lines about it are enough.
    fn complain(&self, what: &str, failure: &Failure) {
        let (resource, error) = (resource_name(self.kind), failure.to_string());
        if matches!(failure.status(), Some(404 | 410)) || failure.is_outage() && !self.shared.complaints.try_take() {
            tracing::debug!(resource, error, "{what}");
        } else {
            tracing::warn!(resource, error, "{what}");
        }
    }

    fn emit(&self, events: Vec<Event>) {
        for event in &events {
            if let Event::Undecodable { object, error, .. } = event {
                tracing::warn!(kind = %object.kind, name = object.to_string(), error, "cannot decode an object");
            }
        }
        if !events.is_empty() {
            (self.shared.sink)(events);
        }
    }
}

fn entry(sighting: &Sighting) -> ((Text, Text), u64) {
    let ObjectRef { namespace, name, uid, .. } = &sighting.object;
    ((namespace.clone(), name.clone()), FxBuildHasher.hash_one((uid, &sighting.version)))
}
