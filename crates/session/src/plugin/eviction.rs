//! Phases that decide who may be evicted.

use std::rc::Rc;

use basalt_api::{EvictionCause, Text, Time};
use basalt_model::{JobId, Model, Resources, TaskId};

use crate::{NodeSet, Outbox};

/// Gives claimants the right to evict. It changes nothing, and has the switches of [`VictimPolicy`].
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait Entitle: VictimPolicy {
    /// Whether the claimant, still unplaced, is owed any eviction by this plugin's rules. If no plugin says so there is
    /// no search, so this must be cheap. Without it, the plugin's [`Vote::Allow`] turns into a veto for reclaim and
    /// into [`Vote::Deny`] for preempt.
    fn is_entitled(&self, model: &Model, request: &EvictionRequest<'_>) -> bool;

    /// Whether any job of at most this priority might be. If no plugin says so, the waiting jobs are not asked about.
    fn may_entitle_anybody(&self, model: &Model, cause: EvictionCause, priority: i32) -> bool {
        true
    }
}

/// It changes nothing, and may be asked any number of times. Switches: `enablePreemptable`, `enableReclaimable`.
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait VictimPolicy {
    /// Votes on evicting `victims` next: one placed task, or all those of a job. Earlier victims of the plan are
    /// unplaced, and the claimant may be placed in part. Members of a job with the same template, state and times
    /// are taken to get the same vote.
    fn vote(&self, model: &Model, request: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote;

    /// When this plugin's veto of the victim will end by itself. The plugin sets a timer for that.
    fn protected_until(&self, model: &Model, victim: TaskId) -> Option<Time> {
        None
    }

    /// Whether the job has run for longer than it may. It is then the first victim of any claimant, whatever the shares
    /// and priorities. Vetoes hold.
    fn is_overtime(&self, model: &Model, job: JobId) -> bool {
        false
    }

    /// Whether any job is.
    fn has_overtime(&self) -> bool {
        false
    }

    /// Whether claimants may reclaim by this plugin's rules even if the policy lacks the `reclaim` action.
    fn reclaims_without_action(&self) -> bool {
        false
    }

    /// The name of the disruption budget that covers the victim, in its namespace.
    fn budget_of(&self, model: &Model, victim: TaskId) -> Option<Text> {
        None
    }

    /// Whether victims must go through the Eviction API, which enforces disruption budgets.
    fn needs_eviction_api(&self) -> bool {
        false
    }
}

/// Evictions that are due with no claimant. Gang rules and vetoes hold for them.
pub trait Revoke {
    /// Runs once a cycle, before the actions.
    fn revocations(&mut self, model: &Model, out: &mut Outbox) -> Vec<Revocation>;

    /// The tasks that were evicted for one of the revocations. There may be none.
    fn revoked(&mut self, model: &Model, victims: &[TaskId]);
}

/// Names pods to move, for the `shuffle` action.
pub trait Rebalance {
    /// Runs once a cycle, and should return at once unless its own interval has passed. A candidate is evicted only if
    /// no protection or gang rule forbids it, and it has a place among the destinations.
    fn candidates(&mut self, model: &Model, out: &mut Outbox) -> Vec<Move>;
}

pub struct Move {
    pub task: TaskId,
    /// `None` for any other node.
    pub destinations: Option<Rc<NodeSet>>,
    /// For the pod's event.
    pub message: String,
}

pub struct EvictionRequest<'a> {
    pub cause: EvictionCause,
    /// `None` if nobody claims the room.
    pub job: Option<JobId>,
    /// Empty for a group that has no pods yet.
    pub tasks: &'a [TaskId],
    pub charge: &'a Resources,
    /// What the job will hold with it.
    pub allocated_after: &'a Resources,
    /// The question comes from `enqueue`: count what admitted jobs were promised as used, and `charge` as demand.
    pub admitting: bool,
    /// `maxLostWorkRatio`, for [`crate::is_out_of_proportion`].
    pub max_lost_work_ratio: f64,
}

/// A victim of preempt or reclaim needs no veto in any tier, and one tier in which some plugin allows and none denies.
/// For other causes only vetoes count. A plugin that only protects never allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    Abstain,
    Allow,
    Deny,
    /// Completes "N pods …", as in `are protected by a disruption budget`.
    Veto(&'static str),
    /// A veto, unless some plugin votes [`Vote::Owed`].
    Object(&'static str),
    /// For reclaim: the claimant is within a promise, and the victim is above its own. It overrules objections and tiers.
    /// A victim of last resort is within its share and would reclaim in its turn, so others go before it.
    Owed {
        last_resort: bool,
    },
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
