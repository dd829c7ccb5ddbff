//! Which binds get a `Scheduled` event.
//!
//! An event costs the API server nearly as much as the bind, and says nothing that the pod does not. So in a long
//! burst only a job's first pod gets one.

use basalt_api::{Bind, Lane, Notice, Text};
use rustc_hash::FxHashSet;

use crate::Rate;
use crate::limiter::Limiter;

/// Up to this rate, every pod gets its event.
const FOR_EVERY_POD: Rate = Rate { per_second: 50.0, burst: 1000 };
const MOST_JOBS_REMEMBERED: usize = 1024;

pub(super) struct BindEvents {
    allowance: Limiter,
    /// By namespace and name, the jobs that have lately had an event.
    told: FxHashSet<(Text, Text)>,
}

impl Default for BindEvents {
    fn default() -> Self {
        Self { allowance: Limiter::new(FOR_EVERY_POD), told: FxHashSet::default() }
    }
}

impl BindEvents {
    /// The event that follows a bind, if any.
    pub(super) fn after(&mut self, bind: &Bind) -> Option<Notice> {
        if self.told.len() >= MOST_JOBS_REMEMBERED {
            self.told.clear();
        }
        let is_first = self.told.insert((bind.pod.namespace.clone(), bind.job.clone()));
        if self.allowance.try_take().is_err() && !is_first {
            return None;
        }
        let message = format!("Successfully assigned {} to {}", bind.pod, bind.node);
        Some(Notice { object: bind.pod.clone(), warning: false, reason: "Scheduled", message, lane: Lane::Status })
    }
}
