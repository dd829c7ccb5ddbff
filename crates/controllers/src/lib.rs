//! Pure functions from state to wanted objects.

mod hypernodes;
mod status;

pub use hypernodes::*;
pub use status::*;

use basalt_api::{HyperNode, Kind, Right};

/// The kinds that the controllers read beyond the cache's.
pub const READS: &[Kind] = &[Kind::HyperNode];

pub const RIGHTS: &[Right] = &[
    Right::to("patch", Kind::PodGroup),
    Right::to("patch", basalt_owners::KUBERNETES_POD_GROUP).on("status"),
    Right::to("create", Kind::Queue),
    Right::to("patch", Kind::Queue).on("status"),
    Right::to("create", Kind::HyperNode),
    Right::to("patch", Kind::HyperNode),
    Right::to("delete", Kind::HyperNode),
    Right::to("patch", Kind::HyperNode).on("status"),
];

pub const ANNOTATIONS: &[&str] = &[HyperNode::CHAIN_KEY, hypernodes::record::SWITCHES, hypernodes::record::OWNER];
