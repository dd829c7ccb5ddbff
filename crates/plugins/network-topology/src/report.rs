//! The tree as views and as metrics.

use basalt_api::Sample;
use basalt_model::{Model, Resource, Resources};
use basalt_views::{Amounts, DomainView, Tier};
use rustc_hash::FxHashMap;

use crate::tree::Tree;

#[derive(Default)]
struct Usage {
    /// Only on nodes that take new pods.
    free: Resources,
    total: Resources,
}

/// By switch.
fn usages(tree: &Tree, model: &Model) -> Vec<Usage> {
    let mut usages: Vec<Usage> = Vec::with_capacity(tree.switches.len());
    for switch in &tree.switches {
        let mut usage = Usage::default();
        for node in switch.members.iter().filter_map(|node| model.nodes.get(*node)) {
            usage.total += &node.spec.allocatable;
            if node.spec.is_usable() && tree.offline_above(node.id).is_none() {
                usage.free += &node.free.max(&Resources::ZERO);
            }
        }
        for child in switch.children.iter().map(|child| &usages[*child]) {
            usage.total += &child.total;
            usage.free += &child.free;
        }
        usages.push(usage);
    }
    usages
}

pub(crate) fn views(tree: &Tree, model: &Model) -> Vec<DomainView> {
    let usages = usages(tree, model);
    let faults: FxHashMap<_, _> = tree.faults.iter().map(|(object, fault)| (&object.name, fault)).collect();
    let view = |(index, depth): (usize, usize)| {
        let (switch, Usage { free, total }) = (&tree.switches[index], &usages[index]);
        let offline = switch.offline.as_ref().map(|_| "unschedulable".to_owned());
        let notes: Vec<String> = offline.into_iter().chain(faults.get(&switch.name).map(ToString::to_string)).collect();
        let total = Amounts::from(total);
        DomainView {
            name: switch.name.clone(),
            parent: switch.parent.filter(|_| depth > 1).map(|parent| tree.switches[parent].name.clone()),
            tier: Tier { number: switch.tier, name: switch.tier_name.clone() },
            nodes: switch.size,
            members: switch.members.iter().filter_map(|node| Some(model.nodes.get(*node)?.name.clone())).collect(),
            // Each resource that the domain has is listed, so that none free shows as 0.
            free: total.iter().map(|(resource, _)| (resource, free.get(resource))).collect(),
            total,
            note: notes.join("; "),
        }
    };
    tree.downwards(tree.root()).skip(1).map(view).collect()
}

pub(crate) fn samples(tree: &Tree, model: &Model, samples: &mut Vec<Sample>) {
    samples.push(Sample {
        name: "basalt_topology_broken_hypernodes",
        help: "HyperNodes with a member or a setting that is left out.",
        labels: Vec::new(),
        value: tree.faults.len() as f64,
    });
    for (switch, usage) in tree.hypernodes().iter().zip(usages(tree, model)) {
        let mut add = |name, help, resource: Option<&Resource>, value| {
            let mut labels = vec![("hypernode", switch.name.to_string()), ("tier", switch.tier.to_string())];
            labels.extend(resource.map(|resource| ("resource", resource.to_string())));
            samples.push(Sample { name, help, labels, value });
        };
        add("basalt_topology_nodes", "Nodes below the HyperNode.", None, switch.size as f64);
        let offline = f64::from(switch.offline.is_some());
        add("basalt_topology_unschedulable", "1 if the HyperNode, or one above it, is offline.", None, offline);
        for (resource, _) in usage.total.iter() {
            let unit = if *resource == Resource::Cpu { 1000.0 } else { 1.0 };
            let [free, total] = [&usage.free, &usage.total].map(|amounts| amounts.approximate(resource) / unit);
            add("basalt_topology_free", "What new pods may take below the HyperNode.", Some(resource), free);
            add(
                "basalt_topology_allocatable",
                "The allocatable of the nodes below the HyperNode.",
                Some(resource),
                total,
            );
        }
    }
}
