//! Plugins that score nodes, and that divide them into pools.

mod binpack;
mod gpupack;
mod nodegroup;
mod nodeorder;
mod strategy;
mod usage;

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[
    Registration { names: &["nodeorder"], implied_by: None, build: nodeorder::build },
    Registration { names: &["binpack"], implied_by: None, build: binpack::build },
    Registration { names: &["gpupack"], implied_by: None, build: gpupack::build },
    Registration { names: &[strategy::NAME], implied_by: None, build: strategy::build },
    Registration { names: &[nodegroup::NAME], implied_by: None, build: nodegroup::build },
];
