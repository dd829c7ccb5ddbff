//! Filters and scores nodes by their cards.

use std::cmp::Reverse;

use basalt_model::{JobId, Model, Node, Shape, State, TaskId, fingerprint};
use basalt_packing::{ENTRY, Room};
use basalt_session::{Cause, Horizon, PreFilter, Probe, Probes, Reason, Role, Scoring, Verdict};
use smallvec::SmallVec;

use crate::NAME;
use crate::ask::Ask;
use crate::card::{ALL_CORES, CardSet};
use crate::choice::{Choice, Shortfall};
use crate::node_cards::{Holder, Holding, Load, NodeCards};
use crate::placing::Former;
use crate::plugin::DeviceShare;
use crate::settings::{Preference, Protocol};

const FULL_MARKS: f64 = 100.0;
/// Puts the nodes that will be rejected last, so that they are not tried.
const NO_ROOM: f64 = -1e9;

impl PreFilter for DeviceShare {
    fn probe<'a>(&'a self, model: &'a Model, id: TaskId, horizon: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let task = &model.tasks[id];
        let Some(asker) = self.pods.get(&id) else {
            if self.settings.preference == Preference::Fragmentation && !self.nodes.is_empty() {
                probes.add(Bystander { plugin: self, shape: task.shape() });
            }
            return self.refuse_other_protocols(task.shape());
        };
        let accepts = |model: Option<_>| model.is_some_and(|model| asker.ask.accepts_model(model));
        let pools = self.pools.models().map(accepts).collect();
        probes.add(Cards {
            plugin: self,
            model,
            shape: task.shape(),
            ask: &asker.ask,
            job: task.job,
            former: self.former(asker),
            pools,
            horizon,
        });
        Verdict::Fits
    }
}

impl DeviceShare {
    /// Such a pod would be bound, and never start.
    fn refuse_other_protocols(&self, shape: &Shape) -> Verdict {
        let mut requested = shape.request.extended().filter_map(|it| Some((it, Protocol::serving(it.name())?)));
        match requested.find(|(_, protocol)| Some(*protocol) != self.settings.protocol) {
            Some((resource, protocol)) => {
                let text = format!("the pod requests {resource}, but {} is off", protocol.switch());
                Verdict::Never(Reason::text(NAME, text))
            }
            None => Verdict::Fits,
        }
    }

    /// The points that the pod costs in fragmentation, if it leaves the cards so loaded.
    fn fragmentation(&self, shape: &Shape, node: &Node, cards: &NodeCards, after: &[Load]) -> f64 {
        let Some(outlook) = cards.pools.first().and_then(|pool| self.learning.outlook(*pool)) else { return 0.0 };
        let room = |loads: &[Load]| {
            Room::of_cards(node, loads.iter().zip(&cards.cards).map(|(load, card)| load.free_part(card)))
        };
        ENTRY + outlook.cost(&room(&cards.loads), &room(after).less(&shape.request))
    }
}

/// For a pod that takes no card, but CPU and memory from beside them.
struct Bystander<'a> {
    plugin: &'a DeviceShare,
    shape: &'a Shape,
}

impl Probe for Bystander<'_> {
    fn key(&self) -> u64 {
        self.plugin.learning.revision
    }

    fn role(&self) -> Role {
        Role::Scores
    }

    fn scoring(&self) -> Scoring {
        Scoring::Steady
    }

    fn score(&self, node: &Node) -> f64 {
        let Some(cards) = self.plugin.nodes.get(&node.id) else { return 0.0 };
        -self.plugin.settings.weight * self.plugin.fragmentation(self.shape, node, cards, &cards.loads)
    }
}

struct Cards<'a> {
    plugin: &'a DeviceShare,
    model: &'a Model,
    shape: &'a Shape,
    ask: &'a Ask,
    job: Option<JobId>,
    former: Option<&'a Former>,
    /// Whether the pod accepts each pool's model.
    pools: SmallVec<[bool; 16]>,
    horizon: Horizon,
}

