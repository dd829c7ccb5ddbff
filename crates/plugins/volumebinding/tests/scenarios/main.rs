//! Matching and provisioning, on the engine.

mod binding;
mod eviction;
mod pools;
mod properties;
mod provisioning;
mod recovery;
mod waiting_plans;
