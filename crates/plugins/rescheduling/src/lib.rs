//! `rescheduling`: moves pods from nodes with a high measured load to those with a low one.

mod plugin;
mod round;
mod settings;

use basalt_session::Registration;

const NAME: &str = "rescheduling";

pub const PLUGINS: &[Registration] =
    &[Registration { reads_policy: true, ..Registration::new(&[NAME], plugin::build) }];
