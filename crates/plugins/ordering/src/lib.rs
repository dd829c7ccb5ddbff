//! Plugins that order jobs, that learn how long they run, and that say how long one may wait.

mod gang;
mod need;
mod priority;
mod reservation;
mod runtimes;
mod sla;

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[
    Registration::new(&["priority"], priority::build),
    Registration::new(&["gang"], gang::build),
    Registration::new(&["reservation"], reservation::build),
    Registration::new(&["runtimes"], runtimes::build),
    Registration { annotations: &[sla::KEY, sla::PREFIXED_KEY], ..Registration::new(&["sla"], sla::build) },
];
