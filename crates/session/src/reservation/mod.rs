//! Keeps room for starving jobs while it comes free, and lets others use it if they will be gone in time.

mod amounts;
mod backfill;
mod guard;
mod timing;
mod turns;

use std::collections::BTreeSet;

use basalt_api::Time;
use basalt_model::{JobId, Model, NodeId, Resources, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::amounts::{Account, account_of, awaits_admission};
pub(crate) use self::timing::{Timing, predicted_end};
use self::turns::EarnedTurns;
use crate::{Outbox, QueueingHint, ReservedRoom};

const PLUGIN: &str = "reservation";

#[derive(Clone, Default)]
pub(crate) struct Reservations {
    /// Oldest first.
    pub(crate) all: Vec<Reservation>,
    pub(crate) turns: EarnedTurns,
    /// Rises whenever any reservation changes.
    epoch: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Footing {
    /// It lasts while it pays, and goes by guessed run times. Nobody is evicted for it.
    Tentative,
    /// The job's patience ran out then. Only declared run times count, so the job is sure to get its turn.
    Firm { since: Time },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reservation {
    pub(crate) job: JobId,
    pub(crate) priority: i32,
    pub(crate) footing: Footing,
    pub(crate) room: FxHashMap<NodeId, Resources>,
    /// The pods that must end first.
    pub(crate) awaited: FxHashSet<TaskId>,
    /// When the last of them ends, as far as the footing goes. Others may use the room until then.
    pub(crate) start: Option<Time>,
    /// Whether the end of any of them is a guess.
    pub(crate) is_guessed: bool,
    /// For the job's message, if the start is unknown or a guess.
    pub(crate) predicted_start: Option<Time>,
    /// The job also waits for its queue or quota, which others of its queue must then not fill.
    pub(crate) is_limited: bool,
    /// The accounts besides its own whose pods have been seen under that limit, as siblings are under a parent's.
    pub(crate) rivals: BTreeSet<Account>,
    /// In place of nodes, for a group that waits to be admitted.
    pub(crate) amount: Option<Box<Amount>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Amount {
    need: Resources,
    /// What was neither used nor promised at the last look. A change wakes those who are kept out.
    free: Resources,
}

impl Reservation {
    pub(crate) fn empty(model: &Model, job: JobId, footing: Footing) -> Self {
        let (priority, (room, awaited, start, is_guessed, predicted_start, is_limited, rivals)) =
            (model.jobs[job].spec.priority, Default::default());
        Self {
            job,
            priority,
            footing,
            room,
            awaited,
            start,
            is_guessed,
            predicted_start,
            is_limited,
            rivals,
            amount: None,
        }
    }

    pub(crate) fn summary(&self) -> ReservedRoom {
        let (start, is_predicted) = (self.predicted_start.or(self.start), self.predicted_start.is_some());
        ReservedRoom { nodes: self.room.len(), start, is_predicted }
    }

    /// Ends the message of the job's pods.
    pub(crate) fn describe(&self, now: Time) -> String {
        let ReservedRoom { nodes, start, is_predicted } = self.summary();
        let start = match start.filter(|start| *start > now) {
            Some(start) if is_predicted => format!(", expected start {start} (a prediction)"),
            Some(start) => format!(", expected start {start}"),
            None => String::new(),
        };
        match nodes {
            0 => format!("; its minResources are reserved{start}"),
            nodes => format!("; room is reserved on {nodes} node(s){start}"),
        }
    }

    /// Without a start to go by, the pods in the way count.
    pub(crate) fn is_no_worse_than(&self, other: &Self) -> bool {
        match (self.start, other.start) {
            (Some(start), Some(known)) => start <= known,
            (None, None) => self.awaited.len() <= other.awaited.len(),
            (start, _) => start.is_some(),
        }
    }

    fn binds(&self, model: &Model, job: JobId) -> bool {
        let other = &model.jobs[job];
        job != self.job
            && (other.spec.priority < self.priority || other.spec.priority == self.priority && !other.is_broken())
    }

    /// What its job is told, and what decides whom it keeps from its amounts.
    fn terms(&self) -> impl PartialEq {
        (self.summary(), self.is_limited, self.footing, &self.amount)
    }
}

impl Reservations {
    /// For those who were refused an amount. Those who were refused a node wake when it is freed.
    fn hint() -> QueueingHint {
        QueueingHint::new("Reservation", ())
    }

    pub(crate) fn of(&self, job: JobId) -> Option<&Reservation> {
        self.all.iter().find(|reservation| reservation.job == job)
    }

    /// Sets or ends the job's reservation, and wakes those whom the old one kept out.
    pub(crate) fn set(&mut self, job: JobId, new: Option<Reservation>, out: &mut Outbox) {
        let place = self.all.iter().position(|known| known.job == job);
        let old = place.map(|index| self.all.remove(index));
        if old != new {
            self.epoch += 1;
            if old.as_ref().map(Reservation::terms) != new.as_ref().map(Reservation::terms) {
                out.raise(Self::hint());
            }
            if let Some(old) = &old {
                release(old, new.as_ref(), out);
            }
        }
        if let Some(new) = new {
            self.all.insert(place.unwrap_or(self.all.len()), new);
        }
    }
}

fn release(old: &Reservation, new: Option<&Reservation>, out: &mut Outbox) {
    let no_looser =
        new.filter(|new| new.start <= old.start && new.priority >= old.priority && new.awaited.is_subset(&old.awaited));
    for (node, room) in &old.room {
        if no_looser.is_none_or(|new| new.room.get(node) != Some(room)) {
            out.freed(*node);
        }
    }
}
