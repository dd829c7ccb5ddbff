//! Zones, on the engine.

mod wake_ups;
mod zones;
