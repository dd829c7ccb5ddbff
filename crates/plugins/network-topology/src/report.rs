//! The tree as a table and as metrics.

use basalt_api::Sample;
use basalt_model::{Model, Resource, Resources};
use basalt_session::Table;
use rustc_hash::FxHashMap;

use crate::tree::{Switch, Tree};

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
        for node in switch.own.nodes().iter().filter_map(|node| model.nodes.get(*node)) {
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

pub(crate) fn table(tree: Option<&Tree>, model: &Model) -> Table {
    let columns = vec!["hypernode", "tier", "nodes", "free", "total", "note"];
    Table { name: "topology", columns, rows: tree.map(|tree| rows(tree, model)).unwrap_or_default() }
}

fn rows(tree: &Tree, model: &Model) -> Vec<Vec<String>> {
    let usages = usages(tree, model);
    let faults: FxHashMap<_, _> = tree.faults.iter().map(|(object, fault)| (&object.name, fault)).collect();
    let row = |(index, depth): (usize, usize)| {
        let (switch, Usage { free, total }) = (&tree.switches[index], &usages[index]);
        let offline = switch.offline.as_ref().map(|_| "unschedulable".to_owned());
        let notes: Vec<String> = offline.into_iter().chain(faults.get(&switch.name).map(ToString::to_string)).collect();
        vec![
            format!("{}{}", "  ".repeat(depth - 1), switch.name),
            tier(switch),
            switch.nodes.nodes().len().to_string(),
            amounts(free, total),
            amounts(total, total),
            notes.join("; "),
        ]
    };
    tree.downwards(tree.root()).skip(1).map(row).collect()
}

fn tier(switch: &Switch) -> String {
    match switch.tier_name.as_str() {
        "" => switch.tier.to_string(),
        name => format!("{} ({name})", switch.tier),
    }
}

/// Each resource that the domain has, so that none free shows as 0. Pod slots are rarely what runs out.
fn amounts(amounts: &Resources, total: &Resources) -> String {
    let resources = total.iter().map(|(resource, _)| resource).filter(|resource| **resource != Resource::Pods);
    let parts: Vec<_> =
        resources.map(|resource| format!("{resource} {}", resource.quantity(amounts.get(resource)))).collect();
    parts.join(", ")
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
        add("basalt_topology_nodes", "Nodes below the HyperNode.", None, switch.nodes.nodes().len() as f64);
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
