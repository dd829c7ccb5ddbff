//! The plugin interface. Every hook has a default, and sees the model read-only.

use std::rc::Rc;
use std::time::Duration;

use basalt_api::{Arguments, EvictionCause, PolicyError, Sample, Switches, Text, Ticket, WriteError};
use basalt_model::{Change, JobId, Model, Node, QueueId, Resources, Shape, TaskId};
use smallvec::SmallVec;

use crate::{Domain, DomainQuery, Horizon, NodeSet, Outbox, Probes, Reason, Verdict};

/// The session applies the policy's switches: it does not call a hook that is switched off.
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait Plugin {
    fn traits(&self) -> Traits {
        Traits::default()
    }

    /// Hears of every change: from events, and from each step of a plan and its undoing. A new plugin first hears of
    /// all that exists. `Placed` and `Unplaced` are hot, and must mirror each other exactly.
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {}

    /// Runs before each cycle's actions, with no plan under way: the place to recompute what is derived and to raise
    /// topics. It may run more than once a cycle, and must cost next to nothing if nothing changed.
    fn open(&mut self, model: &Model, out: &mut Outbox) {}

    /// Runs after each cycle's actions: the place to write status, on change only.
    fn close(&mut self, model: &Model, out: &mut Outbox) {}

    /// The answer to a write with a ticket. Every plugin hears it, and picks its own by the issuer.
    fn written(&mut self, model: &Model, ticket: Ticket, result: &Result<Text, WriteError>, out: &mut Outbox) {}

    /// Lower goes first. It is read when the job or the cluster's total changes, so it may depend on nothing else.
    fn job_rank(&self, model: &Model, job: JobId) -> Option<i64> {
        None
    }

    /// Appends numbers that are compared in order, lower first. Placing a pod must never lower a queue's rank.
    fn queue_rank(&self, model: &Model, queue: QueueId, rank: &mut Rank) {}

    /// Votes on admitting a job that has `minResources`, or an implicit job that holds nothing yet.
    fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Admission {
        Admission::Abstain
    }

    /// Whether the job may have these unplaced tasks placed, on top of all that is placed. `charge` is their sum.
    /// Under [`Horizon::Soon`], a [`crate::Cause::Limit`] comes with the placed tasks that count against it.
    fn admit(&self, model: &Model, job: JobId, tasks: &[TaskId], charge: &Resources, horizon: Horizon) -> Verdict {
        Verdict::Fits
    }

    /// Jobs with the same queue, priority, minimums and shapes share one answer from `enqueue`, `admit` and
    /// `has_grounds`. A plugin whose answer depends on anything else about a task returns it here.
    fn class_of(&self, model: &Model, task: TaskId) -> Option<u64> {
        None
    }

    /// The same for a job as a whole, which may have no tasks.
    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        None
    }

    /// A filter that reads only the node's spec. It is cached by shape, and a rejection is final. Needs
    /// [`Traits::filters`].
    fn accepts(&self, shape: &Shape, node: &Node) -> Result<(), Reason> {
        Ok(())
    }

    /// If no filter does, shapes that differ only in their requests share the verdicts of [`Self::accepts`].
    fn filter_reads_requests(&self) -> bool {
        true
    }

    /// A weighted score for a node on which the shape fits. It is cached until the node changes, and is the hottest
    /// hook of all. Needs [`Traits::scores`].
    fn score(&self, shape: &Shape, node: &Node) -> f64 {
        0.0
    }

    /// Stands for all that [`Self::score`] reads of the node besides `allocatable`, `free` and `scoring_used`. For a
    /// new shape, nodes that are equal in all four are scored once.
    fn score_basis(&self, node: &Node) -> u64 {
        node.id.index() as u64
    }

    /// Adds the probes for what the shape does not tell about an unplaced task, or rejects it on all nodes at once.
    /// It runs a few times for each pod, so return at once for pods that are of no concern.
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, horizon: Horizon, probes: &mut Probes<'a>) -> Verdict {
        Verdict::Fits
    }

    /// The domains in which the tasks may go, best first and lowest tier first. Under a soft limit the last one is
    /// everything. Needs [`Traits::confines`].
    fn domains(&self, model: &Model, query: &DomainQuery<'_>) -> Result<Vec<Domain>, Reason> {
        Ok(Vec::new())
    }

    /// Parts of the domain to fill one after the other, before the rest of it. Needs [`Traits::confines`].
    fn fill_order(&self, model: &Model, domain: &Domain, query: &DomainQuery<'_>) -> Vec<Rc<NodeSet>> {
        Vec::new()
    }

    /// Makes the writes that must land before a planned task binds. It is first called once the whole gang has room
    /// that is free now, and then in every cycle until all the gang is ready. Meanwhile the task stays placed.
    fn prepare(&mut self, model: &Model, task: TaskId, out: &mut Outbox) -> Readiness {
        Readiness::Ready
    }

    /// A task that `prepare` has seen will not bind after all. It is unplaced next.
    fn abandon(&mut self, model: &Model, task: TaskId, out: &mut Outbox) {}

    /// Whether the claimant, still unplaced, is owed any eviction by this plugin's rules. With no grounds from any
    /// plugin there is no search, so this must be cheap. Without grounds, the plugin's [`Vote::Allow`] turns into a
    /// veto for reclaim and into [`Vote::Deny`] for preempt.
    fn has_grounds(&self, model: &Model, claim: &Claim<'_>) -> bool {
        false
    }

    /// Votes on evicting `victims` next: one placed task, or all those of a job. Earlier victims of the plan are
    /// unplaced, and the claimant may be placed in part. Members of a job with the same template, state and times
    /// are taken to get the same vote.
    fn vote(&self, model: &Model, claim: &Claim<'_>, victims: &[TaskId]) -> Vote {
        Vote::Abstain
    }

    /// Evictions that are due with no claimant. Runs once a cycle, before the actions.
    fn revocations(&mut self, model: &Model, out: &mut Outbox) -> Vec<Revocation> {
        Vec::new()
    }

    /// The tasks that were evicted for one of this plugin's revocations.
    fn revoked(&mut self, model: &Model, victims: &[TaskId]) {}

    /// How long the job may wait before room is reserved for it.
    fn patience(&self, model: &Model, job: JobId) -> Option<Duration> {
        None
    }

    /// The starving job for which this is highest gets a reservation out of turn, if it is higher than for any job
    /// that has one. Any job with a value keeps a second choice of nodes while its start is unknown.
    fn precedence(&self, model: &Model, job: JobId) -> Option<i64> {
        None
    }

    /// Current metrics, asked for at each scrape.
    fn samples(&self, model: &Model, samples: &mut Vec<Sample>) {}

    /// What the command line shows of the plugin's state.
    fn table(&self, model: &Model) -> Option<Table> {
        None
    }
}

