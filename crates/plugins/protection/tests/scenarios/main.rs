//! Protections, on the engine.

mod budgets;
mod cooldown;
