//! `shuffle`: moves the pods that plugins would rather see elsewhere, if they may go and have a place.

use basalt_api::EvictionCause;

use super::action::Action;
use super::moves::{keep_room, try_elsewhere};
use crate::Move;
use crate::cycle::{Budget, Cycle};
use crate::options::WholeGangs;
use crate::session::Session;
use crate::victims::{EvictionPolicy, Rules};

#[derive(Default)]
pub(super) struct Shuffle;

impl Action for Shuffle {
    fn run(&mut self, Cycle { session, .. }: &mut Cycle, _: &mut Budget) {
        for index in 0..session.framework.plugins.len() {
            let framework = &mut session.framework;
            let Some(rebalance) = framework.plugins[index].plugin.as_rebalance_mut() else { continue };
            for candidate in rebalance.candidates(&session.model, &mut framework.out) {
                try_move(session, candidate);
            }
        }
    }
}

fn try_move(session: &mut Session, Move { task, destinations, message }: Move) {
    let rules = Rules::Eviction(Box::new(EvictionPolicy::without_claimant(EvictionCause::Shuffle, WholeGangs::Spared)));
    if session.model.tasks.get(task).is_none_or(|task| !task.is_bound())
        || rules.unit(session, task).ok().is_none_or(|unit| unit.len() > 1)
    {
        return;
    }
    let place = session.suppose(|session| {
        session.lift(task);
        try_elsewhere(session, task, destinations.as_deref())
    });
    if let Some(node) = place {
        keep_room(session, task, node);
        session.evict(task, EvictionCause::Shuffle, None, message);
    }
}
