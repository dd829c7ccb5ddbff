//! `tdm`: lends nodes to revocable pods for a part of each day.

mod budget;
mod plugin;
mod revocable;
mod window;

use basalt_session::Registration;

const NAME: &str = "tdm";

pub const PLUGINS: &[Registration] = &[Registration {
    reads_policy: true,
    annotations: &[revocable::ZONE, budget::MIN_AVAILABLE, budget::MAX_UNAVAILABLE],
    ..Registration::new(&[NAME], plugin::build)
}];
