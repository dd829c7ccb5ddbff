//! One node's cards, who holds them, and what is left.

use std::rc::Rc;

use basalt_model::{JobId, State, TaskId};
use smallvec::SmallVec;

use crate::ask::{Ask, Need};
use crate::card::{ALL_CORES, Card, CardSet};
use crate::grant::{Grant, Share};

#[derive(Clone, Default)]
pub(crate) struct NodeCards {
    pub(crate) cards: Vec<Card>,
    /// By card: its index in [`crate::pools::Pools`].
    pub(crate) pools: Vec<usize>,
    /// Why it has no cards, although it reports some.
    pub(crate) fault: Option<String>,
    pub(crate) holders: Vec<Holder>,
    /// By card.
    pub(crate) loads: Loads,
    /// Pods that ended here without being served. The device plugin still sees them, until they are deleted.
    pub(crate) never_served: Vec<TaskId>,
}

#[derive(Clone)]
pub(crate) struct Holder {
    pub(crate) task: TaskId,
    pub(crate) job: Option<JobId>,
    pub(crate) ask: Rc<Ask>,
    pub(crate) holding: Holding,
    pub(crate) placed_as: State,
}

#[derive(Clone, Hash)]
pub(crate) enum Holding {
    Granted(Rc<Grant>),
    /// Nothing says which cards the pod is on, so it counts on each.
    Unknown,
    /// Its record cannot be read, so no card gets anything new.
    Garbled,
}

pub(crate) type Loads = SmallVec<[Load; 8]>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Load {
    pub(crate) users: u32,
    pub(crate) memory: u64,
    pub(crate) cores: u64,
    /// One container has all of its cores, and so the card alone.
    is_exclusive: bool,
    /// The MIG geometry in use, and a bit for each of its instances that is taken.
    cut: Option<(usize, u64)>,
    /// What is on the card cannot be told.
    is_in_doubt: bool,
}

/// What a container would take of one card.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slice {
    pub(crate) memory: u64,
    pub(crate) cores: u64,
    /// The indices of the MIG geometry and of its instance.
    pub(crate) instance: Option<(usize, usize)>,
}

impl NodeCards {
    pub(crate) fn recount(&mut self) {
        self.loads = self.loads_of(|_| true);
    }

    pub(crate) fn add(&mut self, holder: Holder) {
        holder.count(&self.cards, &mut self.loads);
        self.holders.push(holder);
    }

    pub(crate) fn loads_of(&self, counts: impl Fn(&Holder) -> bool) -> Loads {
        let mut loads = Loads::from_elem(Load::default(), self.cards.len());
        for holder in self.holders.iter().filter(|holder| counts(holder)) {
            holder.count(&self.cards, &mut loads);
        }
        loads
    }

    /// The healthy cards that the pod's annotations allow. `accepts_model` is asked with a card's index.
    pub(crate) fn suitable_by(&self, ask: &Ask, accepts_model: impl Fn(usize) -> bool) -> CardSet {
        let suits = |index: &usize| {
            let card = &self.cards[*index];
            card.is_healthy && accepts_model(*index) && ask.accepts_uuid(&card.id)
        };
        (0..self.cards.len()).filter(suits).fold(0, |set, index| set | 1 << index)
    }

    /// The cards that the pod could take beside the holders that count, if they had the room.
    pub(crate) fn allowed(&self, ask: &Ask, job: Option<JobId>, counts: impl Fn(&Holder) -> bool) -> CardSet {
        self.suitable_by(ask, |card| ask.accepts_model(&self.cards[card].model)) & !self.barred(ask, job, counts)
    }

    /// The cards with a pod that the asking one may not share with.
    pub(crate) fn barred(&self, ask: &Ask, job: Option<JobId>, counts: impl Fn(&Holder) -> bool) -> CardSet {
        if ask.rules == 0 && !ask.avoids_own_job {
            return 0;
        }
        let repels = |holder: &Holder| holder.ask.rules & ask.rules != 0 || ask.avoids_own_job && holder.job == job;
        let repelling = self.holders.iter().filter(|holder| counts(holder) && repels(holder));
        repelling.fold(0, |barred, holder| barred | holder.cards(&self.cards))
    }

    /// Whether the grant is still to be had on top of these loads, from the `allowed` cards.
    pub(crate) fn can_honour(&self, grant: &Grant, allowed: CardSet, mut loads: Loads) -> bool {
        for share in &grant.shares {
            let Some((index, slice)) = locate(&self.cards, share) else { return false };
            match slice {
                Some(slice) if allowed >> index & 1 == 1 && loads[index].can_hold(&self.cards[index], &slice) => {
                    loads[index].add(&slice);
                }
                _ => return false,
            }
        }
        true
    }
}

impl Holder {
    fn count(&self, cards: &[Card], loads: &mut [Load]) {
        match &self.holding {
            Holding::Granted(grant) => {
                for (index, slice) in grant.shares.iter().filter_map(|share| locate(cards, share)) {
                    match slice {
                        Some(slice) => loads[index].add(&slice),
                        None => loads[index].is_in_doubt = true,
                    }
                }
            }
            Holding::Unknown => {
                for (card, load) in cards.iter().zip(loads) {
                    load.is_in_doubt |= card.model.geometries.is_some();
                    for need in self.ask.needs.iter().filter(|need| need.cards > 0) {
                        load.add(&Slice { memory: need.memory_on(&card.model), cores: need.cores, instance: None });
                    }
                }
            }
            Holding::Garbled => {
                for load in loads {
                    load.is_in_doubt = true;
                }
            }
        }
    }

