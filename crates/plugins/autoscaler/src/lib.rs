//! Asks a cluster autoscaler for a whole job's room.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
