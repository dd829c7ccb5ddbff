//! The three volume plugins, on the engine.

mod binding;
mod eviction;
mod fixtures;
mod limits;
mod properties;
mod provisioning;
mod wake_ups;
mod zones;
