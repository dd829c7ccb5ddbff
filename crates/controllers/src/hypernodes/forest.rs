//! The switches that accepted chains name, each with one tier and one parent.

use basalt_api::Text;
use rustc_hash::FxHashMap;

use super::chain::{Chain, Refusal};

#[derive(Clone, Default)]
pub(super) struct Forest {
    switches: FxHashMap<Text, Switch>,
}

#[derive(Clone)]
struct Switch {
    tier: usize,
    parent: Option<Text>,
    nodes: usize,
}

impl Forest {
    pub(super) fn contains(&self, switch: &str) -> bool {
        self.switches.contains_key(switch)
    }

    /// Adds one node's chain, unless it contradicts the others.
    pub(super) fn join(&mut self, chain: &Chain) -> Result<(), Refusal> {
        for (name, tier, parent) in links(chain) {
            let Some(known) = self.switches.get(name) else { continue };
            if known.tier != tier {
                return Err(Refusal::TwoTiers { name: name.clone(), has: known.tier, asked: tier });
            }
            if known.parent.as_ref() != parent {
                let (has, asked) = (known.parent.clone(), parent.cloned());
                return Err(Refusal::TwoParents { name: name.clone(), has, asked });
            }
        }
        self.add(chain);
        Ok(())
    }

    /// Replaces one node's chain, or changes nothing.
    pub(super) fn exchange(&mut self, old: &Chain, new: &Chain) -> Result<(), Refusal> {
        old.may_become(new)?;
        self.remove(old);
        self.join(new).inspect_err(|_| self.add(old))
    }

    fn add(&mut self, chain: &Chain) {
        for (name, tier, parent) in links(chain) {
            let new = || Switch { tier, parent: parent.cloned(), nodes: 0 };
            self.switches.entry(name.clone()).or_insert_with(new).nodes += 1;
        }
    }

    pub(super) fn remove(&mut self, chain: &Chain) {
        for name in chain.names() {
            match self.switches.get_mut(name) {
                Some(switch) if switch.nodes > 1 => switch.nodes -= 1,
                _ => drop(self.switches.remove(name)),
            }
        }
    }
}

/// Each switch with its tier and its parent.
fn links(chain: &Chain) -> impl Iterator<Item = (&Text, usize, Option<&Text>)> {
    chain.names().iter().zip(1..).map(|(name, tier)| (name, tier, chain.names().get(tier)))
}
