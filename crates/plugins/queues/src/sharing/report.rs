//! The queues as metrics, under Volcano's names, and as views.

use basalt_api::Sample;
use basalt_model::{Model, Queue, Resource, Resources};
use basalt_views::QueueView;

use super::Sharing;
use super::tree::At;
use crate::amounts::counted;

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

impl Sharing {
    fn sum(&self, model: &Model, at: At, part: fn(&Queue) -> &Resources) -> Resources {
        self.tree.queues(model, at).map(part).sum()
    }

    /// The tree as of the last cycle, without the names that only jobs know.
    fn existing<'a>(&'a self, model: &'a Model) -> impl Iterator<Item = At> {
        let exists = |at: &At| model.queues.get(self.tree.branches[*at].id).is_some_and(|queue| queue.object.is_some());
        (0..self.tree.branches.len()).filter(exists)
    }

    pub(super) fn report_samples(&self, model: &Model, samples: &mut Vec<Sample>) {
        // With both plugins listed, the first speaks for the queues.
        if samples.iter().any(|sample| sample.name == SHARE) {
            return;
        }
        for at in self.existing(model) {
            let (branch, own) = (&self.tree.branches[at], &self.allotments[at]);
            let mut push = |name, help, resource: Option<&Resource>, value| {
                let mut labels = vec![("queue_name", branch.object.name.to_string())];
                labels.extend(resource.map(|resource| ("resource", resource.to_string())));
                samples.push(Sample { name, help, labels, value });
            };
            let allocated = self.sum(model, at, |queue| &queue.allocated);
            let request = self.sum(model, at, |queue| &queue.pending) + &allocated;
            let overused = !request.is_zero() && own.share.to_resources().fits_in(&allocated);
            push(SHARE, "The largest ratio of the queue's use to its share.", None, self.fullness(at));
            push("volcano_queue_weight", "The queue's weight.", None, branch.weight as f64);
            push(
                "volcano_queue_overused",
                "Whether the queue holds its whole share.",
                None,
                f64::from(u8::from(overused)),
            );

            let mut capability = model.total.clone();
            for above in self.tree.path(at).collect::<Vec<_>>().into_iter().rev() {
                self.tree.branches[above].capability.iter().for_each(|(resource, most)| capability.set(resource, most));
            }
            let families = [
                (family!("allocated", "What the queue's pods hold."), allocated),
                (family!("request", "What the queue's pods hold and wait for."), request),
                (family!("deserved", "The queue's share."), own.share.to_resources()),
                (family!("capacity", "The queue's capability, or the total where it has none."), capability),
                (family!("real_capacity", "The most that the queue can get."), own.reach(&branch.capability)),
                (family!("inqueue", "What admitted jobs still need."), self.sum(model, at, |queue| &queue.inqueue)),
            ];
            for (Family([cpu, memory, scalar], help), amounts) in families {
                push(cpu, help, None, amounts.approximate(&Resource::Cpu));
                push(memory, help, None, amounts.approximate(&Resource::Memory));
                // A series stays while the cluster has the resource, so that a graph falls to zero.
                let known = amounts.max(&model.total);
                for (resource, _) in
                    counted(&known).filter(|(kind, _)| !matches!(kind, Resource::Cpu | Resource::Memory))
                {
                    push(scalar, help, Some(resource), amounts.approximate(resource) * 1000.0);
                }
            }
        }
    }

    pub(super) fn report_views(&self, model: &Model) -> Vec<QueueView> {
        let view = |at: At| {
            let branch = &self.tree.branches[at];
            let jobs = self.tree.queues(model, at).flat_map(|queue| &queue.jobs);
            let state = if model.queues[branch.id].is_open() { "open" } else { "closed" };
            QueueView {
                name: branch.object.name.clone(),
                parent: self.tree.path(at).nth(1).map(|parent| self.tree.branches[parent].object.name.clone()),
                share: self.allotments[at].share.iter().collect(),
                used: counted(&self.sum(model, at, |queue| &queue.allocated)).collect(),
                capability: branch.capability.iter().collect(),
                waiting: jobs.map(|job| model.jobs[*job].counts.waiting).sum(),
                backlog: counted(&self.sum(model, at, |queue| &queue.pending)).collect(),
                state: branch.fault.as_deref().unwrap_or(state).to_owned(),
            }
        };
        self.existing(model).map(view).collect()
    }
}
