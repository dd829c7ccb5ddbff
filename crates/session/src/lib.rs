//! The plugin interface, the undo log and the actions.
