//! Keeps pods in the zones of their volumes.
