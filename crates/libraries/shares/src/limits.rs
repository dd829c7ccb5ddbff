//! The limits on placing pods. A gang passes them as a whole.

use basalt_model::{Model, Resource, Resources, TaskId};
use basalt_session::{Horizon, Limit, Reason, Verdict};

use crate::cycle::{Gauge, Reading};
use crate::unused::Fence;
use crate::{
    ANY_CLASS, At, Class, Holding, Ledger, NON_PREEMPTIBLE, PREEMPTIBLE, STAYING, TOP, UNEVICTABLE, USED, WANTED,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Bound {
    Limit,
    NonPreemptible,
    /// The limit, less what non-preemptible pods hold and wait for.
    Preemptible,
    Unevictable,
    /// Of a tree that has its own nodes.
    Size,
    Fence(Fence),
}

impl Bound {
    /// Those that more nodes cannot raise go first.
    const ALL: [Self; 7] = [
        Self::NonPreemptible,
        Self::Limit,
        Self::Preemptible,
        Self::Unevictable,
        Self::Size,
        Self::Fence(Fence::Kept),
        Self::Fence(Fence::Promised),
    ];

    fn classes(self) -> &'static [Class] {
        match self {
            Self::Limit | Self::Size => ANY_CLASS,
            Self::NonPreemptible => NON_PREEMPTIBLE,
            Self::Preemptible => PREEMPTIBLE,
            Self::Unevictable => UNEVICTABLE,
            Self::Fence(fence) => fence.classes(),
        }
    }

    fn holdings(self) -> &'static [Holding] {
        if matches!(self, Self::Size | Self::Fence(_)) { STAYING } else { USED }
    }
}

/// What some tasks ask of one account.
struct Ask {
    at: At,
    /// The account of the first such task, which is `at` or below it.
    leaf: At,
    by_class: [Resources; 3],
}

impl Ledger {
    /// Whether the unplaced tasks may be placed on top of all that is.
    pub fn admit(&self, model: &Model, tasks: &[TaskId], horizon: Horizon) -> Verdict {
        let mut asks: Vec<Ask> = Vec::new();
        for task in tasks {
            let (Some(leaf), Some(class)) = (self.account_of(*task), self.class_of(*task)) else { continue };
            if let Some(reason) = self.obstacle(leaf) {
                return Verdict::Never(reason);
            }
            for at in self.path(leaf).filter(|at| self.has_bounds(*at, class)) {
                let index = asks.iter().position(|ask| ask.at == at).unwrap_or_else(|| {
                    asks.push(Ask { at, leaf, by_class: Default::default() });
                    asks.len() - 1
                });
                asks[index].by_class[class as usize] += model.tasks[*task].charge();
            }
        }
        for bound in Bound::ALL {
            for ask in &asks {
                let charge: Resources = bound.classes().iter().map(|class| &ask.by_class[*class as usize]).sum();
                for (resource, asked) in charge.iter() {
                    if let Some(room) = self.room(bound, ask.leaf, ask.at, resource).filter(|room| asked > *room) {
                        return self.refuse(model, ask, bound, (resource, asked, room), horizon);
                    }
                }
            }
        }
        Verdict::Fits
    }

    /// Why no pod of the account can be placed.
    pub fn obstacle(&self, at: At) -> Option<Reason> {
        let text = self.accounts[at].terms.obstacle.clone()?;
        Some(Reason::text(self.words.plugin, text).hard().woken_by(self.edited(at)))
    }

    /// What the account's limit keeps for its non-preemptible pods.
    pub fn reserved(&self, at: At, resource: &Resource) -> i128 {
        let account = &self.accounts[at];
        let most = account.terms.non_preemptible_limit.get(resource).unwrap_or(0);
        most.min(account.branch.amount(WANTED, NON_PREEMPTIBLE, resource))
    }

