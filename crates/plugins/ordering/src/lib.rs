//! Plugins that order jobs.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
