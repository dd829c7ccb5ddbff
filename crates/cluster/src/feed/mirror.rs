//! Keeps the sink up to date on one selection, with kube's watcher.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use basalt_api::{Event, Kind};
use futures::{FutureExt, Stream, StreamExt};
use kube::runtime::watcher;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::decode::{KIND, Sighting};
use super::ledger::Ledger;
use super::list::next_listed;
use super::selection::{Selection, resource_name};
use crate::api::{Diagnosis, Failure};
use crate::limiter::Limiter;
use crate::{Api, backoff};

/// Failures of a watch that are further apart are not one outage.
const STEADY: Duration = Duration::from_secs(15);
const PAGE_PATIENCE: Duration = Duration::from_secs(15);
const LONGEST_RETRY: Duration = Duration::from_secs(4);
const LONGEST_FORBIDDEN_RETRY: Duration = Duration::from_secs(10);
const LONGEST_WAIT_FOR_OTHERS: Duration = LONGEST_RETRY.saturating_mul(2);
/// How long a server that answers may take to load its definitions.
const LONGEST_START: Duration = Duration::from_secs(15);
const DISCOVERY_PERIOD: Duration = Duration::from_secs(1);
const FIRST_LIST_BATCH: usize = 500;

/// What all mirrors have in common.
pub(super) struct Shared {
    pub(super) api: Api,
    pub(super) sink: Box<dyn Fn(Vec<Event>) + Send + Sync>,
    /// Each has a receiver for every broken watch of those kinds.
    pub(super) broken_pods: watch::Sender<()>,
    pub(super) broken_others: watch::Sender<()>,
    /// How many selections of each kind are forbidden.
    pub(super) forbidden: Mutex<BTreeMap<Kind, usize>>,
    pub(super) complaints: Limiter,
}

