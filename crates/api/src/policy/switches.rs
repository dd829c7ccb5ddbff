//! The switches that turn a plugin's hooks on and off.

macro_rules! switches {
    ($($field:ident = $key:literal $default:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct Switches {
            $(pub $field: bool,)*
        }

        impl Default for Switches {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl Switches {
            pub(super) const KEYS: &[&str] = &[$($key),*];

            pub(super) fn by_key(&mut self, key: &str) -> Option<&mut bool> {
                match key {
                    $($key => Some(&mut self.$field),)*
                    _ => None,
                }
            }
        }
    };
}

// The two prefixes are Volcano's.
switches! {
    job_order = "enableJobOrder" true,
    job_ready = "enableJobReady" true,
    job_pipelined = "enableJobPipelined" true,
    job_enqueued = "enableJobEnqueued" true,
    job_starving = "enableJobStarving" true,
    task_order = "enableTaskOrder" true,
    queue_order = "enableQueueOrder" true,
    preemptable = "enablePreemptable" true,
    reclaimable = "enableReclaimable" true,
    preemptive = "enablePreemptive" true,
    predicate = "enablePredicate" true,
    best_node = "enableBestNode" true,
    node_order = "enableNodeOrder" true,
    target_job = "enableTargetJob" true,
    reserved_nodes = "enableReservedNodes" true,
    hierarchy = "enableHierarchy" false,
    victim = "enabledVictim" true,
    overused = "enabledOverused" true,
    allocatable = "enabledAllocatable" true,
    hyper_node_order = "enabledHyperNodeOrder" true,
    hyper_node_gradient = "enabledHyperNodeGradient" true,
    sub_job_ready = "enabledSubJobReady" true,
    sub_job_pipelined = "enabledSubJobPipelined" true,
    sub_job_order = "enabledSubJobOrder" true,
    cluster_order = "enabledClusterOrder" false,
}
