//! Views and messages as text for people.

mod jobs;
mod layout;
mod trees;
mod usage;
mod words;

pub use jobs::{Breadth, JobTable};
pub use layout::{columns, printable, wrapped};
pub use trees::{queue_tree, quota_tree, topology_tree};
pub use usage::{resource_hours, usage_csv, usage_tables};
pub use words::{amount, counted, expected_start, job_size, listed, plural_unit, rough_duration, unit_name};
