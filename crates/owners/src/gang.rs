//! What every source of gangs answers with.

use basalt_api::{CustomObject, Kind, LabelSelector, NetworkTopologySpec, Text};
use basalt_model::{Objects, SubGroupPolicy, Template};
use serde::de::DeserializeOwned;

pub(crate) struct Operator {
    pub(crate) kind: Kind,
    pub(crate) member: fn(&Template) -> Option<Member<'_>>,
    pub(crate) gang: fn(&Objects, &CustomObject, &[&Template]) -> Result<Gang, String>,
}

/// A pod's place in an operator's workload.
pub struct Member<'a> {
    pub kind: Kind,
    /// The name of the object of that kind, in the pod's namespace.
    pub owner: &'a str,
    /// The name of the pod's gang. An owner may have several.
    pub gang: Text,
    pub role: &'a str,
}

#[derive(Debug, Default)]
pub struct Gang {
    pub min_member: u32,
    pub min_roles: Vec<(Text, u32)>,
    pub sub_groups: Vec<SubGroupPolicy>,
    pub topology: Option<NetworkTopologySpec>,
    pub queue: Text,
    pub priority_class: Text,
    /// What admission took from the priority class.
    pub priority: Option<i32>,
    pub never_preempts: bool,
    pub is_indivisible: bool,
    /// How many members the owner knows to have succeeded, whether or not their pods still exist.
    pub succeeded: u32,
}

impl Gang {
    /// A gang that needs so many pods of each role.
    pub(crate) fn of_roles(roles: impl IntoIterator<Item = (Text, u32)>) -> Self {
        let min_roles: Vec<(Text, u32)> = roles.into_iter().filter(|(_, least)| *least > 0).collect();
        let min_member = min_roles.iter().fold(0, |sum: u32, (_, least)| sum.saturating_add(*least));
        Self { min_member, min_roles, ..Self::default() }
    }
}

pub(crate) fn read<Body: DeserializeOwned>(object: &CustomObject) -> Result<Body, String> {
    object.read().map_err(|error| error.to_string())
}

pub(crate) fn count(number: i32) -> u32 {
    number.max(0).unsigned_abs()
}

/// The name of the pod's controller, if it is of the kind. A reference may name any version.
pub(crate) fn controller(pod: &Template, kind: Kind) -> Option<&str> {
    let owner = pod.owner.as_ref().filter(|owner| owner.kind == kind.name())?;
    (owner.api_version.split('/').next() == Some(kind.group())).then_some(&owner.name)
}

pub(crate) fn has_role(members: &[&Template], role: &str) -> bool {
    members.iter().any(|member| member.role == role)
}

/// Sub-groups of `size` pods that have equal values for the label `key`.
pub(crate) fn sub_groups(name: &str, size: u32, key: &str) -> SubGroupPolicy {
    SubGroupPolicy {
        name: name.into(),
        size: size.max(1),
        min_sub_groups: 0,
        selector: None,
        keys: vec![key.into()],
        topology: None,
    }
}

pub(crate) fn labelled(key: &str, value: &str) -> LabelSelector {
    LabelSelector { match_labels: [(key, value)].into_iter().collect(), ..LabelSelector::default() }
}
