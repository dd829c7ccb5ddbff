//! Drives the engine from files, with a virtual clock.
