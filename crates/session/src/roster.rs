//! The policy's plugins, and how their answers combine.

use std::time::Duration;

use basalt_api::{EvictionCause, Switches};
use basalt_model::{
    Change, JobId, Model, Node, NodeId, Observer, QueueId, Resource, Resources, Shape, TaskId, fingerprint,
};

use crate::{Admission, Applicant, Claim, Horizon, Outbox, Plugin, Probes, Rank, Reason, Topic, Traits, Verdict, Vote};

/// A plugin in its place in the policy.
pub struct Member {
    pub name: &'static str,
    pub tier: usize,
    pub switches: Switches,
    /// Of its entry in the policy. A reload keeps a plugin whose entry is the same, with what it has under way.
    pub fingerprint: u64,
    pub plugin: Box<dyn Plugin>,
}

/// What the scheduler itself must hear of, once the change is over.
#[derive(Clone, Copy)]
pub(crate) enum Note {
    TaskAdded(TaskId),
    TaskRemoved(TaskId),
    JobChanged(JobId),
    JobRemoved(JobId),
    NodeChanged(NodeId),
    Other,
}

#[derive(Default)]
pub(crate) struct Roster {
    pub(crate) members: Vec<Member>,
    pub(crate) traits: Traits,
    pub(crate) out: Outbox,
    pub(crate) notes: Vec<Note>,
    filters: Vec<usize>,
    scorers: Vec<usize>,
    confiner: Option<usize>,
}

/// Which plugins have grounds for a claim, by their place in the roster.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Grounds(Vec<bool>);

impl Grounds {
    pub(crate) fn any(&self) -> bool {
        self.0.contains(&true)
    }
}

impl Roster {
    pub(crate) fn new(members: Vec<Member>) -> Self {
        let mut roster = Self::default();
        for (index, member) in members.iter().enumerate() {
            let (own, all) = (member.plugin.traits(), &mut roster.traits);
            roster.filters.extend((own.filters && member.switches.predicate).then_some(index));
            roster.scorers.extend((own.scores && member.switches.node_order).then_some(index));
            roster.confiner = roster.confiner.or(own.confines.then_some(index));
            all.allocates_devices |= own.allocates_devices && member.switches.predicate;
            all.enforces_gangs |= own.enforces_gangs;
            all.orders_tasks_by_priority |= own.orders_tasks_by_priority;
            all.respects_budgets |= own.respects_budgets;
            all.reserves = all.reserves.into_iter().chain(own.reserves).max_by_key(|limits| limits.count);
        }
        Self { members, ..roster }
    }

    pub(crate) fn confiner(&self) -> Option<&Member> {
        self.confiner.map(|index| &self.members[index])
    }

