//! The queues as metrics, under Volcano's names, and as views.

use basalt_api::Sample;
use basalt_model::{Model, Queue, Resource, Resources};
use basalt_session::Report;
use basalt_shares::{At, TOP, counted};
use basalt_views::{QueueView, Views};

use super::Sharing;

const SHARE: &str = "volcano_queue_share";

/// The gauges for CPU, memory and the other resources, and their help.
struct Family([&'static str; 3], &'static str);

macro_rules! family {
    ($name:literal, $help:literal) => {
        Family(
            [
                concat!("volcano_queue_", $name, "_milli_cpu"),
                concat!("volcano_queue_", $name, "_memory_bytes"),
                concat!("volcano_queue_", $name, "_scalar_resources"),
            ],
            $help,
        )
    };
}

impl Report for Sharing {
    fn samples(&self, model: &Model, samples: &mut Vec<Sample>) {
        // With both plugins listed, the first speaks for the queues.
        if samples.iter().all(|sample| sample.name != SHARE) {
            for at in self.existing(model) {
                self.push_samples(model, at, samples);
            }
        }
    }

    fn view(&self, model: &Model, views: &mut Views) {
        if views.queues.is_empty() {
            views.queues = self.existing(model).map(|at| self.view_of(model, at)).collect();
        }
    }
}

impl Sharing {
    /// Each queue before those below it, and siblings by name. Names that only jobs know are left out.
    fn existing<'a>(&'a self, model: &'a Model) -> impl Iterator<Item = At> {
        let mut ahead = vec![TOP];
        let all = std::iter::from_fn(move || {
            let at = ahead.pop()?;
            let mut children: Vec<At> = self.ledger.accounts[at].children.iter().copied().collect();
            children.sort_by_key(|child| &self.tree.branches[*child].name);
            ahead.extend(children.into_iter().rev());
            Some(at)
        });
        all.filter(|at| self.queue(model, *at).is_some_and(|queue| queue.object.is_some()))
    }

    fn queue<'a>(&self, model: &'a Model, at: At) -> Option<&'a Queue> {
        model.queues.get(self.tree.branches[at].id?)
    }

    /// The queue and those below it.
    fn queues<'a>(&'a self, model: &'a Model, at: At) -> impl Iterator<Item = &'a Queue> {
        self.ledger.branch(at).filter_map(|below| self.queue(model, below))
    }

    fn allocated(&self, model: &Model, at: At) -> Resources {
        self.queues(model, at).map(|queue| &queue.allocated).sum()
    }

    /// With the pods that a limit holds back, but not those that no node could take.
    fn pending(&self, model: &Model, at: At) -> Resources {
        let jobs = self.queues(model, at).flat_map(|queue| &queue.jobs);
        let tasks = jobs.flat_map(|job| model.jobs[*job].waiting_tasks()).map(|task| &model.tasks[task]);
        tasks.filter(|task| !task.hopeless).map(|task| task.charge()).sum()
    }

    fn push_samples(&self, model: &Model, at: At, samples: &mut Vec<Sample>) {
        let branch = &self.tree.branches[at];
        let mut push = |name, help, resource: Option<&Resource>, value| {
            let mut labels = vec![("queue_name", branch.name.to_string())];
            labels.extend(resource.map(|resource| ("resource", resource.to_string())));
            samples.push(Sample { name, help, labels, value });
        };
        let share: Resources = self.shares(at).map(|(resource, share)| (resource.clone(), share.floor)).collect();
        let allocated = self.allocated(model, at);
        let request = self.pending(model, at) + &allocated;
        let overused = !request.is_zero() && share.fits_in(&allocated);
        push(SHARE, "The largest ratio of the queue's use to its share.", None, self.fullness(at, self.shares(at)));
        push("volcano_queue_weight", "The queue's weight.", None, branch.spec.weight as f64);
        push("volcano_queue_overused", "Whether the queue holds its whole share.", None, f64::from(u8::from(overused)));

        let mut capability = model.total.clone();
        for above in self.ledger.path(at).collect::<Vec<_>>().into_iter().rev() {
            for (resource, most) in self.tree.branches[above].spec.capability.iter() {
                capability.set(resource, most);
            }
        }
        let reach = counted(&model.total).map(|(resource, _)| (resource.clone(), self.ledger.reach(at, resource)));
        let families = [
            (family!("allocated", "What the queue's pods hold."), allocated),
            (family!("request", "What the queue's pods hold and wait for."), request),
            (family!("deserved", "The queue's share."), share),
            (family!("capacity", "The queue's capability, or the total where it has none."), capability),
            (family!("real_capacity", "The most that the queue can get."), reach.collect()),
            (family!("inqueue", "What admitted jobs still need."), self.ledger.promised(at).clone()),
        ];
        for (Family([cpu, memory, scalar], help), amounts) in families {
            push(cpu, help, None, amounts.approximate(&Resource::Cpu));
            push(memory, help, None, amounts.approximate(&Resource::Memory));
            // A series stays while the cluster has the resource, so that a graph falls to zero.
            let known = amounts.max(&model.total);
            for (resource, _) in counted(&known).filter(|(kind, _)| !matches!(kind, Resource::Cpu | Resource::Memory)) {
                push(scalar, help, Some(resource), amounts.approximate(resource) * 1000.0);
            }
        }
    }

    fn view_of(&self, model: &Model, at: At) -> QueueView {
        let branch = &self.tree.branches[at];
        let jobs = self.queues(model, at).flat_map(|queue| &queue.jobs);
        let parent = self.ledger.accounts[at].parent.filter(|_| self.rule.is_nested);
        let state = if self.queue(model, at).is_some_and(Queue::is_open) { "open" } else { "closed" };
        let mut share: Vec<_> = self.shares(at).map(|(resource, share)| (resource, share.floor)).collect();
        share.sort_unstable();
        QueueView {
            name: branch.name.clone(),
            parent: parent.map(|parent| self.tree.branches[parent].name.clone()),
            weight: branch.spec.weight as u32,
            guarantee: branch.spec.guarantee.iter().collect(),
            share: share.into_iter().collect(),
            used: counted(&self.allocated(model, at)).collect(),
            capability: branch.spec.capability.iter().collect(),
            waiting: jobs.map(|job| model.jobs[*job].counts.waiting).sum(),
            backlog: counted(&self.pending(model, at)).collect(),
            state: branch.fault.as_deref().unwrap_or(state).to_owned(),
            faults: branch.spec.remark.iter().cloned().collect(),
        }
    }
}
