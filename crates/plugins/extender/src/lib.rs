//! `extender`: asks an HTTP server about pods, jobs and queues, in Volcano's wire format.
//!
//! The engine never waits for the server. A phase that lacks an answer notes the question and says "not yet". The
//! questions go out when the cycle closes, and the answers wake those whom they are about.

mod answers;
mod dialogue;
mod payload;
mod phases;
mod plugin;
mod probe;
mod settings;

use basalt_api::{Kind, Right};
use basalt_session::Registration;

const NAME: &str = "extender";

pub const PLUGINS: &[Registration] =
    &[Registration { writes: &[Right::to("get", Kind::Node)], ..Registration::new(&[NAME], plugin::build) }];
