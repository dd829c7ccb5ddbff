//! `usage`: filters and scores nodes by their measured load.

mod meter;
mod plugin;
mod settings;
mod source;

use basalt_session::Registration;
pub use meter::{MEASURED, Meter};

const NAME: &str = "usage";

pub const PLUGINS: &[Registration] =
    &[Registration { reads_policy: true, ..Registration::new(&[NAME], plugin::build) }];
