//! Which pods are counted, and by which division of the nodes.

use basalt_api::{
    LabelSelector, LabelSelectorRequirement, Labels, ObjectMeta, PodAffinityTerm, Text, TopologySpreadConstraint,
};
use basalt_model::{Model, Template};

use super::partition::Division;

const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// What a count is for, which decides what a waiting pod hopes that it will do.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    Affinity,
    AntiAffinity,
    Spread,
    /// It keeps no pod waiting.
    Score,
}

/// A rule with its owner's namespace and labels filled in, so that pods with equal terms share one count.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Term {
    pub(super) purpose: Purpose,
    /// A pod must pass them all.
    pub(super) filters: Vec<PodFilter>,
    pub(super) counts_leaving: bool,
    pub(super) division: Division,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PodFilter {
    /// `None` selects no pod.
    pub(super) labels: Option<LabelSelector>,
    pub(super) namespaces: Vec<Text>,
    pub(super) namespace_selector: Option<LabelSelector>,
}

impl Term {
    /// Counts the pods that match all of `terms`, by the node label `key`.
    pub fn between_pods(purpose: Purpose, owner: &Template, terms: &[PodAffinityTerm], key: &Text) -> Self {
        let filter = |term: &PodAffinityTerm| {
            let unset = term.namespaces.is_empty() && term.namespace_selector.is_none();
            let mut labels = term.label_selector.clone();
            narrow(&mut labels, &term.match_label_keys, "In", &owner.labels);
            narrow(&mut labels, &term.mismatch_label_keys, "NotIn", &owner.labels);
            let namespaces = if unset { vec![owner.namespace.clone()] } else { term.namespaces.clone() };
            PodFilter { labels, namespaces, namespace_selector: term.namespace_selector.clone() }
        };
        Self { purpose, filters: terms.iter().map(filter).collect(), counts_leaving: true, division: Division::by(key) }
    }

    /// Counts for one of `all`, which are the owner's hard constraints or its soft ones.
    pub fn spreading(
        purpose: Purpose,
        owner: &Template,
        constraint: &TopologySpreadConstraint,
        all: &[&TopologySpreadConstraint],
    ) -> Self {
        let mut labels = constraint.label_selector.clone();
        narrow(&mut labels, &constraint.match_label_keys, "In", &owner.labels);
        let labels = labels.filter(|selector| !selector.is_empty());
        let filter = PodFilter { labels, namespaces: vec![owner.namespace.clone()], namespace_selector: None };
        let division = Division::for_spread(&owner.shape, constraint, all);
        Self { purpose, filters: vec![filter], counts_leaving: false, division }
    }

    pub(super) fn selects(&self, model: &Model, pod: &Template) -> bool {
        let namespace = || model.objects.namespace(&pod.namespace).map(|namespace| &namespace.metadata);
        self.filters.iter().all(|filter| {
            filter.labels.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
                && filter.covers(&pod.namespace, namespace)
        })
    }

    /// Whether that change of a namespace changes which of its pods are selected.
    pub(super) fn tells_apart(&self, name: &Text, old: Option<&ObjectMeta>, new: Option<&ObjectMeta>) -> bool {
        self.filters.iter().any(|filter| filter.covers(name, || old) != filter.covers(name, || new))
    }
}

impl PodFilter {
    fn covers<'a>(&self, name: &Text, namespace: impl FnOnce() -> Option<&'a ObjectMeta>) -> bool {
        let by_labels = |selector: &LabelSelector| match namespace().map(|namespace| &namespace.labels) {
            Some(labels) if labels.contains_key(NAMESPACE_NAME) => selector.matches(labels),
            // The API server adds this label, but a manifest need not have it.
            labels => {
                let mut labels = labels.cloned().unwrap_or_default();
                labels.insert(NAMESPACE_NAME, name.clone());
                selector.matches(&labels)
            }
        };
        self.namespaces.contains(name)
            || self.namespace_selector.as_ref().is_some_and(|selector| selector.is_empty() || by_labels(selector))
    }
}

/// Adds the owner's values of `keys` to the selector, unless the API server did when the pod was created.
fn narrow(selector: &mut Option<LabelSelector>, keys: &[Text], operator: &'static str, own: &Labels) {
    let Some(LabelSelector { match_expressions: rules, .. }) = selector else { return };
    for key in keys {
        let merged = rules.iter().any(|rule| rule.key == *key && rule.operator == operator && rule.values.len() == 1);
        if let (false, Some(value)) = (merged, own.get(key)) {
            let (key, operator) = (key.clone(), Text::new_static(operator));
            rules.push(LabelSelectorRequirement { key, operator, values: vec![value.into()] });
        }
    }
}
