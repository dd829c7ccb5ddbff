//! Puts back every victim that can be spared, the most important first, and leaves no gang below its minimum.

use std::cmp::Reverse;

use basalt_model::TaskId;

use super::rules::Rules;
use crate::session::Session;

/// Puts the tasks back, and says whether the plan still holds. If not, the caller undoes all that it did.
type Test<'a> = dyn FnMut(&mut Session, &[TaskId]) -> bool + 'a;

pub(crate) fn spare(session: &mut Session, rules: &Rules, mut victims: Vec<TaskId>, test: &mut Test<'_>) {
    let model = &session.model;
    let evicts = matches!(rules, Rules::Eviction(_));
    victims.sort_by_cached_key(|task| (model.tasks[*task].job, model.tasks[*task].sub_group.clone(), *task));
    let mut units: Vec<(Vec<TaskId>, bool)> = Vec::new();
    for of_job in victims.chunk_by(|a, b| evicts && model.tasks[*a].job == model.tasks[*b].job) {
        if evicts && of_job.len() > 1 && !can_stand_without(session, of_job) {
            units.push((of_job.to_vec(), true));
        } else {
            units.extend(pieces(session, of_job).into_iter().map(|piece| (piece, false)));
        }
    }
    units.sort_by_cached_key(|(unit, _)| Reverse(rules.cost(session, unit)));
    for (unit, is_whole_job) in units {
        if !try_back(session, &unit, test) && is_whole_job {
            let mut statement = session.statement();
            if spare_all_but_surplus(&mut statement, rules, &unit, test) {
                statement.commit();
            }
        }
    }
}

fn try_back(session: &mut Session, unit: &[TaskId], test: &mut Test<'_>) -> bool {
    let mut statement = session.statement();
    let holds = test(&mut statement, unit);
    if holds {
        statement.commit();
    }
    holds
}

/// Whether what is left of the job may run without these, its lifted members.
fn can_stand_without(session: &Session, lifted: &[TaskId]) -> bool {
    let model = &session.model;
    lifted.first().and_then(|task| model.job_of(*task)).is_none_or(|job| {
        let firm = job.counts.standing() - job.counts.held;
        let gangs = session.framework.features.enforces_gangs;
        !job.spec.is_indivisible
            && (!gangs || job.is_whole() && firm >= job.spec.min_member)
            && lifted.iter().all(|task| !job.is_owned_by(&model.tasks[*task]))
    })
}

/// Single tasks, but a sub-group that is below its size returns as one.
fn pieces(session: &Session, of_job: &[TaskId]) -> Vec<Vec<TaskId>> {
    let model = &session.model;
    let are_bound_together = |a: &TaskId, b: &TaskId| {
        let (key, job) = (&model.tasks[*a].sub_group, model.job_of(*a));
        let is_short = key.as_ref().zip(job).is_some_and(|(key, job)| {
            job.spec.sub_groups.get(key.policy).is_some_and(|policy| job.standing_in_sub_group(key) < policy.size)
        });
        is_short && *key == model.tasks[*b].sub_group
    };
    of_job.chunk_by(are_bound_together).map(<[TaskId]>::to_vec).collect()
}

/// A job that was taken whole may turn out to need to lose only its surplus.
fn spare_all_but_surplus(session: &mut Session, rules: &Rules, job: &[TaskId], test: &mut Test<'_>) -> bool {
    let Some(owner) = job.first().and_then(|task| session.model.job_of(*task)) else { return false };
    let had_surplus = owner.counts.standing() as usize + job.len() > owner.spec.min_member as usize;
    if !had_surplus && session.framework.features.enforces_gangs {
        return false;
    }
    let mut pieces = pieces(session, job);
    pieces.sort_by_cached_key(|piece| {
        let owns_members = piece.iter().any(|task| owner.is_owned_by(&session.model.tasks[*task]));
        Reverse((owns_members, rules.cost(session, piece)))
    });
    pieces.retain(|piece| !try_back(session, piece, test));
    pieces.is_empty() || can_stand_without(session, &pieces.concat())
}
