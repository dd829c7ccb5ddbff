//! HyperNodes as they are written, with the nodes that their patterns and labels select.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basalt_api::{HyperNode, Kind, LabelSelector, Labels, MemberSelector, Text};
use basalt_model::{Model, Node, NodeId};
use fixedbitset::FixedBitSet;
use regex::bytes::{Regex, RegexBuilder};
use rustc_hash::FxHashMap;

pub(crate) const UNSCHEDULABLE: &str = "basalt.sh/unschedulable";
const LONGEST_PATTERN: usize = 4096;
const MOST_PATTERN_BYTES: usize = 256 << 10;
/// Of patterns and label selectors in one HyperNode. Each is tried on every node.
const MOST_RULES: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct Declarations {
    by_name: BTreeMap<Text, Declared>,
    /// The names of those with a rule for nodes.
    selecting: Vec<Text>,
    /// By node: the HyperNodes that name it.
    listers: FxHashMap<Text, BTreeSet<Text>>,
}

/// What a new version of a HyperNode does to the tree.
pub(crate) enum Impact {
    /// Only these nodes have joined or left it.
    Nodes(Vec<Text>),
    Structure,
}

#[derive(Clone)]
pub(crate) struct Declared {
    pub(crate) object: Arc<HyperNode>,
    pub(crate) offline: bool,
    pub(crate) nodes: Members,
    pub(crate) hypernodes: Members,
    pub(crate) faults: Vec<String>,
    /// The nodes that its rules select. `None` until they have been tried on all.
    matched: Option<FixedBitSet>,
}

#[derive(Clone, Default)]
pub(crate) struct Members {
    pub(crate) exact: Vec<Text>,
    rules: Vec<Rule>,
}

#[derive(Clone)]
enum Rule {
    Pattern(Regex),
    Labels(LabelSelector),
}

impl Declarations {
    pub(crate) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// By name.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Declared> {
        self.by_name.values()
    }

    pub(crate) fn apply(&mut self, object: &Arc<HyperNode>) -> Impact {
        let name = &object.metadata.name;
        if let Some(known) = self.by_name.get_mut(name).filter(|known| essence(&known.object) == essence(object)) {
            known.object = Arc::clone(object);
            return Impact::Nodes(Vec::new());
        }
        let (old, new) = (self.by_name.remove(name), Declared::read(object));
        let listed = |declared: &Declared| declared.nodes.exact.iter().cloned().collect::<BTreeSet<Text>>();
        let (before, after) = (old.as_ref().map(listed).unwrap_or_default(), listed(&new));
        let mut is_contested = false;
        for node in before.difference(&after) {
            is_contested |= self.unlist(node, name);
        }
        for node in after.difference(&before) {
            self.listers.entry(node.clone()).or_default().insert(name.clone());
        }
        let keeps_its_place = old.is_some_and(|old| old.place().is_some() && old.place() == new.place());
        self.by_name.insert(name.clone(), new);
        if keeps_its_place && !is_contested {
            Impact::Nodes(before.symmetric_difference(&after).cloned().collect())
        } else {
            Impact::Structure
        }
    }

    /// Says whether another HyperNode names the node too.
    fn unlist(&mut self, node: &Text, lister: &Text) -> bool {
        let has_others =
            self.listers.get_mut(node).is_some_and(|listers| listers.remove(lister) && !listers.is_empty());
        if !has_others {
            self.listers.remove(node);
        }
        has_others
    }

    /// The HyperNodes that name the node, or `None` if a rule may select it too.
    pub(crate) fn listers(&self, node: &str) -> Option<Vec<&Text>> {
        self.selecting.is_empty().then(|| self.listers.get(node).into_iter().flatten().collect())
    }

    /// One that can no longer be decoded stays as it was last read, and so stays offline if it was.
    pub(crate) fn forget_deleted(&mut self, model: &Model) {
        let is_deleted = |name: &Text| {
            model.objects.get(Kind::HyperNode, "", name).is_none()
                && model.objects.undecodable(Kind::HyperNode).all(|(object, _)| object.name != *name)
        };
        let deleted: Vec<(Text, Declared)> = self.by_name.extract_if(.., |name, _| is_deleted(name)).collect();
        for (name, declared) in deleted {
            for node in &declared.nodes.exact {
                self.unlist(node, &name);
            }
        }
    }

    /// Tries the rules that are new on every node.
    pub(crate) fn match_new(&mut self, model: &Model) {
        self.selecting.clear();
        for (name, declared) in self.by_name.iter_mut().filter(|(_, declared)| declared.nodes.has_rules()) {
            self.selecting.push(name.clone());
            if declared.matched.is_none() {
                let selected = model.nodes.values().filter(|node| declared.nodes.select_node(node));
                declared.matched = Some(selected.map(|node| node.id.index()).collect());
            }
        }
    }

    /// Tries the other rules on a node that changed, and returns whether any answer did.
    pub(crate) fn rematch(&mut self, node: &Node) -> bool {
        let mut changed = false;
        for name in &self.selecting {
            let Some(Declared { nodes, matched: Some(matched), .. }) = self.by_name.get_mut(name) else { continue };
            let (index, selected) = (node.id.index(), nodes.select_node(node));
            if matched.contains(index) != selected {
                matched.grow(index + 1);
                matched.set(index, selected);
                changed = true;
            }
        }
        changed
    }
}