/// What a plugin does, as far as the session must know it in advance.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    pub filters: bool,
    pub scores: bool,
    /// Jobs with a hard topology wait unless some plugin confines.
    pub confines: bool,
    /// Pods with resource claims wait unless some plugin allocates.
    pub allocates_devices: bool,
    /// Without it, every minimum is one pod.
    pub enforces_gangs: bool,
    pub orders_tasks_by_priority: bool,
    /// Victims go through the Eviction API.
    pub respects_budgets: bool,
    pub reserves: Option<ReservationLimits>,
}

#[derive(Clone, Copy, Debug)]
pub struct ReservationLimits {
    pub count: usize,
    /// A reservation that has gained no room for this long is given up for as long.
    pub expiry: Duration,
}

pub type Rank = SmallVec<[i64; 4]>;

/// A share as a rank, equal for shares that differ only by rounding.
pub fn rank_of_share(share: f64) -> i64 {
    (share * 1e9).round() as i64
}

pub struct Applicant<'a> {
    pub job: JobId,
    /// What its minimum still needs.
    pub need: &'a Resources,
    /// What it could lawfully preempt in its queue, which counts as free.
    pub credit: &'a Resources,
}

/// In a tier, any rejection refuses the job. Otherwise any permit admits it, and later tiers are not asked.
/// A rejection that is not hard is waived for a job with grounds to reclaim.
#[derive(Clone, Debug, PartialEq)]
pub enum Admission {
    Abstain,
    Permit,
    Reject(Reason),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    /// The plugin keeps its own deadline, with [`Outbox::wake_at`].
    Waiting(Reason),
    /// The gang's plan dies, and the job is placed anew after a back-off.
    Failed(Reason),
}

pub struct Claim<'a> {
    pub cause: EvictionCause,
    /// `None` for a revocation.
    pub job: Option<JobId>,
    /// Empty for a group that has no pods yet.
    pub tasks: &'a [TaskId],
    pub charge: &'a Resources,
    /// What the job will hold with it.
    pub allocated_after: &'a Resources,
    /// The question comes from `enqueue`: count what admitted jobs were promised as used, and `charge` as demand.
    pub admitting: bool,
}

/// A victim needs no veto in any tier, and one tier in which some plugin allows and none denies.
/// For a revocation only vetoes count. A plugin that only protects never allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    Abstain,
    Allow,
    Deny,
    /// Completes "N pods …", as in `are protected by a disruption budget`.
    Veto(&'static str),
}

/// Victims are taken in order until `excess` is freed, and then as many as possible are spared, most important
/// first. If it cannot all be freed, every candidate that frees some of it goes.
pub struct Revocation {
    /// Placed tasks that are not leaving, least important first.
    pub candidates: Vec<TaskId>,
    pub excess: Resources,
    /// For the victims' events.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// `queues`, `quotas` or `topology`.
    pub name: &'static str,
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

/// A plugin's line in the registry.
pub struct Registration {
    /// Its name in the policy file, and then its other names.
    pub names: &'static [&'static str],
    /// Listing that plugin turns this one on too, with the same arguments, unless that boolean argument is false.
    pub implied_by: Option<(&'static str, &'static str)>,
    pub build: fn(&Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError>,
}

pub struct Setup<'a> {
    /// Those that are never read are warned of.
    pub arguments: &'a Arguments,
    pub switches: Switches,
    /// `--ignored-provisioners`.
    pub ignored_provisioners: &'a [Text],
    /// `--csi-storage`.
    pub storage_capacity: bool,
}
