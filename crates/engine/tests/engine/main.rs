//! The engine's behaviour: small scenarios, and the design's invariants on seeded random clusters.

mod invariants;
mod scenarios;
