//! A strategy and a weight for each resource.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use basalt_api::{Arguments, Labels, PolicyError, Text};
use basalt_model::{Node, Resource, Shape};
use serde::Deserialize;

use crate::usage::{FULL_MARKS, taken_after, weighted_mean};

pub(crate) const STRATEGY_ANNOTATION: &str = "volcano.sh/resource-strategy-scoring-type";
pub(crate) const WEIGHTS_ANNOTATION: &str = "volcano.sh/resource-strategy-weight";

#[derive(Clone, Copy, Default, Hash, Deserialize)]
enum Strategy {
    #[default]
    LeastAllocated,
    MostAllocated,
}

#[derive(Clone, Copy, Default, Hash, Deserialize)]
#[serde(default)]
struct Entry {
    r#type: Strategy,
    weight: u32,
}

#[derive(Clone, Default, Hash)]
pub(super) struct Table {
    exact: Vec<(Resource, Entry)>,
    /// Longest first.
    prefixes: Vec<(Text, Entry)>,
}

impl Table {
    pub(super) fn of_policy(arguments: &Arguments) -> Result<Self, PolicyError> {
        let mut entries: BTreeMap<Text, Entry> = arguments.structured("resources")?.unwrap_or_default();
        if entries.is_empty() {
            entries.extend(["cpu", "memory"].map(|name| (name.into(), Entry::default())));
        }
        let mut table = Self::default();
        for (name, entry) in entries {
            let entry = Entry { weight: entry.weight.max(1), ..entry };
            match name.split_once('*') {
                None => table.exact.push((Resource::named(&name), entry)),
                Some((prefix, "")) if !prefix.is_empty() => table.prefixes.push((prefix.into(), entry)),
                Some(_) => {
                    let message =
                        format!("resources: {name:?} must be a name, or a prefix and one * as in \"nvidia.com/*\"");
                    return Err(arguments.problem("resources", message));
                }
            }
        }
        table.prefixes.sort_by_key(|(prefix, _)| Reverse(prefix.len()));
        Ok(table)
    }

    pub(super) fn of_pod(annotations: &Labels) -> Result<Option<Self>, String> {
        let r#type = match annotations.get(STRATEGY_ANNOTATION).map(str::trim) {
            None | Some("") => return Ok(None),
            Some("LeastAllocated") => Strategy::LeastAllocated,
            Some("MostAllocated") => Strategy::MostAllocated,
            Some(_) => return Err(format!("{STRATEGY_ANNOTATION} must be LeastAllocated or MostAllocated")),
        };
        let weights: BTreeMap<Text, u32> =
            serde_json::from_str(annotations.get(WEIGHTS_ANNOTATION).unwrap_or_default())
                .map_err(|error| format!("{WEIGHTS_ANNOTATION} must be JSON such as {{\"cpu\": 2}}: {error}"))?;
        let exact = weights.into_iter().map(|(name, weight)| (Resource::named(&name), Entry { r#type, weight }));
        Ok(Some(Self { exact: exact.collect(), prefixes: Vec::new() }))
    }

    pub(super) fn score(&self, shape: &Shape, node: &Node) -> f64 {
        let parts = shape.request.iter().filter_map(|(resource, _)| {
            let entry = self.entry_for(resource)?;
            let part = taken_after(shape, node, resource).map_or(0.0, |taken| match entry.r#type {
                Strategy::LeastAllocated => 1.0 - taken,
                Strategy::MostAllocated => taken,
            });
            Some((f64::from(entry.weight), part))
        });
        FULL_MARKS * weighted_mean(parts)
    }

    fn entry_for(&self, resource: &Resource) -> Option<&Entry> {
        let exact = self.exact.iter().filter(|(named, _)| named == resource).map(|(_, entry)| entry);
        let by_prefix = self.prefixes.iter().filter(|(prefix, _)| resource.name().starts_with(prefix.as_str()));
        exact.chain(by_prefix.map(|(_, entry)| entry)).next()
    }
}
