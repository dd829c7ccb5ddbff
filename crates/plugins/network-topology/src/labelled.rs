//! Domains that no HyperNode describes: the nodes with one value of a label, as Kubernetes' gang API asks for.

use std::collections::BTreeMap;

use basalt_api::Text;
use basalt_model::{Model, NodeId, Resources};
use basalt_session::{Domain, DomainQuery, NodeSet, rank_of_share};
use rustc_hash::FxHashMap;

/// Any tenant can name a key, so only so many are kept.
const MOST_KEYS: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct LabelDomains {
    by_key: FxHashMap<Text, Vec<Domain>>,
    /// Whether a job may be waiting for a node's labels to change.
    was_asked: bool,
}

impl LabelDomains {
    /// Says whether any job had asked.
    pub(crate) fn clear(&mut self) -> bool {
        self.by_key.clear();
        self.was_asked
    }

    /// The domains of the label that the limit names, tightest first. `None` if no node has it.
    pub(crate) fn domains(&mut self, model: &Model, query: &DomainQuery<'_>) -> Option<Vec<Domain>> {
        let key = &query.limit.highest_tier_name;
        if self.by_key.len() == MOST_KEYS && !self.by_key.contains_key(key) {
            self.by_key.clear();
        }
        self.was_asked = true;
        let all = self.by_key.entry(key.clone()).or_insert_with(|| partition(model, key));
        let anchors = || query.anchors.iter().filter(|node| model.nodes[**node].spec.exists);
        let allowed = all.iter().filter(|domain| anchors().all(|node| domain.nodes.contains(*node)));
        let mut found: Vec<(i64, &Domain)> = Vec::new();
        for domain in allowed {
            let nodes = domain.nodes.nodes().iter().map(|node| &model.nodes[*node]);
            let free = nodes.fold(Resources::ZERO, |free, node| free + &node.free.max(&Resources::ZERO));
            if !query.needs_free_room || query.request.fits_in(&free) {
                found.push((-rank_of_share(query.request.dominant_share(&free)), domain));
            }
        }
        found.sort_by_key(|(looseness, _)| *looseness);
        (!all.is_empty()).then(|| found.into_iter().map(|(_, domain)| domain.clone()).collect())
    }
}

fn partition(model: &Model, key: &str) -> Vec<Domain> {
    let mut by_value: BTreeMap<&str, Vec<NodeId>> = BTreeMap::new();
    for node in model.nodes.values() {
        if let Some(value) = node.spec.labels.get(key) {
            by_value.entry(value).or_default().push(node.id);
        }
    }
    let domain = |(value, nodes)| Domain { name: format!("{key}={value}").into(), tier: 1, nodes: NodeSet::new(nodes) };
    by_value.into_iter().map(domain).collect()
}
