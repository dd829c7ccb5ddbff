//! What one quota object says, with the webhook's defaults and its checks of a single object.

use basalt_api::{ElasticQuota, Kind, Object, ObjectRef, Quantity, ResourceList, Text, Time};
use basalt_model::{Resource, Resources};

/// One of Koordinator's labels or annotations.
macro_rules! key {
    ($name:literal) => {
        concat!("quota.scheduling.koordinator.sh/", $name)
    };
}
pub(crate) use key;

pub(crate) const ROOT_NAME: &str = "koordinator-root-quota";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spec {
    /// Unique in the cluster. For scheduler-plugins' quotas it is `namespace/name`.
    pub(crate) name: Text,
    /// `None` for a built-in quota that nobody has created.
    pub(crate) object: Option<ObjectRef>,
    pub(crate) created: Time,
    pub(crate) parent: Text,
    pub(crate) is_parent: bool,
    pub(crate) lends: bool,
    pub(crate) waives_min_sum: bool,
    pub(crate) namespaces: Vec<Text>,
    pub(crate) tree_id: Text,
    /// Set if it is the top of a tree that has its own nodes.
    pub(crate) root: Option<TreeRoot>,
    /// Its object exists and cannot be decoded, so nobody knows what it is promised.
    pub(crate) is_unreadable: bool,
    /// It has no runtime of other resources, and only its ancestors limit them.
    pub(crate) lines: Vec<Allowance>,
    /// Why its pods cannot be placed.
    pub(crate) fault: Option<String>,
    /// What the webhook would refuse, but does no harm.
    pub(crate) remarks: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TreeRoot {
    /// It holds unless a profile selects the nodes.
    pub(crate) stated_size: Resources,
    /// Its nodes count in the default tree too.
    pub(crate) overlaps: bool,
}

/// What a quota says of one resource.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Allowance {
    pub(crate) resource: Resource,
    /// Absent, it guarantees nothing and does not limit non-preemptible pods.
    pub(crate) min: Option<i128>,
    pub(crate) max: i128,
    pub(crate) weight: i128,
}

impl Allowance {
    pub(crate) fn is_unlimited(&self) -> bool {
        self.max == self.resource.amount(Quantity::MAX)
    }
}

pub(crate) fn as_quota(object: &Object) -> Option<&ElasticQuota> {
    match object {
        Object::ElasticQuota(quota) | Object::NamespaceQuota(quota) => Some(quota),
        _ => None,
    }
}

impl Spec {
    pub(crate) fn built_in(name: &str, max: &ResourceList) -> Self {
        Self { name: name.into(), lines: lines(&ResourceList::new(), max, max), ..Self::default() }
    }

    pub(crate) fn read(object: &Object) -> Option<Self> {
        let (quota, reference) = (as_quota(object)?, object.reference());
        let label = |key| quota.metadata.labels.get(key).unwrap_or_default();
        let mut spec = Self {
            name: reference.name.clone(),
            created: quota.metadata.creation_timestamp.unwrap_or_default(),
            parent: Some(label(key!("parent"))).filter(|name| !name.is_empty()).unwrap_or(ROOT_NAME).into(),
            is_parent: label(key!("is-parent")) == "true",
            lends: label(key!("allow-lent-resource")) != "false",
            waives_min_sum: label(key!("allow-force-update")) == "true",
            tree_id: label(key!("tree-id")).into(),
            ..Self::default()
        };
        let (min, mut max) = (&quota.spec.min, quota.spec.max.clone());
        let mut weights = max.clone();
        if reference.kind == Kind::NamespaceQuota {
            spec.name = reference.to_string().into();
            for (name, least) in min.iter().filter(|(name, _)| !quota.spec.max.contains_key(*name)) {
                max.insert(name.clone(), Quantity::MAX);
                weights.insert(name.clone(), *least.max(&Quantity::from_whole(1)));
            }
        }
        spec.fault = spec.read_annotations(quota, &mut weights).and_then(|()| check(min, &max, &weights)).err();
        Some(Self { object: Some(reference), lines: lines(min, &max, &weights), ..spec })
    }

