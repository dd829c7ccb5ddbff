//! The status of groups and queues.
