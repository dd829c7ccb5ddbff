//! `numa-aware`: sends a pod that gets CPUs of its own only where the kubelet's topology manager will admit it.
//!
//! The kubelet admits by how many CPUs each NUMA node has free, so only counts are kept. A NUMA node is called a
//! *cell* here, to keep it apart from a node of the cluster.

mod kubelet;
mod ledger;
mod plugin;
mod probe;
mod report;

use basalt_session::Registration;
pub use report::NUMATOPOLOGY;

const NAME: &str = "numa-aware";
const POLICY: &str = "volcano.sh/numa-topology-policy";

pub const PLUGINS: &[Registration] = &[Registration {
    reads: &[NUMATOPOLOGY],
    annotations: &[POLICY, ledger::PREDICTION],
    ..Registration::new(&[NAME], plugin::build)
}];