    /// It keeps the namespaces of the last version that could be read.
    pub(crate) fn unreadable(object: &ObjectRef, error: &str, last: Option<&Self>) -> Self {
        Self {
            name: if object.kind == Kind::NamespaceQuota { object.to_string().into() } else { object.name.clone() },
            object: Some(object.clone()),
            created: last.map(|last| last.created).unwrap_or_default(),
            parent: ROOT_NAME.into(),
            namespaces: last.map(|last| last.namespaces.clone()).unwrap_or_default(),
            is_unreadable: true,
            fault: Some(format!("it cannot be read: {error}")),
            ..Self::default()
        }
    }

    pub(crate) fn is_namespace_quota(&self) -> bool {
        self.object.as_ref().is_some_and(|object| object.kind == Kind::NamespaceQuota)
    }

    fn read_annotations(&mut self, quota: &ElasticQuota, weights: &mut ResourceList) -> Result<(), String> {
        self.namespaces = annotation(quota, key!("namespaces"))?;
        let stated: ResourceList = annotation(quota, key!("shared-weight"))?;
        if !stated.values().all(|weight| weight.is_zero()) {
            weights.extend(stated);
        }
        let label = |key| quota.metadata.labels.get(key) == Some("true");
        let total: ResourceList = annotation(quota, key!("total-resource"))?;
        if !self.tree_id.is_empty() && (label(key!("is-root")) || !total.is_empty()) {
            self.root = Some(TreeRoot {
                stated_size: Resources::from_list(if total.is_empty() { &quota.spec.min } else { &total }),
                overlaps: label(key!("ignore-default-tree")),
            });
        }
        let strict: Vec<Text> = annotation(quota, key!("max-strict-check-resource-keys"))?;
        let overdrawn =
            |name: &&Text| quota.spec.max.get(*name).is_some_and(|max| quota.status.used.get(*name) > Some(max));
        self.remarks.extend(strict.iter().filter(overdrawn).map(|name| format!("its max of {name} is below its use")));
        Ok(())
    }

    pub(crate) fn line(&self, resource: &Resource) -> Option<&Allowance> {
        self.lines.iter().find(|line| line.resource == *resource)
    }

    /// An amount for each resource that the quota counts.
    pub(crate) fn amounts(&self, amount: impl Fn(&Allowance) -> i128) -> Resources {
        let mut amounts = Resources::ZERO;
        for line in &self.lines {
            amounts.set(&line.resource, amount(line));
        }
        amounts
    }

    pub(crate) fn restrict(&self, amounts: &Resources) -> Resources {
        self.amounts(|line| amounts.get(&line.resource))
    }
}

fn annotation<T: Default + serde::de::DeserializeOwned>(quota: &ElasticQuota, key: &str) -> Result<T, String> {
    let Some(text) = quota.metadata.annotations.get(key).filter(|text| !text.trim().is_empty()) else {
        return Ok(T::default());
    };
    let value = serde_json::from_str::<Option<T>>(text);
    value.map(Option::unwrap_or_default).map_err(|error| format!("its annotation {key} has bad JSON: {error}"))
}

fn check(min: &ResourceList, max: &ResourceList, weights: &ResourceList) -> Result<(), String> {
    for (field, list) in [("min", min), ("max", max), ("shared weight", weights)] {
        if let Some((name, _)) = list.iter().find(|(_, amount)| **amount < Quantity::ZERO) {
            return Err(format!("its {field} of {name} is negative"));
        }
    }
    min.iter().try_for_each(|(name, least)| match max.get(name) {
        None => Err(format!("its min names {name}, and its max does not")),
        Some(most) if least > most => Err(format!("its min of {least} {name} is above its max of {most}")),
        Some(_) => Ok(()),
    })
}

fn lines(min: &ResourceList, max: &ResourceList, weights: &ResourceList) -> Vec<Allowance> {
    let line = |name: &Text| {
        let resource = Resource::named(name);
        let [min, max, weight] = [min, max, weights].map(|list| Some(resource.amount(*list.get(name)?).max(0)));
        Allowance { resource, min, max: max.unwrap_or(0), weight: weight.unwrap_or(0) }
    };
    max.keys().map(line).collect()
}
