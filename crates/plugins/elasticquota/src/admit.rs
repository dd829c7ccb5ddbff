//! Whether a gang fits its quotas, as a whole.

use basalt_api::{Kind, ObjectRef};
use basalt_model::{Model, Resource, Resources, TaskId};
use basalt_session::{Horizon, Limit, Reason, Verdict};

use crate::NAME;
use crate::ledger::{ANY_CLASS, Class, NON_PREEMPTIBLE, PREEMPTIBLE, USED};
use crate::plugin::{Cure, ElasticQuotas};
use crate::spec::Line;
use crate::tree::{At, ROOT};

#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Max,
    /// For non-preemptible pods.
    Min,
    PreemptibleAtMax,
    Runtime,
    PreemptibleAtRuntime,
}

impl Bound {
    /// Those that more nodes cannot raise go first.
    const ALL: [Self; 5] = [Self::Max, Self::Min, Self::PreemptibleAtMax, Self::Runtime, Self::PreemptibleAtRuntime];

    fn name(self) -> &'static str {
        match self {
            Self::Max => "max",
            Self::Min => "non-preemptible min",
            Self::Runtime => "runtime",
            Self::PreemptibleAtMax | Self::PreemptibleAtRuntime => "preemptible limit",
        }
    }

    fn classes(self) -> &'static [Class] {
        match self {
            Self::Max | Self::Runtime => ANY_CLASS,
            Self::Min => NON_PREEMPTIBLE,
            Self::PreemptibleAtMax | Self::PreemptibleAtRuntime => PREEMPTIBLE,
        }
    }
}

/// What some tasks ask of one quota.
pub(crate) struct Ask {
    pub(crate) at: At,
    /// The quota of the first such task, which is `at` or below it.
    leaf: At,
    by_class: [Resources; 2],
}

impl Ask {
    pub(crate) fn amount(&self, classes: &[Class], resource: &Resource) -> i128 {
        classes.iter().map(|class| self.by_class[*class as usize].get(resource)).sum()
    }
}

impl ElasticQuotas {
    /// The quotas whose limits hold for this one's pods.
    pub(crate) fn limiting(&self, at: At) -> impl Iterator<Item = At> {
        let levels = if self.settings.checks_parents { usize::MAX } else { 1 };
        let is_limited = |at: &At| self.tree.quotas[*at].shares || !self.settings.uses_runtime && *at != ROOT;
        self.tree.path(at).take(levels).filter(is_limited)
    }

    pub(crate) fn asks(&self, model: &Model, tasks: &[TaskId]) -> Vec<Ask> {
        let mut asks: Vec<Ask> = Vec::new();
        for (task, member) in tasks.iter().filter_map(|task| Some((*task, self.ledger.member(*task)?))) {
            let leaf = member.quota();
            for at in self.limiting(leaf) {
                let index = asks.iter().position(|ask| ask.at == at).unwrap_or_else(|| {
                    asks.push(Ask { at, leaf, by_class: Default::default() });
                    asks.len() - 1
                });
                asks[index].by_class[member.class as usize] +=
                    &self.tree.quotas[leaf].spec.restrict(model.tasks[task].charge());
            }
        }
        asks
    }

    pub(crate) fn check(&self, model: &Model, tasks: &[TaskId], horizon: Horizon) -> Verdict {
        if let Some(reason) = tasks.iter().find_map(|task| self.obstacle(self.ledger.member(*task)?.quota())) {
            return Verdict::Never(reason);
        }
        let asks = self.asks(model, tasks);
        for bound in Bound::ALL {
            for ask in &asks {
                let mut lines = self.tree.quotas[ask.at].spec.lines.iter();
                if let Some(limit) = lines.find_map(|line| self.passed(ask, line, bound)) {
                    return self.refuse(model, ask, bound, limit, horizon);
                }
            }
        }
        Verdict::Fits
    }

    /// Why no pod of the quota can be placed.
    pub(crate) fn obstacle(&self, at: At) -> Option<Reason> {
        let spec = &self.tree.quotas[at].spec;
        let text = match &spec.fault {
            Some(fault) => format!("elasticquota {:?} is invalid: {fault}", spec.name),
            None if spec.is_parent => format!("elasticquota {:?} is a parent, so it cannot hold pods", spec.name),
            None => return None,
        };
        Some(Reason::text(NAME, text).hard().woken_by(self.topic(at, Cure::Edited)))
    }

    fn passed(&self, ask: &Ask, line: &Line, bound: Bound) -> Option<Limit> {
        let (resource, share, is_own) = (&line.resource, &self.runtimes.shares[ask.at], ask.at == ask.leaf);
        let asked = ask.amount(bound.classes(), resource);
        // As in Koordinator, a quota that is over in one resource takes no pod at all.
        let applies = if bound.classes() == ANY_CLASS { asked > 0 || is_own } else { asked > 0 && is_own };
        let runtime = || share.ceiling(resource).filter(|_| self.settings.uses_runtime);
        let limit = match bound {
            _ if !applies => return None,
            Bound::Max => line.max,
            Bound::Min => line.min?,
            Bound::PreemptibleAtMax => line.max - share.reserved.get(resource),
            Bound::Runtime => runtime()?,
            Bound::PreemptibleAtRuntime => (runtime()? - share.reserved.get(resource)).max(0),
        };
        let used = self.ledger.accounts[ask.at].branch.amount(USED, bound.classes(), resource);
        (used + asked > limit).then(|| {
            let spec = &self.tree.quotas[ask.at].spec;
            let owner =
                spec.object.clone().unwrap_or_else(|| ObjectRef::named(Kind::ElasticQuota, "", spec.name.clone()));
            Limit { owner: Some(owner), bound: bound.name(), resource: resource.clone(), used, asked, limit }
        })
    }

    fn refuse(&self, model: &Model, ask: &Ask, bound: Bound, limit: Limit, horizon: Horizon) -> Verdict {
        let (at, resource, too_large) = (ask.at, &limit.resource.clone(), limit.asked > limit.limit);
        let mut reason = Reason::limit(NAME, limit).woken_by(self.topic(ask.leaf, Cure::Edited));
        if bound.classes() == PREEMPTIBLE {
            reason = reason.woken_by(self.topic(at, Cure::ReserveFell(resource)));
        }
        if matches!(bound, Bound::Runtime | Bound::PreemptibleAtRuntime) {
            reason = reason.woken_by(self.topic(at, Cure::RuntimeRose(resource)));
            reason.hard = self.tree.path(at).any(|above| self.is_at_max(above, resource));
        } else {
            reason = reason.hard();
        }
        if too_large {
            return Verdict::Never(reason);
        }
        Verdict::full(reason.woken_by(self.topic(at, Cure::UseFell(resource))), horizon, || {
            let holds = |task: &TaskId| {
                self.ledger.member(*task).is_some_and(|member| bound.classes().contains(&member.class))
                    && model.tasks[*task].charge().get(resource) > 0
            };
            let placed = self.tree.branch(at).flat_map(|below| &self.ledger.accounts[below].placed);
            let mut holders: Vec<TaskId> = placed.copied().filter(holds).collect();
            holders.sort_unstable();
            holders
        })
    }

    /// Then more nodes raise no runtime below it.
    fn is_at_max(&self, at: At, resource: &Resource) -> bool {
        let (quota, runtime) = (&self.tree.quotas[at], self.runtimes.shares[at].runtime.get(resource));
        quota.shares && quota.spec.line(resource).is_some_and(|line| runtime >= line.max)
    }
}
