//! `pdb`: a plan holds no eviction that the Eviction API would refuse.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use basalt_api::{Kind, Object, PodDisruptionBudget, PolicyError, Text, Time};
use basalt_model::{Change, Model, Task, TaskId};
use basalt_session::{CycleHooks, EventHandler, EvictionRequest, Outbox, Plugin, Setup, VictimPolicy, Vote};
use rustc_hash::{FxHashMap, FxHashSet};

/// How long an eviction counts if the status never shows it. The disruption controller waits as long for a deletion.
const STATUS_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Default)]
struct Budgets {
    /// By namespace and name.
    all: FxHashMap<Text, BTreeMap<Text, Budget>>,
    /// A pod that starts to leave during a cycle does so by our decision.
    in_cycle: bool,
    /// When the first eviction that took part in one of this cycle's vetoes stops counting.
    first_expiry: Cell<Option<Time>>,
}

#[derive(Clone)]
struct Budget {
    object: Arc<PodDisruptionBudget>,
    /// The victims of the plan under way.
    lifted: FxHashSet<TaskId>,
    /// Our evictions that the status does not show yet, oldest first.
    unshown: Vec<Eviction>,
    /// Some claimant may be waiting for it to allow more.
    vetoed: Cell<bool>,
}

#[derive(Clone)]
struct Eviction {
    name: Text,
    uid: Text,
    expiry: Time,
}

pub(crate) fn build(_: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::<Budgets>::default())
}

impl Budget {
    fn new(object: Arc<PodDisruptionBudget>) -> Self {
        Self { object, lifted: FxHashSet::default(), unshown: Vec::new(), vetoed: Cell::new(false) }
    }

    fn covers(&self, task: &Task) -> bool {
        self.object.spec.selector.as_ref().is_some_and(|selector| selector.matches(task.labels()))
    }

    /// Whether the Eviction API takes a disruption from the budget for a running pod that it covers.
    fn charges_for(&self, task: &Task) -> bool {
        let PodDisruptionBudget { spec, status, .. } = &*self.object;
        let healthy = status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy;
        task.ready || !(healthy || spec.unhealthy_pod_eviction_policy == "AlwaysAllow")
    }

    fn unshown_at(&self, now: Time) -> impl Iterator<Item = &Eviction> {
        self.unshown.iter().filter(move |eviction| eviction.expiry > now)
    }

    fn remaining(&self, now: Time) -> usize {
        let PodDisruptionBudget { metadata, status, .. } = &*self.object;
        if status.observed_generation < metadata.generation {
            return 0;
        }
        let allowed = usize::try_from(status.disruptions_allowed).unwrap_or(0);
        allowed.saturating_sub(self.lifted.len() + self.unshown_at(now).count())
    }

    /// A status shows an eviction by naming the pod, or by having changed since the pod went.
    fn update(&mut self, model: &Model, object: &Arc<PodDisruptionBudget>) {
        let recounted = object.status != self.object.status;
        self.unshown.retain(|eviction| {
            let task = model.task_named(&object.metadata.namespace, &eviction.name);
            let gone = task.is_none_or(|task| model.tasks[task].uid != eviction.uid);
            !(object.status.disrupted_pods.contains_key(&eviction.name) || (gone && recounted))
        });
        self.object = object.clone();
    }
}

/// The Eviction API lets every other pod go without a look at its budgets.
fn is_guarded(task: &Task) -> bool {
    task.is_bound() && task.running && task.leaving.is_none()
}

fn may_be_under_unread_budget(model: &Model, task: &Task) -> bool {
    let mut undecodable = model.objects.undecodable(Kind::PodDisruptionBudget);
    model.objects.unlistable(Kind::PodDisruptionBudget).is_some()
        || undecodable.any(|(budget, _)| budget.namespace == *task.namespace())
}

impl Budgets {
    fn covering<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Budget> {
        self.all.get(task.namespace()).into_iter().flat_map(BTreeMap::values).filter(|budget| budget.covers(task))
    }

    fn covering_mut<'a>(&'a mut self, task: &'a Task) -> impl Iterator<Item = &'a mut Budget> {
        let in_namespace = self.all.get_mut(task.namespace()).into_iter().flat_map(BTreeMap::values_mut);
        in_namespace.filter(|budget| budget.covers(task))
    }

    fn placed(&mut self, model: &Model, id: TaskId) {
        let (task, in_cycle) = (&model.tasks[id], self.in_cycle);
        for budget in self.covering_mut(task) {
            let was_victim = budget.lifted.remove(&id);
            if task.leaving.is_none() {
                // If it was evicted, that failed.
                budget.unshown.retain(|eviction| eviction.uid != task.uid);
            } else if was_victim && in_cycle {
                budget.unshown.retain(|eviction| eviction.expiry > model.now);
                let (name, uid) = (task.name.clone(), task.uid.clone());
                budget.unshown.push(Eviction { name, uid, expiry: model.now + STATUS_PATIENCE });
            }
        }
    }

