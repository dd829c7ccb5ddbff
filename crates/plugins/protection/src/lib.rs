//! Plugins that protect pods from eviction. They veto for every cause, and never allow.

mod budgets;
mod conformance;
mod cooldown;

use basalt_session::Registration;

pub const PLUGINS: &[Registration] = &[
    Registration { names: &["conformance"], implied_by: None, build: conformance::build },
    Registration { names: &["cdp"], implied_by: None, build: cooldown::build },
    Registration { names: &["pdb"], implied_by: None, build: budgets::build },
];
