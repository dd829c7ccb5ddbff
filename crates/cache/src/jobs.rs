//! Keeps jobs in step with their members, groups, owners and priority classes.

use std::sync::Arc;
use std::time::Duration;

use basalt_api::{Kind, Object, ObjectMeta, PriorityClass};
use basalt_model::{Change, JobId, JobKey, JobSpec, Model, Origin, Task, Template};

use crate::groups::{self, Description, founding};
use crate::{Books, Cache};

/// Pods and owners come on separate watches, and the owner says whether its pods are a gang.
const OWNER_PATIENCE: Duration = Duration::from_secs(5);

impl Cache {
    /// Finds or makes the job that the task is about to enter.
    pub(crate) fn join(&mut self, key: JobKey, task: &Task, books: &mut Books<'_>) -> JobId {
        let job = books.model.ensure_job(&key);
        let founder = self.founders.get(&job);
        if founder.is_none() && books.model.jobs[job].reference().is_none() {
            books.model.jobs[job].spec.created = task.created;
            if self.leading && task.assigned.is_none() && groups::owner_kind(&task.template).is_some() {
                self.ownerless.insert(job, None);
            }
        }
        if founder.is_none_or(|founder| founding(&task.template, key.kind) < founding(founder, key.kind)) {
            self.founders.insert(job, task.template.clone());
            self.describe(job, books);
        }
        job
    }

    /// A member with this template has left the job, or has changed.
    pub(crate) fn leave(&mut self, job: JobId, template: &Template, books: &mut Books<'_>) {
        let model = &*books.model;
        let kind = model.jobs[job].key.kind;
        let mut members = model.jobs[job].tasks.iter().map(|task| &model.tasks[*task].template);
        let says_the_same = |other: &Template| founding(other, kind) == founding(template, kind);
        let spoke_for_it = self.founders.get(&job).is_some_and(|founder| says_the_same(founder));
        if !spoke_for_it || members.clone().any(|member| says_the_same(member)) {
            return;
        }
        match members.by_ref().min_by_key(|member| founding(member, kind)) {
            Some(founder) => self.founders.insert(job, founder.clone()),
            None => self.founders.remove(&job),
        };
        self.describe(job, books);
    }

    pub(crate) fn group_changed(&mut self, old: Option<&Object>, new: Option<&Object>, books: &mut Books<'_>) {
        let Some(group) = new.or(old) else { return };
        let ObjectMeta { namespace, name, .. } = group.metadata();
        let job =
            books.model.ensure_job(&JobKey { namespace: namespace.clone(), name: name.clone(), kind: group.kind() });
        // Only a change of phase counts, as an event may be older than our own admission.
        let admission = |group: Option<&Object>| {
            let admitted =
                matches!(group?, Object::PodGroup(group) if !matches!(group.status.phase.as_str(), "" | "Pending"));
            Some((group?.metadata().uid.clone(), admitted))
        };
        if admission(old) != admission(new) {
            let admitted = admission(new).is_some_and(|(_, admitted)| admitted);
            if books.model.jobs[job].admitted != admitted {
                books.model.set_admission(
                    job,
                    if admitted {
                        basalt_model::AdmissionState::Admitted
                    } else {
                        basalt_model::AdmissionState::Pending
                    },
                );
                books.observer.observe(books.model, Change::JobChanged(job));
            }
        }
        self.describe(job, books);
    }

    pub(crate) fn owner_changed(&mut self, owner: &ObjectMeta, books: &mut Books<'_>) {
        let key = JobKey {
            namespace: owner.namespace.clone(),
            name: groups::automatic_name(&owner.uid),
            kind: Kind::PodGroup,
        };
        if let Some(job) = books.model.job_named(&key) {
            self.describe(job, books);
        }
    }

    pub(crate) fn describe_all_jobs(&mut self, books: &mut Books<'_>) {
        let jobs: Vec<JobId> = books.model.jobs.ids().collect();
        jobs.into_iter().for_each(|job| self.describe(job, books));
    }

    pub(crate) fn stop_waiting_for_owners(&mut self, books: &mut Books<'_>) {
        let now = books.model.now;
        let overdue = self.ownerless.extract_if(.., |_, until| *until.get_or_insert(now + OWNER_PATIENCE) <= now);
        let overdue: Vec<JobId> = overdue.map(|(job, _)| job).collect();
        overdue.into_iter().for_each(|job| self.describe(job, books));
    }

    fn describe(&mut self, id: JobId, books: &mut Books<'_>) {
        let (job, founder) = (&books.model.jobs[id], self.founders.get(&id).map(|founder| &**founder));
        let created = job.spec.created;
        let Some(Description { mut spec, queue, priority_class }) = groups::describe(books.model, &job.key, founder)
        else {
            self.ownerless.remove(&id);
            return match founder {
                Some(_) => books.model.set_job(id, JobSpec { created, ..JobSpec::default() }, books.observer),
                None => books.model.remove_job(id, books.observer),
            };
        };
        spec.annotations = crate::keys::of_interest(&spec.annotations, &self.scope.annotations);
        let awaits_owner = spec.origin == Origin::Implicit
            && job.key.kind == Kind::PodGroup
            && founder.is_some_and(|founder| groups::owner(books.model, founder).is_none());
        if !awaits_owner {
            self.ownerless.remove(&id);
        } else if self.ownerless.contains_key(&id) {
            spec.fault = Some("its owner, which may make it a gang, has not been seen yet".into());
        }
        if spec.origin == Origin::Implicit {
            spec.created = created;
        }
        let class = class_named(books.model, &priority_class);
        spec.may_preempt = class.is_none_or(|class| class.preemption_policy != "Never");
        spec.priority = if self.scope.priority_classes { class.map_or(spec.priority, |class| class.value) } else { 0 };
        let queue = if queue.is_empty() { &self.scope.default_queue } else { &queue };
        spec.queue = Some(books.model.ensure_queue(queue, books.observer));
        books.model.set_job(id, spec, books.observer);
    }
}

/// With no name, the global default. Of several, Kubernetes takes the lowest.
fn class_named<'a>(model: &'a Model, name: &str) -> Option<&'a Arc<PriorityClass>> {
    if !name.is_empty() {
        return model.objects.priority_class(name);
    }
    let defaults = model.objects.all(Kind::PriorityClass).filter_map(|class| match class {
        Object::PriorityClass(class) if class.global_default => Some(class),
        _ => None,
    });
    defaults.min_by_key(|class| (class.value, &class.metadata.name))
}
