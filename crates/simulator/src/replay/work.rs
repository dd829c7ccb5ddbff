//! How far each pod has got with its work, and when it will be done.

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::{ObjectRef, Time};
use rustc_hash::FxHashMap;

use crate::stages::name_of;

#[derive(Clone, Copy)]
pub(super) struct Lifetime {
    pub(super) runtime: Duration,
    /// When a Job that has already started runs out of time.
    pub(super) cutoff: Option<Time>,
    /// How often the pod saves its work.
    pub(super) checkpoint: Option<Duration>,
}

#[derive(Clone, Default)]
pub(super) struct Work {
    /// By the pod's name. A pod that is not here never ends.
    pub(super) lifetimes: FxHashMap<ObjectRef, Lifetime>,
    /// What a pod of this name need not do again.
    saved: FxHashMap<ObjectRef, Duration>,
    spells: FxHashMap<ObjectRef, Spell>,
    /// When a pod finishes, or its grace period ends.
    endings: BTreeSet<(Time, ObjectRef)>,
}

#[derive(Clone, Copy)]
struct Spell {
    since: Time,
    end: Option<Time>,
}

impl Work {
    pub(super) fn start(&mut self, pod: &ObjectRef, since: Time) {
        let name = name_of(pod);
        let end = self.lifetimes.get(&name).map(|lifetime| {
            let left = lifetime.runtime.saturating_sub(self.saved.get(&name).copied().unwrap_or_default());
            (since + left).min(lifetime.cutoff.unwrap_or(Time::MAX))
        });
        if let Some(end) = end {
            self.endings.insert((end, pod.clone()));
        }
        self.spells.insert(pod.clone(), Spell { since, end });
    }

    /// Returns how much of the work since the last start is kept: up to the last checkpoint, or all of a service's.
    pub(super) fn interrupt(&mut self, pod: &ObjectRef, now: Time) -> Duration {
        let (ran, name) = (self.end_spell(pod, now), name_of(pod));
        let Some(lifetime) = self.lifetimes.get(&name) else { return ran };
        let unsaved = lifetime.checkpoint.and_then(|interval| ran.as_millis().checked_rem(interval.as_millis()));
        let Some(unsaved) = unsaved.and_then(|millis| u64::try_from(millis).ok()) else { return Duration::ZERO };
        let kept = ran.saturating_sub(Duration::from_millis(unsaved));
        *self.saved.entry(name).or_default() += kept;
        kept
    }

    /// Returns how long the pod has worked since the last start.
    pub(super) fn end_spell(&mut self, pod: &ObjectRef, now: Time) -> Duration {
        let Some(spell) = self.spells.remove(pod) else { return Duration::ZERO };
        if let Some(end) = spell.end {
            self.endings.remove(&(end, pod.clone()));
        }
        now.since(spell.since)
    }

    pub(super) fn planned_end(&self, pod: &ObjectRef) -> Option<Time> {
        self.spells.get(pod)?.end
    }

    pub(super) fn leave_at(&mut self, time: Time, pod: ObjectRef) {
        self.endings.insert((time, pod));
    }

    pub(super) fn next_ending(&self) -> Option<Time> {
        self.endings.first().map(|(time, _)| *time)
    }

    pub(super) fn pop_due(&mut self, now: Time) -> Option<ObjectRef> {
        self.next_ending().filter(|time| *time <= now)?;
        self.endings.pop_first().map(|(_, pod)| pod)
    }

    pub(super) fn working(&self) -> Vec<ObjectRef> {
        self.spells.keys().cloned().collect()
    }
}
