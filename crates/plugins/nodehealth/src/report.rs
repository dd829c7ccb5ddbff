//! The closed nodes, as metrics and as a view.

use basalt_api::Sample;
use basalt_model::Model;
use basalt_session::Report;
use basalt_views::{ClosedNode, Views};

use crate::NodeHealth;

impl Report for NodeHealth {
    fn samples(&self, model: &Model, samples: &mut Vec<Sample>) {
        for node in model.nodes.values().filter(|node| node.spec.exists) {
            let is_in_window = self.maintenance.next_on(node.id).is_some_and(|window| window.start <= model.now);
            let reasons = [("failures", self.faults.records.is_closed(&node.name)), ("maintenance", is_in_window)];
            for (reason, _) in reasons.into_iter().filter(|(_, applies)| *applies) {
                samples.push(Sample {
                    name: "basalt_node_closed",
                    help: "A node that gets no pods, as it has failed some or is in a maintenance window.",
                    labels: vec![("node", node.name.to_string()), ("reason", reason.to_owned())],
                    value: 1.0,
                });
            }
        }
        samples.push(Sample {
            name: "basalt_node_closures_total",
            help: "Times that a node was closed for failing pods.",
            labels: Vec::new(),
            value: self.faults.closures as f64,
        });
    }

    fn view(&self, model: &Model, views: &mut Views) {
        for node in model.nodes.values().filter(|node| node.spec.exists) {
            let closed_until = self.faults.records.get(&node.name).and_then(|record| record.closed_until);
            let closed = match (closed_until, self.maintenance.next_on(node.id)) {
                (Some(_), _) => ClosedNode { reason: "closed after failing pods".into(), until: closed_until },
                (None, Some(window)) => ClosedNode { reason: window.text.to_string(), until: window.known_end() },
                (None, None) => continue,
            };
            views.closed_nodes.insert(node.name.clone(), closed);
        }
    }
}
