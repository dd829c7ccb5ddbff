//! Admits jobs until their minimums pass the cluster's size by some factor.

use basalt_api::PolicyError;
use basalt_model::{Change, JobId, Model, Resource, Resources, TaskId};
use basalt_session::{
    Admission, Applicant, Classify, CycleHooks, Enqueue, EventHandler, Limit, Outbox, Plugin, Reason, Setup,
};
use basalt_shares::{Watches, applicant_class, counted, is_left_to_nodes};
use rustc_hash::FxHashMap;

pub(crate) const NAME: &str = "overcommit";
const DEFAULT_FACTOR: f64 = 1.2;
const MILLION: i128 = 1_000_000;

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let factor = setup.arguments.float("overcommit-factor", DEFAULT_FACTOR)?;
    let factor = if factor < 1.0 { DEFAULT_FACTOR } else { factor };
    let millionths = (factor * MILLION as f64).round() as i128;
    Ok(Box::new(Overcommit {
        millionths,
        used: Resources::ZERO,
        promised: Resources::ZERO,
        promises: FxHashMap::default(),
        watches: Watches::new(NAME, "Admission"),
    }))
}

#[derive(Clone)]
struct Overcommit {
    millionths: i128,
    /// By our tasks that stay. The total leaves out what other schedulers' hold.
    used: Resources,
    /// What admitted jobs still lack of their `minResources`, in all and by job.
    promised: Resources,
    promises: FxHashMap<JobId, Resources>,
    watches: Watches<Gauge, ()>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Gauge {
    Room(Resource),
    /// It reads zero when nothing is promised, and less otherwise.
    Promises(Resource),
}

impl Overcommit {
    fn limit(&self, model: &Model, resource: &Resource) -> i128 {
        model.total.get(resource).saturating_mul(self.millionths) / MILLION
    }

    fn count(&mut self, model: &Model, task: TaskId, sign: i8) {
        let task = &model.tasks[task];
        if task.leaving.is_none() && task.job.is_some() {
            self.used.shift(task.charge(), sign);
        }
        if let Some(job) = task.job.filter(|job| model.jobs[*job].spec.min_resources.is_some()) {
            self.count_promise(model, job);
        }
    }

    fn count_promise(&mut self, model: &Model, job: JobId) {
        if let Some(old) = self.promises.remove(&job) {
            self.promised -= &old;
        }
        let new = model.jobs[job].inqueue();
        if !new.is_zero() {
            self.promised += &new;
            self.promises.insert(job, new);
        }
    }

    fn review(&self, model: &Model, out: &mut Outbox) {
        self.watches.review(&(), out, |gauge| match gauge {
            _ if model.jobs.is_empty() => None,
            Gauge::Room(resource) => {
                Some(self.limit(model, resource) - self.used.get(resource) - self.promised.get(resource))
            }
            Gauge::Promises(resource) => Some(-self.promised.get(resource)),
        });
    }
}

basalt_session::plugin!(Overcommit);

impl EventHandler for Overcommit {
    fn observe(&mut self, model: &Model, change: Change<'_>, _: &mut Outbox) {
        match change {
            Change::Placed(task, _) => self.count(model, task, 1),
            Change::Unplaced(task, _) => self.count(model, task, -1),
            Change::JobChanged(job) | Change::AdmissionChanged(job) => self.count_promise(model, job),
            _ => {}
        }
    }
}

impl CycleHooks for Overcommit {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        self.review(model, out);
    }
}

impl Enqueue for Overcommit {
    fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Admission {
        let left_to_nodes = is_left_to_nodes(model, &model.jobs[applicant.job]);
        for (resource, asked) in counted(applicant.need) {
            let (promised, credit) = (self.promised.get(resource), applicant.credit.get(resource));
            if left_to_nodes && promised == 0 {
                continue;
            }
            let (used, limit) = (self.used.get(resource) + promised - credit, self.limit(model, resource));
            if used + asked > limit {
                let bound = "overcommit limit";
                let mut reason =
                    Reason::limit(NAME, Limit { owner: None, bound, resource: resource.clone(), used, asked, limit })
                        .woken_by(self.watches.until((), Gauge::Room(resource.clone()), asked - credit));
                if left_to_nodes {
                    reason = reason.woken_by(self.watches.until((), Gauge::Promises(resource.clone()), 0));
                }
                return Admission::Reject(reason);
            }
        }
        Admission::Permit
    }
}

impl Classify for Overcommit {
    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        applicant_class(&model.jobs[job])
    }
}
