//! `queuelimits`: who may use a queue, how many jobs it runs, and for how long. A parent's limit binds its children.

mod settings;
mod terms;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{PolicyError, Text, Time};
use basalt_model::{Change, JobId, Model, QueueId, Resources, TaskId, fingerprint};
use basalt_session::{
    Admission, Admit, Applicant, Classify, CycleHooks, Enqueue, EventHandler, EvictionRequest, Horizon, Outbox, Plugin,
    Predict, QueueingHint, Reason, Report, Setup, Verdict, VictimPolicy, Vote,
};
use basalt_views::Views;
use rustc_hash::FxHashMap;

use self::settings::Settings;
use self::terms::{Term, Terms};
use crate::keys::{MAX_RUNNING_JOBS, NAMESPACES};
use crate::queue::{lineage, show, warn};

pub(crate) const NAME: &str = "queuelimits";

#[derive(Clone, Default)]
struct QueueLimits {
    /// Of the queues that set anything.
    settings: BTreeMap<Text, Settings>,
    /// For each queue that is bound by any, the names of those whose settings bind it.
    bound_by: FxHashMap<QueueId, Vec<Text>>,
    /// The reverse.
    subtrees: BTreeMap<Text, Vec<QueueId>>,
    is_tree_outdated: bool,
    terms: Terms,
    has_overtime: bool,
    changed_jobs: BTreeSet<JobId>,
}

pub(crate) fn build(_: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::<QueueLimits>::default())
}

fn job_ended(queue: &str) -> QueueingHint {
    QueueingHint::new("RunningJobs", queue)
}

impl QueueLimits {
    /// The settings that bind the job, each with the name of its queue.
    fn binding(&self, model: &Model, job: JobId) -> impl Iterator<Item = (&Text, &Settings)> {
        let queue = if self.bound_by.is_empty() { None } else { model.jobs[job].spec.queue };
        let names = queue.and_then(|queue| self.bound_by.get(&queue));
        names.into_iter().flatten().filter_map(|name| self.settings.get_key_value(name))
    }

    fn min_runtime(&self, model: &Model, job: JobId) -> Option<Duration> {
        self.binding(model, job).filter_map(|(_, settings)| settings.min_runtime).max()
    }

    fn max_runtime(&self, model: &Model, job: JobId) -> Option<Duration> {
        self.binding(model, job).filter_map(|(_, settings)| settings.max_runtime).min()
    }

    /// A refusal that only a change of the queue can end.
    fn refusal(&self, model: &Model, id: JobId) -> Option<Reason> {
        let job = &model.jobs[id];
        let text = self.binding(model, id).find_map(|(queue, settings)| match &settings.namespaces {
            Some(listed) if !listed.contains(&job.key.namespace) => {
                Some(format!("namespace {:?} is not among the {NAMESPACES} of queue {queue:?}", job.key.namespace))
            }
            _ => settings.barred_by.clone().filter(|_| !job.is_broken()),
        });
        Some(Reason::text(NAME, text?).hard())
    }

    fn read_queue(&mut self, model: &Model, id: QueueId, out: &mut Outbox) {
        let queue = &model.queues[id];
        let (known, settings) = (self.settings.remove(&queue.name).unwrap_or_default(), Settings::of(queue));
        for fault in settings.faults.iter().filter(|fault| !known.faults.contains(fault)) {
            warn(queue, fault, out);
        }
        if settings != known {
            self.is_tree_outdated = true;
            // It makes the next pass look at every job of the queues below.
            self.bound_by.clear();
            out.retry_all();
        }
        if settings != Settings::default() {
            self.settings.insert(queue.name.clone(), settings);
        }
        self.is_tree_outdated |= !self.settings.is_empty();
    }

    fn read_tree(&mut self, model: &Model, out: &mut Outbox) {
        let known = std::mem::take(&mut self.bound_by);
        self.subtrees.clear();
        for (id, queue) in model.queues.iter() {
            let above = lineage(model, &queue.name).into_iter().filter(|name| self.settings.contains_key(*name));
            let names: Vec<Text> = above.map(Text::from).collect();
            for name in &names {
                self.subtrees.entry(name.clone()).or_default().push(id);
            }
            if known.get(&id).map_or(&[][..], Vec::as_slice) != names && !queue.jobs.is_empty() {
                self.changed_jobs.extend(&queue.jobs);
                out.retry_all();
            }
            if !names.is_empty() {
                self.bound_by.insert(id, names);
            }
        }
        self.changed_jobs.extend(self.terms.jobs());
    }

