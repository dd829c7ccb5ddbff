//! Wire types: Kubernetes objects, custom resources, the policy file, and the engine's events and decisions.
//!
//! The objects hold only what scheduling reads. An absent or null field reads as its default, so a field is an
//! `Option` only where absence means something else. Enumerations stay text, so that unknown values decode.

// The `wire!` macro names this crate in the same way inside and outside it.
extern crate self as basalt_api;

#[doc(hidden)]
#[macro_use]
pub mod wire;

mod call;
mod crd;
mod custom_kind;
mod kind;
mod labels;
mod needs;
mod objects;
mod policy;
mod problem;
mod protocol;
mod quantity;
mod selector;
mod settings;
mod text;
mod text_file;
mod time;
mod yaml;

pub use call::*;
pub use crd::crds;
pub use custom_kind::*;
pub use kind::*;
pub use labels::*;
pub use needs::*;
pub use objects::*;
pub use policy::*;
pub use problem::*;
pub use protocol::*;
pub use quantity::*;
pub use selector::*;
pub use settings::*;
pub use text::*;
pub use text_file::*;
pub use time::*;
pub use yaml::*;
