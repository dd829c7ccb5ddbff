//! The annotations that tell a replay what happens. The scheduler never sees them.

pub const ARRIVAL: &str = "basalt.sh/arrival";
pub const RUNTIME: &str = "basalt.sh/runtime";
pub const CHECKPOINT: &str = "basalt.sh/checkpoint";
/// What a user declares. The scheduler reads it too.
pub const EXPECTED_RUNTIME: &str = "basalt.sh/expected-runtime";

/// Those that pass from a workload to all that it creates.
pub const INHERITED: [&str; 3] = [ARRIVAL, RUNTIME, CHECKPOINT];
