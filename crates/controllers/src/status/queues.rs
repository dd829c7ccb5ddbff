//! Creates the queues that basalt supplies, opens new ones, and reports what each holds.

use std::time::Duration;

use basalt_api::{self as api, Decision, Lane, Object, Operation, Text, Ticket, Time, Write};
use basalt_model::{Model, Queue, QueueId, Resources};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

const ISSUER: &str = "queues";
const PERIOD: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct QueueController {
    /// It has a pool of nodes, so a queue that holds nothing here may well be used in another pool.
    is_confined: bool,
    /// What each queue was last told that it holds, by UID.
    reported: FxHashMap<Text, Resources>,
    /// The resource version on which each queue's create or change of state has been tried.
    tried: FxHashMap<Text, Text>,
    seen: u64,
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
        if self.retry_at.take_if(|at| *at <= model.now).is_some() {
            self.tried.clear();
        }
        self.tried.retain(|name, _| model.queue_named(name).is_some());
        decisions.extend(model.queues.values().filter_map(|queue| self.set_up(queue)));
        let versions =
            model.queues.values().fold(0, |sum: u64, queue| sum.wrapping_mul(31).wrapping_add(queue.version));
        self.is_behind = versions != self.seen;
        if self.is_behind && self.not_before <= model.now {
            let before = decisions.len();
            self.report(model, decisions);
            (self.seen, self.is_behind) = (versions, false);
            if decisions.len() > before {
                self.not_before = model.now + PERIOD;
            }
        }
    }

    fn set_up(&mut self, queue: &Queue) -> Option<Decision> {
        let object = queue.object.as_ref()?;
        let version = &object.metadata.resource_version;
        let state = match object.status.state.as_str() {
            "" => "Open",
            "Closing" if queue.jobs.is_empty() => "Closed",
            _ => {
                self.tried.remove(&queue.name);
                return None;
            }
        };
        if self.tried.insert(queue.name.clone(), version.clone()).as_ref() == Some(version) {
            return None;
        }
        // With no ticket, a create waits in the writer for as long as the CRD is absent.
        let (operation, ticket) = if object.metadata.uid.is_empty() {
            (Operation::Create(Object::Queue(object.clone()).to_value()), None)
        } else {
            let patch = json!({"metadata": {"resourceVersion": version}, "status": {"state": state}});
            (Operation::PatchStatus(patch), Some(Ticket { issuer: ISSUER, number: 0 }))
        };
        Some(Decision::Write(Write { target: queue.reference(), operation, lane: Lane::Status, ticket }))
    }

    /// Writes when our own figure changes, and not when another's does, so that two schedulers never take turns.
    fn report(&mut self, model: &Model, decisions: &mut Vec<Decision>) {
        let mut sums: FxHashMap<QueueId, Resources> = FxHashMap::default();
        for (id, queue) in model.queues.iter().filter(|(_, queue)| !queue.allocated.is_zero()) {
            let mut line = vec![id];
            while let Some(parent) =
                line.last().and_then(|child| parent(model, *child)).filter(|parent| !line.contains(parent))
            {
                line.push(parent);
            }
            for ancestor in line {
                *sums.entry(ancestor).or_default() += &queue.allocated;
            }
        }
        let mut reported = FxHashMap::default();
        for (id, queue) in model.queues.iter() {
            let Some(object) = queue.object.as_ref().filter(|object| !object.metadata.uid.is_empty()) else { continue };
            let allocated = sums.remove(&id).unwrap_or_default();
            let is_anothers = self.is_confined && allocated.is_zero();
            let stored = || if is_anothers { Resources::ZERO } else { Resources::from_list(&object.status.allocated) };
            let last = self.reported.remove(&object.metadata.uid).unwrap_or_else(stored);
            if allocated != last {
                let operation =
                    Operation::PatchStatus(json!({"status": {"allocated": patch(object, &last, &allocated)}}));
                decisions.push(Decision::Write(Write {
                    target: queue.reference(),
                    operation,
                    lane: Lane::Status,
                    ticket: None,
                }));
            }
            reported.insert(object.metadata.uid.clone(), allocated);
        }
        self.reported = reported;
    }
}

fn parent(model: &Model, queue: QueueId) -> Option<QueueId> {
    let name = &model.queues[queue].object.as_ref()?.spec.parent;
    model.queue_named(if name.is_empty() { "root" } else { name })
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
