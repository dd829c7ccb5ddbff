//! Wire types: Kubernetes objects, custom resources, the policy file, and the engine's events and decisions.
//!
//! The objects hold only what scheduling reads. An absent or null field reads as its default, so a field is an
//! `Option` only where absence means something else. Enumerations stay text, so that unknown values decode.

#[macro_use]
mod wire;

mod crd;
mod kind;
mod labels;
mod objects;
mod policy;
mod problem;
mod protocol;
mod quantity;
mod selector;
mod time;
mod yaml;

pub use crd::crds;
pub use kind::*;
pub use labels::*;
pub use objects::*;
pub use policy::*;
pub use problem::*;
pub use protocol::*;
pub use quantity::*;
pub use selector::*;
pub use time::*;
pub use yaml::*;

/// A string that is cheap to clone.
pub type Text = smol_str::SmolStr;
