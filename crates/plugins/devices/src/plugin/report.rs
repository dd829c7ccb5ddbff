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
            for card in cards::of_node(&occupancy, node) {
                let tasks = card.pods(&self.ledger).into_iter().map(|task| &model.tasks[task]);
                let mut pods: Vec<String> = tasks.filter(|task| task.is_bound()).map(ToString::to_string).collect();
                pods.sort_unstable();
                let Card { name, used, .. } = card;
                views.cards.entry(node.name.clone()).or_default().push(CardView { name, used, pods });
            }
        }
    }
}
