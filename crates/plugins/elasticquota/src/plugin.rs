//! The plugin's state, and the questions that all its phases ask of it.

use std::collections::BTreeSet;

use basalt_api::{Kind, ObjectRef, PolicyError, Text};
use basalt_model::{JobId, Model, Resource};
use basalt_session::{Outbox, Plugin, Reason, Setup};
use basalt_shares::{At, Ledger, Reclaim, Share, Warnings, Words};

use crate::NAME;
use crate::catalog::Catalog;
use crate::pools::Pools;
use crate::revoke::Overuse;
use crate::runtime::Runtimes;
use crate::settings::Settings;
use crate::spec::key;
use crate::status::Statuses;
use crate::tree::{DEFAULT, SYSTEM, Sources, Tree};

pub(crate) const KINDS: [Kind; 2] = [Kind::ElasticQuota, Kind::NamespaceQuota];

/// Finished pods have no quota, and a job may have thousands of them.
const MOST_PODS_TO_ASK: usize = 8;

static WORDS: Words = Words {
    plugin: NAME,
    event: "ElasticQuota",
    limit: "max",
    kept: "limit under what other quotas do not lend",
    within_promise: "are in a quota that is within its min",
    within_share: "are in a quota that is within its runtime",
};

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let (settings, catalog, pools) = (Settings::read(setup.arguments)?, Catalog::default(), Pools::default());
    let mut ledger = Ledger::new(&WORDS);
    let sources = Sources { catalog: &catalog, pools: &pools, settings: &settings };
    let tree = Tree::new(&mut ledger, &sources, &mut Outbox::default());
    Ok(Box::new(ElasticQuotas {
        settings,
        reclaim_action: Reclaim::under(setup.policy),
        is_active: false,
        catalog,
        pools,
        unreadable: BTreeSet::new(),
        resized: BTreeSet::new(),
        tree,
        ledger,
        runtimes: Runtimes::default(),
        overuse: Overuse::default(),
        statuses: Statuses::default(),
        warnings: Warnings::new("InvalidQuota"),
    }))
}

#[derive(Clone)]
pub(crate) struct ElasticQuotas {
    pub(crate) settings: Settings,
    pub(crate) reclaim_action: Reclaim,
    /// No pod is booked until there is a quota, or a pod that names one.
    pub(crate) is_active: bool,
    pub(crate) catalog: Catalog,
    pub(crate) pools: Pools,
    pub(crate) unreadable: BTreeSet<ObjectRef>,
    /// The tops of the trees whose nodes have changed.
    pub(crate) resized: BTreeSet<Text>,
    pub(crate) tree: Tree,
    pub(crate) ledger: Ledger,
    pub(crate) runtimes: Runtimes,
    pub(crate) overuse: Overuse,
    pub(crate) statuses: Statuses,
    pub(crate) warnings: Warnings<At>,
}

basalt_session::plugin!(ElasticQuotas);

impl ElasticQuotas {
    /// The name of the quota for an object with that label in that namespace. `None` is the default quota.
    pub(crate) fn name_for<'a>(&'a self, label: Option<&'a str>, namespace: &str) -> Option<&'a str> {
        let covering = || self.catalog.covering(namespace).map(|name| name.as_str());
        match label.filter(|name| !name.is_empty() && !name.ends_with('/')) {
            // The built-in quotas have no limits, so they are no way out of a namespace's quota.
            Some(name) if matches!(self.tree.named(name), Some(DEFAULT | SYSTEM)) => covering().or(Some(name)),
            Some(name) => Some(name),
            None => covering(),
        }
    }

    /// That of its first pod. Before it has pods, that of its group's label or of its namespace.
    pub(crate) fn quota_of_job(&self, model: &Model, id: JobId) -> Option<At> {
        let job = Some(&model.jobs[id]).filter(|_| self.is_active)?;
        let first = job.waiting_tasks().chain(job.tasks.iter().copied()).take(MOST_PODS_TO_ASK);
        first.filter_map(|task| self.ledger.account_of(task)).next().or_else(|| {
            let group = model.objects.get(job.key.kind, &job.key.namespace, &job.key.name);
            let label = group.and_then(|group| group.metadata().labels.get(key!("name")));
            self.name_for(label, &job.key.namespace).map_or(Some(DEFAULT), |name| self.tree.named(name))
        })
    }

    pub(crate) fn share(&self, at: At, resource: &Resource) -> Option<Share> {
        let quota = Some(&self.tree.quotas[at]).filter(|quota| quota.has_runtime && self.settings.uses_runtime)?;
        quota.spec.line(resource)?;
        Some(Share::exactly(self.runtimes.quotas.get(at)?.runtime.get(resource)))
    }

    /// Any pod may be under a quota that cannot be seen.
    pub(crate) fn doubt(model: &Model) -> Option<Reason> {
        let error = KINDS.into_iter().find_map(|kind| model.objects.unlistable(kind))?;
        Some(Reason::naming(NAME, "ElasticQuotas cannot be listed: {}", error).hard())
    }
}
