//! Keeps the catalog, the tree, the ledger and the runtimes in step with the model.

use std::collections::BTreeSet;

use basalt_api::{Kind, Object, ObjectRef, Text};
use basalt_model::{Change, JobId, JobKey, Model, Resources, TaskId};
use basalt_session::{CycleHooks, EventHandler, Outbox};
use basalt_shares::{At, Class, TOP};

use crate::catalog::name_of;
use crate::plugin::{ElasticQuotas, KINDS};
use crate::pools::{PROFILE, Pool};
use crate::spec::{Spec, key};
use crate::tree::{DEFAULT, SYSTEM, Sources};

impl EventHandler for ElasticQuotas {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::Object { old, new } => {
                if let Some(object) = new.or(old) {
                    self.object_changed(model, object, out);
                }
                if let Some(namespace) = Class::changed_in(old, new).filter(|_| self.is_active) {
                    self.remap(model, namespace, out);
                }
            }
            Change::Doubt(kind) if KINDS.contains(&kind) => self.doubt_changed(model, kind, out),
            Change::TaskAdded(task) if self.is_active => self.task_added(model, task, out),
            Change::TaskAdded(task) if model.tasks[task].labels().contains_key(key!("name")) => {
                self.activate(model, out)
            }
            _ if !self.is_active => {}
            Change::TaskRemoving(task) => self.ledger.unbook(model, task),
            Change::Placed(task, _) | Change::Unplaced(task, _) | Change::DemandChanged(task) => {
                self.ledger.rebook(model, task);
                if let Some(job) = model.tasks[task].job {
                    self.ledger.book_job(model, job, self.quota_of_job(model, job));
                }
            }
            Change::JobChanged(job) | Change::AdmissionChanged(job) => self.book_job(model, job, out),
            Change::JobRemoving(job) => self.ledger.book_job(model, job, None),
            Change::QueueChanged(queue) => {
                for job in &model.queues[queue].jobs {
                    self.book_job(model, *job, out);
                }
            }
            Change::NodeChanged { node, .. } => {
                let pools = self.pools.0.values_mut();
                let resized = pools.filter_map(|pool| pool.count(&model.nodes[node]).then(|| pool.root.clone()));
                self.resized.extend(resized);
            }
            _ => {}
        }
    }
}

impl CycleHooks for ElasticQuotas {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        if !self.is_active {
            return;
        }
        for root in std::mem::take(&mut self.resized) {
            self.restate(&root, out);
        }
        let roots = self
            .tree
            .roots
            .iter()
            .filter(|at| self.tree.quotas[**at].spec.root.as_ref().is_some_and(|it| !it.overlaps));
        let of_pools: Resources = roots.map(|at| &self.ledger.accounts[*at].size).sum();
        let all = model.total.clone() + &self.ledger.foreign;
        self.ledger.set_size(TOP, if of_pools.is_zero() { all } else { all.beyond(&of_pools) });
        let changed = self.ledger.settle(model, out);
        for at in self.runtimes.refresh(&self.tree, &self.ledger, &changed, self.settings.scales_min) {
            self.statuses.lag(at);
        }
        for at in std::mem::take(&mut self.tree.edited) {
            self.warnings.set(at, self.remarks(at), out);
        }
        for at in changed {
            self.statuses.touch(at);
            self.time_overuse(at, model.now, out);
            self.tree.prune(at, &mut self.ledger, out);
        }
    }

    fn close(&mut self, model: &Model, out: &mut Outbox) {
        self.open(model, out);
        self.statuses.write(model, &self.tree, &self.ledger, &self.runtimes, out);
    }
}

impl ElasticQuotas {
    fn activate(&mut self, model: &Model, out: &mut Outbox) {
        self.is_active = true;
        for (task, _) in model.tasks.iter().filter(|(_, task)| !task.is_finished()) {
            self.task_added(model, task, out);
        }
        for job in model.jobs.ids() {
            self.book_job(model, job, out);
        }
    }

    fn object_changed(&mut self, model: &Model, object: &Object, out: &mut Outbox) {
        let reference = ObjectRef { uid: Text::default(), ..object.reference() };
        if KINDS.contains(&reference.kind) {
            self.read_quota(model, &reference, out);
        } else if reference.kind == PROFILE {
            self.read_profile(model, &reference, out);
        } else if self.is_active
            && let Some(job) =
                model.job_named(&JobKey { namespace: reference.namespace, name: reference.name, kind: reference.kind })
        {
            // A group's label names the quota of its `minResources`.
            self.book_job(model, job, out);
        }
    }

