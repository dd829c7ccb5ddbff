//! Lends nodes to revocable pods at set times of day.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
