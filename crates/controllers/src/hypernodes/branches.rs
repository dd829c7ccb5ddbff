//! The HyperNodes that should exist, kept up to date one node at a time.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::Text;

use super::record::Wanted;

#[derive(Clone, Default)]
pub(super) struct Branches {
    wanted: BTreeMap<Text, Wanted>,
    changed: BTreeSet<Text>,
}

impl Branches {
    pub(super) fn is_discovered(&self, switch: &str) -> bool {
        self.wanted.get(switch).is_some_and(|wanted| wanted.label.is_some())
    }

    /// Puts the node under the switches, nearest first. `labels` are those that discovered switches stand for.
    pub(super) fn add(&mut self, node: &Text, switches: &[Text], labels: &[(&str, &str)]) {
        let mut member = node;
        for (index, name) in switches.iter().enumerate() {
            let wanted = self.wanted.entry(name.clone()).or_insert_with(|| Wanted {
                tier: index + 1,
                switches: switches[index..].join(","),
                label: labels.get(index).map(|&(key, value)| (key.into(), value.into())),
                members: BTreeSet::new(),
            });
            if !wanted.members.insert(member.clone()) {
                return;
            }
            self.changed.insert(name.clone());
            member = name;
        }
    }

    pub(super) fn remove(&mut self, node: &Text, switches: &[Text]) {
        let mut member = node;
        for name in switches {
            let Some(wanted) = self.wanted.get_mut(name) else { return };
            wanted.members.remove(member);
            self.changed.insert(name.clone());
            if !wanted.members.is_empty() {
                return;
            }
            self.wanted.remove(name);
            member = name;
        }
    }

    /// `None` for a switch that is no longer wanted.
    pub(super) fn take_changes(&mut self) -> Vec<(Text, Option<Wanted>)> {
        let changed = std::mem::take(&mut self.changed).into_iter();
        changed.map(|name| (name.clone(), self.wanted.get(&name).cloned())).collect()
    }
}
