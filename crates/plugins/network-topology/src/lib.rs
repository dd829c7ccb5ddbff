//! Places jobs inside the HyperNode tree.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
