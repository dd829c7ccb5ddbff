//! What the engine shows of itself. The command line and the console turn it into text.

mod amounts;
mod queue;
mod quota;
mod topology;

pub use amounts::Amounts;
pub use queue::*;
pub use quota::*;
use serde::Serialize;
pub use topology::*;

/// Each list is a tree, with a parent before its children. A plugin fills the one that it keeps.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Views {
    pub queues: Vec<QueueView>,
    pub quotas: Vec<QuotaView>,
    pub topology: Vec<DomainView>,
}
