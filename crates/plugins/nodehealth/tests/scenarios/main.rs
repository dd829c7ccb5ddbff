//! Failing nodes and maintenance windows, on the engine.

mod failures;
mod maintenance;
mod recent_faults;
