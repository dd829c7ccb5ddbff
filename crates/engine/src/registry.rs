//! Every plugin that a policy may use.

use basalt_session::Registration;

const PLUGINS: &[&[Registration]] = &[
    basalt_ordering::PLUGINS,
    basalt_protection::PLUGINS,
    basalt_lostwork::PLUGINS,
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

/// A policy without these is warned of.
pub(crate) const NODE_RULES: &[Registration] = basalt_predicates::PLUGINS;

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
