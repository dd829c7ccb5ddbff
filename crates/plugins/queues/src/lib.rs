//! Plugins that share the cluster among queues.

mod amounts;
mod applicant;
mod drf;
mod fill;
mod overcommit;
mod resourcequota;
mod sharing;
mod watch;

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[
    Registration { names: &[sharing::PROPORTION], implied_by: None, build: sharing::proportion },
    Registration { names: &[sharing::CAPACITY], implied_by: None, build: sharing::capacity },
    Registration { names: &[overcommit::NAME], implied_by: None, build: overcommit::build },
    Registration { names: &[drf::NAME], implied_by: None, build: drf::build },
    Registration { names: &[resourcequota::NAME], implied_by: None, build: resourcequota::build },
];
