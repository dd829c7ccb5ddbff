//! Slim views of the objects that scheduling reads.

mod cluster;
mod devices;
mod group;
mod hypernode;
mod meta;
mod pod;
mod queue;
mod quota;
mod storage;
mod volume;

pub use cluster::*;
pub use devices::*;
pub use group::*;
pub use hypernode::*;
pub use meta::*;
pub use pod::*;
pub use queue::*;
pub use quota::*;
pub use storage::*;
pub use volume::*;