impl Cards<'_> {
    fn suitable(&self, cards: &NodeCards) -> CardSet {
        cards.suitable_by(self.ask, |card| self.pools[cards.pools[card]])
    }

    fn allowed(&self, cards: &NodeCards) -> CardSet {
        self.suitable(cards) & !cards.barred(self.ask, self.job, |_| true)
    }

    fn choose(&self, cards: &NodeCards) -> Result<Choice, Box<Shortfall>> {
        self.plugin.chooser(cards, self.allowed(cards)).choose(self.ask, &cards.loads)
    }

    /// A pod that is only lifted was there before the nominated, who wait for room that others are leaving.
    fn is_intact(&self, cards: &NodeCards, former: &Former) -> bool {
        let counts = |holder: &Holder| !former.is_lifted || holder.placed_as != State::Nominated;
        cards.can_honour(&former.grant, cards.allowed(self.ask, self.job, counts), cards.loads_of(counts))
    }

    /// Why the pod could not use the node even if it were empty.
    fn final_obstacle(&self, cards: &NodeCards) -> Option<Reason> {
        let (suitable, idle) = (self.suitable(cards), cards.loads_of(|_| false));
        let shortfall = self.plugin.chooser(cards, suitable).choose(self.ask, &idle).err()?;
        let count = shortfall.need.cards;
        let text = match cards.fault {
            Some(_) => "node(s) reported their cards in a way that cannot be read",
            None if cards.cards.is_empty() => "node(s) reported no cards to share",
            None if cards.cards.len() < count as usize => "node(s) had too few cards",
            None if cards.cards.iter().filter(|card| card.is_healthy).count() < count as usize => {
                "node(s) had too few healthy cards"
            }
            None if suitable.count_ones() < count => "node(s) had too few cards of the pod's type, UUID or mode",
            None => return Some(self.lack_of_room(cards, suitable, &shortfall)),
        };
        Some(Reason::fixed(NAME, text))
    }

    fn present_obstacle(&self, cards: &NodeCards, shortfall: &Shortfall) -> Reason {
        if let Some(garbled) = cards.holders.iter().find(|holder| matches!(holder.holding, Holding::Garbled)) {
            let pod = self.model.tasks[garbled.task].to_string();
            return Reason::naming(NAME, "node(s) ran pod {}, whose record of cards cannot be read", pod);
        }
        let allowed = self.allowed(cards);
        if allowed.count_ones() < shortfall.need.cards {
            return Reason::fixed(NAME, "node(s) had too few cards without a pod that this one may not share with");
        }
        self.lack_of_room(cards, allowed, shortfall)
    }

    fn lack_of_room(&self, cards: &NodeCards, allowed: CardSet, Shortfall { need, loads }: &Shortfall) -> Reason {
        let candidates = || (0..cards.cards.len()).filter(|card| allowed >> card & 1 == 1);
        let fitting = candidates().filter(|card| loads[*card].offer(&cards.cards[*card], need).is_some()).count();
        if need.cards > 1 || self.plugin.settings.protocol == Some(Protocol::GpuNumber) {
            let cause = Cause::Fragmented { needs: need.cards.into(), unit: "card(s) with room", free: fitting as u64 };
            return Reason::new(NAME, cause);
        }
        let each = || candidates().map(|card| (&cards.cards[card], &loads[card]));
        let has_memory = |(card, load): &(&_, &Load)| load.free_memory(card) >= need.memory_on(&card.model);
        let factor = self.plugin.config.memory_factor;
        let cause =
            match each().filter(has_memory).filter(|(card, load)| load.is_open(card)).map(|(_, it)| it.cores).min() {
                Some(used) if used > 0 || need.cores > ALL_CORES => {
                    let free = ALL_CORES.saturating_sub(used);
                    Cause::Fragmented { needs: need.cores.max(1), unit: "percent of one card's cores", free }
                }
                Some(_) => Cause::Fixed("node(s) had no card that nobody uses"),
                None => match each().max_by_key(|(card, load)| load.free_memory(card)) {
                    Some(roomiest @ (card, load)) if !has_memory(&roomiest) => Cause::Fragmented {
                        needs: need.memory_on(&card.model).saturating_mul(factor),
                        unit: "MiB on one card",
                        free: load.free_memory(card).saturating_mul(factor),
                    },
                    _ => Cause::Fixed("node(s) had no free slot on a card with room"),
                },
            };
        Reason::new(NAME, cause)
    }

    /// The pods on these cards, the largest first.
    fn holders_of(&self, cards: &NodeCards, set: CardSet) -> Vec<TaskId> {
        let mut holders: Vec<_> = cards.holders.iter().filter(|holder| holder.cards(&cards.cards) & set != 0).collect();
        holders.sort_by_cached_key(|holder| {
            let of_set = cards.cards.iter().enumerate().filter(|(index, _)| set >> index & 1 == 1);
            (Reverse(of_set.map(|(_, card)| holder.amounts_on(card)).max()), holder.task)
        });
        holders.into_iter().map(|holder| holder.task).collect()
    }
}

