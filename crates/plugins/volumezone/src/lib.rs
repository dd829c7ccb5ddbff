//! Keeps pods in the zones of their volumes.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