fn essence(object: &HyperNode) -> impl PartialEq {
    let metadata = &object.metadata;
    (&metadata.uid, &metadata.labels, metadata.annotations.get(UNSCHEDULABLE), &object.spec)
}

impl Declared {
    fn read(object: &Arc<HyperNode>) -> Self {
        let (mut nodes, mut hypernodes, mut faults) = (Members::default(), Members::default(), Vec::new());
        for member in &object.spec.members {
            let added = match member.r#type.as_str() {
                "Node" => nodes.add(&member.selector),
                "HyperNode" => hypernodes.add(&member.selector),
                other => Err(format!("its type is {other:?}, and neither Node nor HyperNode")),
            };
            faults.extend(added.err().map(|why| format!("a member is left out: {why}")));
        }
        let mut offline = false;
        let metadata = &object.metadata;
        for value in [&metadata.annotations, &metadata.labels].into_iter().filter_map(|map| map.get(UNSCHEDULABLE)) {
            match value.trim().to_ascii_lowercase().parse::<bool>() {
                Ok(value) => offline |= value,
                Err(_) => {
                    offline = true;
                    faults.push(format!("{UNSCHEDULABLE} is neither \"true\" nor \"false\", and counts as \"true\""));
                }
            }
        }
        Self { object: Arc::clone(object), offline, nodes, hypernodes, faults, matched: None }
    }

    /// All that it says but for the nodes that it names. `None` if it has rules.
    fn place(&self) -> Option<impl PartialEq> {
        let (metadata, spec) = (&self.object.metadata, &self.object.spec);
        let place = (&metadata.uid, &metadata.labels, spec.tier, &spec.tier_name, &self.hypernodes.exact);
        (!self.nodes.has_rules() && !self.hypernodes.has_rules()).then_some((place, self.offline, &self.faults))
    }

    pub(crate) fn name(&self) -> &Text {
        &self.object.metadata.name
    }

    pub(crate) fn tier(&self) -> i64 {
        self.object.spec.tier
    }

    pub(crate) fn is_generated(&self) -> bool {
        self.object.metadata.labels.contains_key(HyperNode::SOURCE_KEY)
    }

    /// The existing nodes that it lists itself. One may come twice.
    pub(crate) fn listed_nodes(&self, model: &Model) -> impl Iterator<Item = NodeId> {
        let exact = self.nodes.exact.iter().filter_map(|name| model.node_named(name));
        let matched = self.matched.iter().flat_map(FixedBitSet::ones).map(NodeId::from_index);
        exact.chain(matched).filter(|node| model.nodes.get(*node).is_some_and(|node| node.spec.exists))
    }
}

impl Members {
    fn add(&mut self, selector: &MemberSelector) -> Result<(), String> {
        match (&selector.exact_match, &selector.regex_match, &selector.label_match) {
            (Some(exact), None, None) => self.exact.push(exact.name.clone()),
            _ if self.rules.len() == MOST_RULES => {
                return Err(format!("there are more than {MOST_RULES} patterns and label selectors"));
            }
            (None, Some(regex), None) => self.rules.push(Rule::Pattern(compile(&regex.pattern)?)),
            (None, None, Some(labels)) => self.rules.push(Rule::Labels(checked(labels)?)),
            _ => return Err("its selector needs exactly one of exactMatch, regexMatch and labelMatch".to_owned()),
        }
        Ok(())
    }

    pub(crate) fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    pub(crate) fn select(&self, name: &str, labels: &Labels) -> bool {
        self.rules.iter().any(|rule| match rule {
            Rule::Pattern(pattern) => pattern.is_match(name.as_bytes()),
            Rule::Labels(selector) => selector.matches(labels),
        })
    }

    fn select_node(&self, node: &Node) -> bool {
        node.spec.exists && self.select(&node.name, &node.spec.labels)
    }
}

/// Classes such as `\w` are ASCII, as in Go.
fn compile(pattern: &str) -> Result<Regex, String> {
    if pattern.len() > LONGEST_PATTERN {
        return Err(format!("its pattern is longer than {LONGEST_PATTERN} bytes"));
    }
    let mut builder = RegexBuilder::new(pattern);
    builder.unicode(false).size_limit(MOST_PATTERN_BYTES).dfa_size_limit(MOST_PATTERN_BYTES);
    builder.build().map_err(|error| {
        // The lines before the last repeat the pattern.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ").trim_end_matches('.');
        format!("the pattern {pattern:?} is invalid ({cause})")
    })
}

fn checked(selector: &LabelSelector) -> Result<LabelSelector, String> {
    let malformed = selector.match_expressions.iter().find(|rule| match rule.operator.as_str() {
        "In" | "NotIn" => rule.values.is_empty(),
        "Exists" | "DoesNotExist" => !rule.values.is_empty(),
        _ => true,
    });
    match malformed {
        Some(rule) => Err(format!("its labelMatch on {:?} has a wrong operator, or wrong values for it", rule.key)),
        None => Ok(selector.clone()),
    }
}
