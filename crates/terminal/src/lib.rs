//! Views and messages as text for a terminal.

mod layout;
mod trees;

pub use layout::{columns, printable, wrapped};
pub use trees::{queue_tree, quota_tree, topology_tree};
