//! Keeps nodes within their volume attach limits.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
