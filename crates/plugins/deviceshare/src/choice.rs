//! Chooses a pod's cards on one node.

use std::cmp::Reverse;

use basalt_packing::Outlook;
use smallvec::SmallVec;

use crate::ask::{Ask, Need};
use crate::card::{Card, CardSet};
use crate::grant::{Grant, Share};
use crate::node_cards::{Load, Loads, Slice};
use crate::settings::Preference;

pub(crate) struct Chooser<'a> {
    pub(crate) cards: &'a [Card],
    pub(crate) allowed: CardSet,
    pub(crate) preference: Preference,
    pub(crate) outlook: Option<&'a Outlook>,
}

pub(crate) struct Choice {
    pub(crate) picks: SmallVec<[Pick; 2]>,
    /// With the pod on them.
    pub(crate) loads: Loads,
}

pub(crate) struct Pick {
    container: usize,
    pub(crate) card: usize,
    slice: Slice,
}

/// The container that found too few cards, and the loads that it met.
pub(crate) struct Shortfall {
    pub(crate) need: Need,
    pub(crate) loads: Loads,
}

impl Chooser<'_> {
    /// Containers go in order. If that fails the largest go first, as a small one may have taken their only card.
    pub(crate) fn choose(&self, ask: &Ask, loads: &[Load]) -> Result<Choice, Box<Shortfall>> {
        let in_order = self.choose_in(ask, 0..ask.needs.len(), loads);
        let (Err(_), [card, ..], [_, _, ..]) = (&in_order, self.cards, &ask.needs[..]) else { return in_order };
        let mut order: Vec<usize> = (0..ask.needs.len()).collect();
        order.sort_by(|a, b| ask.needs[*b].part_of(&card.model).total_cmp(&ask.needs[*a].part_of(&card.model)));
        Self { preference: Preference::Binpack, ..*self }.choose_in(ask, order.into_iter(), loads)
    }

    fn choose_in(
        &self,
        ask: &Ask,
        order: impl Iterator<Item = usize>,
        loads: &[Load],
    ) -> Result<Choice, Box<Shortfall>> {
        let mut choice = Choice { picks: SmallVec::new(), loads: Loads::from_slice(loads) };
        for container in order {
            let need = ask.needs[container];
            let (first_pick, before, mut allowed) = (choice.picks.len(), &choice.loads, self.allowed);
            for _ in 0..need.cards {
                let offers = (0..self.cards.len())
                    .filter(|card| allowed >> card & 1 == 1)
                    .filter_map(|card| Some((card, before[card].offer(&self.cards[card], &need)?)));
                let Some((card, slice)) = offers.min_by_key(|(card, slice)| self.rank(*card, &before[*card], slice))
                else {
                    return Err(Box::new(Shortfall { need, loads: choice.loads }));
                };
                allowed &= !(1 << card);
                choice.picks.push(Pick { container, card, slice });
            }
            for pick in &choice.picks[first_pick..] {
                choice.loads[pick.card].add(&pick.slice);
            }
        }
        Ok(choice)
    }

    /// Lower is better, and of equals the first wins.
    fn rank(&self, index: usize, load: &Load, slice: &Slice) -> (i64, Reverse<u64>) {
        match (self.preference, self.outlook) {
            (Preference::HighestIndex, _) => (0, Reverse(index as u64)),
            (Preference::LowestIndex, _) => (0, Reverse(0)),
            (Preference::Spread, _) => (load.users.into(), Reverse(0)),
            (Preference::Binpack, _) | (Preference::Fragmentation, None) => (0, Reverse(load.memory)),
            (Preference::Fragmentation, Some(outlook)) => {
                let (card, mut after) = (&self.cards[index], *load);
                after.add(slice);
                let millicards = 1000.0 * outlook.card_cost(load.free_part(card), after.free_part(card));
                (millicards.round() as i64, Reverse(load.memory))
            }
        }
    }
}

impl Choice {
    pub(crate) fn grant(&self, ask: &Ask, cards: &[Card]) -> Grant {
        let share = |Pick { container, card, slice }: &Pick| {
            let card = &cards[*card];
            let cut = slice.instance.zip(card.model.geometries.as_ref());
            Share {
                container: *container,
                card: card.id.clone(),
                instance: cut.map(|((geometry, position), geometries)| (geometries[geometry].name.clone(), position)),
                memory: ask.needs[*container].memory_on(&card.model),
                cores: slice.cores,
            }
        };
        Grant { shares: self.picks.iter().map(share).collect() }
    }
}
