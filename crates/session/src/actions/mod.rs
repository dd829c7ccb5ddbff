//! The actions. Each picks a job, tries it, and commits or leaves no trace. None names a plugin.

mod action;
mod allocate;
mod consolidate;
mod due_cohorts;
mod moves;
mod preempt;
mod reclaim;
mod repair;
mod reserve;
mod revoke;
mod shared_search;
mod shuffle;
mod victim_pass;

pub(crate) use action::Action;
use basalt_api::{Arguments, EvictionCause, PolicyError};

use crate::options::{ALLOCATE, BACKFILL, ENQUEUE, Options};

const RECLAIM: &str = "reclaim";

type New = fn() -> Box<dyn Action>;

/// An action that a policy may list.
pub struct ActionRegistration {
    /// Its name in the policy file, and then its other names.
    pub names: &'static [&'static str],
    configure: fn(&Arguments, &mut Options) -> Result<(), PolicyError>,
    /// `None` for the steps of the allocation pass, which runs wherever the policy lists them.
    new: Option<New>,
}

pub const ACTIONS: &[ActionRegistration] = &[
    ActionRegistration { names: &[ENQUEUE], configure: |_, _| Ok(()), new: None },
    ActionRegistration { names: &[ALLOCATE], configure: repair::configure, new: None },
    ActionRegistration { names: &[BACKFILL], configure: |_, _| Ok(()), new: None },
    ActionRegistration {
        names: &["preempt", "gangpreempt"],
        configure: preempt::configure,
        new: Some(new::<preempt::Preempt>),
    },
    ActionRegistration {
        names: &[RECLAIM, "gangreclaim"],
        configure: reclaim::configure,
        new: Some(new::<reclaim::Reclaim>),
    },
    ActionRegistration {
        names: &["consolidate"],
        configure: consolidate::configure,
        new: Some(new::<consolidate::Consolidate>),
    },
    ActionRegistration { names: &["shuffle"], configure: |_, _| Ok(()), new: Some(new::<shuffle::Shuffle>) },
];

/// These run first in every cycle, under any policy.
const ALWAYS: [(&str, New); 4] = [
    ("revoke", new::<revoke::Revoke>),
    ("repair", new::<repair::Repair>),
    ("reserve", new::<reserve::Reserver>),
    (ALLOCATE, new::<allocate::Allocate>),
];

fn new<A: Action + Default + 'static>() -> Box<dyn Action> {
    Box::new(A::default())
}

impl ActionRegistration {
    pub fn name(&self) -> &'static str {
        self.names.first().copied().unwrap_or_default()
    }

    /// Adds the action to the policy's, unless it is there already.
    pub fn list(&self, arguments: &Arguments, options: &mut Options) -> Result<(), PolicyError> {
        if options.has(self.name()) {
            return Ok(());
        }
        options.actions.push(self.name());
        (self.configure)(arguments, options)
    }
}

/// The actions of one cycle in order. Those among `running` go on with what they have under way.
pub(crate) fn line_up(
    options: &Options,
    mut running: Vec<(&'static str, Box<dyn Action>)>,
) -> Vec<(&'static str, Box<dyn Action>)> {
    let registered = |name: &&'static str| Some((*name, ACTIONS.iter().find(|action| action.name() == *name)?.new?));
    let mut actions = Vec::new();
    for (name, new) in ALWAYS.into_iter().chain(options.actions.iter().filter_map(registered)) {
        let known = running.iter().position(|(other, _)| *other == name);
        actions.push(known.map_or_else(|| (name, new()), |position| running.swap_remove(position)));
    }
    actions
}

/// For plugins that reclaim even if the policy does not list the action.
pub(crate) fn imply_reclaim(options: &mut Options) {
    options.actions.push(RECLAIM);
    options.causes.push(EvictionCause::Reclaim);
}
