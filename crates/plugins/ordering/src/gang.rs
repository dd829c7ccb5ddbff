//! `gang`: a job starts only with all of its minimums, and jobs that lack them go first.

use basalt_api::PolicyError;
use basalt_model::{JobId, Model};
use basalt_session::{JobOrder, Plugin, Setup};

#[derive(Clone)]
struct Gang {
    derives_from_owners: bool,
}

/// In the order in which jobs are served. A broken gang holds room that it cannot use.
enum Standing {
    Broken,
    BelowMinimums,
    Whole,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(Gang { derives_from_owners: setup.arguments.boolean("deriveFromOwners", false)? }))
}

basalt_session::plugin!(Gang);

impl basalt_session::Gang for Gang {
    fn derives_from_owners(&self) -> bool {
        self.derives_from_owners
    }
}

impl JobOrder for Gang {
    fn job_rank(&self, model: &Model, job: JobId) -> Option<i64> {
        let standing = match &model.jobs[job] {
            job if job.is_whole() => Standing::Whole,
            job if job.is_broken() => Standing::Broken,
            _ => Standing::BelowMinimums,
        };
        Some(standing as i64)
    }
}
