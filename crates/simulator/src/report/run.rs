//! What came of the input under one policy.

use basalt_api::{Bind, Time};
use basalt_fake_cluster::{FakeCluster, Waiting};

use crate::replay::{History, Summary};

pub(crate) struct Run {
    pub(crate) policy: String,
    pub(crate) cluster: FakeCluster,
    /// The pods that never reached the cluster.
    pub(crate) forbidden: Vec<Waiting>,
    pub(crate) notes: Vec<String>,
    pub(crate) replay: Option<(History, Summary)>,
}

impl Run {
    /// Every bind of a replay. Otherwise only those that still stand.
    pub(super) fn bindings(&self) -> impl Iterator<Item = (&Bind, &Time)> {
        let timed = self.cluster.bindings().iter().zip(self.cluster.bind_times());
        timed.filter(|(bind, _)| self.replay.is_some() || self.cluster.object(&bind.pod).is_some())
    }

    pub(super) fn waiting(&self) -> Vec<Waiting> {
        [self.cluster.waiting(), self.forbidden.clone()].concat()
    }
}
