//! `fairshare`: counts use, holds queues to their budgets and, if the policy lists it, orders by recent use.

mod budgets;
mod charges;
mod order;
mod report;
mod weighing;

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::{Arguments, PolicyError, Text};
use basalt_model::{Change, JobId, Model, QueueId, Resource, Resources, TaskId, fingerprint};
use basalt_session::{
    Admission, Admit, Applicant, Classify, CycleHooks, Enqueue, EventHandler, Horizon, LaneOrder, Outbox, Plugin,
    Remember, Setup, StoreOptions, Verdict,
};
use serde_json::Value;

use self::budgets::{Budgets, is_finishing};
use self::charges::Charges;
use self::order::Unbooked;
use self::weighing::Weighing;
use crate::NAME;
use crate::queue::{lineage, parent};
use crate::usage::Ledger;

const DEFAULT_HALF_LIFE_MINUTES: f64 = 240.0;
const DEFAULT_FLUSH_SECONDS: f64 = 30.0;
const LONGEST_SETTING: Duration = Duration::from_secs(10 * 366 * 24 * 3600);

#[derive(Clone)]
struct FairShare {
    /// Whether the policy lists it. If not, it counts only while some queue has a budget.
    orders: bool,
    weighing: Weighing,
    half_life: Duration,
    store_options: StoreOptions,
    ledger: Ledger,
    /// `None` while nothing is counted.
    charges: Option<Charges>,
    unbooked: Unbooked,
    budgets: Budgets,
    /// Of the queues that have one.
    parents: BTreeMap<Text, Text>,
    /// The most levels below the root.
    depth: usize,
    is_tree_outdated: bool,
    revision: u64,
}

pub(crate) fn build(Setup { arguments, policy, .. }: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let half_life = length(arguments, "fairshare.halfLifeMinutes", DEFAULT_HALF_LIFE_MINUTES, 60.0)?;
    let store_options = StoreOptions {
        namespace: arguments.text("fairshare.stateNamespace")?,
        name: arguments.text("fairshare.stateConfigMap")?,
        flush_interval: Some(length(arguments, "fairshare.flushIntervalSeconds", DEFAULT_FLUSH_SECONDS, 1.0)?),
        is_volatile: !arguments.boolean("fairshare.persistState", true)?,
    };
    let resource = arguments.text("fairshare.resourceKey")?;
    Ok(Box::new(FairShare {
        orders: policy.tiers.iter().flatten().any(|entry| entry.name == NAME),
        weighing: resource.map_or(Weighing::Accelerators, |name| Weighing::Only(Resource::named(&name))),
        half_life,
        store_options,
        ledger: Ledger::new(half_life),
        charges: None,
        unbooked: Unbooked::default(),
        budgets: Budgets::default(),
        parents: BTreeMap::new(),
        depth: 1,
        is_tree_outdated: false,
        revision: 0,
    }))
}

/// An argument that counts units of so many seconds.
fn length(arguments: &Arguments, key: &str, default: f64, unit: f64) -> Result<Duration, PolicyError> {
    let count = arguments.float(key, default)?;
    let length = Duration::try_from_secs_f64(count * unit).ok();
    length
        .filter(|length| (Duration::from_secs(1)..=LONGEST_SETTING).contains(length))
        .ok_or_else(|| arguments.problem(key, format!("{key} must be from a second to ten years, not {count}")))
}

impl FairShare {
    fn read_queue(&mut self, model: &Model, id: QueueId, out: &mut Outbox) {
        let queue = &model.queues[id];
        let known = self.parents.remove(&queue.name);
        self.parents.extend(parent(queue).map(|parent| (queue.name.clone(), parent.into())));
        self.is_tree_outdated |= self.budgets.read(queue, out) || known.as_deref() != parent(queue);
    }

    fn rearrange(&mut self, model: &Model, out: &mut Outbox) {
        let readable = self.budgets.set.iter().filter_map(|(queue, budget)| Some((queue, budget.as_ref().ok()?)));
        self.ledger.rearrange(model, readable);
        self.depth = self.parents.keys().map(|queue| lineage(model, queue).len() - 1).max().unwrap_or(1);
        out.raise(budgets::changed());
    }
}

basalt_session::plugin!(FairShare);

impl EventHandler for FairShare {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match (change, &mut self.charges) {
            (Change::QueueChanged(queue), _) => self.read_queue(model, queue, out),
            (Change::JobChanged(job), Some(charges)) => charges.job_changed(model, job),
            (Change::JobRemoving(job), Some(charges)) => charges.job_removed(job),
            (Change::Placed(task, _) | Change::Unplaced(task, _), Some(charges)) => {
                charges.task_changed(task);
                if self.orders {
                    self.note_placement(model, task, if matches!(change, Change::Placed(..)) { 1 } else { -1 });
                }
            }
            _ => {}
        }
    }
}

impl CycleHooks for FairShare {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        let counts = self.orders || !self.budgets.set.is_empty();
        if !counts && self.charges.is_none() {
            return;
        }
        let mut has_changed = std::mem::take(&mut self.is_tree_outdated);
        if has_changed {
            self.rearrange(model, out);
        }
        if let Some(charges) = self.charges.take_if(|_| !counts) {
            charges.end(model, &mut self.ledger);
        } else {
            let charges = self.charges.get_or_insert_with(|| Charges::of_all(model));
            has_changed |= charges.book(model, &self.weighing, &mut self.ledger);
        }
        self.unbooked = Unbooked::default();
        self.revision += u64::from(has_changed);
        if has_changed || self.budgets.is_due(model.now) {
            self.budgets.check(model, &self.ledger, out);
        }
    }

    /// Use grows while any pod runs, so there is always something new to store.
    fn close(&mut self, _: &Model, _: &mut Outbox) {
        self.revision += u64::from(self.charges.as_ref().is_some_and(|charges| !charges.is_empty()));
    }
}

impl Enqueue for FairShare {
    fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Admission {
        self.budgets.refusal(model, &self.ledger, applicant.job).map_or(Admission::Abstain, Admission::Reject)
    }
}

impl Admit for FairShare {
    fn admit(&self, model: &Model, job: JobId, _: &[TaskId], _: &Resources, _: Horizon) -> Verdict {
        self.budgets.refusal(model, &self.ledger, job).map_or(Verdict::Fits, Verdict::Never)
    }
}

impl Classify for FairShare {
    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        let traits = (self.lane_of(model, job), is_finishing(model, &model.jobs[job]));
        (traits != (None, false)).then(|| fingerprint(traits))
    }
}

impl Remember for FairShare {
    fn revision(&self) -> u64 {
        self.revision
    }

    fn save(&self, _: &Model) -> Value {
        self.ledger.save()
    }

    fn restore(&mut self, _: &Model, saved: &Value, _: &mut Outbox) -> Result<(), String> {
        self.ledger = Ledger::load(saved, self.half_life)?;
        (self.charges, self.is_tree_outdated) = (None, true);
        Ok(())
    }

    fn doubt(&mut self, problem: Option<&str>, out: &mut Outbox) {
        if self.budgets.doubt.as_deref() != problem {
            self.budgets.doubt = problem.map(str::to_owned);
            out.raise(budgets::changed());
        }
    }

    fn store_options(&self) -> StoreOptions {
        self.store_options.clone()
    }
}
