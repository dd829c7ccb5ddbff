//! A plugin's line in the registry. Watches, permissions and the annotations that are kept all follow from it.

use basalt_api::{Arguments, Kind, Policy, PolicyError, Right, Settings, Switches};

use crate::Plugin;

pub type Build = fn(&Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError>;

pub struct Registration {
    /// Its name in the policy file, and then its other names.
    pub names: &'static [&'static str],
    pub build: Build,
    /// Listing that plugin turns this one on too, with the same arguments, unless that boolean argument is false.
    pub implied_by: Option<(&'static str, &'static str)>,
    /// Whether the policy turns it on without listing it. It then stands in the last tier, with no arguments.
    pub is_implied: fn(&Policy) -> bool,
    /// Giving that action any of those arguments turns this plugin on, with the action's arguments.
    pub configured_by: Option<(&'static str, &'static [&'static str])>,
    /// Whether `build` reads the rest of the policy, so that a reload which changes any of it builds it anew.
    pub reads_policy: bool,
    /// Kinds without which nothing may be scheduled, if the server has them.
    pub requires: &'static [Kind],
    /// The other kinds that it reads. It must itself hold back the pods that an unlistable one could limit.
    pub reads: &'static [Kind],
    pub writes: &'static [Right],
    /// The annotations that it reads, on objects of any kind. A key that ends in `*` is a prefix.
    pub annotations: &'static [&'static str],
    /// What pods may ask for only if the policy has this plugin. Without it they would be bound, and never start.
    pub serves: &'static [Demand],
}

#[derive(Clone, Copy, Debug)]
pub enum Demand {
    ResourceClaims,
    /// Extended resources whose names start so.
    Resources(&'static str),
}

impl Registration {
    /// A plugin that reads only pods, nodes, groups and queues, and writes nothing.
    pub const fn new(names: &'static [&'static str], build: Build) -> Self {
        Self {
            names,
            build,
            implied_by: None,
            is_implied: |_| false,
            configured_by: None,
            reads_policy: false,
            requires: &[],
            reads: &[],
            writes: &[],
            annotations: &[],
            serves: &[],
        }
    }

    pub fn name(&self) -> &'static str {
        self.names.first().copied().unwrap_or_default()
    }
}

pub struct Setup<'a> {
    /// Those that are never read are warned of.
    pub arguments: &'a Arguments,
    pub switches: Switches,
    pub policy: &'a Policy,
    pub settings: &'a Settings,
}
