//! Asks the cluster autoscaler for a whole job's room, and holds the new nodes for that job.

mod held_nodes;
mod kinds;
mod manifests;
mod order;
mod orders;
mod settings;
mod shortfall;
mod storage;

use basalt_api::{Kind, Right, Sample, Text, Ticket, Time, WriteError};
use basalt_model::{Change, JobId, Model, Resources, TaskId};
use basalt_session::{
    Applicant, Classify, CycleHooks, EventHandler, Grow, Horizon, Lack, Outbox, OutcomeHandler, PreFilter, Probes,
    Registration, Report, Verdict,
};
use rustc_hash::FxHashMap;

use crate::held_nodes::{HeldNodes, NotHeld};
pub use crate::kinds::*;
use crate::order::Stage;
use crate::orders::Orders;
use crate::settings::Settings;

const NAME: &str = "autoscaler";

pub const PLUGINS: &[Registration] = &[Registration {
    configured_by: Some(("enqueue", settings::SWITCHES)),
    reads: &[PROVISIONING_REQUEST, POD_TEMPLATE],
    writes: &[
        Right::to("create", PROVISIONING_REQUEST),
        Right::to("delete", PROVISIONING_REQUEST),
        Right::to("create", POD_TEMPLATE),
        Right::to("delete", POD_TEMPLATE),
        Right::to("patch", Kind::Pod),
    ],
    annotations: &[CONSUMES_REQUEST],
    ..Registration::new(&[NAME], |setup| {
        let (orders, held, lacking_since) = Default::default();
        Ok(Box::new(Autoscaler { settings: Settings::read(setup)?, orders, held, lacking_since }))
    })
}];

#[derive(Clone)]
struct Autoscaler {
    settings: Settings,
    orders: Orders,
    held: HeldNodes,
    /// Since when each job has waited for new nodes in place of evicting.
    lacking_since: FxHashMap<JobId, Time>,
}

basalt_session::plugin!(Autoscaler);

impl Autoscaler {
    fn cancel(&mut self, model: &Model, job: JobId, out: &mut Outbox) {
        if let Some(order) = self.orders.end(model, job, out) {
            self.held.release(model, &order, out);
        }
    }

    /// Whether the stated maximum holds the applicant beside all that runs or was admitted.
    fn could_grow_to_hold(&self, model: &Model, applicant: &Applicant<'_>) -> bool {
        let mut room = model.total.clone();
        for (resource, most) in &self.settings.maximum {
            room.set(resource, *most);
        }
        for queue in model.queues.values() {
            room -= &queue.allocated;
        }
        for (_, job) in model.jobs.iter().filter(|(id, job)| *id != applicant.job && job.is_admitted()) {
            if !job.is_finished() {
                room -= &job.unmet_resources();
            }
        }
        let is_stated = |resource| self.settings.maximum.iter().any(|(stated, _)| stated == resource);
        // Nodes bring CPU, memory and pod slots with them. An extended resource must be stated, or be there.
        applicant.need.shortages(&room).all(|short| !is_stated(short) && !short.name().contains('/'))
    }
}

impl Grow for Autoscaler {
    fn waits(&mut self, model: &Model, job: JobId, lack: Lack, out: &mut Outbox) {
        if lack == Lack::Other {
            self.lacking_since.remove(&job);
            let is_bought = self.orders.open.get(&job).is_some_and(|order| order.stage == Stage::Provisioned);
            if !is_bought && model.jobs[job].counts.placed() == 0 {
                self.cancel(model, job, out);
            }
            return;
        }
        if !self.settings.grow_before_evicting.is_zero() {
            let since = *self.lacking_since.entry(job).or_insert(model.now);
            if since == model.now {
                out.wake_at(since + self.settings.grow_before_evicting);
            }
        }
        if lack == Lack::Room {
            self.orders.consider(model, job, &self.settings);
        }
    }

    fn on_order(&self, model: &Model, job: JobId) -> Resources {
        self.orders.on_order(model, job)
    }

