//! Fair share over time, and what an administrator sets on a queue.
//!
//! Both plugins run under every policy, as a limit on a queue must not depend on one. They do nothing until a queue has
//! one of their annotations, or the policy lists `fairshare`.

mod budget;
mod calendar;
mod fairshare;
pub mod keys;
mod limits;
mod queue;
mod usage;

use basalt_session::Registration;
pub use budget::parse_budget;
pub use usage::{Usage, UsageRow, budgets, daily, usage};

/// Of the plugin, and of its section in the store.
pub const NAME: &str = "fairshare";

pub const PLUGINS: &[Registration] = &[
    Registration {
        is_implied: |_| true,
        annotations: &[keys::NAMESPACES, keys::MIN_RUNTIME, keys::MAX_RUNTIME, keys::MAX_RUNNING_JOBS],
        ..Registration::new(&[limits::NAME], limits::build)
    },
    Registration {
        is_implied: |_| true,
        annotations: &[keys::BUDGET, keys::BUDGET_PERIOD],
        ..Registration::new(&[NAME], fairshare::build)
    },
];
