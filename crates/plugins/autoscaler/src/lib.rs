//! Asks the cluster autoscaler for a whole job's room.

mod kinds;

use basalt_session::Registration;

pub use kinds::*;

pub const PLUGINS: &[Registration] = &[];
