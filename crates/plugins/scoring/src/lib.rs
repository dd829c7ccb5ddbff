//! Plugins that score nodes.
