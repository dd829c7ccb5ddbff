//! The cluster as a stream of events.

mod decode;
mod ledger;
mod list;
mod mirror;
mod protobuf;
mod selection;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use basalt_api::{Event, Kind};
pub(crate) use decode::{Header, Whereabouts};
pub use list::{ListError, list};
use mirror::{Mirror, Progress, Shared};
pub use selection::Selection;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::limiter::Limiter;
use crate::{Api, Rate};

/// The kinds in which a scheduler hands out room.
const ALLOTTED: [Kind; 4] = [Kind::Pod, Kind::PersistentVolume, Kind::PersistentVolumeClaim, Kind::ResourceClaim];

/// Watches the selected objects. It writes nothing.
pub struct Feed {
    tasks: Mutex<JoinSet<()>>,
    shared: Arc<Shared>,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    /// By [`Selection::key`].
    mirrors: BTreeMap<Selection, MirrorHandle>,
    /// What [`Feed::synced`] waits for. Other mirrors are only being prepared.
    wanted: Vec<Selection>,
}

struct MirrorHandle {
    progress: Progress,
    relist: watch::Sender<()>,
}

impl State {
    fn has_synced(&self, selections: &[Selection]) -> bool {
        selections.iter().all(|selection| match self.mirrors.get(&selection.key()).map(|mirror| mirror.progress) {
            Some(Progress::Current) => true,
            Some(Progress::Forbidden) => !selection.is_required,
            Some(Progress::Listing) | None => false,
        })
    }
}

impl Feed {
    /// `sink` gets the events in batches, in order within a kind. A kind that is not served counts as empty.
    /// A forbidden one is told as [`Event::Unlistable`], and as [`Event::Listed`] once it can be read.
    pub fn start(api: &Api, selections: &[Selection], sink: impl Fn(Vec<Event>) + Send + Sync + 'static) -> Self {
        let complaints = Limiter::new(Rate { per_second: 0.2, burst: 2 });
        let (broken_pods, broken_others, forbidden) = Default::default();
        let shared =
            Shared { api: api.clone(), sink: Box::new(sink), broken_pods, broken_others, forbidden, complaints };
        let feed = Self { tasks: Mutex::default(), shared: Arc::new(shared), state: watch::Sender::default() };
        feed.switch_to(selections);
        feed
    }

    /// Watches these too, and waits until the sink has been given their objects.
    pub async fn prepare(&self, selections: &[Selection]) {
        self.add(selections);
        let _ = self.state.subscribe().wait_for(|state| state.has_synced(selections)).await;
    }

    /// Watches only these from now on. The sink is told that all other objects are gone.
    pub fn switch_to(&self, selections: &[Selection]) {
        self.add(selections);
        self.state.send_modify(|state| {
            state.mirrors.retain(|key, _| selections.iter().any(|selection| selection.key() == *key));
            state.wanted = selections.to_vec();
        });
    }

    /// Waits until the sink has been given every object.
    pub async fn synced(&self) {
        let _ = self.state.subscribe().wait_for(|state| state.has_synced(&state.wanted)).await;
    }

    /// Whether some watch is broken, so that the sink's picture may be old.
    pub fn is_interrupted(&self) -> bool {
        !(self.shared.broken_pods.is_closed() && self.shared.broken_others.is_closed())
    }

    /// Waits until the sink has heard of all room that was handed out before this call, and has the current version
    /// of each object that is selected by name. A watch may lag or be silently dead, so a new leader cannot rely on it.
    pub async fn catch_up(&self) {
        self.state.send_modify(|state| {
            for (selection, mirror) in &mut state.mirrors {
                if ALLOTTED.contains(&selection.kind) || selection.name.is_some() {
                    mirror.progress = Progress::Listing;
                    mirror.relist.send_replace(());
                }
            }
        });
        self.synced().await;
    }

    fn add(&self, selections: &[Selection]) {
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        while tasks.try_join_next().is_some() {}
        for key in selections.iter().map(Selection::key) {
            if self.state.borrow().mirrors.contains_key(&key) {
                continue;
            }
            let (relist, orders) = watch::channel(());
            let mirror = Mirror::new(key.clone(), self.shared.clone(), self.reporter(key.clone()));
            self.state.send_modify(|state| {
                state.mirrors.insert(key, MirrorHandle { progress: Progress::Listing, relist });
            });
            tasks.spawn(mirror.run(orders));
        }
    }

    fn reporter(&self, key: Selection) -> impl Fn(Progress) + Send + Sync + use<> {
        let state = self.state.clone();
        move |progress| {
            state.send_modify(|state| {
                if let Some(mirror) = state.mirrors.get_mut(&key) {
                    mirror.progress = progress;
                }
            });
        }
    }
}
