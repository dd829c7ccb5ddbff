//! What placement needs of a search for victims.

use std::rc::Rc;

use basalt_model::{NodeId, Shape, TaskId};

use crate::NodeSet;
use crate::session::Session;

/// What some victims cost. Lower is better, and the fields are compared in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost {
    /// Whether any of them is within its own share.
    pub(crate) is_last_resort: bool,
    /// The highest priority among them or, for pods that are only awaited, when the last one ends.
    pub(crate) tier: i64,
    /// The work that they lose, in thousandths of an accelerator-second.
    pub(crate) loss: u64,
    /// The most that any of them asks not to be disrupted.
    pub(crate) reluctance: i64,
    pub(crate) pods: u32,
}

impl Cost {
    pub(crate) const NOTHING: Self =
        Self { is_last_resort: false, tier: i64::MIN, reluctance: i64::MIN, loss: 0, pods: 0 };

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            is_last_resort: self.is_last_resort || other.is_last_resort,
            tier: self.tier.max(other.tier),
            reluctance: self.reluctance.max(other.reluctance),
            loss: self.loss.saturating_add(other.loss),
            pods: self.pods.saturating_add(other.pods),
        }
    }
}

pub(crate) trait RoomMaker {
    /// Lifts victims until the task fits on the node that it returns.
    fn make_room(
        &mut self,
        session: &mut Session,
        task: TaskId,
        scope: Option<&NodeSet>,
        avoid: &[NodeId],
    ) -> Option<NodeId>;

    /// At most how many pods of the shape victims can make room for. It stops counting at `enough`.
    fn slots(&mut self, session: &mut Session, shape: &Rc<Shape>, scope: Option<&NodeSet>, enough: u64) -> u64;

    /// A guess at the cost of the tasks in a domain, to try the likely domains first.
    fn estimate(&mut self, session: &mut Session, tasks: &[TaskId], domain: &NodeSet) -> Option<Cost>;

    fn cost(&self, session: &Session, victims: &[TaskId]) -> Cost;

    /// Asked between any two steps. After a yes, placement must fail as soon as it can.
    fn must_stop(&mut self, session: &Session) -> bool;

    /// What was learnt by trying nodes does not outlast the plan that it was learnt in.
    fn forget_trials(&mut self);
}
