//! Plugins that share the cluster among queues.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
