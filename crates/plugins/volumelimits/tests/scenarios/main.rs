//! Attach limits, on the engine.

mod doubts;
mod eviction;
mod limits;
mod single_node;