    /// How much more `leaf` may take under a bound of `at`. `None` if the bound does not hold for the resource.
    pub(crate) fn room(&self, bound: Bound, leaf: At, at: At, resource: &Resource) -> Option<i128> {
        let (account, terms) = (&self.accounts[at], &self.accounts[at].terms);
        let limit = match bound {
            Bound::Limit => terms.limit.get(resource)?,
            Bound::NonPreemptible if at == leaf => terms.non_preemptible_limit.get(resource)?,
            Bound::Preemptible if at == leaf => terms.limit.get(resource)? - self.reserved(at, resource),
            Bound::Unevictable => terms.unevictable_limit.get(resource)?,
            Bound::Size if at != TOP && account.parent.is_none() => {
                terms.promise.get(resource).and(Some(account.size.get(resource)))?
            }
            Bound::Fence(fence) => return self.room_inside(fence, leaf, at, resource),
            Bound::NonPreemptible | Bound::Preemptible | Bound::Size => return None,
        };
        Some(limit - account.branch.amount(bound.holdings(), bound.classes(), resource))
    }

    fn has_bounds(&self, at: At, class: Class) -> bool {
        let (account, terms) = (&self.accounts[at], &self.accounts[at].terms);
        let is_fenced = |fence: Fence| fence.classes().contains(&class) && !account.unused(fence).below.is_zero();
        [&terms.limit, &terms.non_preemptible_limit, &terms.unevictable_limit].iter().any(|bounds| !bounds.is_empty())
            || at != TOP && account.parent.is_none()
            || Fence::ALL.into_iter().any(is_fenced)
    }

    fn refuse(
        &self,
        model: &Model,
        ask @ &Ask { at, leaf, .. }: &Ask,
        bound: Bound,
        (resource, asked, room): (&Resource, i128, i128),
        horizon: Horizon,
    ) -> Verdict {
        let held = |at: At| self.accounts[at].branch.amount(bound.holdings(), bound.classes(), resource);
        let named = if matches!(bound, Bound::Fence(_)) { leaf } else { at };
        let limit = Limit {
            owner: self.accounts[named].terms.owner.clone(),
            bound: self.name_of(bound),
            resource: resource.clone(),
            used: held(named),
            asked,
            limit: held(named) + room,
        };
        let mut reason = Reason::limit(self.words.plugin, limit).woken_by(self.edited(at)).woken_by(self.edited(leaf));
        reason.hard = match bound {
            Bound::Size => false,
            Bound::Fence(_) => self.pool(at, resource) == self.accounts[at].terms.limit.get(resource),
            _ => true,
        };
        if horizon == Horizon::Now {
            let gauge = Gauge { leaf, resource: resource.clone(), reading: Reading::ToPlace(bound) };
            // No job sleeps on a trial's refusal, and the room is back as soon as the trial is undone.
            if model.open_statements == 0 {
                reason = reason.woken_by(self.watches.until(at, gauge, asked));
            }
        }
        if asked > room + held(at) {
            return Verdict::Never(reason);
        }
        // Siblings hold the room, or pods that must yield to non-preemptible ones.
        let has_non_preemptible = !ask.by_class[Class::NonPreemptible as usize].is_zero();
        reason.is_contested = held(at) > held(leaf) || bound == Bound::Limit && has_non_preemptible;
        Verdict::full(reason, horizon, || self.holders(model, at, bound, resource))
    }

    fn name_of(&self, bound: Bound) -> &'static str {
        match bound {
            Bound::Limit => self.words.limit,
            Bound::NonPreemptible => "non-preemptible min",
            Bound::Preemptible => "preemptible limit",
            Bound::Unevictable => "share for unevictable pods",
            Bound::Size => "node pool's size",
            Bound::Fence(Fence::Kept) => self.words.kept,
            Bound::Fence(Fence::Promised) => "limit for unevictable pods under what others are promised",
        }
    }

    fn holders(&self, model: &Model, at: At, bound: Bound, resource: &Resource) -> Vec<TaskId> {
        let counts = |task: &TaskId| {
            let is_held = self.member(*task).is_some_and(|member| {
                bound.classes().contains(&member.class) && bound.holdings().contains(&member.holding)
            });
            is_held && model.tasks[*task].charge().get(resource) > 0
        };
        let mut holders: Vec<TaskId> =
            self.branch(at).flat_map(|below| &self.accounts[below].placed).copied().filter(counts).collect();
        holders.sort_unstable();
        holders
    }
}