    fn expects_room(&self, model: &Model, applicant: &Applicant<'_>) -> bool {
        if let Some(order) = self.orders.open.get(&applicant.job).filter(|order| order.is_placed()) {
            return order.stage == Stage::Provisioned;
        }
        let can_ask = self.settings.class.is_some() && self.orders.absent_until.is_none();
        !can_ask && !self.settings.maximum.is_empty() && self.could_grow_to_hold(model, applicant)
    }

    fn may_evict(&self, model: &Model, job: JobId) -> bool {
        self.orders.has_failed(job)
            || self.lacking_since.get(&job).is_none_or(|since| *since + self.settings.grow_before_evicting <= model.now)
    }
}

impl EventHandler for Autoscaler {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::Placed(task, _) => {
                if let Some(job) = model.tasks[task].job {
                    self.orders.stir(job);
                }
            }
            Change::JobChanged(job) => {
                self.orders.stir(job);
                if model.jobs[job].counts.waiting == 0 && model.jobs[job].counts.bound > 0 {
                    self.lacking_since.remove(&job);
                }
            }
            // A job that waits to be admitted does not wake when its limit falls.
            Change::QueueChanged(queue)
                if self.orders.open.keys().any(|job| model.jobs[*job].spec.queue == Some(queue)) =>
            {
                out.retry_all();
            }
            Change::JobRemoving(job) => {
                self.cancel(model, job, out);
                self.orders.forget(job);
                self.lacking_since.remove(&job);
            }
            Change::NodeChanged { node, before } if before.exists => self.held.node_changed(&model.nodes[node]),
            Change::NodeChanged { node, .. } => self.held.node_registered(&model.nodes[node], &self.orders.open),
            Change::Object { new: Some(new), .. } if [PROVISIONING_REQUEST, POD_TEMPLATE].contains(&new.kind()) => {
                self.orders.object_changed(new, &self.settings);
            }
            Change::Object { old: Some(old), .. } if [PROVISIONING_REQUEST, POD_TEMPLATE].contains(&old.kind()) => {
                self.orders.object_deleted(old);
            }
            _ => {}
        }
    }
}

impl CycleHooks for Autoscaler {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        self.orders.end_pauses(model.now, out);
        if self.held.assign(model, &mut self.orders.open, out) {
            self.orders.revision += 1;
        }
    }

    fn close(&mut self, model: &Model, out: &mut Outbox) {
        for order in self.orders.advance(model, &self.settings, out) {
            self.held.release(model, &order, out);
        }
    }
}

impl OutcomeHandler for Autoscaler {
    fn written(&mut self, _: &Model, ticket: Ticket, result: &Result<Text, WriteError>, _: &mut Outbox) {
        if ticket.issuer == NAME {
            self.orders.hear(ticket.number, result);
        }
    }
}

impl PreFilter for Autoscaler {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, _: Horizon, probes: &mut Probes<'a>) -> Verdict {
        if let Some(job) = model.tasks[task].job.filter(|_| self.held.len() > 0) {
            let own = self.orders.open.contains_key(&job).then_some(job);
            probes.add(NotHeld { model, held: &self.held, own, priority: model.jobs[job].spec.priority });
        }
        Verdict::Fits
    }
}

impl Classify for Autoscaler {
    fn class_of_job(&self, _: &Model, job: JobId) -> Option<u64> {
        self.orders.open.get(&job).map(|order| order.names.ticket())
    }
}

impl Report for Autoscaler {
    fn samples(&self, _: &Model, samples: &mut Vec<Sample>) {
        let figures = [
            ("basalt_provisioning_requests", "Open ProvisioningRequests.", self.orders.open.len() as f64),
            ("basalt_provisioned_nodes_held", "New nodes that are held for their jobs.", self.held.len() as f64),
            ("basalt_provisioning_failures_total", "Requests that failed or expired.", self.orders.failures as f64),
        ];
        samples.extend(figures.map(|(name, help, value)| Sample { name, help, labels: Vec::new(), value }));
    }
}
