//! All open requests, and the pauses after those that failed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{Notice, Object, ObjectRef, Text, Time, WriteError, format_duration};
use basalt_model::{Job, JobId, Model, Resources};
use basalt_session::Outbox;
use rustc_hash::FxHashMap;

use crate::kinds::CONSUMES_REQUEST;
use crate::manifests::{self, PREFIX, REQUESTED_BY};
use crate::order::{Order, Stage};
use crate::settings::Settings;
use crate::shortfall::{Shortfall, is_short, waiting_minimum};

const FIRST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(1800);
/// How long the API is taken to be absent after it was found to be.
const ABSENCE: Duration = Duration::from_secs(600);
/// Further jobs wait until one of these requests ends.
const MOST_ORDERS: usize = 128;

#[derive(Clone, Default)]
pub(crate) struct Orders {
    pub(crate) open: BTreeMap<JobId, Order>,
    /// How many requests of each job have failed in a row, and when it may make the next.
    setbacks: FxHashMap<JobId, (u32, Time)>,
    /// When jobs may ask again.
    pauses: BTreeSet<Time>,
    /// Set while the last request found no such API.
    pub(crate) absent_until: Option<Time>,
    /// The objects with our label that the watch has shown since the last cycle.
    seen: BTreeSet<ObjectRef>,
    /// The open orders that may have something to do.
    stirred: BTreeSet<JobId>,
    pub(crate) failures: u64,
    pub(crate) revision: u64,
}

/// The autoscaler serves lone pods well by itself, and knows their volumes and devices, which a request leaves out.
fn needs_a_request(model: &Model, job: &Job) -> bool {
    let tasks = waiting_minimum(model, job);
    let is_foreign = |name: &str| !name.starts_with(PREFIX);
    let is_unseen = !job.unmet_resources().fits_in(&tasks.iter().map(|task| task.request()).sum());
    !tasks.iter().any(|task| task.template.annotations.get(CONSUMES_REQUEST).is_some_and(is_foreign))
        && (is_unseen || tasks.len() > 1 && tasks.iter().all(|task| task.claims.is_none()))
}

impl Orders {
    pub(crate) fn has_failed(&self, job: JobId) -> bool {
        self.setbacks.contains_key(&job)
    }

    /// The job lacks room.
    pub(crate) fn consider(&mut self, model: &Model, id: JobId, settings: &Settings) {
        let job = &model.jobs[id];
        let resumes = self.setbacks.get(&id).map(|(_, at)| *at).max(self.absent_until);
        let may_ask = settings.class.is_some()
            && resumes.is_none_or(|at| at <= model.now)
            && self.open.len() < MOST_ORDERS
            && !self.open.contains_key(&id);
        if !(may_ask && is_short(job) && needs_a_request(model, job)) {
            return;
        }
        let Some(shortfall) = Shortfall::of(model, job) else { return };
        let sum = shortfall.sum();
        if settings.maximum.iter().all(|(resource, most)| sum.get(resource) <= *most) {
            self.open.insert(id, Order::new(job, &shortfall, settings, model.now));
            self.stirred.insert(id);
        }
    }

    pub(crate) fn stir(&mut self, job: JobId) {
        if self.open.contains_key(&job) {
            self.stirred.insert(job);
        }
    }

    /// For the other jobs of the job's queue.
    pub(crate) fn on_order(&self, model: &Model, job: JobId) -> Resources {
        let queue = model.jobs[job].spec.queue;
        let others = self.open.iter().filter(|(other, _)| **other != job && model.jobs[**other].spec.queue == queue);
        // Admission counts an admitted job's `minResources` already.
        let uncounted = others.filter(|(other, _)| model.jobs[**other].inqueue().is_zero());
        uncounted.fold(Resources::ZERO, |sum, (_, order)| sum + &Resources::from_list(&order.sum))
    }

    pub(crate) fn hear(&mut self, ticket: u64, result: &Result<Text, WriteError>) {
        if let Some((job, order)) = self.open.iter_mut().find(|(_, order)| order.names.ticket() == ticket) {
            order.hear(result);
            self.stirred.insert(*job);
            self.revision += 1;
        }
    }

    fn owner_of(&mut self, object: &ObjectRef) -> Option<(&JobId, &mut Order)> {
        self.open.iter_mut().find(|(_, order)| order.names.cover(object))
    }