    fn time(&mut self, model: &Model, id: JobId) {
        let (known, job) = (self.terms.remove(id), &model.jobs[id]);
        let (least, most) = (self.min_runtime(model, id), self.max_runtime(model, id));
        if least.or(most).is_none() || job.counts.bound + job.counts.binding == 0 {
            return;
        }
        let staying = job.tasks.iter().map(|task| &model.tasks[*task]).filter(|task| task.leaving.is_none());
        let earliest = || staying.filter_map(|task| task.running_since()).min().unwrap_or(model.now);
        let started = known.map_or_else(earliest, |known| known.started);
        let [protected_until, overtime_from] = [least, most].map(|time| Some(started + time?));
        self.terms.insert(id, Term { started, protected_until, overtime_from });
    }
}

basalt_session::plugin!(QueueLimits);

impl EventHandler for QueueLimits {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::QueueChanged(queue) => self.read_queue(model, queue, out),
            Change::JobRemoving(job) => {
                self.changed_jobs.remove(&job);
                self.terms.remove(job);
            }
            _ if self.settings.is_empty() => {}
            Change::QueueRemoving(_) => self.is_tree_outdated = true,
            Change::JobChanged(job) => _ = self.changed_jobs.insert(job),
            Change::Placed(task, _) | Change::Unplaced(task, _) => {
                let Some(job) = model.tasks[task].job else { return };
                if model.jobs[job].counts.placed() == 0 {
                    for (queue, _) in self.binding(model, job).filter(|(_, it)| it.max_running_jobs.is_some()) {
                        out.raise(job_ended(queue));
                    }
                }
                self.changed_jobs.insert(job);
            }
            _ => {}
        }
    }
}

impl CycleHooks for QueueLimits {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        if std::mem::take(&mut self.is_tree_outdated) {
            self.read_tree(model, out);
        }
        for job in std::mem::take(&mut self.changed_jobs) {
            self.time(model, job);
        }
        self.has_overtime = self.terms.has_overtime(model.now);
    }

    fn close(&mut self, model: &Model, out: &mut Outbox) {
        if let Some(time) = self.terms.next_change(model.now) {
            out.wake_at(time);
        }
    }
}

impl Enqueue for QueueLimits {
    fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Admission {
        self.refusal(model, applicant.job).map_or(Admission::Abstain, Admission::Reject)
    }
}

impl Admit for QueueLimits {
    fn admit(&self, model: &Model, job: JobId, _: &[TaskId], _: &Resources, _: Horizon) -> Verdict {
        if let Some(reason) = self.refusal(model, job) {
            return Verdict::Never(reason);
        }
        for (name, settings) in self.binding(model, job).filter(|_| model.jobs[job].counts.placed() == 0) {
            let (Some(most), Some(subtree)) = (settings.max_running_jobs, self.subtrees.get(name)) else { continue };
            let queues = subtree.iter().filter_map(|queue| model.queues.get(*queue));
            if queues.flat_map(|queue| queue.priorities.values()).sum::<u32>() >= most {
                let text = format!("queue {name:?} runs its {MAX_RUNNING_JOBS} of {most} already");
                return Verdict::Never(Reason::text(NAME, text).hard().woken_by(job_ended(name)));
            }
        }
        Verdict::Fits
    }
}

impl Classify for QueueLimits {
    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        let namespace = &model.jobs[job].key.namespace;
        let mut lists = self.binding(model, job).filter_map(|(_, settings)| settings.namespaces.as_ref());
        lists.any(|listed| !listed.contains(namespace)).then(|| fingerprint(namespace))
    }
}

impl VictimPolicy for QueueLimits {
    fn vote(&self, model: &Model, _: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        if victims.iter().any(|task| self.protected_until(model, *task).is_some()) {
            Vote::Veto("have not yet run for their queue's basalt.sh/min-runtime")
        } else {
            Vote::Abstain
        }
    }

    fn protected_until(&self, model: &Model, task: TaskId) -> Option<Time> {
        let job = model.tasks[task].job.filter(|_| !self.settings.is_empty() && model.tasks[task].is_bound())?;
        let until = match self.terms.of(job) {
            Some(term) => term.protected_until?,
            None => model.now + self.min_runtime(model, job)?,
        };
        (until > model.now).then_some(until)
    }

    fn has_overtime(&self) -> bool {
        self.has_overtime
    }

    fn is_overtime(&self, model: &Model, job: JobId) -> bool {
        self.terms.of(job).and_then(|term| term.overtime_from).is_some_and(|from| from <= model.now)
    }
}

impl Predict for QueueLimits {
    fn longest_run_time(&self, model: &Model, job: JobId) -> Option<Duration> {
        self.max_runtime(model, job)
    }
}

impl Report for QueueLimits {
    fn view(&self, _: &Model, views: &mut Views) {
        for (queue, settings) in &self.settings {
            for fault in &settings.faults {
                show(queue, fault, views);
            }
        }
    }
}
