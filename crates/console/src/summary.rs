//! The cluster in a few numbers.

use std::collections::BTreeMap;

use basalt_api::{Text, Time};
use basalt_explain::Outlook;
use basalt_views::{Amounts, IdleCause, JobState, WaitCause};
use serde::Serialize;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    pub(crate) now: Time,
    pub(crate) nodes: usize,
    pub(crate) closed_nodes: usize,
    pub(crate) allocatable: Amounts,
    pub(crate) used: Amounts,
    pub(crate) running_jobs: usize,
    pub(crate) waiting_jobs: usize,
    pub(crate) waiting_by_cause: BTreeMap<WaitCause, usize>,
    pub(crate) longest_wait_seconds: u64,
    pub(crate) main_resource: Text,
    /// Of the main resource: what waiting jobs ask for, and what stands free.
    pub(crate) asked: f64,
    pub(crate) idle: BTreeMap<IdleCause, f64>,
}

impl Summary {
    pub(crate) fn of(outlook: &Outlook) -> Self {
        let main = &outlook.main_resource;
        let waiting = || outlook.jobs.iter().filter(|job| job.state == JobState::Waiting);
        let mut waiting_by_cause = BTreeMap::new();
        for wait in waiting().filter_map(|job| job.wait.as_ref()) {
            *waiting_by_cause.entry(wait.cause).or_default() += 1;
        }
        let mut idle = BTreeMap::new();
        for node in &outlook.nodes {
            if let Some(cause) = node.idle {
                *idle.entry(cause).or_default() += node.free.units(main);
            }
        }
        Self {
            now: outlook.now,
            nodes: outlook.nodes.len(),
            closed_nodes: outlook.nodes.iter().filter(|node| node.closed.is_some()).count(),
            allocatable: outlook.allocatable.clone(),
            used: outlook.used.clone(),
            running_jobs: outlook.jobs.len() - waiting().count(),
            waiting_jobs: waiting().count(),
            waiting_by_cause,
            longest_wait_seconds: waiting().map(|job| job.waited_seconds).max().unwrap_or(0),
            main_resource: main.name().into(),
            asked: waiting().map(|job| job.request.units(main)).fold(0.0, |sum, units| sum + units),
            idle,
        }
    }

    pub(crate) fn all_idle(&self) -> f64 {
        self.idle.values().fold(0.0, |sum, units| sum + units)
    }
}