    fn doubt_changed(&mut self, model: &Model, kind: Kind, out: &mut Outbox) {
        let now: BTreeSet<ObjectRef> = model.objects.undecodable(kind).map(|(object, _)| object.clone()).collect();
        let before: BTreeSet<ObjectRef> = self.unreadable.extract_if(.., |object| object.kind == kind).collect();
        for object in now.union(&before) {
            self.read_quota(model, object, out);
        }
        self.unreadable.extend(now);
    }

    fn read_quota(&mut self, model: &Model, object: &ObjectRef, out: &mut Outbox) {
        let name = name_of(object);
        let spec = match model.objects.undecodable(object.kind).find(|(other, _)| *other == object) {
            Some((_, error)) => Some(Spec::unreadable(object, error, self.catalog.get(&name, object))),
            None => model.objects.get(object.kind, &object.namespace, &object.name).and_then(Spec::read),
        };
        if self.catalog.get(&name, object) != spec.as_ref() {
            self.set_spec(model, &name, object, spec, out);
        }
        if let Some(at) = self.tree.named(&name) {
            self.statuses.compare_again(at);
        }
    }

    fn read_profile(&mut self, model: &Model, object: &ObjectRef, out: &mut Outbox) {
        if let Some(old) = self.pools.0.remove(object) {
            self.set_spec(model, &old.root, object, None, out);
        }
        let stored = model.objects.get(PROFILE, &object.namespace, &object.name);
        if let Some(pool) = stored.and_then(|stored| Pool::read(model, stored)).filter(|pool| !pool.root.is_empty()) {
            let (root, spec) = (pool.root.clone(), pool.spec.clone());
            self.pools.0.insert(object.clone(), pool);
            self.set_spec(model, &root, object, Some(spec), out);
        }
        out.retry_all();
    }

    fn set_spec(&mut self, model: &Model, name: &Text, object: &ObjectRef, spec: Option<Spec>, out: &mut Outbox) {
        let namespaces = self.catalog.set(name, object, spec);
        self.restate(name, out);
        if !self.is_active {
            self.activate(model, out);
            return out.retry_all();
        }
        for namespace in namespaces {
            self.tree
                .edited
                .extend(self.catalog.claimants(&namespace).filter_map(|it| self.tree.named(it)).collect::<Vec<_>>());
            self.remap(model, &namespace, out);
        }
    }

    fn restate(&mut self, name: &str, out: &mut Outbox) {
        let sources = Sources { catalog: &self.catalog, pools: &self.pools, settings: &self.settings };
        let at = self.tree.ensure(name, &mut self.ledger, &sources, out);
        let top = self.ledger.path(at).last();
        self.tree.restate(at, &mut self.ledger, &sources, out);
        // In another tree its pods have other nodes.
        if top != self.ledger.path(at).last() {
            out.retry_all();
        }
    }

    /// The namespace may have come under another quota, or its pods under a disruption budget.
    fn remap(&mut self, model: &Model, namespace: &str, out: &mut Outbox) {
        let mut tasks: Vec<TaskId> = model.tasks_in(namespace).filter(|it| !model.tasks[*it].is_finished()).collect();
        tasks.sort_unstable();
        for task in tasks {
            let before = (self.ledger.account_of(task), self.ledger.class_of(task));
            self.book(model, task, out);
            if (self.ledger.account_of(task), self.ledger.class_of(task)) != before
                && let Some(job) = model.tasks[task].job
            {
                self.book_job(model, job, out);
                if model.tasks[task].is_waiting() {
                    out.retry_all();
                }
            }
        }
    }

    fn task_added(&mut self, model: &Model, task: TaskId, out: &mut Outbox) {
        self.book(model, task, out);
        if let Some(delay) = self.delay_before_reclaim().filter(|_| model.tasks[task].is_waiting()) {
            out.wake_at(model.tasks[task].created + delay);
        }
    }

    fn book(&mut self, model: &Model, id: TaskId, out: &mut Outbox) {
        let task = &model.tasks[id];
        let name = self.name_for(task.labels().get(key!("name")), task.namespace()).map(Text::from);
        let sources = Sources { catalog: &self.catalog, pools: &self.pools, settings: &self.settings };
        let at: At = name.map_or(DEFAULT, |name| self.tree.ensure(&name, &mut self.ledger, &sources, out));
        // The total leaves out what other schedulers' pods hold, so only a quota has a reason to count them.
        if task.job.is_none() && matches!(at, DEFAULT | SYSTEM) {
            self.ledger.unbook(model, id);
        } else {
            self.ledger.book(model, id, at);
        }
    }

    fn book_job(&mut self, model: &Model, job: JobId, out: &mut Outbox) {
        if self.ledger.note_job(model, job) {
            for task in model.jobs[job].tasks.iter().filter(|task| !model.tasks[**task].is_finished()) {
                self.book(model, *task, out);
            }
        }
        self.ledger.book_job(model, job, self.quota_of_job(model, job));
    }
}
