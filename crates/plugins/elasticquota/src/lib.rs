//! Elastic quotas: a guaranteed min, borrowing up to max, and giving back.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
