//! Finding nodes: for one task, and for all of a claimant at once.

mod claimant;
mod confinement;
mod failure;
mod fit;
mod max_tree;
mod node_scores;
mod pending_tasks;
mod placer;
mod ranked_nodes;
mod ranking;
mod selection;

pub(crate) use claimant::Claimant;
pub(crate) use failure::{PlacementFailure, Sharing};
pub(crate) use fit::{FeasibleNodeCache, judge};
pub(crate) use pending_tasks::PendingTasks;
pub(crate) use placer::Placer;
pub(crate) use ranking::{Rankings, in_scope};
pub(crate) use selection::{Turn, Turns};
