//! `sla`: jobs go in the order of their deadlines, and an overdue one is admitted and gets a reservation.

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::{Notice, PolicyError, Time, parse_duration};
use basalt_model::{Change, Job, JobId, Model};
use basalt_session::{
    Admission, Applicant, Classify, CycleHooks, Enqueue, EventHandler, JobOrder, Outbox, Plugin, Reserve, Setup,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::reservation::DEFAULT_LIMITS;

pub(crate) const KEY: &str = "sla-waiting-time";
pub(crate) const PREFIXED_KEY: &str = "volcano.sh/sla-waiting-time";

#[derive(Clone, Default)]
struct Sla {
    default_wait: Option<Duration>,
    /// The least that a job may ask for. Without it, a tenant passes everybody by asking for a second.
    shortest_wait: Duration,
    /// The deadlines that may yet change an admission.
    upcoming: BTreeSet<(Time, JobId)>,
    deadlines: FxHashMap<JobId, Time>,
    warned: FxHashSet<JobId>,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let wait = setup.arguments.duration(KEY, Duration::ZERO)?;
    let shortest_wait = setup.arguments.duration("sla-shortest-waiting-time", Duration::ZERO)?;
    Ok(Box::new(Sla { default_wait: Some(wait).filter(|wait| !wait.is_zero()), shortest_wait, ..Sla::default() }))
}

fn annotation(job: &Job) -> Option<&str> {
    [KEY, PREFIXED_KEY].into_iter().find_map(|key| job.spec.annotations.get(key))
}

fn awaits_admission(job: &Job) -> bool {
    !job.is_admitted() && job.counts.standing() == 0
}

impl Sla {
    /// As in Volcano, a time of zero is no time at all.
    fn waiting_time(&self, job: &Job) -> Option<Duration> {
        let own = annotation(job).and_then(|text| parse_duration(text).ok());
        own.filter(|wait| !wait.is_zero()).map(|wait| wait.max(self.shortest_wait)).or(self.default_wait)
    }

    fn deadline(&self, job: &Job) -> Option<Time> {
        Some(job.spec.created + self.waiting_time(job)?)
    }

    fn is_overdue(&self, model: &Model, job: JobId) -> bool {
        self.deadline(&model.jobs[job]).is_some_and(|deadline| deadline <= model.now)
    }

    fn watch(&mut self, job: JobId, deadline: Option<Time>) {
        if let Some(old) = self.deadlines.remove(&job) {
            self.upcoming.remove(&(old, job));
        }
        if let Some(deadline) = deadline {
            self.deadlines.insert(job, deadline);
            self.upcoming.insert((deadline, job));
        }
    }

    fn warn_once(&mut self, id: JobId, job: &Job, out: &mut Outbox) {
        match annotation(job).map(parse_duration).and_then(Result::err).zip(job.reference()) {
            Some((error, group)) if self.warned.insert(id) => {
                out.notice(Notice::warning(group, "InvalidAnnotation", format!("{KEY} is ignored: {error}")));
            }
            Some(_) => {}
            None => _ = self.warned.remove(&id),
        }
    }
}

basalt_session::plugin!(Sla);

impl Reserve for Sla {
    fn limits(&self) -> basalt_session::ReservationLimits {
        DEFAULT_LIMITS
    }

    fn patience(&self, model: &Model, job: JobId) -> Option<Duration> {
        self.waiting_time(&model.jobs[job])
    }
}

impl EventHandler for Sla {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::JobChanged(id) => {
                let job = &model.jobs[id];
                self.watch(id, self.deadline(job).filter(|deadline| *deadline > model.now));
                self.warn_once(id, job, out);
            }
            Change::JobRemoving(id) => {
                self.watch(id, None);
                self.warned.remove(&id);
            }
            _ => {}
        }
    }
}

impl CycleHooks for Sla {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        while let Some(&(_, job)) = self.upcoming.first().filter(|(deadline, _)| *deadline <= model.now) {
            self.watch(job, None);
            if awaits_admission(&model.jobs[job]) {
                out.retry_all();
            }
        }
    }

    fn close(&mut self, model: &Model, out: &mut Outbox) {
        while let Some(&(deadline, job)) = self.upcoming.first() {
            if awaits_admission(&model.jobs[job]) {
                return out.wake_at(deadline);
            }
            self.watch(job, None);
        }
    }
}

impl JobOrder for Sla {
    fn job_rank(&self, model: &Model, job: JobId) -> Option<i64> {
        Some(self.deadline(&model.jobs[job]).map_or(i64::MAX, |deadline| deadline.millis()))
    }
}

impl Enqueue for Sla {
    fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Admission {
        if self.is_overdue(model, applicant.job) { Admission::Permit } else { Admission::Abstain }
    }
}

impl Classify for Sla {
    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        self.is_overdue(model, job).then_some(1)
    }
}
