//! Plugins that share the cluster among queues.
