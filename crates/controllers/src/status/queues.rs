//! Creates the queues that basalt supplies, opens new ones, and reports what each holds.

use std::time::Duration;

use basalt_api::{self as api, Decision, Lane, Object, Operation, Text, Ticket, Time, Write};
use basalt_model::{Model, Queue, QueueId, Resources};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use super::holdings::Holdings;

const ISSUER: &str = "queues";
const PERIOD: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct QueueController {
    /// It has a pool of nodes, so a queue that holds nothing here may well be used in another pool.
    is_confined: bool,
    holdings: Holdings,
    /// Each queue's UID, and what it was last told that it holds.
    reported: FxHashMap<QueueId, (Text, Resources)>,
    /// The resource version on which each queue's create or change of state has been tried.
    tried: FxHashMap<QueueId, Text>,
    /// The model's queue clock at the last reconcile, and at the last report.
    set_up_as_of: u64,
    reported_as_of: u64,
    not_before: Time,
    retry_at: Option<Time>,
    is_behind: bool,
}

impl QueueController {
    pub fn new(is_confined: bool) -> Self {
        Self { is_confined, ..Self::default() }
    }

    pub fn written(&mut self, ticket: Ticket, succeeded: bool, now: Time) {
        if ticket.issuer == ISSUER && !succeeded {
            self.retry_at.get_or_insert(now + RETRY);
        }
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.is_behind.then_some(self.not_before).into_iter().chain(self.retry_at).min()
    }

    pub fn reconcile(&mut self, model: &Model, decisions: &mut Vec<Decision>) {
        let mut changed = changed_since(model, self.set_up_as_of);
        self.set_up_as_of = model.queue_clock();
        if self.retry_at.take_if(|at| *at <= model.now).is_some() {
            self.tried.clear();
            changed = model.queues.ids().collect();
        }
        self.tried.retain(|id, _| model.queues.get(*id).is_some());
        decisions.extend(changed.into_iter().filter_map(|id| self.set_up(id, &model.queues[id])));
        self.is_behind = model.queue_clock() != self.reported_as_of;
        if self.is_behind && self.not_before <= model.now {
            let before = decisions.len();
            self.report(model, decisions);
            (self.reported_as_of, self.is_behind) = (model.queue_clock(), false);
            if decisions.len() > before {
                self.not_before = model.now + PERIOD;
            }
        }
    }

    fn set_up(&mut self, id: QueueId, queue: &Queue) -> Option<Decision> {
        let object = queue.object.as_ref()?;
        let version = &object.metadata.resource_version;
        let state = match object.status.state.as_str() {
            "" => "Open",
            "Closing" if queue.jobs.is_empty() => "Closed",
            _ => {
                self.tried.remove(&id);
                return None;
            }
        };
        if self.tried.insert(id, version.clone()).as_ref() == Some(version) {
            return None;
        }
        // With no ticket, a create waits in the writer for as long as the CRD is absent.
        let (operation, ticket) = if object.metadata.uid.is_empty() {
            (Operation::Create(Object::Queue(object.clone()).to_value()), None)
        } else {
            let patch = json!({"metadata": {"resourceVersion": version}, "status": {"state": state}});
            (Operation::PatchStatus(patch), Some(Ticket { issuer: ISSUER, number: 0 }))
        };
        Some(Decision::from(Write { target: queue.reference(), operation, lane: Lane::Status, ticket }))
    }

    /// Writes when our own figure changes, and not when another's does, so that two schedulers never take turns.
    fn report(&mut self, model: &Model, decisions: &mut Vec<Decision>) {
        if self.reported.len() > model.queues.len() {
            self.reported.retain(|id, _| model.queues.get(*id).is_some());
        }
        for id in self.holdings.update(model, changed_since(model, self.reported_as_of)) {
            let (queue, allocated) = (&model.queues[id], self.holdings.of(id));
            let Some(object) = queue.object.as_ref().filter(|object| !object.metadata.uid.is_empty()) else { continue };
            let last = match self.reported.insert(id, (object.metadata.uid.clone(), allocated.clone())) {
                Some((uid, last)) if uid == object.metadata.uid => last,
                _ if self.is_confined && allocated.is_zero() => Resources::ZERO,
                _ => Resources::from_list(&object.status.allocated),
            };
            if allocated != last {
                let operation =
                    Operation::PatchStatus(json!({"status": {"allocated": patch(object, &last, &allocated)}}));
                decisions.push(Decision::from(Write {
                    target: queue.reference(),
                    operation,
                    lane: Lane::Status,
                    ticket: None,
                }));
            }
        }
    }
}

fn changed_since(model: &Model, clock: u64) -> Vec<QueueId> {
    let mut changed: Vec<QueueId> = model.queues_changed_since(clock).collect();
    changed.sort_unstable();
    changed
}

/// What is no longer held is removed, but CPU and memory always show, as under Volcano.
fn patch(queue: &api::Queue, last: &Resources, allocated: &Resources) -> Map<String, Value> {
    let gone =
        queue.status.allocated.keys().cloned().chain(last.to_list().into_keys()).map(|name| (name.into(), Value::Null));
    let always = ["cpu", "memory"].map(|name| (name.into(), "0".into()));
    gone.chain(always)
        .chain(allocated.to_list().into_iter().map(|(name, amount)| (name.into(), json!(amount))))
        .collect()
}
