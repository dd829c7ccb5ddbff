//! What a simulation prints.

mod figures;
mod json;
mod text;

use basalt_api::{Bind, Time};

pub(crate) use self::figures::{Figures, span};
pub(crate) use self::json::json;
pub(crate) use self::text::text;
use crate::Cluster;
use crate::replay::{History, Summary};
pub(crate) use basalt_terminal::{columns, printable, wrapped};

/// The input under one policy.
pub(crate) struct Run {
    pub(crate) policy: String,
    pub(crate) cluster: Cluster,
    pub(crate) replay: Option<(History, Summary)>,
}

impl Run {
    /// Every bind of a replay. Otherwise only those that still stand.
    fn bindings(&self) -> impl Iterator<Item = (&Bind, &Time)> {
        let timed = self.cluster.bindings().iter().zip(self.cluster.bind_times());
        timed.filter(|(bind, _)| self.replay.is_some() || self.cluster.object(&bind.pod).is_some())
    }
}
