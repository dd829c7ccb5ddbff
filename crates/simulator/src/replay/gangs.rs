//! A gang that falls below its minimum does no work until it is whole again.

use std::collections::BTreeSet;

use basalt_api::ObjectRef;

#[derive(Default)]
pub(super) struct Gang {
    running: BTreeSet<ObjectRef>,
    succeeded: usize,
    minimum: usize,
    phase: Phase,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    /// It has never had its minimum. Under a policy without gangs, its pods work one by one.
    #[default]
    Forming,
    Whole,
    Stalled,
}

impl Gang {
    /// Returns the pods that start to work.
    pub(super) fn join(&mut self, pod: &ObjectRef, minimum: u32) -> Vec<ObjectRef> {
        self.running.insert(pod.clone());
        self.minimum = minimum as usize;
        let before = self.phase;
        if self.has_minimum() {
            self.phase = Phase::Whole;
        }
        match (before, self.phase) {
            (Phase::Stalled, Phase::Stalled) => Vec::new(),
            (Phase::Stalled, _) => self.running.iter().cloned().collect(),
            _ => vec![pod.clone()],
        }
    }

    /// Returns the other pods that must stop.
    pub(super) fn lose(&mut self, pod: &ObjectRef) -> Vec<ObjectRef> {
        if !self.running.remove(pod) || self.phase != Phase::Whole || self.has_minimum() {
            return Vec::new();
        }
        self.phase = Phase::Stalled;
        self.running.iter().cloned().collect()
    }

    pub(super) fn succeed(&mut self, pod: &ObjectRef) {
        self.succeeded += usize::from(self.running.remove(pod));
    }

    fn has_minimum(&self) -> bool {
        self.running.len() + self.succeeded >= self.minimum
    }
}
