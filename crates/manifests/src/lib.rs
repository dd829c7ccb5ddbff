//! Reads manifests and job tables, and makes of them the objects that a cluster would.
//!
//! Documents pass through these stages: `files` or `table` reads them, `operators` adds what operators would create,
//! `decode` gives them types, `workloads` adds their pods, and `admission` applies the API server's defaults.

mod admission;
mod decode;
mod error;
mod files;
pub mod keys;
mod kinds;
mod manifests;
mod near_miss;
mod operators;
mod recipe;
mod stages;
mod table;
mod workloads;

pub use error::Error;
pub use kinds::{reads_annotation, snapshot_kinds};
pub use manifests::{Manifests, latest_time};
pub use stages::{Milestone, Stage};
pub use table::{Column, DateOrder, JobTables, NodeShape};
