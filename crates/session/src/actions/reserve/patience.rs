//! When a waiting job is due a reservation.

use basalt_api::Time;
use basalt_model::JobId;

use crate::admission::eligibility;
use crate::reservation::{Footing, awaits_admission};
use crate::session::Session;

/// It is read from the job's objects and the cluster's state, so it survives a restart.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub(super) tentative_from: Time,
    pub(super) firm_from: Time,
    /// When the job began to wait.
    pub(super) since: Time,
    /// Whether its reservation has been weighed against its cost.
    pub(super) is_deferred: bool,
}

impl Patience {
    /// `None` unless the job waits for its minimums, and some plugin would reserve for it.
    pub(super) fn of(session: &Session, id: JobId) -> Option<Self> {
        let (model, job) = (&session.model, &session.model.jobs[id]);
        let first = job.waiting_tasks().next().filter(|_| !job.is_whole() || job.counts.placed() == 0);
        let lacks_pods = awaits_admission(model, job);
        if first.is_none() && !lacks_pods || eligibility(session, id).is_err() {
            return None;
        }
        // A job that has run before waits only since its present pods came.
        let came =
            first.filter(|_| job.spec.has_run() || job.reference().is_none()).map(|task| model.tasks[task].created);
        let since = job.spec.created.max(came.unwrap_or_default());
        let deferral = session.framework.predictors().find_map(|it| it.deferral(model, id)).filter(|_| !lacks_pods);
        let each = session.framework.reservers().filter_map(|reserver| {
            let least = reserver.patience(model, id)?;
            Some(match deferral.filter(|_| reserver.is_deferrable()) {
                Some(deferral) => (least.max(deferral.until_it_pays), least.max(deferral.at_most)),
                None => (least, least),
            })
        });
        let (tentative, firm) = each.reduce(|a, b| (a.0.min(b.0), a.1.min(b.1)))?;
        Some(Self {
            tentative_from: since + tentative,
            firm_from: since + firm,
            since,
            is_deferred: deferral.is_some(),
        })
    }

    pub(super) fn footing(&self, now: Time) -> Footing {
        if self.firm_from <= now { Footing::Firm { since: self.firm_from } } else { Footing::Tentative }
    }
}
