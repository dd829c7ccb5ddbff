//! Koordinator's ElasticQuotaProfile: it gives a tree of quotas the nodes that it selects, and keeps its pods on them.

use std::collections::BTreeMap;
use std::rc::Rc;

use basalt_api::{CustomKind, Kind, LabelSelector, Labels, Object, ObjectRef, Text, fields_of, wire};
use basalt_model::{Model, Node, NodeId, NodeSpec, Resources, fingerprint};
use basalt_session::{Probe, QueueingHint, Reason, Role, Verdict};
use rustc_hash::FxHashMap;

use crate::NAME;
use crate::spec::{ROOT_NAME, Spec, TreeRoot, key};

static KIND: CustomKind = CustomKind {
    api_versions: &["quota.koordinator.sh/v1alpha1"],
    name: "ElasticQuotaProfile",
    plural: "elasticquotaprofiles",
    namespaced: true,
    fields: fields_of::<Profile>,
};
pub const PROFILE: Kind = Kind::Custom(&KIND);

const MILLION: i128 = 1_000_000;

wire! {
    struct Profile {
        spec: ProfileSpec,
    }

    struct ProfileSpec {
        quota_name: Text,
        quota_labels: Labels,
        resource_ratio: Text,
        node_selector: Option<LabelSelector>,
    }
}

#[derive(Clone)]
pub(crate) struct Pool {
    /// The quota at the top of its tree.
    pub(crate) root: Text,
    /// Stands in for that quota until somebody creates it.
    pub(crate) spec: Spec,
    selector: Option<LabelSelector>,
    /// The part of its nodes that its quotas share.
    millionths: i128,
    nodes: FxHashMap<NodeId, Rc<NodeSpec>>,
    allocatable: Resources,
}

impl Pool {
    pub(crate) fn read(model: &Model, object: &Object) -> Option<Self> {
        let Object::Custom(custom) = object else { return None };
        let Profile { spec: profile } = custom.read().ok()?;
        let label = |key| profile.quota_labels.get(key) == Some("true");
        let mut spec = Spec {
            name: profile.quota_name.clone(),
            object: Some(object.reference()),
            created: custom.metadata.creation_timestamp.unwrap_or_default(),
            parent: ROOT_NAME.into(),
            is_parent: label(key!("is-parent")),
            lends: true,
            root: Some(TreeRoot { overlaps: label(key!("ignore-default-tree")), ..TreeRoot::default() }),
            ..Spec::default()
        };
        let ratio =
            if profile.resource_ratio.is_empty() { Ok(1.0) } else { profile.resource_ratio.trim().parse::<f64>() };
        let ratio = ratio.ok().filter(|ratio| *ratio > 0.0 && *ratio <= 1.0);
        if ratio.is_none() {
            spec.fault =
                Some(format!("its resourceRatio {:?} is no number above 0 and up to 1", profile.resource_ratio));
        }
        let mut pool = Self {
            root: profile.quota_name,
            spec,
            selector: profile.node_selector,
            millionths: (ratio.unwrap_or(0.0) * MILLION as f64).round() as i128,
            nodes: FxHashMap::default(),
            allocatable: Resources::ZERO,
        };
        for node in model.nodes.values() {
            pool.count(node);
        }
        Some(pool)
    }

    pub(crate) fn size(&self) -> Resources {
        self.allocatable.map(|amount| amount * self.millionths / MILLION)
    }

    /// Follows a change of the node, and says whether that changed the pool.
    pub(crate) fn count(&mut self, node: &Node) -> bool {
        let is_member = node.spec.is_usable() && self.selects(&node.spec);
        let old = if is_member { self.nodes.insert(node.id, node.spec.clone()) } else { self.nodes.remove(&node.id) };
        if let Some(old) = &old {
            self.allocatable -= &old.allocatable;
        }
        if is_member {
            self.allocatable += &node.spec.allocatable;
        }
        old.as_ref().map(|old| &old.allocatable) != is_member.then_some(&node.spec.allocatable)
    }

    fn selects(&self, node: &NodeSpec) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&node.labels))
    }
}

impl Spec {
    pub(crate) fn stands_in_for_root(&self) -> bool {
        self.object.as_ref().is_some_and(|object| object.kind == PROFILE)
    }
}

/// By profile, without its UID.
#[derive(Clone, Default)]
pub(crate) struct Pools(pub(crate) BTreeMap<ObjectRef, Pool>);

impl Pools {
    pub(crate) fn of(&self, root: &str) -> Option<&Pool> {
        self.0.values().filter(|pool| pool.root == root).min_by_key(|pool| pool.spec.created)
    }
}

/// Keeps a pod on the nodes of its tree.
pub(crate) struct Confinement<'a>(pub(crate) &'a Pool);

impl Probe for Confinement<'_> {
    fn key(&self) -> u64 {
        fingerprint(&self.0.selector)
    }

    fn role(&self) -> Role {
        Role::Shared
    }

    fn check(&self, node: &Node) -> Verdict {
        if self.0.selects(&node.spec) {
            Verdict::Fits
        } else {
            Verdict::Never(Reason::naming(NAME, "node(s) were outside the pool of quota \"{}\"", self.0.root.clone()))
        }
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.push(QueueingHint::kind(PROFILE));
    }
}
