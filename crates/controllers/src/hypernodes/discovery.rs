//! Switches from one node label for each tier.

use std::collections::BTreeSet;

use basalt_api::{Labels, Problem, Text, TopologyDiscovery, TopologyType};

use super::chain::MOST_TIERS;

const HOSTNAME: &str = "kubernetes.io/hostname";

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Discovery {
    fabrics: Vec<Fabric>,
}

/// One entry of `networkTopologyTypes`.
#[derive(Clone, PartialEq, Eq)]
struct Fabric {
    name: Text,
    /// Nearest first, and at least one.
    keys: Vec<Text>,
}

/// Where a node's labels put it. Nodes under one switch have equal paths.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Path<'a> {
    fabric: &'a str,
    /// Keys and values, nearest first.
    pub(super) labels: Vec<(&'a str, &'a str)>,
}

impl Discovery {
    pub(super) fn read(entries: &[TopologyDiscovery]) -> Result<(Self, Vec<Problem>), Problem> {
        let (mut fabrics, mut warnings) = (Vec::new(), Vec::new());
        for entry in entries.iter().filter(|entry| entry.enabled) {
            match entry.source.as_str() {
                "label" if entry.types.is_empty() => {
                    return Err(Problem::new(&entry.place, "the label source needs config.networkTopologyTypes"));
                }
                "label" => {
                    for listed in &entry.types {
                        fabrics.push(Fabric::read(listed, &mut warnings)?);
                    }
                }
                "ufm" => warnings.push(Problem::new(
                    &entry.place,
                    "basalt does not query UFM; it reads the HyperNodes that Volcano's controller makes from it",
                )),
                other => return Err(Problem::unknown(&entry.place, "discovery source", other, &["label"])),
            }
        }
        Ok((Self { fabrics }, warnings))
    }

    pub(super) fn covers(&self, labels: &Labels) -> bool {
        self.fabrics.iter().any(|fabric| fabric.labels(labels).next().is_some())
    }

    pub(super) fn differs(&self, old: &Labels, new: &Labels) -> bool {
        self.fabrics.iter().any(|fabric| !fabric.labels(old).eq(fabric.labels(new)))
    }

    /// A node has one place in the tree: in the type of which it has most tiers, and of those in the first.
    pub(super) fn path<'a>(&'a self, labels: &'a Labels) -> Option<Path<'a>> {
        let fabric = self.fabrics.iter().rev().max_by_key(|fabric| fabric.labels(labels).count())?;
        Some(Path { fabric: &fabric.name, labels: fabric.labels(labels).collect() })
            .filter(|path| !path.labels.is_empty())
    }
}

impl Fabric {
    fn read(listed: &TopologyType, warnings: &mut Vec<Problem>) -> Result<Self, Problem> {
        let problem = |what: String| Problem::new(&listed.place, format!("topology type {:?} {what}", listed.name));
        let Some((last, tiers)) = listed.node_labels.split_last().filter(|(_, tiers)| !tiers.is_empty()) else {
            return Err(problem(format!("needs a nodeLabel for each tier, highest first, and then {HOSTNAME}")));
        };
        if tiers.len() > MOST_TIERS {
            return Err(problem(format!("has more than {MOST_TIERS} tiers")));
        }
        let mut distinct = BTreeSet::new();
        if let Some(twice) = listed.node_labels.iter().find(|key| !distinct.insert(*key)) {
            return Err(problem(format!("lists {twice:?} twice")));
        }
        if tiers.iter().any(|key| key == HOSTNAME) {
            return Err(problem(format!("must list the highest tier first, and {HOSTNAME} last")));
        }
        if last != HOSTNAME {
            warnings.push(problem(format!(
                "ends in {last:?}, which stands for the node itself and makes no tier; to make it one, add {HOSTNAME}"
            )));
        }
        Ok(Self { name: listed.name.clone(), keys: tiers.iter().rev().cloned().collect() })
    }

    /// Up to the first that is missing or empty.
    fn labels<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.keys.iter().map_while(|key| Some((key.as_str(), labels.get(key).filter(|value| !value.is_empty())?)))
    }
}

impl Path<'_> {
    /// The HyperNodes' names, nearest first. Each ends in a digest of all the values from it upwards, which keeps
    /// equal racks under different spines apart.
    pub(super) fn names(&self) -> Vec<Text> {
        let mut digest = fnv(FNV_BASIS, self.fabric);
        let mut names = Vec::new();
        for (index, (key, value)) in self.labels.iter().enumerate().rev() {
            digest = fnv(fnv(digest, key), value);
            let (fabric, tier, value) = (slug(self.fabric), index + 1, slug(value));
            names
                .push(format!("hypernode-{fabric}-tier{tier}-{value}-{:08x}", (digest ^ (digest >> 32)) as u32).into());
        }
        names.reverse();
        names
    }
}

const FNV_BASIS: u64 = 0xcbf2_9ce4_8422_2325;

/// FNV-1a, with a terminator. Names must outlast upgrades, which no library's default hasher promises.
fn fnv(state: u64, text: &str) -> u64 {
    text.bytes().chain([0xff]).fold(state, |state, byte| (state ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

fn slug(text: &str) -> String {
    text.chars().take(63).map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' }).collect()
}