    fn switched(&self, switch: fn(&Switches) -> bool) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| switch(&member.switches))
    }

    pub(crate) fn accepts(&self, shape: &Shape, node: &Node) -> Result<(), Reason> {
        if !node.spec.is_ours() {
            return Err(Reason::fixed(crate::CORE, "node(s) were outside this scheduler's pool"));
        }
        if node.spec.unaccounted {
            return Err(Reason::fixed(crate::CORE, "node(s) ran a pod that could not be decoded"));
        }
        self.filters.iter().try_for_each(|index| self.members[*index].plugin.accepts(shape, node))
    }

    pub(crate) fn filters_read_requests(&self) -> bool {
        self.filters.iter().any(|index| self.members[*index].plugin.filter_reads_requests())
    }

    pub(crate) fn score_basis(&self, node: &Node) -> u64 {
        combine(self.scorers.iter().map(|index| self.members[*index].plugin.score_basis(node))).unwrap_or(0)
    }

    pub(crate) fn score(&self, shape: &Shape, node: &Node) -> f64 {
        self.scorers.iter().map(|index| self.members[*index].plugin.score(shape, node)).sum()
    }

    /// `Err` rejects the task on all nodes, and prefers a rejection that is final.
    pub(crate) fn probes<'a>(
        &'a self,
        model: &'a Model,
        task: TaskId,
        horizon: Horizon,
    ) -> Result<Probes<'a>, Box<Verdict>> {
        let mut probes = Probes::default();
        let mut rejection = None;
        for member in &self.members {
            probes.asking = (member.name, member.switches.predicate, member.switches.node_order);
            match member.plugin.probe(model, task, horizon, &mut probes) {
                Verdict::Fits => {}
                _ if !member.switches.predicate => {}
                never @ Verdict::Never(_) => return Err(Box::new(never)),
                full => rejection = rejection.or(Some(Box::new(full))),
            }
        }
        if !self.traits.allocates_devices && !model.tasks[task].devices().is_empty() {
            let text = "the pod has resource claims, but the policy does not turn on Dynamic Resource Allocation";
            return Err(Box::new(Verdict::Never(Reason::fixed(crate::CORE, text))));
        }
        if let Some((resource, _)) = model.tasks[task].request().iter().find(|(resource, _)| is_shared_gpu(resource)) {
            let text = "the pod requests {}, which needs Volcano's deviceshare plugin; that is not supported";
            return Err(Box::new(Verdict::Never(Reason::naming(crate::CORE, text, resource.name()))));
        }
        rejection.map_or(Ok(probes), Err)
    }

    pub(crate) fn job_rank(&self, model: &Model, job: JobId) -> Rank {
        self.switched(|on| on.job_order).filter_map(|member| member.plugin.job_rank(model, job)).collect()
    }

    pub(crate) fn queue_rank(&self, model: &Model, queue: QueueId) -> Rank {
        let mut rank = Rank::new();
        self.switched(|on| on.queue_order).for_each(|member| member.plugin.queue_rank(model, queue, &mut rank));
        rank
    }

    /// A hard rejection comes before any other.
    pub(crate) fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Result<(), Reason> {
        for tier in self.members.chunk_by(|a, b| a.tier == b.tier) {
            let (mut rejection, mut permitted) = (None, false);
            for member in tier.iter().filter(|member| member.switches.job_enqueued) {
                match member.plugin.enqueue(model, applicant) {
                    Admission::Reject(reason) if reason.hard => return Err(reason),
                    Admission::Reject(reason) => rejection = rejection.or(Some(reason)),
                    Admission::Permit => permitted = true,
                    Admission::Abstain => {}
                }
            }
            if permitted || rejection.is_some() {
                return rejection.map_or(Ok(()), Err);
            }
        }
        Ok(())
    }

    /// A hard rejection comes first, and then a final one.
    pub(crate) fn admit(
        &self,
        model: &Model,
        job: JobId,
        tasks: &[TaskId],
        charge: &Resources,
        horizon: Horizon,
    ) -> Verdict {
        let mut worst = Verdict::Fits;
        for member in self.switched(|on| on.allocatable) {
            match member.plugin.admit(model, job, tasks, charge, horizon) {
                Verdict::Fits => {}
                verdict if verdict.reason().is_some_and(|reason| reason.hard) => return verdict,
                verdict @ Verdict::Never(_) if !matches!(worst, Verdict::Never(_)) => worst = verdict,
                verdict if worst.fits() => worst = verdict,
                _ => {}
            }
        }
        worst
    }

    pub(crate) fn class_of(&self, model: &Model, task: TaskId) -> Option<u64> {
        combine(self.members.iter().filter_map(|member| member.plugin.class_of(model, task)))
    }

    pub(crate) fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        combine(self.members.iter().filter_map(|member| member.plugin.class_of_job(model, job)))
    }

    pub(crate) fn patience(&self, model: &Model, job: JobId) -> Option<Duration> {
        self.members.iter().filter_map(|member| member.plugin.patience(model, job)).min()
    }

    pub(crate) fn precedence(&self, model: &Model, job: JobId) -> Option<i64> {
        self.members.iter().find_map(|member| member.plugin.precedence(model, job))
    }

    pub(crate) fn grounds(&self, model: &Model, claim: &Claim<'_>) -> Grounds {
        let has_grounds = |member: &Member| votes_on(member, claim.cause) && member.plugin.has_grounds(model, claim);
        Grounds(self.members.iter().map(has_grounds).collect())
    }

    /// Never [`Vote::Abstain`].
    pub(crate) fn vote(&self, model: &Model, claim: &Claim<'_>, grounds: &Grounds, victims: &[TaskId]) -> Vote {
        let (mut allowed, mut index) = (claim.job.is_none(), 0);
        for tier in self.members.chunk_by(|a, b| a.tier == b.tier) {
            let (mut allows, mut denies) = (false, false);
            for member in tier {
                let has_grounds = grounds.0.get(index) == Some(&true);
                index += 1;
                match if votes_on(member, claim.cause) {
                    member.plugin.vote(model, claim, victims)
                } else {
                    Vote::Abstain
                } {
                    Vote::Allow if has_grounds => allows = true,
                    Vote::Allow if claim.cause == EvictionCause::Reclaim => {
                        return Vote::Veto("belong to others, and the job would pass its own share");
                    }
                    Vote::Allow | Vote::Deny => denies = true,
                    veto @ Vote::Veto(_) => return veto,
                    Vote::Abstain => {}
                }
            }
            allowed |= allows && !denies;
        }
        if allowed { Vote::Allow } else { Vote::Deny }
    }
}

/// The scheduler must pick the card for such a pod, which would otherwise be bound and never start.
fn is_shared_gpu(resource: &Resource) -> bool {
    matches!(resource, Resource::Other(name) if name.starts_with("volcano.sh/vgpu-") || name.starts_with("volcano.sh/gpu-"))
}

fn votes_on(member: &Member, cause: EvictionCause) -> bool {
    match cause {
        EvictionCause::Preempt => member.switches.preemptable,
        EvictionCause::Reclaim => member.switches.reclaimable,
        EvictionCause::Revoke | EvictionCause::BrokenGang => member.switches.preemptable || member.switches.reclaimable,
    }
}

fn combine(classes: impl Iterator<Item = u64>) -> Option<u64> {
    classes.reduce(|a, b| fingerprint((a, b)))
}

impl Observer for Roster {
    fn observe(&mut self, model: &Model, change: Change<'_>) {
        for member in &mut self.members {
            member.plugin.observe(model, change, &mut self.out);
        }
        let note = match change {
            Change::Placed(..) | Change::DemandChanged(_) | Change::NodeRetried(_) => return,
            Change::Unplaced(_, node) => return self.out.freed.push(node),
            Change::TaskAdded(task) => Note::TaskAdded(task),
            Change::TaskRemoving(task) => Note::TaskRemoved(task),
            Change::JobChanged(job) => Note::JobChanged(job),
            Change::JobRemoving(job) => Note::JobRemoved(job),
            Change::NodeChanged { node, .. } => Note::NodeChanged(node),
            Change::QueueChanged(queue) | Change::QueueRemoving(queue) => {
                self.out.raise(Topic::object(basalt_api::Kind::Queue, "", &model.queues[queue].name));
                Note::Other
            }
            Change::Object { old, new } => {
                if let Some(object) = new.or(old) {
                    self.out.raise(Topic::object(object.kind(), &object.metadata().namespace, &object.metadata().name));
                    self.out.raise(Topic::kind(object.kind()));
                }
                Note::Other
            }
        };
        self.notes.push(note);
    }
}
