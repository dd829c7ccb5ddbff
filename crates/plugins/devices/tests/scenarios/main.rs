//! Dynamic Resource Allocation, on the engine.

mod choosing;
mod doubts;
mod eviction;
mod faults;
mod fixtures;
mod packing;
mod partitions;
mod pools;
mod refusals;
mod shared_capacity;
mod shares;
mod writing;
