//! What a simulation prints.

mod figures;
mod json;
mod layout;
mod text;
mod trees;

use basalt_api::Bind;

pub(crate) use self::figures::{Figures, span};
pub(crate) use self::json::json;
pub use self::layout::{columns, printable, wrapped};
pub(crate) use self::text::text;
pub use self::trees::{tree_json, tree_text};
use crate::Cluster;
use crate::replay::{History, Summary};

/// The input under one policy.
pub(crate) struct Run {
    pub(crate) policy: String,
    pub(crate) cluster: Cluster,
    pub(crate) replay: Option<(History, Summary)>,
}

impl Run {
    /// Every bind of a replay. Otherwise only those that still stand.
    fn bindings(&self) -> impl Iterator<Item = &Bind> {
        self.cluster.bindings().iter().filter(|bind| self.replay.is_some() || self.cluster.object(&bind.pod).is_some())
    }
}
