//! Dynamic Resource Allocation, on the engine.

mod choosing;
mod eviction;
mod faults;
mod fixtures;
mod pools;
mod refusals;
mod shares;
mod writing;
