//! The cohorts that wait for room on a node, by the shapes that they want it for.

use basalt_model::NodeId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::session::Session;
use crate::waiting::wake_conditions::{AwaitedRoom, CohortId};

#[derive(Default)]
pub(super) struct Seekers(FxHashMap<u64, (AwaitedRoom, FxHashSet<CohortId>)>);

impl Seekers {
    pub(super) fn add(&mut self, cohort: CohortId, wanted: &[AwaitedRoom]) {
        for room in wanted {
            self.0.entry(room.shape.id).or_insert_with(|| (room.clone(), FxHashSet::default())).1.insert(cohort);
        }
    }

    pub(super) fn remove(&mut self, cohort: CohortId, wanted: &[AwaitedRoom]) {
        for shape in wanted.iter().map(|room| room.shape.id) {
            if self.0.get_mut(&shape).is_some_and(|(_, all)| all.remove(&cohort) && all.is_empty()) {
                self.0.remove(&shape);
            }
        }
    }

    /// Each cohort once, if any of the nodes has room for any of its shapes.
    pub(super) fn with_room_on(&self, session: &Session, nodes: &[NodeId]) -> FxHashSet<CohortId> {
        let roomy = self.0.values().filter(|(room, _)| nodes.iter().any(|node| room.has_room(session, *node)));
        roomy.flat_map(|(_, cohorts)| cohorts).copied().collect()
    }
}
