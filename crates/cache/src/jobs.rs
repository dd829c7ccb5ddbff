//! Keeps jobs in step with their members, groups, owners, namespaces and priority classes.

use std::rc::Rc;

use basalt_api::{Kind, Object, ObjectRef, Text};
use basalt_model::{AdmissionState, Change, History, JobId, JobKey, Origin, State, Task, Template};
use basalt_owners::JOB_SET;

use crate::description::{self, Description, Subject};
use crate::follow_ups::Successes;
use crate::membership::automatic_name;
use crate::state::{Cache, Observed};

impl Cache {
    /// Finds or makes the job that the task is about to enter.
    pub(crate) fn join(&mut self, key: &JobKey, task: &Task, observed: &mut Observed<'_>) -> JobId {
        let id = observed.model.ensure_job(key);
        let job = &mut observed.model.jobs[id];
        if job.tasks.is_empty() {
            if job.reference().is_none() {
                Rc::make_mut(&mut job.spec).created = task.created;
            }
            if self.leading && task.state == State::Pending {
                self.owner_waits.begin(id);
            }
            // Pods that come to a group which has done its work are a new run.
            if job.counts.departed >= job.spec.min_member {
                self.change_successes(id, |successes| successes.deleted = 0);
            }
        }
        if self.variants.add(id, key.kind, &task.template) {
            self.describe(id, observed);
        }
        id
    }

    /// A member with this template has left the job.
    pub(crate) fn leave(&mut self, id: JobId, template: &Template, observed: &mut Observed<'_>) {
        if self.variants.remove(id, observed.model.jobs[id].key.kind, template) {
            self.describe(id, observed);
        }
        self.members_changed(id, observed);
    }

    /// A member has come or gone, or has changed its state. The job may have been removed.
    pub(crate) fn members_changed(&mut self, id: JobId, observed: &mut Observed<'_>) {
        let Some(job) = observed.model.jobs.get(id) else { return };
        let (kind, objects) = (job.key.kind, &observed.model.objects);
        // While an operator's object cannot be read, the pods that exist are the gang.
        let is_in_doubt = || objects.unlistable(kind).is_some() || objects.undecodable(kind).next().is_some();
        let is_uncharged = job.spec.queue.is_none() && job.counts.placed() > 0;
        if is_uncharged || matches!(kind, Kind::Custom(_)) && is_in_doubt() {
            self.outdated.insert(id);
        }
        self.count_departed(id, observed);
    }

    /// The pod of a member that succeeded is being deleted. An operator's gang has stages, so only its owner can tell
    /// which successes still count.
    pub(crate) fn remember_success(&mut self, id: JobId, observed: &Observed<'_>) {
        let job = &observed.model.jobs[id];
        if job.reference().is_some() || !matches!(job.key.kind, Kind::Custom(_)) {
            self.change_successes(id, |successes| successes.deleted = successes.deleted.saturating_add(1));
        }
    }

    /// Reads from the groups' status the successes that an earlier leader knew of.
    pub(crate) fn recall_successes(&mut self, observed: &mut Observed<'_>) {
        let model = &*observed.model;
        let recalled = model.objects.all(Kind::PodGroup).filter_map(|group| {
            let Object::PodGroup(stored) = group else { return None };
            let id = model.job_named(&key_of_group(group))?;
            let (job, succeeded) = (&model.jobs[id], u32::try_from(stored.status.succeeded).ok()?);
            let is_new_run = stored.status.phase == "Completed" && !job.is_finished();
            Some((id, succeeded.checked_sub(job.counts.succeeded).filter(|deleted| *deleted > 0 && !is_new_run)?))
        });
        let mut recalled: Vec<(JobId, u32)> = recalled.collect();
        recalled.sort_unstable();
        for (id, deleted) in recalled {
            self.change_successes(id, |successes| successes.deleted = successes.deleted.max(deleted));
            self.count_departed(id, observed);
        }
    }

    fn change_successes(&mut self, id: JobId, change: impl FnOnce(&mut Successes)) {
        let mut successes = self.successes.remove(&id).unwrap_or_default();
        change(&mut successes);
        if successes != Successes::default() {
            self.successes.insert(id, successes);
        }
    }

    fn count_departed(&self, id: JobId, observed: &mut Observed<'_>) {
        let present = observed.model.jobs[id].counts.succeeded;
        let departed = self.successes.get(&id).map_or(0, |successes| successes.departed(present));
        observed.model.set_departed(id, departed, observed.observer);
    }

    pub(crate) fn group_changed(&mut self, old: Option<&Object>, new: Option<&Object>, observed: &mut Observed<'_>) {
        let Some(group) = new.or(old) else { return };
        let id = observed.model.ensure_job(&key_of_group(group));
        // Only a change of phase counts, as an event may be older than our own admission.
        let admission = |group: Option<&Object>| {
            let admitted =
                matches!(group?, Object::PodGroup(group) if !matches!(group.status.phase.as_str(), "" | "Pending"));
            Some((group?.metadata().uid.clone(), admitted))
        };
        if admission(old) != admission(new) {
            let admitted = admission(new).is_some_and(|(_, admitted)| admitted);
            if observed.model.jobs[id].is_admitted() != admitted {
                let state = if admitted { AdmissionState::Admitted } else { AdmissionState::Pending };
                observed.model.set_admission(id, state);
                observed.observer.observe(observed.model, Change::JobChanged(id));
            }
        }
        if old.is_some_and(|old| new.is_none_or(|new| new.metadata().uid != old.metadata().uid)) {
            self.successes.remove(&id);
        }
        self.describe(id, observed);
    }

