//! Reads the plugin's section of the store, for the command line and the console.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::{Text, Time};
use basalt_model::Resource;
use basalt_views::BudgetView;
use serde::Serialize;
use serde_json::Value;

use super::history::AccountKey;
use super::ledger::Ledger;
use super::meter::Seconds;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub rows: Vec<UsageRow>,
    /// The period that the rows cover: whole days or, where days were rolled up, months, and up to the last flush.
    pub from: Time,
    pub to: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UsageRow {
    pub queue: Text,
    /// Empty for the queue's small namespaces, where they were rolled up.
    pub namespace: Text,
    pub resource: Text,
    /// Of a whole unit: a core, a GPU or a byte.
    pub seconds: f64,
}

fn load(section: &Value) -> Result<Ledger, String> {
    Ledger::load(section, Duration::MAX)
}

/// Use by queue, namespace and resource, in the days or months that overlap the period.
pub fn usage(section: &Value, from: Option<Time>, to: Option<Time>) -> Result<Usage, String> {
    let ledger = load(section)?;
    let as_of = ledger.clock.unwrap_or_default();
    let spans = ledger.history.spans.iter();
    let spans = spans.filter(|span| from.is_none_or(|from| span.to > from) && to.is_none_or(|to| span.from < to));
    let mut sums: BTreeMap<&AccountKey, Seconds> = BTreeMap::new();
    for (key, seconds) in spans.clone().flat_map(|span| &span.rows) {
        sums.entry(key).or_default().add(seconds);
    }
    let rows = sums.iter().flat_map(|(AccountKey { queue, namespace }, sum)| {
        sum.iter().map(|(resource, seconds)| UsageRow {
            queue: queue.clone(),
            namespace: namespace.clone(),
            resource: resource.name().into(),
            seconds,
        })
    });
    let to = spans.clone().map(|span| span.to).chain([to.unwrap_or(as_of)]).max().map_or(as_of, |to| to.min(as_of));
    let from = spans.map(|span| span.from).chain(from).min().unwrap_or(to);
    Ok(Usage { rows: rows.collect(), from, to: to.max(from) })
}

/// Each queue's seconds of the resource by the start of the day. Days that were rolled up get their mean.
pub fn daily(section: &Value, resource: &str) -> Result<Vec<(Time, Text, f64)>, String> {
    const DAY: Duration = Duration::from_secs(24 * 3600);
    const MOST_DAYS: u64 = 3660;
    let (resource, mut days) = (Resource::named(resource), Vec::new());
    for span in load(section)?.history.spans {
        let mut queues: BTreeMap<&Text, f64> = BTreeMap::new();
        for (key, seconds) in span.rows.iter().filter(|(_, seconds)| seconds.get(&resource) > 0.0) {
            *queues.entry(&key.queue).or_default() += seconds.get(&resource);
        }
        let count = (span.to.since(span.from).as_secs() / DAY.as_secs()).clamp(1, MOST_DAYS) as u32;
        for day in (0..count).map(|day| span.from + DAY * day) {
            days.extend(queues.iter().map(|(queue, seconds)| (day, (*queue).clone(), seconds / f64::from(count))));
        }
    }
    Ok(days)
}

/// As of the last flush.
pub fn budgets(section: &Value) -> Result<Vec<BudgetView>, String> {
    let ledger = load(section)?;
    let as_of = ledger.clock.unwrap_or_default();
    Ok(ledger.spendings.iter().flat_map(|(queue, spending)| spending.views(queue, as_of)).collect())
}
