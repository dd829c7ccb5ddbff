//! What the filters' rejections have in common.

use basalt_model::TaskId;
use basalt_session::{Horizon, Reason, Verdict};

pub(crate) const NAME: &str = "predicates";

/// Lists each holder once, in an order that does not depend on the order of events.
pub(crate) fn full(reason: Reason, horizon: Horizon, holders: impl Iterator<Item = TaskId>) -> Verdict {
    Verdict::full(reason, horizon, || {
        let mut holders: Vec<TaskId> = holders.collect();
        holders.sort_unstable();
        holders.dedup();
        holders
    })
}
