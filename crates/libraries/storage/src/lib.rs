//! What the volume plugins share: a pod's claims, their classes, zones and volume identity.
//!
//! The three plugins act on the same objects, so their scenarios are tested together, in this crate.

mod claims;
mod disk;
mod index;
mod zones;

use basalt_api::Kind;
use basalt_session::QueueingHint;

pub use claims::{Binding, ClaimName, Mount, binding, claim_class, mounts, unbound, volume_class};
pub use disk::{Disk, class_driver, provisions};
pub use index::Index;
pub use zones::Zones;

/// A change of a volume or a class that matters to the plugin. The plugin raises it itself.
pub fn topic(plugin: &'static str, kind: Kind, name: &str) -> QueueingHint {
    QueueingHint::new(kind.name(), (plugin, name))
}
