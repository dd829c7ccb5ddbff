//! Fractions of a GPU, through Volcano's device plugins.

use basalt_session::{Demand, Registration};

pub const PLUGINS: &[Registration] = &[Registration {
    serves: &[Demand::Resources("volcano.sh/vgpu-"), Demand::Resources("volcano.sh/gpu-")],
    ..Registration::new(&["deviceshare"], |setup| {
        Err(setup.arguments.problem("", "Volcano's plugin \"deviceshare\" is not supported"))
    })
}];
