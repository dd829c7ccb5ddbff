//! What pods ask of nodes and of each other. `predicates` filters by these rules, and `nodeorder` scores by them.

pub mod node_rules;
pub mod topology_counts;
