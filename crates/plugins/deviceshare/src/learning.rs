//! Learns from the pods that arrive which cards are worth keeping free.

use std::rc::Rc;

use basalt_model::{Model, NodeId, Shape, Task};
use basalt_packing::{Arrivals, Outlook, PodClass, Room, learn};
use rustc_hash::FxHashMap;

use crate::ask::Ask;
use crate::card::CardModel;
use crate::node_cards::NodeCards;
use crate::pools::Pools;

#[derive(Clone, Default)]
pub(crate) struct Learning {
    arrivals: Arrivals<(Rc<Shape>, Rc<Ask>)>,
    /// By pool.
    outlooks: Vec<Outlook>,
    /// Rises with each new outlook.
    pub(crate) revision: u64,
}

impl Learning {
    pub(crate) fn added(&mut self, task: &Task, ask: &Rc<Ask>) {
        self.arrivals.added(task, (task.shape().clone(), ask.clone()));
    }

    pub(crate) fn removing(&mut self, task: &Task) {
        self.arrivals.removing(task);
    }

    pub(crate) fn outdate(&mut self) {
        self.arrivals.outdate();
    }

    pub(crate) fn outlook(&self, pool: usize) -> Option<&Outlook> {
        self.outlooks.get(pool)
    }

    pub(crate) fn refresh(&mut self, model: &Model, nodes: &FxHashMap<NodeId, NodeCards>, pools: &Pools) {
        let Some(mix) = self.arrivals.take_if_due(nodes.len()) else { return };
        let mut rooms = vec![Vec::new(); pools.models().len()];
        for node in model.nodes.values().filter(|node| node.spec.is_usable()) {
            if let Some(NodeCards { cards, loads, pools, .. }) = nodes.get(&node.id)
                && let Some(pool) = pools.first()
            {
                let free = loads.iter().zip(cards).map(|(load, card)| load.free_part(card));
                rooms[*pool].push(Room::of_cards(node, free));
            }
        }
        let classes = mix.iter().map(|((shape, ask), pods)| PodClass {
            pods: *pods,
            request: &shape.request,
            cards: ask.cards(),
            parts: pools.models().map(|model| mean_part(ask, model?)).collect(),
        });
        self.outlooks = learn(&classes.collect::<Vec<_>>(), &rooms);
        self.revision += 1;
    }
}

/// `None` if the pod cannot use cards of the model.
fn mean_part(ask: &Ask, model: &CardModel) -> Option<f64> {
    let needs = || ask.needs.iter().filter(|need| need.cards > 0);
    let fits = ask.accepts_model(model) && needs().all(|need| need.part_of(model) <= 1.0);
    fits.then(|| needs().map(|need| f64::from(need.cards) * need.part_of(model)).sum::<f64>() / f64::from(ask.cards()))
}
