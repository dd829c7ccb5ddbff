//! Moves pods off busy nodes.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
