//! Evictions that plugins ask for with no claimant, under the gang rules and protections of preemption.

use basalt_api::EvictionCause;
use basalt_model::{Resources, TaskId};
use rustc_hash::FxHashSet;

use super::action::Action;
use crate::Revocation;
use crate::cycle::{Budget, Cycle};
use crate::options::WholeGangs;
use crate::session::Session;
use crate::victims::{EvictionPolicy, Rules, spare};

#[derive(Default)]
pub(super) struct Revoke;

impl Action for Revoke {
    fn run(&mut self, Cycle { session, options, holds, .. }: &mut Cycle, _: &mut Budget) {
        // Until its victims are leaving, they and the claimant both count as use.
        if holds.have_victims_left() {
            return;
        }
        let whole_gangs = options.whole_gangs(&options.causes);
        for index in 0..session.framework.plugins.len() {
            let framework = &mut session.framework;
            let Some(revoker) = framework.plugins[index].plugin.as_revoke_mut() else { continue };
            for revocation in revoker.revocations(&session.model, &mut framework.out) {
                let victims = choose(session, &revocation, whole_gangs);
                for victim in &victims {
                    session.evict(*victim, EvictionCause::Revoke, None, revocation.message.clone());
                }
                if let Some(revoker) = session.framework.plugins[index].plugin.as_revoke_mut() {
                    revoker.revoked(&session.model, &victims);
                }
                if !victims.is_empty() {
                    holds.drop_broken(session);
                }
            }
        }
    }
}

fn choose(session: &mut Session, revocation: &Revocation, whole_gangs: WholeGangs) -> Vec<TaskId> {
    let rules = Rules::Eviction(Box::new(EvictionPolicy::without_claimant(EvictionCause::Revoke, whole_gangs)));
    let counts: FxHashSet<TaskId> = revocation.candidates.iter().copied().collect();
    let gain = |session: &Session, tasks: &[TaskId]| -> Resources {
        tasks.iter().filter(|task| counts.contains(task)).map(|task| session.model.tasks[*task].charge()).sum()
    };
    let (mut statement, mut freed) = (session.statement(), Resources::ZERO);
    for candidate in &revocation.candidates {
        let lacking = revocation.excess.beyond(&freed);
        if lacking.iter().all(|(resource, _)| statement.model.tasks[*candidate].charge().get(resource) == 0) {
            continue;
        }
        let unit = rules.unit(&statement, *candidate).unwrap_or_default();
        freed += &gain(&statement, &unit);
        for victim in unit {
            statement.lift(victim);
        }
    }
    let (goal, taken) = (revocation.excess.min(&freed), statement.lifted());
    spare(&mut statement, &rules, taken.clone(), &mut |session, returning| {
        for victim in returning {
            session.put_back(*victim);
        }
        let lifted: Vec<TaskId> = taken.iter().copied().filter(|task| session.model.tasks[*task].lifted).collect();
        goal.fits_in(&gain(session, &lifted))
    });
    statement.lifted()
}
