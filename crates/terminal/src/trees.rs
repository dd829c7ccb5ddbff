//! The trees of queues, quotas and network domains as tables.

use std::collections::{BTreeSet, HashMap};

use basalt_api::Text;
use basalt_model::Resource;
use basalt_views::{Amounts, DomainView, QueueView, QuotaView};

use crate::layout::columns;
use crate::words::amount;

struct Row<'a> {
    name: &'a Text,
    parent: Option<&'a Text>,
    leading: Vec<String>,
    amounts: Vec<&'a Amounts>,
    trailing: String,
}

pub fn queue_tree(queues: &[QueueView]) -> String {
    let rows = queues.iter().map(|queue| Row {
        name: &queue.name,
        parent: queue.parent.as_ref(),
        leading: vec![queue.waiting.to_string()],
        amounts: vec![&queue.share, &queue.used, &queue.capability, &queue.backlog],
        trailing: std::iter::once(&queue.state).chain(&queue.faults).map(String::as_str).collect::<Vec<_>>().join("; "),
    });
    tree(&["QUEUE", "WAITING", "RESOURCE", "SHARE", "USED", "CAPABILITY", "BACKLOG", "STATE"], rows)
}

pub fn quota_tree(quotas: &[QuotaView]) -> String {
    let rows = quotas.iter().map(|quota| Row {
        name: &quota.name,
        parent: quota.parent.as_ref(),
        leading: Vec::new(),
        amounts: vec![&quota.min, &quota.runtime, &quota.used, &quota.max],
        trailing: quota.fault.as_ref().map(|fault| format!("(invalid: {fault})")).unwrap_or_default(),
    });
    tree(&["QUOTA", "RESOURCE", "MIN", "RUNTIME", "USED", "MAX"], rows)
}

pub fn topology_tree(domains: &[DomainView]) -> String {
    let rows = domains.iter().map(|domain| Row {
        name: &domain.name,
        parent: domain.parent.as_ref(),
        leading: vec![domain.tier.to_string(), domain.nodes.to_string()],
        amounts: vec![&domain.free, &domain.total],
        trailing: domain.note.clone(),
    });
    tree(&["HYPERNODE", "TIER", "NODES", "RESOURCE", "FREE", "TOTAL", "NOTE"], rows)
}

/// One line for each resource of a row, so that the width does not grow with the number of resources.
fn tree<'a>(headings: &[&str], rows: impl Iterator<Item = Row<'a>>) -> String {
    let mut lines = vec![headings.iter().map(ToString::to_string).collect::<Vec<_>>()];
    let mut depths: HashMap<&Text, usize> = HashMap::new();
    for row in rows {
        let depth = row.parent.and_then(|parent| depths.get(parent)).map_or(0, |depth| depth + 1);
        depths.insert(row.name, depth);
        let mut leading = row.leading;
        leading.insert(0, format!("{}{}", "  ".repeat(depth), row.name));
        let mut trailing = row.trailing;
        let named = row.amounts.iter().flat_map(|amounts| amounts.iter());
        let mut resources: BTreeSet<Option<&Resource>> = named.map(|(resource, _)| Some(resource)).collect();
        if resources.is_empty() {
            resources.insert(None);
        }
        for resource in resources {
            let mut cells: Vec<String> = leading.iter_mut().map(std::mem::take).collect();
            cells.push(resource.map_or("-", Resource::name).to_owned());
            for amounts in &row.amounts {
                let cell = resource.and_then(|resource| Some(amount(resource, amounts.get(resource)?)));
                cells.push(cell.unwrap_or_else(|| "-".to_owned()));
            }
            cells.push(std::mem::take(&mut trailing));
            lines.push(cells);
        }
    }
    if lines.len() == 1 { String::new() } else { columns(lines) }
}
