//! Keeps pods off nodes that are measured to be busy.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
