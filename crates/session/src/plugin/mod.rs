//! The plugin interface: one small trait for each phase of scheduling.
//!
//! A plugin is a type that implements some of these traits and is named in [`crate::plugin!`]. It is called in exactly
//! the phases whose traits it implements, unless a switch in the policy turns that phase off. It only reads the model.

mod admission;
mod binding;
#[doc(hidden)]
pub mod detection;
mod eviction;
mod growth;
mod lifecycle;
mod nodes;
mod ordering;
mod registration;
mod reservation;

pub use admission::*;
pub use binding::*;
pub use detection::Plugin;
pub use eviction::*;
pub use growth::*;
pub use lifecycle::*;
pub use nodes::*;
pub use ordering::*;
pub use registration::*;
pub use reservation::*;
