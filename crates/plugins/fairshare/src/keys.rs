//! The annotations that an administrator sets on a Queue.

pub const NAMESPACES: &str = "basalt.sh/namespaces";
pub const MIN_RUNTIME: &str = "basalt.sh/min-runtime";
pub const MAX_RUNTIME: &str = "basalt.sh/max-runtime";
pub const MAX_RUNNING_JOBS: &str = "basalt.sh/max-running-jobs";
pub const BUDGET: &str = "basalt.sh/budget";
pub const BUDGET_PERIOD: &str = "basalt.sh/budget-period";
