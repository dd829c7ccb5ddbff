//! Plugins that order jobs.
