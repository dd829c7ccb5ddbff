//! Places pods where the kubelet's topology manager admits them.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
