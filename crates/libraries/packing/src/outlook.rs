//! What the pods that have arrived say of the pods to come, and the fragmentation that follows from it.

use basalt_model::{Resource, Resources};

use crate::leftovers::Leftovers;
use crate::room::Appetite;
use crate::{Room, points};

/// A leftover is lost for good, while a frugal pod may still take up a stranded card.
const LEFTOVER_WEIGHT: f64 = 4.0;
/// Among equal choices the fuller node wins. This is the cost of each card that stays free on the node.
const TIE_BREAK: f64 = 0.001;
/// Each node is judged against so many of the most demanding classes.
const MOST_APPETITES: usize = 16;

/// Pods that ask for the same.
pub struct PodClass<'a> {
    pub pods: f64,
    /// Only its CPU and memory are read.
    pub request: &'a Resources,
    /// On how many cards each pod runs.
    pub cards: u32,
    /// By pool: the part that it takes of each of those cards, or `None` if it cannot use the pool.
    pub parts: Vec<Option<f64>>,
}

/// The prospects of one pool: the nodes whose cards are of one model.
#[derive(Clone, Debug)]
pub struct Outlook {
    leftovers: Leftovers,
    /// The pods that take at most one card, each with its part of their demand.
    small: Vec<(Appetite, f64)>,
    /// The pods that take several whole cards, each with the price of a card that it could take.
    large: Vec<(Appetite, f64)>,
    /// The price of any free card, for the pods that can use few other pools.
    model_price: f64,
}

/// An outlook for each pool. `pools` has the room of each node of each pool.
pub fn learn(classes: &[PodClass<'_>], pools: &[Vec<Room>]) -> Vec<Outlook> {
    let mut outlooks: Vec<Outlook> = (0..pools.len()).map(|pool| Outlook::without_prices(classes, pool)).collect();
    let usable = |(outlook, rooms): (&Outlook, &Vec<Room>)| rooms.iter().map(|room| outlook.usable(room)).sum();
    let usable: Vec<f64> = outlooks.iter().zip(pools).map(usable).collect();
    let all_usable: f64 = usable.iter().sum();
    let all_demand: f64 = classes.iter().map(PodClass::demand).sum();
    for class in classes.iter().filter(|class| class.demand() > 0.0) {
        let supply_in = |pool: usize| match class.appetite(pool) {
            Some(appetite) if appetite.cards > 1.0 => pools[pool].iter().map(|room| room.takes(&appetite)).sum(),
            Some(_) => usable[pool],
            None => 0.0,
        };
        let supplies: Vec<f64> = (0..pools.len()).map(supply_in).collect();
        let supply: f64 = supplies.iter().sum();
        // The part of the room that suits the class which it will have asked for by the time that the cluster is full.
        let pressure = class.demand() / all_demand * all_usable / supply;
        for (pool, outlook) in outlooks.iter_mut().enumerate().filter(|(pool, _)| supplies[*pool] > 0.0) {
            match class.appetite(pool) {
                Some(appetite) if appetite.cards > 1.0 => add(&mut outlook.large, appetite, pressure.min(1.0)),
                _ if supply < all_usable => outlook.model_price += pressure,
                _ => {}
            }
        }
    }
    for outlook in &mut outlooks {
        outlook.turn_pressures_into_prices();
    }
    outlooks
}

impl PodClass<'_> {
    fn part(&self, pool: usize) -> Option<f64> {
        self.parts.get(pool).copied().flatten()
    }

    fn appetite(&self, pool: usize) -> Option<Appetite> {
        let [cpu, memory] = [Resource::Cpu, Resource::Memory].map(|resource| self.request.approximate(&resource));
        Some(Appetite { cpu, memory, cards: self.part(pool)? * f64::from(self.cards) })
    }

    /// In cards of the pool on which it takes least.
    fn demand(&self) -> f64 {
        let least = self.parts.iter().flatten().copied().reduce(f64::min);
        self.pods * f64::from(self.cards) * least.unwrap_or(0.0)
    }
}

impl Outlook {
    fn without_prices(classes: &[PodClass<'_>], pool: usize) -> Self {
        let asked = classes.iter().filter_map(|class| Some((class.part(pool)?, class.pods * f64::from(class.cards))));
        let mut small = Vec::new();
        for class in classes {
            if let Some(appetite) = class.appetite(pool).filter(|it| it.cards > 0.0 && it.cards <= 1.0) {
                add(&mut small, appetite, class.pods * appetite.cards);
            }
        }
        keep_heaviest(&mut small);
        let demand: f64 = small.iter().map(|(_, demand)| demand).sum();
        for (_, weight) in &mut small {
            *weight /= demand;
        }
        Self { leftovers: Leftovers::learn(asked), small, large: Vec::new(), model_price: 0.0 }
    }

    /// Room that will be left over in any case is free. As the pressure on it nears 1, a card that goes to another
    /// pod is a card's worth of pods turned away. The cube leads smoothly from the one to the other.
    fn turn_pressures_into_prices(&mut self) {
        keep_heaviest(&mut self.large);
        let pressure = self.model_price + self.large.iter().map(|(_, pressure)| pressure).sum::<f64>();
        let scale = if pressure > 1.0 { 1.0 / pressure } else { pressure.powi(2) };
        self.model_price *= scale;
        for (_, price) in &mut self.large {
            *price *= scale;
        }
    }

    /// What a placement costs in points, beyond [`crate::ENTRY`]. It is negative if it lessens the fragmentation.
    pub fn cost(&self, before: &Room, after: &Room) -> f64 {
        points(self.fragmentation(after) - self.fragmentation(before) + TIE_BREAK * after.free())
    }

    /// What it costs to go from one free part of a card to another. Of a node's cards, take the cheapest.
    pub fn card_cost(&self, before: f64, after: f64) -> f64 {
        self.leftovers.waste(after) - self.leftovers.waste(before)
    }

    fn wasted(&self, room: &Room) -> f64 {
        room.parts.iter().map(|free| self.leftovers.waste(*free)).sum()
    }

    fn usable(&self, room: &Room) -> f64 {
        (room.free() - self.wasted(room)).max(0.0)
    }

    /// In cards. Only differences have a meaning, as scarce room counts against it.
    fn fragmentation(&self, room: &Room) -> f64 {
        let (free, wasted) = (room.free(), self.wasted(room));
        let usable = (free - wasted).max(0.0);
        let stranded: f64 = self.small.iter().map(|(appetite, part)| part * room.stranded(usable, appetite)).sum();
        let for_large: f64 = self.large.iter().map(|(appetite, price)| price * room.takes(appetite)).sum();
        LEFTOVER_WEIGHT * wasted + stranded - self.model_price * free - for_large
    }
}

fn add(weighted: &mut Vec<(Appetite, f64)>, appetite: Appetite, weight: f64) {
    match weighted.iter_mut().find(|(known, _)| *known == appetite) {
        Some((_, sum)) => *sum += weight,
        None => weighted.push((appetite, weight)),
    }
}

fn keep_heaviest(weighted: &mut Vec<(Appetite, f64)>) {
    weighted.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    weighted.truncate(MOST_APPETITES);
}
