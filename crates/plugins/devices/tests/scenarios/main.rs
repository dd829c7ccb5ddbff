//! Dynamic Resource Allocation, on the engine.

mod choosing;
mod eviction;
mod faults;
mod fixtures;
mod packing;
mod pools;
mod refusals;
mod shares;
mod writing;
