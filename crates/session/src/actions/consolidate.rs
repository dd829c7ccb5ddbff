//! `consolidate`: moves small pods together, so that a job starts for which there is room only in total.

use std::time::Duration;

use basalt_api::{Arguments, EvictionCause, PolicyError, Time};
use basalt_model::{JobId, NodeId, Resources, TaskId};

use super::action::Action;
use super::moves::{keep_room, try_elsewhere};
use super::victim_pass::VictimPass;
use crate::admission::{admit, enqueue};
use crate::cycle::{Budget, Cycle};
use crate::eviction::{evict_for, has_had_its_victims};
use crate::options::Options;
use crate::placement::{Claimant, Obstacle, PlacementFailure, Sharing, Turn, Turns};
use crate::session::Session;
use crate::victim_bounds::weight;
use crate::victims::{EvictionPolicy, Rules, Search};

const RATE: &str = "maxMovesPerMinute";
/// How often other pods are chosen in place of those that have nowhere to go.
const MOST_CHOICES: usize = 8;
/// A job that has waited for less counts as if it had waited so long.
const LEAST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct Consolidate {
    pass: VictimPass,
    /// When the moves so far have been paid for, at the rate that the policy allows.
    rests_until: Time,
}

type Moves = Vec<(TaskId, NodeId)>;

pub(super) fn configure(arguments: &Arguments, options: &mut Options) -> Result<(), PolicyError> {
    let rate = u32::try_from(arguments.integer(RATE, options.max_moves_per_minute.into())?);
    let rate = rate.ok().filter(|rate| *rate > 0);
    options.max_moves_per_minute = rate.ok_or_else(|| arguments.problem(RATE, format!("{RATE} must be at least 1")))?;
    Ok(())
}

impl Action for Consolidate {
    fn run(&mut self, cycle: &mut Cycle, budget: &mut Budget) {
        let Self { pass, rests_until } = self;
        if *rests_until > cycle.session.model.now {
            return;
        }
        pass.run(cycle, budget, &[EvictionCause::Consolidate], &mut |cycle, _, job, search| {
            let now = cycle.session.model.now;
            let moved = if *rests_until > now { Err(Sharing::Alike) } else { make_room(cycle, job, search) }?;
            *rests_until = now + Duration::from_secs(60) * moved / cycle.options.max_moves_per_minute;
            Ok(())
        });
    }

    fn next_wake(&self, cycle: &Cycle) -> Option<Time> {
        self.pass.next_wake(cycle).map(|due| due.max(self.rests_until))
    }
}

/// Returns how many pods it moved.
fn make_room(cycle: &mut Cycle, job: JobId, search: &mut Search) -> Result<u32, Sharing> {
    let Cycle { session, options, holds, backlog, .. } = cycle;
    enqueue(session, job, options).map_err(|_| Sharing::Alike)?;
    let (mut turns, was_whole) = (Turns::of(job), session.is_whole(&session.model.jobs[job]));
    let turn = turns.next(session, &mut |session, claimant| plan(session, claimant, options, search));
    let Turn::Taken(claimant, moves) = turn else {
        return Err(turns.sharing());
    };
    for (task, node) in &moves {
        keep_room(session, *task, *node);
        evict_for(session, (job, &claimant.tasks), *task, EvictionCause::Consolidate);
    }
    holds.add(session, claimant, was_whole);
    backlog.retry(job);
    Ok(moves.len() as u32)
}

fn plan(
    session: &mut Session,
    claimant: &Claimant,
    options: &Options,
    search: &mut Search,
) -> Result<Moves, Box<PlacementFailure>> {
    // The moved pods come back, so the claimant must be within its limits with all of them counted.
    admit(session, claimant, options)?;
    let no_room = || PlacementFailure::new(claimant.tasks.first().copied(), Obstacle::NoNode(None));
    let policy = EvictionPolicy::for_moves(session, claimant).filter(|_| !has_had_its_victims(session, claimant));
    search.pass_to(policy.filter(|_| has_room_in_total(session, claimant)).ok_or_else(no_room)?);
    for _ in 0..MOST_CHOICES {
        let mut statement = session.statement();
        let mut victims = search.plan_for_least_loss(&mut statement, claimant)?.victims;
        if search.candidates.rules.cost(&statement, &victims).loss as f64 > most_loss(&statement, claimant, options) {
            break;
        }
        victims.sort_by_key(|task| std::cmp::Reverse(weight(statement.model.tasks[*task].charge())));
        let places = statement.suppose(|session| {
            let places = victims.iter().map(|task| Ok((*task, try_elsewhere(session, *task, None).ok_or(*task)?)));
            places.collect::<Result<Moves, TaskId>>()
        });
        match places {
            Ok(moves) => {
                statement.commit();
                return Ok(moves);
            }
            Err(homeless) => search.exclude(homeless),
        }
    }
    *search = Search::new(Rules::Nobody);
    Err(no_room())
}

fn has_room_in_total(session: &Session, claimant: &Claimant) -> bool {
    let model = &session.model;
    let request: Resources = claimant.tasks.iter().map(|task| model.tasks[*task].request()).sum();
    request.fits_in(&model.idle)
}

/// The work that moves may lose: in proportion to what the claimant could have done while it waited.
fn most_loss(session: &Session, claimant: &Claimant, options: &Options) -> f64 {
    let model = &session.model;
    let arrived = claimant.tasks.iter().map(|task| model.tasks[*task].created).max().unwrap_or(model.now);
    let waited = model.now.since(arrived).max(LEAST_WAIT);
    options.max_lost_work_ratio * weight(&claimant.charge) as f64 * waited.as_secs_f64()
}
