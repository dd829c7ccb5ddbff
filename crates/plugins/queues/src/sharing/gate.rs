//! The queue-allocation gate, which hides a pod from autoscalers until its queue has room for it.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Kind, Lane, Operation, Right, Write};
use basalt_model::{Change, Job, JobId, Model, Resources, Task, TaskId};
use basalt_session::{Applicant, ConfiguredNeeds, Outbox, Setup};
use basalt_shares::{ANY_CLASS, At, Place, Reclaim, USED};
use serde_json::json;

use super::Sharing;

/// The name of the gate, and of the annotation by which a pod asks for it.
pub(crate) const GATE: &str = "scheduling.volcano.sh/queue-allocation-gate";
const FEATURE: &str = "SchedulingGatesQueueAdmission";
/// How many jobs of a queue that do not fit are looked past for one that does.
const MOST_MISSES: usize = 256;

#[derive(Clone)]
pub(super) struct Gates {
    can_preempt: bool,
    /// By queue, the jobs that had gated pods when they last changed.
    lines: BTreeMap<At, BTreeSet<Place>>,
    /// The pods whose gate is open or opening, and that have no node yet. Their queue's room is theirs.
    passed: BTreeSet<TaskId>,
}

impl Gates {
    pub(super) fn new(setup: &Setup<'_>) -> Option<Self> {
        let can_preempt = setup.policy.actions.iter().any(|it| matches!(it.name.as_str(), "preempt" | "gangpreempt"));
        let is_on = setup.settings.feature_gates.iter().any(|feature| feature == FEATURE);
        is_on.then(|| Self { can_preempt, lines: BTreeMap::new(), passed: BTreeSet::new() })
    }

    /// The job's next pods to pass together: all that its minimums lack, or else one.
    fn units(&self, model: &Model, job: &Job) -> Vec<Vec<TaskId>> {
        let (opening, mut gated): (Vec<TaskId>, Vec<TaskId>) = job
            .tasks
            .iter()
            .filter(|task| awaits_only_us(&model.tasks[**task]))
            .partition(|it| self.passed.contains(it));
        gated.sort_by_key(|task| (model.tasks[*task].created, &model.tasks[*task].name));
        let present = (job.counts.standing() + job.counts.waiting) as usize + opening.len();
        let short = (job.spec.min_member as usize).saturating_sub(present);
        let has_parts = !job.spec.min_roles.is_empty() || !job.spec.sub_groups.is_empty();
        let missing = if has_parts && !job.is_whole() { gated.len().max(short) } else { short };
        let Some((minimum, further)) = gated.split_at_checked(missing.max(1)) else { return Vec::new() };
        std::iter::once(minimum).chain(further.chunks(1)).map(<[TaskId]>::to_vec).collect()
    }
}

fn asks_for_gate(task: &Task) -> bool {
    task.template.annotations.get(GATE) == Some("true")
}

fn awaits_only_us(task: &Task) -> bool {
    asks_for_gate(task) && task.template.gates == [GATE] && task.leaving.is_none() && !task.is_finished()
}

impl ConfiguredNeeds for Sharing {
    fn rights(&self) -> Vec<Right> {
        self.gates.iter().map(|_| Right::to("patch", Kind::Pod)).collect()
    }
}

impl Sharing {
    pub(super) fn note_gates(&mut self, model: &Model, change: Change<'_>) {
        let Some(gates) = &mut self.gates else { return };
        match change {
            Change::TaskAdded(id) if asks_for_gate(&model.tasks[id]) && model.tasks[id].is_waiting() => {
                gates.passed.insert(id);
            }
            Change::JobChanged(id) if model.jobs[id].counts.gated > 0 => {
                if let Some(at) = model.jobs[id].spec.queue.and_then(|queue| self.tree.account(queue)) {
                    gates.lines.entry(at).or_default().insert(Place::of(id, &model.jobs[id]));
                    self.ledger.mark(at);
                }
            }
            _ => {}
        }
    }

    pub(super) fn open_gates(&mut self, model: &Model, changed: &[At], out: &mut Outbox) {
        let Some(mut gates) = self.gates.take_if(|_| !changed.is_empty()) else { return };
        gates.passed.retain(|task| model.tasks.get(*task).is_some_and(|task| !task.is_bound() && !task.is_finished()));
        let mut taken: BTreeMap<At, Resources> = BTreeMap::new();
        for id in &gates.passed {
            // A pod that cannot start gives its room up.
            if model.tasks[*id].template.gated || model.tasks[*id].is_demand() {
                self.take_room(model, *id, &mut taken);
            }
        }
        let changed: BTreeSet<&At> = changed.iter().collect();
        let mut lines = std::mem::take(&mut gates.lines);
        for (leaf, line) in &mut lines {
            let is_limited = |at: At| !self.ledger.accounts[at].terms.limit.is_empty();
            if self.ledger.path(*leaf).any(|at| changed.contains(&at) && (at == *leaf || is_limited(at))) {
                self.serve_line(model, (*leaf, line), &mut gates, &mut taken, out);
            }
        }
        lines.retain(|_, line| !line.is_empty());
        self.gates = Some(Gates { lines, ..gates });
    }

