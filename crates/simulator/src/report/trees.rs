//! The plugins' tables. The first cell of a row is a name, indented by its depth in a tree.

use basalt_api::Quantity;
use basalt_engine::Table;
use basalt_model::Resource;
use serde_json::{Map, Value};

use super::columns;

/// The columns whose cells read `cpu 4, memory 8Gi`.
const AMOUNTS: [&str; 9] = ["share", "used", "capability", "backlog", "min", "runtime", "max", "free", "total"];
const COUNTS: [&str; 2] = ["waiting", "nodes"];

fn amounts(cell: &str) -> impl Iterator<Item = (&str, &str)> {
    cell.split(", ").filter_map(|part| part.split_once(' '))
}

/// One line for each resource of a row, so that the width does not grow with the number of resources.
pub fn tree_text(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let (plain, measured): (Vec<_>, Vec<_>) =
        table.columns.iter().enumerate().partition(|(_, column)| !AMOUNTS.contains(column));
    let (notes, leading): (Vec<_>, Vec<_>) =
        plain.into_iter().partition(|(_, column)| matches!(**column, "state" | "note"));
    let headings = leading.iter().map(|(_, column)| **column).chain(["resource"]);
    let headings = headings.chain(measured.iter().chain(&notes).map(|(_, column)| **column));
    let mut lines = vec![headings.map(str::to_uppercase).collect::<Vec<_>>()];
    for row in &table.rows {
        let cell = |index: usize| row.get(index).map_or("", String::as_str);
        let named = measured.iter().flat_map(|(index, _)| amounts(cell(*index)));
        let mut resources: Vec<Resource> = named.map(|(name, _)| Resource::named(name)).collect();
        resources.sort();
        resources.dedup();
        for line in 0..resources.len().max(1) {
            let resource = resources.get(line).map_or("-", Resource::name);
            let once = |(index, _): &(usize, _)| if line == 0 { cell(*index).to_owned() } else { String::new() };
            let amount = |(index, _): &(usize, _)| {
                let found = amounts(cell(*index)).find(|(name, _)| *name == resource);
                found.map_or("-".to_owned(), |(_, amount)| rounded(resource, amount))
            };
            let cells = leading.iter().map(once).chain([resource.to_owned()]).chain(measured.iter().map(amount));
            lines.push(cells.chain(notes.iter().map(once)).collect());
        }
    }
    columns(lines)
}

/// Shares of bytes are seldom round numbers.
fn rounded(resource: &str, amount: &str) -> String {
    const GIB: i128 = 1 << 30;
    match amount.parse().map(Quantity::whole) {
        Ok(bytes) if matches!(resource, "memory" | "ephemeral-storage") && bytes > GIB && bytes % GIB != 0 => {
            format!("{:.1}Gi", bytes as f64 / GIB as f64)
        }
        _ => amount.to_owned(),
    }
}

/// One object for each row, with its `name`, its `parent`, and exact amounts by resource.
pub fn tree_json(table: &Table) -> Vec<Value> {
    let mut path: Vec<&str> = Vec::new();
    let mut entries = Vec::new();
    for row in &table.rows {
        let Some(indented) = row.first() else { continue };
        let name = indented.trim_start();
        path.truncate((indented.len() - name.len()) / 2);
        let mut entry =
            Map::from_iter([("name".to_owned(), name.into()), ("parent".to_owned(), path.last().copied().into())]);
        path.push(name);
        for (column, cell) in table.columns.iter().zip(row).skip(1) {
            let value = match cell.parse::<u64>() {
                Ok(count) if COUNTS.contains(column) => count.into(),
                _ if AMOUNTS.contains(column) => amounts(cell).collect(),
                _ => cell.as_str().into(),
            };
            entry.insert((*column).to_owned(), value);
        }
        entries.push(entry.into());
    }
    entries
}
