//! `gang`: a job starts only with all of its minimums, and jobs that lack them go first.

use basalt_api::PolicyError;
use basalt_model::{JobId, Model};
use basalt_session::{Plugin, Setup, Traits};

struct Gang {
    enforced: bool,
}

/// In the order in which jobs are served. A broken gang holds room that it cannot use.
enum Standing {
    Broken,
    BelowMinimums,
    Whole,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(Gang { enforced: setup.switches.job_ready }))
}

impl Plugin for Gang {
    fn traits(&self) -> Traits {
        Traits { enforces_gangs: self.enforced, ..Traits::default() }
    }

    fn job_rank(&self, model: &Model, job: JobId) -> Option<i64> {
        let standing = match &model.jobs[job] {
            job if job.is_whole() => Standing::Whole,
            job if job.is_broken() => Standing::Broken,
            _ => Standing::BelowMinimums,
        };
        Some(standing as i64)
    }
}
