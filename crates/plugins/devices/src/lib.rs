//! Dynamic Resource Allocation.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