    fn serve_line(
        &self,
        model: &Model,
        (leaf, line): (At, &mut BTreeSet<Place>),
        gates: &mut Gates,
        taken: &mut BTreeMap<At, Resources>,
        out: &mut Outbox,
    ) {
        let (mut misses, mut stale) = (0, Vec::new());
        for place in line.iter() {
            let job =
                model.jobs.get(place.job).filter(|job| job.counts.gated > 0 && Place::of(place.job, job) == *place);
            let Some(job) = job.filter(|_| self.account_of(model, place.job) == Some(leaf)) else {
                stale.push(*place);
                continue;
            };
            for unit in gates.units(model, job) {
                let need: Resources = unit.iter().map(|task| model.tasks[*task].charge()).sum();
                if !self.has_room(model, (leaf, place.job), &need, gates, taken) {
                    misses += 1;
                    break;
                }
                for task in unit {
                    self.take_room(model, task, taken);
                    gates.passed.insert(task);
                    out.write(removal(&model.tasks[task]));
                }
            }
            if misses == MOST_MISSES {
                break;
            }
        }
        for place in stale {
            line.remove(&place);
        }
    }

    fn take_room(&self, model: &Model, task: TaskId, taken: &mut BTreeMap<At, Resources>) {
        for at in self.ledger.account_of(task).into_iter().flat_map(|leaf| self.ledger.path(leaf)) {
            *taken.entry(at).or_default() += model.tasks[task].charge();
        }
    }

    /// Room that the job could preempt or reclaim counts as free.
    fn has_room(
        &self,
        model: &Model,
        (leaf, job): (At, JobId),
        need: &Resources,
        gates: &Gates,
        taken: &BTreeMap<At, Resources>,
    ) -> bool {
        let with_passed = |at: At| taken.get(&at).map_or(need.clone(), |taken| taken.clone() + need);
        let fits = |at: At, credit: &Resources| {
            let (account, asked) = (&self.ledger.accounts[at], with_passed(at));
            account.terms.limit.iter().filter(|(resource, _)| need.get(resource) > 0).all(|(resource, limit)| {
                account.branch.amount(USED, ANY_CLASS, resource) - credit.get(resource) + asked.get(resource) <= limit
            })
        };
        let could_reclaim = || {
            let applicant = Applicant { job, need: &with_passed(leaf), credit: &Resources::ZERO };
            self.reclaim_for(model, &applicant) == Reclaim::Possible
        };
        let is_open = model.jobs[job].spec.queue.is_some_and(|queue| model.queues[queue].is_open());
        is_open
            && self.ledger.accounts[leaf].terms.obstacle.is_none()
            && self.ledger.path(leaf).all(|at| {
                fits(at, &Resources::ZERO)
                    || gates.can_preempt && fits(at, &preemptable(model, &model.jobs[job]))
                    || at != leaf && could_reclaim()
            })
    }
}

/// What the jobs of lower priority in the job's queue hold.
fn preemptable(model: &Model, job: &Job) -> Resources {
    let queue = job.spec.queue.map(|queue| &model.queues[queue]).filter(|_| job.spec.may_preempt);
    let has_lower = queue.filter(|queue| queue.priorities.keys().next().is_some_and(|it| *it < job.spec.priority));
    let peers = has_lower.into_iter().flat_map(|queue| &queue.jobs).map(|peer| &model.jobs[*peer]);
    let lower = peers.filter(|peer| peer.spec.priority < job.spec.priority && peer.spec.preemptable);
    let tasks = lower.flat_map(|peer| &peer.tasks).map(|task| &model.tasks[*task]);
    tasks.filter(|task| task.node().is_some() && task.template.preemptable).map(Task::charge).sum()
}

/// A pod's gates can only be removed, so the list that has ours alone can go whole.
fn removal(task: &Task) -> Write {
    let patch = json!({"metadata": {"uid": task.uid}, "spec": {"schedulingGates": null}});
    Write { target: task.reference(), operation: Operation::Patch(patch), lane: Lane::Urgent, ticket: None }
}