    /// Those that it is or may be on.
    pub(crate) fn cards(&self, cards: &[Card]) -> CardSet {
        let Holding::Granted(grant) = &self.holding else { return CardSet::MAX };
        grant.shares.iter().filter_map(|share| locate(cards, share)).fold(0, |set, (index, _)| set | 1 << index)
    }

    /// The memory and cores that it is known to have of the card.
    pub(crate) fn amounts_on(&self, card: &Card) -> (u64, u64) {
        let Holding::Granted(grant) = &self.holding else { return (0, 0) };
        let slices = grant.shares.iter().filter_map(|share| locate(std::slice::from_ref(card), share)?.1);
        slices.fold((0, 0), |(memory, cores), slice| (memory + slice.memory, cores + slice.cores))
    }
}

/// The index of the share's card, if it is there. The slice is `None` if the card is not cut in the way that it says.
fn locate(cards: &[Card], share: &Share) -> Option<(usize, Option<Slice>)> {
    let index = cards.iter().position(|card| card.id == share.card)?;
    let slice = match (&cards[index].model.geometries, &share.instance) {
        (None, None) => Some(Slice { memory: share.memory, cores: share.cores, instance: None }),
        (Some(geometries), Some((name, position))) => {
            geometries.iter().position(|geometry| geometry.name == *name).and_then(|geometry| {
                let memory = *geometries[geometry].instances.get(*position)?;
                Some(Slice { memory, cores: share.cores, instance: Some((geometry, *position)) })
            })
        }
        _ => None,
    };
    Some((index, slice))
}

impl Load {
    /// What the container would get of the card, if it fits. An uncut MIG card takes the first geometry that has a
    /// large enough instance, and the smallest such instance is given whole.
    pub(crate) fn offer(&self, card: &Card, need: &Need) -> Option<Slice> {
        let asked = Slice { memory: need.memory_on(&card.model), cores: need.cores, instance: None };
        let Some(geometries) = &card.model.geometries else {
            return self.admits(card, &asked).then_some(asked);
        };
        geometries.iter().enumerate().find_map(|(index, geometry)| {
            let instances = geometry.instances.iter().enumerate();
            let slices = instances.map(|(at, memory)| Slice { memory: *memory, instance: Some((index, at)), ..asked });
            slices.filter(|it| it.memory >= asked.memory && self.admits(card, it)).min_by_key(|it| it.memory)
        })
    }

    /// A container that asks for no cores is not sent to a card that has none left, but may stay on one.
    fn admits(&self, card: &Card, slice: &Slice) -> bool {
        self.cores < ALL_CORES && self.can_hold(card, slice)
    }

    fn can_hold(&self, card: &Card, slice: &Slice) -> bool {
        let has_memory = match (slice.instance, self.cut) {
            (None, _) => self.memory.saturating_add(slice.memory) <= card.model.memory,
            (Some((geometry, position)), Some((in_use, taken))) => geometry == in_use && taken >> position & 1 == 0,
            (Some(_), None) => true,
        };
        let has_cores = match slice.cores {
            ALL_CORES => self.users == 0,
            cores => !self.is_exclusive && self.cores + cores <= ALL_CORES,
        };
        has_memory && has_cores && self.is_open(card)
    }

    pub(crate) fn is_open(&self, card: &Card) -> bool {
        !self.is_in_doubt && self.users < card.slots
    }

    pub(crate) fn add(&mut self, slice: &Slice) {
        self.users += 1;
        self.memory = self.memory.saturating_add(slice.memory);
        self.cores += slice.cores;
        self.is_exclusive |= slice.cores == ALL_CORES;
        if let Some((geometry, position)) = slice.instance {
            let (in_use, taken) = self.cut.get_or_insert((geometry, 0));
            self.is_in_doubt |= *in_use != geometry;
            *taken |= 1 << position;
        }
    }

    /// The most memory that one more container could get.
    pub(crate) fn free_memory(&self, card: &Card) -> u64 {
        let Some(geometries) = &card.model.geometries else { return card.model.memory.saturating_sub(self.memory) };
        let Some((in_use, taken)) = self.cut else {
            return geometries.iter().flat_map(|geometry| &geometry.instances).copied().max().unwrap_or(0);
        };
        let instances = geometries[in_use].instances.iter().enumerate();
        instances.filter(|(position, _)| taken >> position & 1 == 0).map(|(_, memory)| *memory).max().unwrap_or(0)
    }

    /// From 0 to 1, by the scarcer of memory and cores.
    pub(crate) fn free_part(&self, card: &Card) -> f64 {
        if !card.is_healthy || !self.is_open(card) { 0.0 } else { 1.0 - self.used_part(card) }
    }

    pub(crate) fn used_part(&self, card: &Card) -> f64 {
        (self.memory as f64 / card.model.memory as f64).max(self.cores as f64 / ALL_CORES as f64).min(1.0)
    }
}
