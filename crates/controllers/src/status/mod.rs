//! The status of groups and queues, written only on change.

mod groups;
mod holdings;
mod kubernetes_groups;
mod queues;

pub use groups::GroupController;
pub use queues::QueueController;
