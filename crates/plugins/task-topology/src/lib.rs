//! Keeps a job's roles together or apart.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
