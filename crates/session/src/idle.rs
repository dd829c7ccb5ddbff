//! Counts the accelerator time that stands idle while a waiting job would fit.

use std::collections::BTreeMap;

use basalt_api::{Sample, Time};

use crate::cycle::Cycle;
use crate::placement::{Claimant, Turn, Turns};
use crate::session::Session;

const CAUSES: [&str; 3] = ["admission", "limit", "reservation"];
/// Looking at more cohorts would seldom find more idle accelerators.
const MOST_COHORTS: usize = 32;

#[derive(Default)]
pub(crate) struct IdleMeter {
    /// The version of the cluster and the time at which it last looked.
    looked: Option<(u64, Time)>,
    /// By cause: how many accelerators were idle then, and the seconds so far.
    accelerators: BTreeMap<&'static str, f64>,
    seconds: BTreeMap<&'static str, f64>,
}

impl IdleMeter {
    /// Runs at the end of each cycle.
    pub(crate) fn update(&mut self, Cycle { session, backlog, version, .. }: &mut Cycle) {
        let now = session.model.now;
        let (seen, then) = self.looked.replace((*version, now)).unzip();
        for (cause, accelerators) in &self.accelerators {
            *self.seconds.entry(cause).or_default() += accelerators * now.since(then.unwrap_or(now)).as_secs_f64();
        }
        if seen == Some(*version) {
            return;
        }
        self.accelerators.clear();
        if backlog.withheld.is_empty() {
            return;
        }
        let mut idle = session.model.idle.accelerators();
        for cohort in backlog.withheld.iter().take(MOST_COHORTS).filter_map(|cohort| backlog.cohorts.get(cohort)) {
            let (Some(cause), Some(head)) = (cohort.wake.withheld_by, cohort.members.first()) else { continue };
            if idle <= 0.0 {
                return;
            }
            let job = &session.model.jobs[head.job];
            let turn =
                if job.counts.waiting > 0 { Turns::of(head.job).next(session, &mut |_, _| Ok(())) } else { Turn::Over };
            let Turn::Taken(claimant, ()) = turn else { continue };
            let job = &session.model.jobs[head.job];
            let wanted =
                cohort.members.len() as u64 * (u64::from(job.counts.waiting) / claimant.tasks.len().max(1) as u64);
            let withheld =
                (times_it_fits(session, &claimant).min(wanted) as f64 * claimant.charge.accelerators()).min(idle);
            *self.accelerators.entry(cause).or_default() += withheld;
            idle -= withheld;
        }
    }

    pub(crate) fn samples(&self) -> impl Iterator<Item = Sample> {
        CAUSES.into_iter().map(|cause| Sample {
            name: "basalt_idle_accelerator_seconds_total",
            help: "Accelerator time that stood idle while a waiting job fitted, by what kept the job out.",
            labels: vec![("cause", cause.to_owned())],
            value: self.seconds.get(cause).copied().unwrap_or(0.0),
        })
    }
}

/// How many claimants like this one have room, by their requests and node constraints.
fn times_it_fits(session: &mut Session, claimant: &Claimant) -> u64 {
    let Session { model, framework, rankings, .. } = session;
    if !claimant.charge.accelerators().is_normal() || claimant.charge.accelerators() > model.idle.accelerators() {
        return 0;
    }
    let mut shapes: Vec<_> = claimant.tasks.iter().map(|task| model.tasks[*task].shape()).collect();
    shapes.sort_unstable_by_key(|shape| shape.id);
    let by_shape = shapes.chunk_by(|a, b| a.id == b.id);
    by_shape
        .map(|alike| rankings.slots(model, framework, alike[0], None, u64::MAX) / alike.len() as u64)
        .min()
        .unwrap_or(0)
}
