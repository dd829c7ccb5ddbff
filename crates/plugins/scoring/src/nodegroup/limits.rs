//! The most that a queue may hold in each node group.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Quantity, ResourceList, Text};
use basalt_model::{Change, JobId, Model, Node, NodeId, Queue, QueueId, Resource, Resources, TaskId, fingerprint};
use basalt_session::{Horizon, Outbox, Probe, Probes, QueueingHint, Reason, Role, Verdict};
use rustc_hash::FxHashMap;

use super::{NAME, group_of};

pub(crate) const ANNOTATION: &str = "volcano.sh/nodegroup-resource-limits";

#[derive(Clone, Default)]
pub(super) struct Limits {
    /// Only the queues that have the annotation. An error says why it cannot be read.
    by_queue: FxHashMap<QueueId, Result<Accounts, Text>>,
    /// The jobs of those queues. A job that moves takes its placed tasks along with no word of each.
    queue_by_job: FxHashMap<JobId, QueueId>,
    /// To be read and counted anew when the next cycle opens.
    outdated: BTreeSet<QueueId>,
}

type Accounts = BTreeMap<Text, Account>;

#[derive(Clone)]
struct Account {
    /// Unlike in [`Resources`], zero differs from absent.
    limits: Vec<(Resource, i128)>,
    used: Resources,
    tasks: BTreeSet<TaskId>,
}

impl Limits {
    pub(super) fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::QueueChanged(queue) | Change::QueueRemoving(queue) => drop(self.outdated.insert(queue)),
            _ if self.by_queue.is_empty() => {}
            Change::Placed(task, node) => self.book(model, task, node, 1, out),
            Change::Unplaced(task, node) => self.book(model, task, node, -1, out),
            Change::JobChanged(job) => self.follow_job(model, job),
            Change::NodeChanged { node, before } if group_of(before) != group_of(&model.nodes[node].spec) => {
                self.outdated.extend(model.nodes[node].tasks.iter().filter_map(|task| model.queue_of(*task)));
            }
            _ => {}
        }
    }

    pub(super) fn refresh(&mut self, model: &Model, out: &mut Outbox) {
        for id in std::mem::take(&mut self.outdated) {
            if self.by_queue.remove(&id).is_some() {
                self.queue_by_job.retain(|_, queue| *queue != id);
                out.raise(eased(id));
            }
            let Some((queue, accounts)) = model.queues.get(id).and_then(|queue| Some((queue, read(queue)?))) else {
                continue;
            };
            self.by_queue.insert(id, accounts);
            self.queue_by_job.extend(queue.jobs.iter().map(|job| (*job, id)));
            for task in queue.jobs.iter().flat_map(|job| &model.jobs[*job].tasks) {
                if let Some(node) = model.tasks[*task].node() {
                    self.book(model, *task, node, 1, out);
                }
            }
        }
    }

    pub(super) fn probe<'a>(
        &'a self,
        queue: QueueId,
        request: &'a Resources,
        horizon: Horizon,
        probes: &mut Probes<'a>,
    ) -> Verdict {
        match self.by_queue.get(&queue) {
            Some(Err(fault)) => return Verdict::Never(Reason::text(NAME, fault.clone()).hard().woken_by(eased(queue))),
            Some(Ok(accounts)) => probes.add(Headroom { queue, accounts, request, horizon }),
            None => {}
        }
        Verdict::Fits
    }

    fn follow_job(&mut self, model: &Model, id: JobId) {
        let job = &model.jobs[id];
        let now = job.spec.queue.filter(|queue| self.by_queue.contains_key(queue));
        let before = match now {
            Some(queue) => self.queue_by_job.insert(id, queue),
            None => self.queue_by_job.remove(&id),
        };
        if before != now && !job.tasks.is_empty() {
            self.outdated.extend(before.into_iter().chain(now));
        }
    }

    fn book(&mut self, model: &Model, task: TaskId, node: NodeId, sign: i8, out: &mut Outbox) {
        let Some(queue) = model.queue_of(task) else { return };
        let Some(Ok(accounts)) = self.by_queue.get_mut(&queue) else { return };
        let Some(account) = group_of(&model.nodes[node].spec).and_then(|group| accounts.get_mut(group)) else { return };
        account.used.shift(model.tasks[task].request(), sign);
        if sign > 0 {
            account.tasks.insert(task);
        } else {
            account.tasks.remove(&task);
            out.raise(eased(queue));
        }
    }
}

fn read(queue: &Queue) -> Option<Result<Accounts, Text>> {
    let text = queue.object.as_ref()?.metadata.annotations.get(ANNOTATION).filter(|text| !text.trim().is_empty())?;
    let limit = |(name, quantity): (Text, Quantity)| {
        let resource = Resource::named(&name);
        let amount = resource.amount(quantity);
        (resource, amount)
    };
    let account = |limits: ResourceList| Account {
        limits: limits.into_iter().map(limit).collect(),
        used: Resources::ZERO,
        tasks: BTreeSet::new(),
    };
    Some(match serde_json::from_str::<BTreeMap<Text, ResourceList>>(text) {
        Ok(groups) => Ok(groups.into_iter().map(|(group, limits)| (group, account(limits))).collect()),
        Err(error) => Err(format!("queue \"{}\" has an invalid {ANNOTATION} annotation: {error}", queue.name).into()),
    })
}

fn eased(queue: QueueId) -> QueueingHint {
    QueueingHint::new("Queue", (ANNOTATION, queue))
}

struct Headroom<'a> {
    queue: QueueId,
    accounts: &'a Accounts,
    request: &'a Resources,
    horizon: Horizon,
}

impl Headroom<'_> {
    fn would_exceed(&self, account: &Account, used: &Resources) -> bool {
        account.limits.iter().any(|(resource, limit)| {
            let asked = self.request.get(resource);
            asked > 0 && used.get(resource) + asked > *limit
        })
    }
}

impl Probe for Headroom<'_> {
    fn key(&self) -> u64 {
        let closed = self.accounts.iter().filter(|(_, account)| self.would_exceed(account, &account.used));
        fingerprint(closed.map(|(group, _)| group).collect::<Vec<_>>())
    }

    fn role(&self) -> Role {
        Role::Global
    }

    fn check(&self, node: &Node) -> Verdict {
        let entry = group_of(&node.spec).and_then(|group| self.accounts.get_key_value(group));
        let Some((group, account)) = entry.filter(|(_, account)| self.would_exceed(account, &account.used)) else {
            return Verdict::Fits;
        };
        let text = "node(s) were in node group {}, where the queue would pass its resource limit";
        let reason = Reason::naming(NAME, text, group.clone()).hard();
        if self.would_exceed(account, &Resources::ZERO) {
            return Verdict::Never(reason);
        }
        Verdict::full(reason, self.horizon, || account.tasks.iter().copied().collect())
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.push(eased(self.queue));
    }
}