    /// For a request or a template.
    pub(crate) fn object_changed(&mut self, object: &Object, settings: &Settings) {
        let metadata = object.metadata();
        if metadata.labels.get(REQUESTED_BY) == Some(&settings.scheduler) && metadata.name.starts_with(PREFIX) {
            self.seen.insert(object.reference());
        }
    }

    pub(crate) fn object_deleted(&mut self, object: &Object) {
        self.seen.remove(&object.reference());
        if let Some((&job, order)) = self.owner_of(&object.reference()) {
            order.stage = Stage::Failed("was deleted".into());
            self.stirred.insert(job);
        }
    }

    /// Wakes the jobs whose pause is over.
    pub(crate) fn end_pauses(&mut self, now: Time, out: &mut Outbox) {
        if self.pauses.extract_if(..=now, |_| true).count() > 0 {
            out.retry_all();
        }
    }

    /// Returns the orders that have ended.
    pub(crate) fn advance(&mut self, model: &Model, settings: &Settings, out: &mut Outbox) -> Vec<Order> {
        for object in std::mem::take(&mut self.seen) {
            match self.owner_of(&object) {
                Some((&job, _)) => drop(self.stirred.insert(job)),
                // An earlier leader made it, and did not live to store that.
                None => out.write(manifests::deletion(object)),
            }
        }
        self.stirred.extend(self.open.iter().filter(|(_, order)| order.deadline <= model.now).map(|(job, _)| *job));
        let mut ended = Vec::new();
        for id in std::mem::take(&mut self.stirred) {
            let (Some(order), job) = (self.open.get_mut(&id), &model.jobs[id]) else { continue };
            // A driver that runs may never ask for all of its `minResources`.
            let has_started = job.is_whole() && job.counts.waiting == 0 && order.deadline <= model.now;
            if !is_short(job) || has_started {
                self.setbacks.remove(&id);
                ended.extend(self.end(model, id, out));
                continue;
            }
            let before = order.stage.clone();
            order.advance(model, job, settings, out);
            self.revision += u64::from(order.stage != before);
            match order.stage.clone() {
                Stage::Failed(what) => self.note_failure(model, id, &what, out),
                Stage::NotServed => self.pause_all(model, job, out),
                Stage::Requested | Stage::Provisioned => {
                    self.absent_until = None;
                    continue;
                }
                _ => continue,
            }
            ended.extend(self.end(model, id, out));
        }
        ended
    }

    fn note_failure(&mut self, model: &Model, id: JobId, what: &str, out: &mut Outbox) {
        let (failures, resumes) = self.setbacks.entry(id).or_default();
        let pause = FIRST_PAUSE.saturating_mul(1 << (*failures).min(16)).min(LONGEST_PAUSE);
        (*failures, *resumes) = (failures.saturating_add(1), model.now + pause);
        self.pauses.insert(*resumes);
        out.wake_at(*resumes);
        self.failures += 1;
        if let (Some(subject), Some(order)) = (manifests::subject(model, &model.jobs[id]), self.open.get(&id)) {
            let (name, pause) = (&order.names.request, format_duration(pause));
            let message = format!("provisioningrequest \"{name}\" {what}; the job asks again in {pause}");
            out.notice(Notice::warning(subject, "ProvisioningFailed", message));
        }
    }

    fn pause_all(&mut self, model: &Model, job: &Job, out: &mut Outbox) {
        let until = model.now + ABSENCE;
        self.absent_until = Some(until);
        self.pauses.insert(until);
        out.wake_at(until);
        if let Some(subject) = manifests::subject(model, job) {
            let message = "the cluster does not serve ProvisioningRequests, so no nodes were asked for";
            out.notice(Notice::warning(subject, "ProvisioningFailed", message));
        }
    }

    /// The jobs that waited behind the order are tried anew.
    pub(crate) fn end(&mut self, model: &Model, job: JobId, out: &mut Outbox) -> Option<Order> {
        let order = self.open.remove(&job)?;
        self.stirred.remove(&job);
        order.withdraw(model, &model.jobs[job], out);
        self.revision += 1;
        out.retry_all();
        out.wake_at(model.now);
        Some(order)
    }

    pub(crate) fn forget(&mut self, job: JobId) {
        self.setbacks.remove(&job);
    }
}
