//! Object builders and an in-memory cluster for tests of the engine.