impl Shared {
    /// Returns the new count.
    fn count_forbidden(&self, kind: Kind, change: isize) -> usize {
        let mut forbidden = self.forbidden.lock().unwrap_or_else(PoisonError::into_inner);
        let count = forbidden.entry(kind).or_default();
        *count = count.saturating_add_signed(change);
        *count
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Progress {
    Listing,
    Current,
    Forbidden,
}

/// Held from a watch's failure until another has begun.
#[derive(Clone, Default)]
struct Interruption(Arc<Mutex<Option<watch::Receiver<()>>>>);

impl Interruption {
    fn set(&self, token: Option<watch::Receiver<()>>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = token;
    }
}

pub(super) struct Mirror {
    selection: Selection,
    shared: Arc<Shared>,
    report: Box<dyn Fn(Progress) + Send + Sync>,
    ledger: Ledger,
    /// Whether a list has ever ended, so that the engine may be deciding.
    is_live: bool,
    is_forbidden: bool,
    interruption: Interruption,
    /// When the server first denied knowing the kind.
    missing_since: Option<Instant>,
    failures: u32,
    last_retry: Instant,
}

impl Mirror {
    pub(super) fn new(
        selection: Selection,
        shared: Arc<Shared>,
        report: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Self {
        Self {
            selection,
            shared,
            report: Box::new(report),
            ledger: Ledger::default(),
            is_live: false,
            is_forbidden: false,
            interruption: Interruption::default(),
            missing_since: None,
            failures: 0,
            last_retry: Instant::now(),
        }
    }

    /// Lists anew at each change of `relist`. When that closes, it takes its objects back from the sink and ends.
    pub(super) async fn run(mut self, mut relist: watch::Receiver<()>) {
        loop {
            tokio::select! {
                biased;
                order = relist.changed() => if order.is_err() { return self.clear() },
                () = KIND.scope(self.selection.kind, self.list_and_watch()) => {}
            }
        }
    }

    /// Returns when it is time to list again.
    async fn list_and_watch(&mut self) {
        let (api, kind) = (self.shared.api.clone(), self.selection.kind);
        let api_version = api.version_of(kind);
        let interruption = self.interruption.clone();
        let mut watcher = pin!(self.selection.watcher(api.paced_client(move || interruption.set(None)), api_version));
        let Err(failure) = self.list(&mut watcher).await else {
            api.set_served(kind, Some(api_version));
            self.settle(Progress::Current);
            return self.watch(&mut watcher).await;
        };
        api.count("list", &failure);
        match api.diagnose(kind, &failure).await {
            Diagnosis::Moved(other) => api.set_served(kind, Some(other)),
            Diagnosis::Absent if self.is_surely_absent() => return self.await_definition().await,
            Diagnosis::Served if failure.status() == Some(403) => self.note_forbidden(&failure),
            Diagnosis::Absent | Diagnosis::Served => self.complain("cannot list", &failure),
        }
        self.rest(&failure).await;
    }

    /// The first list flows to the sink as it arrives. A later one gives only its differences, in one batch,
    /// so that nothing is decided on half of it.
    async fn list(
        &mut self,
        watcher: &mut (impl Stream<Item = watcher::Result<watcher::Event<Sighting>>> + Unpin),
    ) -> Result<(), Failure> {
        let patience = PAGE_PATIENCE * (1 + self.failures.min(3));
        let mut updates = Vec::new();
        self.ledger.start_list();
        while let Some(sighting) = next_listed(watcher, patience).await? {
            let Some(update) = self.ledger.compare(sighting) else { continue };
            if self.is_live {
                updates.push(update);
                continue;
            }
            self.ledger.record(update);
            if self.ledger.unsent() >= FIRST_LIST_BATCH {
                self.flush();
            }
        }
        self.let_others_go_first().await;
        self.ledger.finish_list(self.selection.kind);
        for update in updates {
            self.ledger.record(update);
        }
        self.note_listed();
        Ok(())
    }

    /// Returns when the watch cannot be resumed.
    async fn watch(&mut self, watcher: &mut (impl Stream<Item = watcher::Result<watcher::Event<Sighting>>> + Unpin)) {
        let mut is_resuming = false;
        loop {
            // Whatever has already come goes to the sink as one batch.
            let next = match watcher.next().now_or_never() {
                Some(next) => next,
                None => {
                    self.flush();
                    watcher.next().await
                }
            };
            if matches!(next, Some(Ok(_))) && std::mem::take(&mut is_resuming) {
                self.let_others_go_first().await;
            }
            match next {
                Some(Ok(watcher::Event::Apply(sighting))) => {
                    if let Some(update) = self.ledger.compare(sighting) {
                        self.ledger.record(update);
                    }
                }
                Some(Ok(watcher::Event::Delete(sighting))) => self.ledger.delete(sighting),
                Some(Err(error)) => {
                    let failure = Failure::from(error);
                    self.note_broken_watch(&failure);
                    self.rest(&failure).await;
                    // A 504 is how a server says that it has never seen this version.
                    if !failure.is_outage() || failure.status() == Some(504) {
                        return;
                    }
                    is_resuming = true;
                }
                Some(Ok(_)) | None => return,
            }
        }
    }

    /// After an outage pods resume last, so that a new one is not placed by an old picture of the rest.
    async fn let_others_go_first(&self) {
        if self.selection.kind == Kind::Pod {
            let _ = timeout(LONGEST_WAIT_FOR_OTHERS, self.shared.broken_others.closed()).await;
        }
    }

    /// Objects are deleted before their definition, so with some left this may be a server that is still starting.
    fn is_surely_absent(&mut self) -> bool {
        self.ledger.is_empty() || self.missing_since.get_or_insert_with(Instant::now).elapsed() >= LONGEST_START
    }

    async fn await_definition(&mut self) {
        let (api, kind) = (self.shared.api.clone(), self.selection.kind);
        tracing::debug!(resource = resource_name(kind), "not served");
        api.set_served(kind, None);
        self.clear();
        self.settle(Progress::Current);
        loop {
            sleep(DISCOVERY_PERIOD).await;
            if let Ok(Some(api_version)) = api.discover(kind).await {
                tracing::info!(resource = resource_name(kind), api_version, "now served");
                return api.set_served(kind, Some(api_version));
            }
        }
    }

    fn note_broken_watch(&mut self, failure: &Failure) {
        if self.last_retry.elapsed() > STEADY {
            self.failures = 0;
        }
        self.flush();
        self.shared.api.count("watch", failure);
        self.complain("the watch failed", failure);
        let broken =
            if self.selection.kind == Kind::Pod { &self.shared.broken_pods } else { &self.shared.broken_others };
        if failure.status() != Some(403) {
            self.interruption.set(Some(broken.subscribe()));
        }
    }

    fn note_forbidden(&mut self, failure: &Failure) {
        if !std::mem::replace(&mut self.is_forbidden, true) {
            let (kind, error) = (self.selection.kind, failure.to_string());
            tracing::error!(resource = resource_name(kind), error, "forbidden to list");
            self.shared.count_forbidden(kind, 1);
            self.ledger.announce(Event::Unlistable { kind, error });
        }
        self.settle(Progress::Forbidden);
    }

    fn note_listed(&mut self) {
        if std::mem::take(&mut self.is_forbidden) && self.shared.count_forbidden(self.selection.kind, -1) == 0 {
            self.ledger.announce(Event::Listed(self.selection.kind));
        }
    }

    /// Tells the sink that there are no objects.
    fn clear(&mut self) {
        self.ledger.start_list();
        self.ledger.finish_list(self.selection.kind);
        self.note_listed();
        self.flush();
    }

    /// All that can be known has been found.
    fn settle(&mut self, progress: Progress) {
        self.flush();
        self.is_live = true;
        self.missing_since = None;
        self.interruption.set(None);
        (self.report)(progress);
    }

    fn flush(&mut self) {
        if self.ledger.unsent() > 0 {
            (self.shared.sink)(self.ledger.take_unsent());
        }
    }

    async fn rest(&mut self, failure: &Failure) {
        let longest = if failure.status() == Some(403) { LONGEST_FORBIDDEN_RETRY } else { LONGEST_RETRY };
        sleep(backoff::delay(self.failures, longest).max(failure.retry_after())).await;
        self.failures = self.failures.saturating_add(1);
        self.last_retry = Instant::now();
    }

    /// An outage hits every kind at once, and a few lines about it are enough.
    fn complain(&self, what: &str, failure: &Failure) {
        let (resource, error) = (resource_name(self.selection.kind), failure.to_string());
        let is_repeated = || failure.is_outage() && self.shared.complaints.try_take().is_err();
        if matches!(failure.status(), Some(404 | 410)) || is_repeated() {
            tracing::debug!(resource, error, "{what}");
        } else {
            tracing::warn!(resource, error, "{what}");
        }
    }
}
