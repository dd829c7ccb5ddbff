//! The ledger as a section of the store. It holds use up to one instant and no pod, so nothing can be counted twice:
//! after a restart, the pods that still run are charged from that instant on.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::{Text, Time};
use basalt_model::{Resource, Resources};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::history::{AccountKey, BYTES_PER_NUMBER, BYTES_PER_ROW, Span};
use super::ledger::{Ledger, MOST_BYTES};
use super::meter::{RecentUse, Seconds};
use super::spending::Spending;
use crate::budget::Budget;
use crate::calendar::Period;

const VERSION: u64 = 1;
/// The heaviest accounts' recent use may take this much. The others' is summed by queue.
const MOST_BYTES_OF_RECENT_USE: usize = MOST_BYTES / 4;

/// Indices into [`Stored::names`], of a queue and a namespace.
type Row<T> = (usize, usize, T);

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    version: u64,
    as_of: Option<Time>,
    names: Vec<Text>,
    /// The columns of the spans' rows.
    resources: Vec<Text>,
    spans: Vec<StoredSpan>,
    recent: Vec<Row<f64>>,
    budgets: BTreeMap<Text, StoredBudget>,
}

#[derive(Serialize, Deserialize)]
struct StoredSpan {
    from: Time,
    to: Time,
    rows: Vec<Row<Vec<f64>>>,
}

/// Its period, and for each resource the limit and what has been spent.
type StoredBudget = (Text, BTreeMap<Text, (Option<f64>, f64)>);

/// Eight digits are a second in three years, and take at most [`BYTES_PER_NUMBER`].
fn rounded(seconds: f64) -> f64 {
    format!("{seconds:.7e}").parse().ok().filter(|_| seconds > 1e-3).unwrap_or(0.0)
}

#[derive(Default)]
struct Names(BTreeMap<Text, usize>);

impl Names {
    fn row<T>(&mut self, key: &AccountKey, value: T) -> Row<T> {
        let [queue, namespace] = [&key.queue, &key.namespace].map(|name| {
            let next = self.0.len();
            *self.0.entry(name.clone()).or_insert(next)
        });
        (queue, namespace, value)
    }

    fn into_list(self) -> Vec<Text> {
        let by_index: BTreeMap<usize, Text> = self.0.into_iter().map(|(name, index)| (index, name)).collect();
        by_index.into_values().collect()
    }
}

fn store_budget(spending: &Spending) -> StoredBudget {
    let spent = spending.spent.iter().map(|(resource, spent)| (resource.name().into(), (None, rounded(spent))));
    let mut resources: BTreeMap<Text, _> = spent.collect();
    for (resource, limit) in &spending.budget.limits {
        resources.entry(resource.name().into()).or_insert((None, 0.0)).0 = Some(*limit);
    }
    (spending.budget.period.to_string().into(), resources)
}

fn load_budget((period, resources): &StoredBudget, as_of: Time) -> Result<Spending, String> {
    let period = if period.is_empty() { Period::Never } else { Period::parse(period)? };
    let limits = resources.iter().filter_map(|(name, (limit, _))| Some((Resource::named(name), (*limit)?))).collect();
    let spent = Seconds(resources.iter().map(|(name, (_, spent))| (Resource::named(name), *spent)).collect());
    Ok(Spending { budget: Budget { limits, period }, held: Resources::ZERO, spent, as_of })
}

impl Ledger {
    pub(crate) fn save(&self) -> Value {
        let mut ledger = self.clone();
        let now = self.clock.unwrap_or_default();
        ledger.settle(now);
        let mut names = Names::default();
        let mut stored = Stored {
            version: VERSION,
            as_of: self.clock,
            recent: ledger.heaviest().iter().map(|(key, seconds)| names.row(key, rounded(*seconds))).collect(),
            budgets: ledger.spendings.iter().map(|(queue, it)| (queue.clone(), store_budget(it))).collect(),
            ..Stored::default()
        };
        let taken = serde_json::json!([stored, names.0.keys().collect::<Vec<_>>()]).to_string().len();
        ledger.history.roll_up(now, MOST_BYTES.saturating_sub(taken));
        let resources = ledger.history.resources();
        let columns = |seconds: &Seconds| {
            let filled = resources.iter().take_while(|resource| Some(**resource) <= seconds.0.keys().last());
            filled.map(|resource| rounded(seconds.get(resource))).collect()
        };
        for span in &ledger.history.spans {
            let rows = span.rows.iter().map(|(key, seconds)| names.row(key, columns(seconds))).collect();
            stored.spans.push(StoredSpan { from: span.from, to: span.to, rows });
        }
        stored.resources = resources.iter().map(|resource| resource.name().into()).collect();
        stored.names = names.into_list();
        serde_json::json!(stored)
    }

