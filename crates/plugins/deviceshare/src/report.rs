//! Volcano's metrics of cards, and the cards' view.

use basalt_api::Sample;
use basalt_model::{Model, Node};
use basalt_session::Report;
use basalt_views::{CardView, Views};

use crate::node_cards::{Holder, Holding, NodeCards};
use crate::plugin::DeviceShare;

impl DeviceShare {
    fn nodes_with_cards<'a>(&'a self, model: &'a Model) -> impl Iterator<Item = (&'a Node, &'a NodeCards)> {
        let nodes = model.nodes.values().filter_map(|node| Some((node, self.nodes.get(&node.id)?)));
        nodes.filter(|(_, cards)| !cards.cards.is_empty())
    }
}

fn users(node: &NodeCards, card: usize) -> impl Iterator<Item = &Holder> {
    let is_known = |holder: &&Holder| matches!(holder.holding, Holding::Granted(_));
    node.holders.iter().filter(is_known).filter(move |holder| holder.cards(&node.cards) >> card & 1 == 1)
}

impl Report for DeviceShare {
    fn samples(&self, model: &Model, samples: &mut Vec<Sample>) {
        for (node, cards) in self.nodes_with_cards(model) {
            for (card, load) in cards.cards.iter().zip(&cards.loads) {
                let labels = vec![("devID", card.id.to_string()), ("NodeName", node.name.to_string())];
                let gauges = [
                    ("volcano_vgpu_device_shared_number", "Containers on the card.", load.users.into()),
                    ("volcano_vgpu_device_allocated_memory", "The card's memory that pods hold.", load.memory),
                    ("volcano_vgpu_device_allocated_cores", "Percent of the card's cores that pods hold.", load.cores),
                    ("volcano_vgpu_device_memory_limit", "The card's memory.", card.model.memory),
                ];
                for (name, help, value) in gauges {
                    samples.push(Sample { name, help, labels: labels.clone(), value: value as f64 });
                }
            }
        }
    }

    fn view(&self, model: &Model, views: &mut Views) {
        for (node, cards) in self.nodes_with_cards(model) {
            let view = |(index, card): (usize, &crate::card::Card)| {
                let mut pods: Vec<String> = users(cards, index).map(|it| model.tasks[it.task].to_string()).collect();
                pods.sort();
                CardView { name: card.id.clone(), used: cards.loads[index].used_part(card), pods }
            };
            views.cards.entry(node.name.clone()).or_default().extend(cards.cards.iter().enumerate().map(view));
        }
    }
}
