//! Fair share over time, and what an administrator sets on a queue.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
