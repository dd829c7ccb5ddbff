//! Keeps pods off failing nodes and out of maintenance windows.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
