//! One measure of fragmentation, for whole GPUs, fractions of a card and devices alike.
//!
//! A node's fragmentation is the accelerators that the pods to come will not be able to use. It has three parts:
//!
//! - *leftovers*: parts of cards that no mix of the coming sizes fills;
//! - *stranded* accelerators, with too little CPU or memory beside them;
//! - the lack of *scarce* room: the models and the whole nodes that some pods cannot do without.
//!
//! A placement costs the fragmentation that it adds. [`Arrivals`] counts the pods that have come, and [`learn`] turns
//! them into an [`Outlook`]. [`cost`] needs no history, and expects pods that take an even share of the node.

mod arrivals;
mod even_share;
mod leftovers;
mod outlook;
mod room;

pub use arrivals::Arrivals;
pub use even_share::{Accelerators, cost};
pub use outlook::{Outlook, PodClass, learn};
pub use room::Room;

/// The points that it costs to use a node with accelerators at all. More than image locality can give, and less than
/// a preferred node affinity.
pub const ENTRY: f64 = 150.0;
const MOST_POINTS: f64 = 200.0;

/// Turns accelerators lost into points of score.
#[inline]
fn points(lost: f64) -> f64 {
    MOST_POINTS * saturate(lost)
}

/// Maps a count to -1..1, so that no node size can outweigh the other plugins.
#[inline]
fn saturate(count: f64) -> f64 {
    count / (1.0 + count.abs())
}
