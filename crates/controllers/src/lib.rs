//! Pure functions from state to wanted objects.

mod hypernodes;
mod status;

pub use hypernodes::*;
pub use status::*;