    /// These return whether a veto of the budget may no longer hold.
    fn apply(&mut self, model: &Model, object: &Arc<PodDisruptionBudget>) -> bool {
        let in_namespace = self.all.entry(object.metadata.namespace.clone()).or_default();
        let budget = in_namespace.entry(object.metadata.name.clone()).or_insert_with(|| Budget::new(object.clone()));
        let changed = (&budget.object.spec, &budget.object.status) != (&object.spec, &object.status);
        budget.update(model, object);
        changed && budget.vetoed.take()
    }

    fn remove(&mut self, PodDisruptionBudget { metadata, .. }: &PodDisruptionBudget) -> bool {
        let Some(in_namespace) = self.all.get_mut(&metadata.namespace) else { return false };
        let removed = in_namespace.remove(&metadata.name);
        if in_namespace.is_empty() {
            self.all.remove(&metadata.namespace);
        }
        removed.is_some_and(|budget| budget.vetoed.get())
    }

    fn note_veto(&self, budget: &Budget, now: Time) {
        budget.vetoed.set(true);
        let expiry = budget.unshown_at(now).next().map(|eviction| eviction.expiry);
        self.first_expiry.set(self.first_expiry.get().into_iter().chain(expiry).min());
    }
}

fn as_budget(object: Option<&Object>) -> Option<&Arc<PodDisruptionBudget>> {
    match object? {
        Object::PodDisruptionBudget(budget) => Some(budget),
        _ => None,
    }
}

basalt_session::plugin!(Budgets);

impl VictimPolicy for Budgets {
    fn budget_of(&self, model: &Model, victim: TaskId) -> Option<Text> {
        let task = &model.tasks[victim];
        self.covering(task).next().filter(|_| task.running).map(|budget| budget.object.metadata.name.clone())
    }

    fn needs_eviction_api(&self) -> bool {
        true
    }

    fn vote(&self, model: &Model, _: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        let mut charged: FxHashMap<(&Text, &Text), usize> = FxHashMap::default();
        for task in victims.iter().map(|victim| &model.tasks[*victim]).filter(|task| is_guarded(task)) {
            if may_be_under_unread_budget(model, task) {
                return Vote::Veto("may be under a disruption budget that basalt cannot read");
            }
            let mut covering = self.covering(task);
            let Some(budget) = covering.next() else { continue };
            if covering.next().is_some() {
                for budget in self.covering(task) {
                    budget.vetoed.set(true);
                }
                return Vote::Veto("are under more than one disruption budget");
            }
            if budget.charges_for(task) {
                let count = charged.entry((task.namespace(), &budget.object.metadata.name)).or_default();
                *count += 1;
                if *count > budget.remaining(model.now) {
                    self.note_veto(budget, model.now);
                    return Vote::Veto("are protected by a disruption budget");
                }
            }
        }
        Vote::Abstain
    }
}

impl EventHandler for Budgets {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::Unplaced(id, _) if is_guarded(&model.tasks[id]) => {
                let task = &model.tasks[id];
                for budget in self.covering_mut(task).filter(|budget| budget.charges_for(task)) {
                    budget.lifted.insert(id);
                }
            }
            Change::Placed(id, _) if model.tasks[id].is_bound() => self.placed(model, id),
            Change::TaskRemoving(id) if model.tasks[id].is_bound() => {
                for budget in self.covering_mut(&model.tasks[id]) {
                    budget.lifted.remove(&id);
                }
            }
            Change::Doubt(Kind::PodDisruptionBudget) => out.wake_at(model.now),
            Change::Object { old, new } => {
                let (old, new) = (as_budget(old), as_budget(new));
                let gone = old.filter(|old| new.is_none_or(|new| new.metadata.uid != old.metadata.uid));
                let lifted_by_removal = gone.is_some_and(|old| self.remove(old));
                let lifted_by_change = new.is_some_and(|new| self.apply(model, new));
                if lifted_by_removal || lifted_by_change {
                    out.wake_at(model.now);
                }
            }
            _ => {}
        }
    }
}

impl CycleHooks for Budgets {
    fn open(&mut self, _: &Model, _: &mut Outbox) {
        self.in_cycle = true;
    }

    fn close(&mut self, _: &Model, out: &mut Outbox) {
        self.in_cycle = false;
        if let Some(expiry) = self.first_expiry.take() {
            out.wake_at(expiry);
        }
    }
}
