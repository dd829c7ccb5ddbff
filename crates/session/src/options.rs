//! What the policy's actions and their arguments say.

use std::time::Duration;

use basalt_api::EvictionCause;

use crate::Registration;

#[derive(Clone)]
pub struct Options {
    /// All plugins, in the policy or not.
    pub(crate) registry: Vec<&'static Registration>,
    /// The listed actions by their first names, each once.
    pub(crate) actions: Vec<&'static str>,
    /// The causes of the actions that evict for a claimant's rights, in the policy's order.
    pub(crate) causes: Vec<EvictionCause>,
    /// Those of them that have `allowWholeBundle: false`.
    pub(crate) spares_gangs: Vec<EvictionCause>,
    pub(crate) max_lost_work_ratio: f64,
    pub(crate) gang_repair_timeout: Duration,
    pub(crate) stranded_gang_timeout: Option<Duration>,
    pub(crate) max_moves_per_minute: u32,
    /// See [`basalt_api::Settings::search_slice`].
    pub(crate) search_slice: u64,
}

/// Whether a gang that has no surplus may be evicted whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WholeGangs {
    Allowed,
    Spared,
}

pub(crate) const ENQUEUE: &str = "enqueue";
pub(crate) const ALLOCATE: &str = "allocate";
pub(crate) const BACKFILL: &str = "backfill";

impl Options {
    /// With no action listed.
    pub fn new(registry: Vec<&'static Registration>, search_slice: u64) -> Self {
        Self {
            registry,
            actions: Vec::new(),
            causes: Vec::new(),
            spares_gangs: Vec::new(),
            max_lost_work_ratio: 10.0,
            gang_repair_timeout: Duration::from_secs(300),
            stranded_gang_timeout: None,
            max_moves_per_minute: 10,
            search_slice,
        }
    }

    pub(crate) fn has(&self, action: &str) -> bool {
        self.actions.contains(&action)
    }

    pub(crate) fn whole_gangs(&self, causes: &[EvictionCause]) -> WholeGangs {
        if self.spares_gangs.iter().any(|cause| causes.contains(cause)) {
            WholeGangs::Spared
        } else {
            WholeGangs::Allowed
        }
    }
}
