//! The contract with the autoscaler, on the engine.

mod fixtures;
mod growing_first;
mod requests;
mod stated_maximum;
