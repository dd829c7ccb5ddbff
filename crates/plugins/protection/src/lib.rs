//! Plugins that protect pods from eviction.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