    pub(crate) fn owner_changed(&mut self, owner: &Object, observed: &mut Observed<'_>) {
        let (kind, namespace) = (owner.kind(), &owner.metadata().namespace);
        let job_set = basalt_owners::job_set_of(owner).map(|name| (JOB_SET, name));
        for (kind, name) in job_set.into_iter().chain([(kind, owner.metadata().name.as_str())]) {
            self.outdated.extend(self.sources.readers(&ObjectRef::named(kind, namespace.clone(), name)));
        }
        let name = automatic_name(&owner.metadata().uid);
        self.describe_named(&JobKey { namespace: namespace.clone(), name, kind: Kind::PodGroup }, observed);
    }

    pub(crate) fn describe_named(&mut self, key: &JobKey, observed: &mut Observed<'_>) {
        if let Some(id) = observed.model.job_named(key) {
            self.describe(id, observed);
        }
    }

    /// Describes the jobs that events have outdated, each once, and sends their warnings.
    pub(crate) fn describe_outdated(&mut self, observed: &mut Observed<'_>) {
        let model = &*observed.model;
        self.outdated.extend(self.owner_waits.take_overdue(model.now));
        if std::mem::take(&mut self.all_outdated) {
            self.outdated.extend(model.jobs.ids());
        }
        let namespaces = std::mem::take(&mut self.outdated_namespaces);
        if !namespaces.is_empty() {
            let affected = model.jobs.iter().filter(|(_, job)| namespaces.contains(&job.key.namespace));
            self.outdated.extend(affected.map(|(id, _)| id));
        }
        while let Some(id) = self.outdated.pop_first() {
            self.describe(id, observed);
        }
        for (id, message) in self.warnings.take_unsent() {
            let (job, tasks) = (&observed.model.jobs[id], &observed.model.tasks);
            let first_pod = || job.tasks.iter().map(|task| &tasks[*task]).min_by_key(|task| &task.name);
            if let Some(object) = job.reference().or_else(|| first_pod().map(Task::reference)) {
                self.warn(object, "DoubtfulJob", message);
            }
        }
    }

    fn describe(&mut self, id: JobId, observed: &mut Observed<'_>) {
        let Some(mut description) = self.description_of(id, observed) else { return self.remove_job(id, observed) };
        match description.unseen_owner.take() {
            Some(owner) if self.owner_waits.contains(id) => {
                let (kind, name) = (owner.kind, owner.name);
                description.refuse(format!("its owner, {kind} {name:?}, may make it a gang and has not been seen yet"));
                description.warnings.clear();
            }
            _ => self.owner_waits.end(id),
        }
        let Description { mut spec, queue, succeeded, sources, warnings, .. } = description;
        spec.annotations = self.options.annotations.pick(&spec.annotations);
        spec.queue = queue.map(|queue: Text| observed.model.ensure_queue(&queue, observed.observer));
        if !self.options.priority_classes {
            spec.priority = 0;
        }
        observed.model.set_job(id, spec, observed.observer);
        self.sources.set(id, sources);
        self.warnings.set(id, warnings);
        self.change_successes(id, |successes| successes.recorded = succeeded);
        self.count_departed(id, observed);
    }

    fn description_of(&self, id: JobId, observed: &Observed<'_>) -> Option<Description> {
        let (model, members) = (&*observed.model, self.variants.of(id));
        let job = &model.jobs[id];
        let mut description = description::describe(&Subject {
            objects: &model.objects,
            job,
            queue: job.spec.queue.map(|queue| &model.queues[queue].name),
            members: &members,
            grouping: self.grouping,
            default_queue: &self.options.default_queue,
        })?;
        let spec = &mut description.spec;
        if !members.is_empty() {
            if spec.history == History::New && matches!(spec.origin, Origin::Declared(_)) {
                spec.history = History::HadPods;
            }
        } else if self.outsiders.are_in(&job.key) {
            spec.history = History::Foreign;
        } else if spec.history == History::New && spec.origin == job.spec.origin && job.is_admitted() {
            spec.history = if job.spec.history == History::New { History::New } else { History::HadPods };
        }
        Some(description)
    }

    fn remove_job(&mut self, id: JobId, observed: &mut Observed<'_>) {
        self.owner_waits.end(id);
        self.outdated.remove(&id);
        self.successes.remove(&id);
        self.sources.set(id, Vec::new());
        self.warnings.set(id, Vec::new());
        observed.model.remove_job(id, observed.observer);
    }
}

fn key_of_group(group: &Object) -> JobKey {
    let metadata = group.metadata();
    JobKey { namespace: metadata.namespace.clone(), name: metadata.name.clone(), kind: group.kind() }
}
