//! Scores nodes so that their own devices stay usable.
//!
//! Whole devices are packed as `gpupack` packs GPUs. Once pods ask for shares or partitions, a placement costs the
//! fragmentation that it adds for the mix of pods that has arrived.

use std::iter::Sum;

use basalt_model::{Model, Node, Resources, Task, fingerprint};
use basalt_packing::{Accelerators, Arrivals, ENTRY, Outlook, PodClass, Room, cost, learn};
use basalt_session::{Probe, Role, Scoring};

use crate::cards;
use crate::needs::{MOST_DEVICES, Needs};
use crate::occupancy::Occupancy;

/// Forgives the rounding of a part to thousandths.
const ROUNDING: f64 = 2e-3;

/// What a claim or a pod asks for.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Appetite {
    devices: u32,
    /// Of a card, over all those devices.
    thousandths: u32,
}

impl Appetite {
    /// `cost` is what its queue is charged for the claim.
    pub(crate) fn of(needs: &Needs, cost: &Resources) -> Self {
        let first_choices = needs.requests.iter().filter_map(|request| request.first());
        let taking = first_choices.filter(|choice| !choice.admin_access);
        let devices = taking.map(|choice| choice.count.unwrap_or(MOST_DEVICES).min(MOST_DEVICES) as u32).sum();
        let of_classes = cost.iter().filter(|(resource, _)| resource.name().starts_with("deviceclass/"));
        let thousandths: i128 = of_classes.map(|(resource, amount)| resource.quantity(amount).milli()).sum();
        let is_whole = needs.alternatives().any(|choice| choice.count.is_none());
        let most = i128::from(devices) * 1000;
        Self { devices, thousandths: if is_whole { most } else { thousandths.min(most) } as u32 }
    }

    /// What it takes of each of its cards.
    fn part(self) -> f64 {
        f64::from(self.thousandths) / 1000.0 / f64::from(self.devices.max(1))
    }
}

impl Sum for Appetite {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            devices: a.devices + b.devices,
            thousandths: a.thousandths + b.thousandths,
        })
    }
}

/// What the claims that have arrived say of those to come.
#[derive(Clone, Default)]
pub(crate) struct Experience {
    /// By the pod's request and the claim's appetite.
    arrivals: Arrivals<(Resources, Appetite)>,
    /// `None` while all have asked for whole devices.
    outlook: Option<Outlook>,
    lessons: u64,
}

fn free_parts(occupancy: &Occupancy<'_>, node: &Node) -> Vec<f64> {
    cards::of_node(occupancy, node).iter().map(|card| 1.0 - card.used).collect()
}

impl Experience {
    pub(crate) fn arrived(&mut self, task: &Task, appetite: Appetite) {
        self.arrivals.added(task, (task.request().clone(), appetite));
    }

    pub(crate) fn learn(&mut self, model: &Model, occupancy: &Occupancy<'_>) {
        let Some(mix) = self.arrivals.take_if_due(model.nodes.len()) else { return };
        if self.outlook.is_none() && mix.iter().all(|((_, appetite), _)| appetite.part() >= 1.0) {
            return;
        }
        let classes: Vec<PodClass<'_>> = (mix.iter())
            .map(|((request, it), pods)| PodClass {
                pods: *pods,
                request,
                cards: it.devices,
                parts: vec![Some(it.part())],
            })
            .collect();
        let nodes = model.nodes.values().filter(|node| node.spec.is_usable());
        let rooms = nodes.map(|node| Room::of_cards(node, free_parts(occupancy, node).into_iter())).collect();
        self.outlook = learn(&classes, &[rooms]).pop();
        self.lessons += 1;
    }
}

pub(crate) struct Packing<'a> {
    pub(crate) occupancy: Occupancy<'a>,
    pub(crate) experience: &'a Experience,
    pub(crate) weight: f64,
    pub(crate) request: &'a Resources,
    pub(crate) appetite: Appetite,
}

impl Packing<'_> {
    /// The pod is taken to get the fullest cards that hold its part, as the search tries those first.
    fn added_fragmentation(&self, outlook: &Outlook, node: &Node, mut free: Vec<f64>) -> f64 {
        let (before, part) = (Room::of_cards(node, free.iter().copied()), self.appetite.part());
        free.sort_by(f64::total_cmp);
        for card in free.iter_mut().filter(|free| **free + ROUNDING >= part).take(self.appetite.devices as usize) {
            *card = (*card - part).max(0.0);
        }
        outlook.cost(&before, &Room::of_cards(node, free.into_iter()).less(self.request))
    }
}

impl Probe for Packing<'_> {
    fn key(&self) -> u64 {
        fingerprint((self.appetite, self.experience.lessons))
    }

    fn role(&self) -> Role {
        Role::Scores
    }

    fn scoring(&self) -> Scoring {
        Scoring::Steady
    }

    fn score(&self, node: &Node) -> f64 {
        let free = free_parts(&self.occupancy, node);
        if free.is_empty() {
            return 0.0;
        }
        let points = match &self.experience.outlook {
            Some(outlook) => self.added_fragmentation(outlook, node, free),
            None => {
                let (installed, idle, wanted) = (free.len() as f64, free.iter().sum(), self.appetite.devices.into());
                cost(self.request, node, Accelerators { installed, idle, wanted })
            }
        };
        -self.weight * (ENTRY + points)
    }
}
