//! Plugins that share the cluster among queues.

mod amounts;
mod applicant;
mod drf;
mod fill;
mod overcommit;
mod resourcequota;
mod sharing;
mod watch;

use basalt_api::Kind;
use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[
    Registration::new(&[sharing::PROPORTION], sharing::proportion),
    Registration::new(&[sharing::CAPACITY], sharing::capacity),
    Registration::new(&[overcommit::NAME], overcommit::build),
    Registration {
        annotations: &[drf::hierarchy::PATH, drf::hierarchy::WEIGHTS],
        ..Registration::new(&[drf::NAME], drf::build)
    },
    Registration { reads: &[Kind::ResourceQuota], ..Registration::new(&[resourcequota::NAME], resourcequota::build) },
];
