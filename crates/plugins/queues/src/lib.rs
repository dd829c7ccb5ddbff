//! Plugins that share the cluster among queues.

mod drf;
mod fields;
mod level;
mod overcommit;
mod resourcequota;
mod sharing;

use basalt_api::Kind;
use basalt_session::Registration;

const SHARING_ANNOTATIONS: &[&str] = &[sharing::PROTECTED_WITHIN_SHARE];

pub const PLUGINS: &[Registration] = &[
    Registration { annotations: SHARING_ANNOTATIONS, ..Registration::new(&[sharing::PROPORTION], sharing::proportion) },
    Registration { annotations: SHARING_ANNOTATIONS, ..Registration::new(&[sharing::CAPACITY], sharing::capacity) },
    Registration::new(&[overcommit::NAME], overcommit::build),
    Registration {
        annotations: &[drf::hierarchy::PATH, drf::hierarchy::WEIGHTS],
        ..Registration::new(&[drf::NAME], drf::build)
    },
    Registration { reads: &[Kind::ResourceQuota], ..Registration::new(&[resourcequota::NAME], resourcequota::build) },
    Registration { is_always_on: true, ..Registration::new(&[fields::NAME], fields::build) },
];
