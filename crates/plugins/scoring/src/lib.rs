//! Plugins that score nodes.

mod binpack;
mod nodeorder;
mod usage;

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[
    Registration { names: &["nodeorder"], implied_by: None, build: nodeorder::build },
    Registration { names: &["binpack"], implied_by: None, build: binpack::build },
];
