//! Plugins that score nodes, and that divide them into pools.

mod binpack;
mod gpupack;
mod nodegroup;
mod nodeorder;
mod strategy;
mod usage;

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[
    Registration::new(&["nodeorder"], nodeorder::build),
    Registration::new(&["binpack"], binpack::build),
    Registration::new(&["gpupack"], gpupack::build),
    Registration {
        annotations: &[strategy::table::STRATEGY_ANNOTATION, strategy::table::WEIGHTS_ANNOTATION],
        ..Registration::new(&[strategy::NAME], strategy::build)
    },
    Registration {
        annotations: &[nodegroup::limits::ANNOTATION],
        ..Registration::new(&[nodegroup::NAME], nodegroup::build)
    },
];
