//! Keeps the model in step with events.
