//! What is held against each node, and until when. Nodes go by name, as a repaired one may register anew.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Text, Time};
use basalt_model::Model;
use basalt_session::Outbox;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const VERSION: u32 = 1;
/// The engine's store takes 256 KiB from a plugin.
const MOST_BYTES: usize = 200 << 10;

/// A time that has passed is cleared when the next cycle opens.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Record {
    /// It gets no pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) closed_until: Option<Time>,
    /// One more rejection closes it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) on_trial_until: Option<Time>,
    /// Large gangs avoid it, and its closures are counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) remembered_until: Option<Time>,
    pub(crate) closures: u32,
    /// It would be closed if fewer others were, and so comes last for all pods.
    #[serde(skip)]
    pub(crate) shunned_until: Option<Time>,
    /// It comes last for the pods of these namespaces.
    #[serde(skip)]
    pub(crate) suspected_by: BTreeMap<Text, Time>,
}

impl Record {
    fn times(&self) -> impl Iterator<Item = Time> {
        let own = [self.closed_until, self.on_trial_until, self.remembered_until, self.shunned_until];
        own.into_iter().flatten().chain(self.suspected_by.values().copied())
    }

    fn expire(&mut self, now: Time) {
        for time in
            [&mut self.closed_until, &mut self.on_trial_until, &mut self.remembered_until, &mut self.shunned_until]
        {
            *time = time.filter(|time| now < *time);
        }
        self.suspected_by.retain(|_, until| now < *until);
        if self.remembered_until.is_none() {
            self.closures = 0;
        }
    }
}

#[derive(Deserialize)]
struct Saved {
    version: u32,
    nodes: BTreeMap<Text, Record>,
}

#[derive(Clone, Default)]
pub(crate) struct Records {
    by_node: FxHashMap<Text, Record>,
    /// The earliest time in each record.
    due: BTreeSet<(Time, Text)>,
    /// How many nodes each namespace suspects.
    suspicions: FxHashMap<Text, usize>,
    pub(crate) closed: usize,
    pub(crate) revision: u64,
}

impl Records {
    pub(crate) fn is_empty(&self) -> bool {
        self.by_node.is_empty()
    }

    pub(crate) fn get(&self, node: &str) -> Option<&Record> {
        self.by_node.get(node)
    }

    pub(crate) fn is_closed(&self, node: &str) -> bool {
        self.closed > 0 && self.get(node).is_some_and(|record| record.closed_until.is_some())
    }

    pub(crate) fn suspects_any(&self, namespace: &str) -> bool {
        self.suspicions.contains_key(namespace)
    }

    /// Changes the record, and tells the session what that means for the node.
    pub(crate) fn change(&mut self, model: &Model, node: &Text, out: &mut Outbox, change: impl FnOnce(&mut Record)) {
        let old = self.by_node.remove(node).unwrap_or_default();
        let mut new = old.clone();
        change(&mut new);
        self.unlist(node, &old);
        self.list(node, &new);
        self.revision +=
            u64::from((old.closed_until, old.remembered_until) != (new.closed_until, new.remembered_until));
        if let Some(until) = new.closed_until.filter(|_| new.closed_until != old.closed_until) {
            out.wake_at(until);
        }
        match model.node_named(node) {
            Some(id) if old.closed_until.is_some() != new.closed_until.is_some() => out.refilter(id),
            Some(id) => out.rescore(id),
            None => {}
        }
        if new.times().next().is_some() {
            self.by_node.insert(node.clone(), new);
        }
    }

    fn list(&mut self, node: &Text, record: &Record) {
        self.closed += usize::from(record.closed_until.is_some());
        if let Some(due) = record.times().min() {
            self.due.insert((due, node.clone()));
        }
        for namespace in record.suspected_by.keys() {
            *self.suspicions.entry(namespace.clone()).or_default() += 1;
        }
    }

    fn unlist(&mut self, node: &Text, record: &Record) {
        self.closed -= usize::from(record.closed_until.is_some());
        if let Some(due) = record.times().min() {
            self.due.remove(&(due, node.clone()));
        }
        for namespace in record.suspected_by.keys() {
            match self.suspicions.get_mut(namespace) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.suspicions.remove(namespace)),
            }
        }
    }

    pub(crate) fn expire(&mut self, model: &Model, out: &mut Outbox) {
        while let Some((_, node)) = self.due.first().filter(|(due, _)| *due <= model.now).cloned() {
            self.change(model, &node, out, |record| record.expire(model.now));
        }
    }

    /// If not all fit, the latest faults are kept.
    pub(crate) fn save(&self) -> Value {
        let mut records: Vec<_> = self.by_node.iter().collect();
        records.retain(|(_, record)| record.closed_until.or(record.remembered_until).is_some());
        records.sort_by_key(|(node, record)| (Reverse((record.closed_until, record.remembered_until)), *node));
        let (mut nodes, mut bytes) = (serde_json::Map::new(), 0);
        for (node, record) in records {
            let record = json!(record);
            bytes += node.len() + record.to_string().len() + 4;
            if bytes > MOST_BYTES {
                break;
            }
            nodes.insert(node.to_string(), record);
        }
        json!({"version": VERSION, "nodes": nodes})
    }

    pub(crate) fn restore(&mut self, model: &Model, saved: &Value, out: &mut Outbox) -> Result<(), String> {
        let Saved { version, nodes } = Saved::deserialize(saved).map_err(|error| error.to_string())?;
        if version != VERSION {
            return Err(format!("it has version {version}, and this basalt reads version {VERSION}"));
        }
        for (node, saved) in nodes {
            self.change(model, &node, out, |record| *record = saved);
        }
        Ok(())
    }
}
