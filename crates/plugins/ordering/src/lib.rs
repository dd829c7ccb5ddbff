//! Plugins that order jobs, and that say how long one may wait.

mod gang;
mod priority;
mod reservation;
mod sla;

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[
    Registration { names: &["priority"], implied_by: None, build: priority::build },
    Registration { names: &["gang"], implied_by: None, build: gang::build },
    Registration { names: &["reservation"], implied_by: None, build: reservation::build },
    Registration { names: &["sla"], implied_by: None, build: sla::build },
];