impl Probe for Cards<'_> {
    fn key(&self) -> u64 {
        fingerprint((self.ask.key, self.plugin.learning.revision, self.job.filter(|_| self.ask.avoids_own_job)))
    }

    fn role(&self) -> Role {
        if self.ask.avoids_own_job { Role::Local } else { Role::Shared }
    }

    fn check(&self, node: &Node) -> Verdict {
        let no_cards = NodeCards::default();
        let cards = self.plugin.nodes.get(&node.id).unwrap_or(&no_cards);
        let Err(shortfall) = self.choose(cards) else { return Verdict::Fits };
        // The choice is greedy, and may miss the very cards that a plan under review already has.
        if self.former.is_some_and(|former| former.node == node.id && self.is_intact(cards, former)) {
            return Verdict::Fits;
        }
        match self.final_obstacle(cards) {
            Some(reason) => Verdict::Never(reason),
            None => Verdict::full(self.present_obstacle(cards, &shortfall), self.horizon, || {
                self.holders_of(cards, self.suitable(cards))
            }),
        }
    }

    /// One for each card: its users, and if the pod needs more cards, those of the others with the fewest users.
    fn alternatives(&self, node: &Node) -> Vec<Vec<TaskId>> {
        let Some(cards) = self.plugin.nodes.get(&node.id).filter(|cards| self.choose(cards).is_err()) else {
            return Vec::new();
        };
        let suitable = self.suitable(cards);
        let mut order: Vec<usize> = (0..cards.cards.len()).filter(|card| suitable >> card & 1 == 1).collect();
        order.sort_by_key(|card| cards.loads[*card].users);
        let around = |first: &usize| {
            let others = order.iter().filter(|card| *card != first).take(self.ask.cards() as usize - 1);
            others.fold(1 << first, |set: CardSet, card| set | 1 << card)
        };
        let mut sets: Vec<CardSet> = order.iter().map(around).collect();
        sets.sort_unstable();
        sets.dedup();
        sets.into_iter().map(|set| self.holders_of(cards, set)).collect()
    }

    fn scoring(&self) -> Scoring {
        let settings = &self.plugin.settings;
        let has_score = !matches!(settings.preference, Preference::HighestIndex | Preference::LowestIndex);
        if has_score && settings.weight > 0.0 { Scoring::Steady } else { Scoring::None }
    }

    fn score(&self, node: &Node) -> f64 {
        let Some(cards) = self.plugin.nodes.get(&node.id) else { return NO_ROOM };
        let Ok(Choice { picks, loads }) = self.choose(cards) else { return NO_ROOM };
        let chosen = picks.iter().map(|pick| pick.card);
        let score = match self.plugin.settings.preference {
            Preference::HighestIndex | Preference::LowestIndex => 0.0,
            Preference::Binpack => {
                let fill = |card: usize| loads[card].memory as f64 / cards.cards[card].model.memory as f64;
                (FULL_MARKS * chosen.map(fill).sum::<f64>()).round()
            }
            Preference::Spread => FULL_MARKS * chosen.filter(|card| cards.loads[*card].users == 0).count() as f64,
            Preference::Fragmentation => -self.plugin.fragmentation(self.shape, node, cards, &loads),
        };
        self.plugin.settings.weight * score
    }
}
