//! The cards of each node, for the console.

use basalt_model::Model;
use basalt_session::Report;
use basalt_views::{CardView, Views};

use super::Devices;
use crate::cards::{self, Card};
use crate::occupancy::Counted;

impl Report for Devices {
    fn view(&self, model: &Model, views: &mut Views) {
        let occupancy = self.occupancy(model, Counted::Written);
        for node in model.nodes.values() {
            for Card { name, used, devices } in cards::of_node(&occupancy, node) {
                let takers = devices.iter().flat_map(|device| self.ledger.takers(&device.id));
                let tasks = takers.filter_map(|key| self.ledger.get(key)).flat_map(|claim| &claim.placed);
                let bound = tasks.map(|task| &model.tasks[*task]).filter(|task| task.is_bound());
                let mut pods: Vec<String> = bound.map(ToString::to_string).collect();
                pods.sort_unstable();
                pods.dedup();
                views.cards.entry(node.name.clone()).or_default().push(CardView { name, used, pods });
            }
        }
    }
}
