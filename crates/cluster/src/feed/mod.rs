//! The cluster as a stream of events.

mod decode;
mod list;
mod mirror;
mod split;

use std::sync::Arc;

use basalt_api::{Event, Kind};
pub(crate) use decode::{Header, Whereabouts};
pub use list::{ListError, list_all};
use mirror::Mirror;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::limiter::Limiter;
use crate::{Api, Rate};

/// What the mirrors of all kinds have in common.
struct Shared {
    sink: Box<dyn Fn(Vec<Event>) + Send + Sync>,
    /// Has a receiver for each kind whose watch is broken.
    interrupted: watch::Sender<()>,
    complaints: Limiter,
}

/// The kinds in which a scheduler hands out room.
const ALLOTTED: [Kind; 4] = [Kind::Pod, Kind::PersistentVolume, Kind::PersistentVolumeClaim, Kind::ResourceClaim];

fn watched() -> impl Iterator<Item = Kind> {
    Kind::BUILT_IN.into_iter().filter(|&kind| kind != Kind::ResourceClaimTemplate)
}

/// Whether not seeing `kind` could make the scheduler break a rule, rather than leave a pod waiting.
fn is_vital(kind: Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        Pod | Node
            | Namespace
            | Queue
            | CsiNode
            | CsiDriver
            | PersistentVolume
            | PersistentVolumeClaim
            | VolumeAttachment
    )
}

/// As RBAC rules and kubectl spell it.
fn resource_name(kind: Kind) -> String {
    format!("{}.{}", kind.plural(), kind.group()).trim_end_matches('.').to_owned()
}

/// Watches every kind that scheduling reads.
pub struct Feed {
    /// For each kind, whether its events are up to date. Setting it to false asks for a new list.
    current: Vec<(Kind, watch::Sender<bool>)>,
    _tasks: JoinSet<()>,
}

impl Feed {
    /// `sink` gets the events in batches, in order within a kind.
    ///
    /// A kind that is not served counts as empty. So does a forbidden one, unless scheduling is unsafe without it
    /// or it is among `needed`.
    pub fn start(api: &Api, needed: &[Kind], sink: impl Fn(Vec<Event>) + Send + Sync + 'static) -> Self {
        let complaints = Limiter::new(Rate { per_second: 0.2, burst: 2 });
        let shared = Arc::new(Shared { sink: Box::new(sink), interrupted: watch::Sender::new(()), complaints });
        let mut tasks = JoinSet::new();
        let start = |kind| {
            let current = watch::Sender::new(false);
            let vital = is_vital(kind) || needed.contains(&kind);
            tasks.spawn(Mirror::new(api.clone(), kind, vital, shared.clone(), current.clone()).run());
            (kind, current)
        };
        Self { current: watched().map(start).collect(), _tasks: tasks }
    }

    /// Waits until the sink has been given every object.
    pub async fn synced(&self) {
        for (_, current) in &self.current {
            let _ = current.subscribe().wait_for(|&current| current).await;
        }
    }

    /// Waits until the sink has heard of all room that was handed out before this call.
    /// A watch may lag or be silently dead, so a new leader cannot rely on it for that.
    pub async fn catch_up(&self) {
        for (_, current) in self.current.iter().filter(|(kind, _)| ALLOTTED.contains(kind)) {
            current.send_replace(false);
        }
        self.synced().await;
    }
}
