//! `task-topology`: keeps a job's affine roles on one node, and its anti-affine ones apart. It only scores.

mod buckets;
mod plugin;
mod relations;

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[Registration {
    annotations: &[relations::AFFINITY, relations::ANTI_AFFINITY, relations::ORDER],
    ..Registration::new(&["task-topology"], plugin::build)
}];
