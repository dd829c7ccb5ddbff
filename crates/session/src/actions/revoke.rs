//! Evictions that plugins ask for with no claimant, under the gang rules and protections of preemption.

use basalt_api::EvictionCause;
use basalt_model::{Resources, TaskId};

use crate::Revocation;
use crate::scheduler::Scheduler;
use crate::session::Session;
use crate::victims::{EvictionPolicy, Rules, spare};

pub(crate) fn revoke(scheduler: &mut Scheduler) {
    let Scheduler { session, options, holds, .. } = scheduler;
    let whole_gangs = options.evicts_gangs(&[EvictionCause::Preempt, EvictionCause::Reclaim]);
    for index in 0..session.framework.plugins.len() {
        let framework = &mut session.framework;
        let Some(revoker) = framework.plugins[index].plugin.as_revoke_mut() else { continue };
        for revocation in revoker.revocations(&session.model, &mut framework.out) {
            let victims = session.suppose(|session| choose(session, &revocation, whole_gangs));
            victims
                .iter()
                .for_each(|victim| session.evict(*victim, EvictionCause::Revoke, None, revocation.message.clone()));
            if let Some(revoker) = session.framework.plugins[index].plugin.as_revoke_mut() {
                revoker.revoked(&session.model, &victims);
            }
            if !victims.is_empty() {
                holds.drop_broken(session);
                scheduler.version += 1;
            }
        }
    }
}

fn choose(session: &mut Session, revocation: &Revocation, whole_gangs: bool) -> Vec<TaskId> {
    let (rules, start) = (Rules::Eviction(Box::new(EvictionPolicy::for_revocation(whole_gangs))), session.savepoint());
    let counts: rustc_hash::FxHashSet<TaskId> = revocation.candidates.iter().copied().collect();
    let gain = |session: &Session, tasks: &[TaskId]| -> Resources {
        tasks.iter().filter(|task| counts.contains(task)).map(|task| session.model.tasks[*task].charge()).sum()
    };
    let mut freed = Resources::ZERO;
    for candidate in &revocation.candidates {
        let lacking = revocation.excess.beyond(&freed);
        let helps = lacking.iter().any(|(resource, _)| session.model.tasks[*candidate].charge().get(resource) > 0);
        if let Some(unit) = helps.then(|| rules.unit(session, *candidate).ok()).flatten() {
            freed += &gain(session, &unit);
            unit.into_iter().for_each(|victim| session.lift(victim));
        }
    }
    let (goal, taken) = (revocation.excess.min(&freed), session.lifted_since(start));
    spare(session, &rules, taken.clone(), &mut |session, returning| {
        returning.iter().for_each(|victim| session.put_back(*victim));
        let lifted: Vec<TaskId> = taken.iter().copied().filter(|task| session.model.tasks[*task].lifted).collect();
        goal.fits_in(&gain(session, &lifted))
    });
    session.lifted_since(start)
}
