//! Matches, provisions and awaits the volumes of a pod.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
