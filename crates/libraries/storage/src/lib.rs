//! What the volume plugins share: a pod's claims, their classes, zones, volume identity and the stock of volumes.

mod claims;
mod disk;
mod index;
mod migration;
mod places;
mod promises;
pub mod stock;
mod zones;

use basalt_api::Kind;
use basalt_session::QueueingHint;

pub use claims::{
    ANNOTATIONS, Binding, ClaimDigest, ClaimName, Mount, SELECTED_NODE, binding, claim_class, is_bound, mounts,
    selected_node, spans_nodes, unbound, unreadable, volume_class,
};
pub use disk::{Disk, class_driver, provisions};
pub use index::Index;
pub use places::{Anchors, ByPlace, FewNodes, NodesByLabel};
pub use promises::Promises;
pub use zones::Zones;

/// A change of a volume or a class that matters to the plugin. The plugin raises it itself.
pub fn hint(plugin: &'static str, kind: Kind, name: &str) -> QueueingHint {
    QueueingHint::new(kind.name(), (plugin, name))
}
