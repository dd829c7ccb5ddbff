//! Plugins that share the cluster among queues.

mod drf;
mod fields;
mod level;
mod overcommit;
mod resourcequota;
mod sharing;

use basalt_api::Kind;
use basalt_session::Registration;

pub use crate::sharing::PROTECTED_WITHIN_SHARE;

const SHARING_ANNOTATIONS: &[&str] = &[PROTECTED_WITHIN_SHARE, sharing::GATE];

pub const PLUGINS: &[Registration] = &[
    Registration {
        annotations: SHARING_ANNOTATIONS,
        reads_policy: true,
        ..Registration::new(&[sharing::PROPORTION], sharing::proportion)
    },
    Registration {
        annotations: SHARING_ANNOTATIONS,
        reads_policy: true,
        ..Registration::new(&[sharing::CAPACITY], sharing::capacity)
    },
    Registration::new(&[overcommit::NAME], overcommit::build),
    Registration {
        annotations: &[drf::hierarchy::PATH, drf::hierarchy::WEIGHTS],
        ..Registration::new(&[drf::NAME], drf::build)
    },
    Registration { reads: &[Kind::ResourceQuota], ..Registration::new(&[resourcequota::NAME], resourcequota::build) },
    Registration { is_implied: |_| true, reads_policy: true, ..Registration::new(&[fields::NAME], fields::build) },
];
