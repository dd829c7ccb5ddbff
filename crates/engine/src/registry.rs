//! Every name that a policy may use.

use basalt_session::{Action, Registration};

const PLUGINS: &[&[Registration]] = &[
    basalt_ordering::PLUGINS,
    basalt_protection::PLUGINS,
    basalt_queues::PLUGINS,
    basalt_elasticquota::PLUGINS,
    basalt_predicates::PLUGINS,
    basalt_volumezone::PLUGINS,
    basalt_volumebinding::PLUGINS,
    basalt_volumelimits::PLUGINS,
    basalt_devices::PLUGINS,
    basalt_scoring::PLUGINS,
    basalt_network_topology::PLUGINS,
    basalt_deviceshare::PLUGINS,
    basalt_fairshare::PLUGINS,
    basalt_nodehealth::PLUGINS,
    basalt_autoscaler::PLUGINS,
    basalt_usage::PLUGINS,
    basalt_task_topology::PLUGINS,
    basalt_numa::PLUGINS,
    basalt_tdm::PLUGINS,
    basalt_rescheduling::PLUGINS,
    basalt_extender::PLUGINS,
];

pub(crate) const ACTIONS: &[(&str, Action)] = &[
    ("enqueue", Action::Enqueue),
    ("allocate", Action::Allocate),
    ("backfill", Action::Backfill),
    ("preempt", Action::Preempt),
    ("reclaim", Action::Reclaim),
    ("gangpreempt", Action::Preempt),
    ("gangreclaim", Action::Reclaim),
];

/// Volcano has these, and basalt refuses them by name.
pub(crate) const UNSUPPORTED_PLUGINS: &[&str] =
    &["deviceshare", "numa-aware", "task-topology", "tdm", "usage", "rescheduling", "extender"];
pub(crate) const UNSUPPORTED_ACTIONS: &[&str] = &["shuffle"];

/// Arguments that tune Volcano's sampling and caches, which basalt has no use for.
pub(crate) const IDLE_ACTION_ARGUMENTS: &[&str] = &[
    "predicateErrorCacheEnable",
    "enableTopologyAwarePreemption",
    "topologyAwarePreemptWorkerNum",
    "minCandidateNodesPercentage",
    "minCandidateNodesAbsolute",
    "maxCandidateNodesAbsolute",
    "maxDomains",
];

pub(crate) fn plugins() -> impl Iterator<Item = &'static Registration> + Clone {
    PLUGINS.iter().copied().flatten()
}
