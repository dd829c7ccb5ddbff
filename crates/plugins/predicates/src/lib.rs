//! Filters that equal kube-scheduler's.

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[];
