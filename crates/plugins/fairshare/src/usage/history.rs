//! Use by day, which is rolled up into months, and then into fewer rows, as it ages or grows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{Text, Time};
use basalt_model::Resource;

use super::meter::Seconds;
use crate::calendar::Period;

const DAYS_KEPT: Duration = Duration::from_secs(62 * 24 * 3600);
/// The most that a row's brackets and two indices, and that each number, take as JSON.
pub(super) const BYTES_PER_ROW: usize = 16;
pub(super) const BYTES_PER_NUMBER: usize = 19;
const BYTES_PER_SPAN: usize = 100;

/// An empty name stands for the small ones that were rolled up.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct AccountKey {
    pub(crate) queue: Text,
    pub(crate) namespace: Text,
}

/// One or more whole days.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub(super) from: Time,
    pub(super) to: Time,
    pub(super) rows: BTreeMap<AccountKey, Seconds>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    /// Oldest first.
    pub(super) spans: Vec<Span>,
}

impl Span {
    fn named_rows(&self) -> usize {
        self.rows.keys().filter(|key| !key.namespace.is_empty()).count()
    }

    /// Adds the smaller half of the rows that `rolled_up` would rename to the rows of their new names.
    fn halve(&mut self, rolled_up: fn(&AccountKey) -> AccountKey) {
        let size = |seconds: &Seconds| {
            let accelerators = seconds.iter().filter(|(resource, _)| resource.is_accelerator());
            (accelerators.map(|(_, seconds)| seconds).sum::<f64>() as u64, seconds.get(&Resource::Cpu) as u64)
        };
        let rows = self.rows.iter().filter(|(key, _)| rolled_up(key) != **key);
        let mut smallest: Vec<_> = rows.map(|(key, seconds)| (size(seconds), key.clone())).collect();
        smallest.sort_unstable();
        smallest.truncate(smallest.len().div_ceil(2));
        for (_, key) in smallest {
            let seconds = self.rows.remove(&key).unwrap_or_default();
            self.rows.entry(rolled_up(&key)).or_default().add(&seconds);
        }
    }
}

impl History {
    /// The row for use that begins at the time, which must not be before any use so far.
    pub(super) fn row(&mut self, key: &AccountKey, time: Time) -> &mut Seconds {
        if self.spans.last().is_none_or(|span| span.to <= time) {
            let (from, to) = Period::Day.around(time);
            self.spans.push(Span { from, to, rows: BTreeMap::new() });
        }
        let last = self.spans.len() - 1;
        self.spans[last].rows.entry(key.clone()).or_default()
    }

    /// In the order of [`Resource`].
    pub(super) fn resources(&self) -> Vec<&Resource> {
        let rows = self.spans.iter().flat_map(|span| span.rows.values());
        rows.flat_map(|seconds| seconds.0.keys()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Gives up detail, but no use, until it takes no more than so many bytes as JSON.
    pub(super) fn roll_up(&mut self, now: Time, most_bytes: usize) {
        while let Some(first) = self.first_of_a_month().filter(|first| self.spans[first + 1].to + DAYS_KEPT < now) {
            self.merge_with_next(first);
        }
        while self.bytes() > most_bytes && self.give_up_detail() {}
    }

    /// Days go first, then small namespaces, the old ones before the new, then months, and last small queues.
    fn give_up_detail(&mut self) -> bool {
        let ages = self.spans.iter_mut().rev().enumerate();
        let fullest = ages.max_by_key(|(age, span)| span.named_rows() * (1 + 4 * age)).map(|(age, _)| age);
        let Some(fullest) = fullest.map(|age| self.spans.len() - 1 - age) else { return false };
        if let Some(first) = self.first_of_a_month() {
            self.merge_with_next(first);
        } else if self.spans[fullest].named_rows() > 0 {
            self.spans[fullest].halve(|key| AccountKey { queue: key.queue.clone(), ..AccountKey::default() });
        } else if self.spans.len() > 1 {
            self.merge_with_next(0);
        } else if self.spans[0].rows.len() > 1 {
            self.spans[0].halve(|_| AccountKey::default());
        } else {
            return false;
        }
        true
    }

    /// The oldest span that is followed by another of its month.
    fn first_of_a_month(&self) -> Option<usize> {
        self.spans.windows(2).position(|pair| pair[1].from < Period::Month.around(pair[0].from).1)
    }

    fn merge_with_next(&mut self, first: usize) {
        let next = self.spans.remove(first + 1);
        let span = &mut self.spans[first];
        span.to = next.to;
        for (key, seconds) in next.rows {
            span.rows.entry(key).or_default().add(&seconds);
        }
    }

    fn bytes(&self) -> usize {
        let (resources, rows) = (self.resources(), self.spans.iter().flat_map(|span| &span.rows));
        let keys = rows.clone().flat_map(|(key, _)| [key.queue.as_str(), key.namespace.as_str()]);
        let names: BTreeSet<&str> = keys.chain(resources.iter().map(|resource| resource.name())).collect();
        // A row has a number for every resource up to its last, and a zero takes four bytes.
        let row_bytes = |seconds: &Seconds| {
            let last = seconds.0.keys().last();
            let columns = resources.partition_point(|resource| Some(*resource) <= last);
            BYTES_PER_ROW + seconds.0.len() * BYTES_PER_NUMBER + (columns - seconds.0.len()) * 4
        };
        names.iter().map(|name| name.len() + 3).sum::<usize>()
            + rows.map(|(_, seconds)| row_bytes(seconds)).sum::<usize>()
            + self.spans.len() * BYTES_PER_SPAN
    }
}
