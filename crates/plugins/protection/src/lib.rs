//! Plugins that protect pods from eviction. They veto for every cause, and never allow.

mod budgets;
mod conformance;
mod cooldown;

use basalt_api::{Kind, Right};
use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[
    Registration::new(&["conformance"], conformance::build),
    Registration::new(&["cdp"], cooldown::build),
    Registration {
        reads: &[Kind::PodDisruptionBudget],
        writes: &[Right::to("create", Kind::Pod).on("eviction")],
        ..Registration::new(&["pdb"], budgets::build)
    },
];
