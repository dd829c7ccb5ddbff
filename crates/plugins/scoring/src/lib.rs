//! Plugins that score nodes.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