    fn heaviest(&self) -> BTreeMap<AccountKey, f64> {
        let mut accounts: Vec<_> = self.accounts.iter().map(|(key, account)| (key, account.recent.seconds)).collect();
        accounts.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (mut kept, mut bytes) = (BTreeMap::new(), 0);
        for (key, seconds) in accounts {
            bytes += key.queue.len() + key.namespace.len() + BYTES_PER_ROW + BYTES_PER_NUMBER;
            let rest = AccountKey { queue: key.queue.clone(), ..AccountKey::default() };
            if bytes <= MOST_BYTES_OF_RECENT_USE {
                *kept.entry(key.clone()).or_default() += seconds;
            } else if kept.contains_key(&rest) || kept.len() * BYTES_PER_ROW < MOST_BYTES_OF_RECENT_USE / 2 {
                *kept.entry(rest).or_default() += seconds;
            }
        }
        kept
    }

    /// Nothing is held in it yet.
    pub(crate) fn load(saved: &Value, half_life: Duration) -> Result<Self, String> {
        if saved["version"] != VERSION {
            return Err(format!("it has version {}, and this release reads {VERSION}", saved["version"]));
        }
        let stored = Stored::deserialize(saved).map_err(|error| error.to_string())?;
        let key = |queue: usize, namespace: usize| match (stored.names.get(queue), stored.names.get(namespace)) {
            (Some(queue), Some(namespace)) => Ok(AccountKey { queue: queue.clone(), namespace: namespace.clone() }),
            _ => Err("a row refers to a name that is not listed".to_owned()),
        };
        let (mut ledger, as_of) = (Self::new(half_life), stored.as_of.unwrap_or_default());
        ledger.clock = stored.as_of;
        for StoredSpan { from, to, rows } in &stored.spans {
            let mut span = Span { from: *from, to: *to, rows: BTreeMap::new() };
            for (queue, namespace, columns) in rows {
                let used = stored.resources.iter().zip(columns).filter(|(_, seconds)| **seconds > 0.0);
                let seconds = used.map(|(name, seconds)| (Resource::named(name), *seconds)).collect();
                span.rows.insert(key(*queue, *namespace)?, Seconds(seconds));
            }
            ledger.history.spans.push(span);
        }
        for &(queue, namespace, seconds) in &stored.recent {
            ledger.accounts.entry(key(queue, namespace)?).or_default().recent = RecentUse { weight: 0, seconds, as_of };
        }
        for (queue, budget) in &stored.budgets {
            ledger.spendings.insert(queue.clone(), load_budget(budget, as_of)?);
        }
        Ok(ledger)
    }
}

#[cfg(test)]
mod tests {
    use basalt_model::Model;

    use super::super::{Holding, usage};
    use super::*;

    #[test]
    fn a_year_of_5000_namespaces_fits_and_loses_no_use() {
        let (model, mut ledger) = (Model::default(), Ledger::new(Duration::from_secs(7 * 24 * 3600)));
        let (start, week) = (Time::from_millis(1_800_000_000_000), Duration::from_secs(7 * 24 * 3600));
        let holding = |number: i128| Holding {
            account: AccountKey {
                queue: format!("queue-{}", number % 50).into(),
                namespace: format!("{:-<60}{number}", "team").into(),
            },
            charge: [(Resource::Cpu, 7001 * number), (Resource::Memory, number << 30), (Resource::Gpu, number)]
                .into_iter()
                .collect(),
            weight: number * 1_000_000,
        };
        let months = (0..13).map(|month| start + week * 4 * month);
        for (time, sign) in months.flat_map(|time| [(time, 1), (time + Duration::from_secs(3600), -1)]) {
            for number in 1..=5000 {
                ledger.book(&model, &holding(number), sign, time);
            }
        }
        let saved = ledger.save();
        assert!(saved.to_string().len() <= 256 << 10, "{} bytes", saved.to_string().len());
        let gpus: Vec<_> = usage(&saved, None, None)
            .unwrap()
            .rows
            .into_iter()
            .filter(|row| row.resource == "nvidia.com/gpu")
            .collect();
        let expected = 13.0 * 3600.0 * (5000.0 * 5001.0 / 2.0);
        assert!((gpus.iter().map(|row| row.seconds).sum::<f64>() / expected - 1.0).abs() < 1e-6);
        let heaviest = gpus.iter().find(|row| row.namespace == holding(5000).account.namespace).unwrap();
        assert_eq!(heaviest.seconds, 13.0 * 3600.0 * 5000.0);
    }
}
