//! Asks an HTTP extender, in Volcano's format.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
