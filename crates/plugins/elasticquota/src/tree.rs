//! The quotas as a tree, the checks that span objects, and which quota a pod belongs to.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Kind, ObjectRef, ResourceList, Text};
use basalt_model::{Model, Task, fingerprint};
use rustc_hash::FxHashMap;

use crate::settings::Settings;
use crate::spec::{Line, ROOT_NAME, Spec, key};

const MAX_DEPTH: usize = 32;

/// An index into [`Tree::quotas`]. A parent's is lower than its children's, and siblings go by name.
pub(crate) type At = usize;

pub(crate) const ROOT: At = 0;
/// The parent of all invalid quotas. It has no object.
pub(crate) const LIMBO: At = 1;
pub(crate) const DEFAULT: At = 2;
pub(crate) const SYSTEM: At = 3;

/// Empty while there is no quota object.
#[derive(Default)]
pub(crate) struct Tree {
    pub(crate) quotas: Vec<Quota>,
    pub(crate) warnings: BTreeSet<(ObjectRef, String)>,
    by_name: FxHashMap<Text, At>,
    by_namespace: FxHashMap<Text, At>,
}

pub(crate) struct Quota {
    pub(crate) spec: Spec,
    /// Stands for the name, and outlasts the index.
    pub(crate) key: u64,
    pub(crate) parent: Option<At>,
    pub(crate) children: Vec<At>,
    /// Whether it is valid and below the root, and so has a runtime.
    pub(crate) shares: bool,
}

impl Tree {
    pub(crate) fn build(model: &Model, settings: &Settings) -> Self {
        let objects = [Kind::ElasticQuota, Kind::NamespaceQuota].into_iter().flat_map(|kind| model.objects.all(kind));
        let mut specs: Vec<Spec> = objects.filter_map(Spec::read).collect();
        let mut tree = Self::default();
        if specs.is_empty() {
            return tree;
        }
        specs.sort_by(|a, b| (a.created, &a.object).cmp(&(b.created, &b.object)));
        let mut specs = tree.without_duplicates(specs);

        let none = &ResourceList::new();
        let built_in = [
            (ROOT_NAME, none),
            ("", none),
            ("koordinator-default-quota", &settings.default_max),
            ("koordinator-system-quota", &settings.system_max),
        ];
        for (name, max) in built_in {
            let spec = specs.remove(name).unwrap_or_else(|| Spec::built_in(name, max));
            tree.add(Spec { is_parent: name == ROOT_NAME, ..spec }, None);
        }

        let mut placed: Vec<(Result<usize, String>, &Spec)> =
            specs.values().map(|spec| (depth(&specs, spec), spec)).collect();
        placed.sort_by_key(|(depth, _)| depth.as_ref().map_or(usize::MAX, |depth| *depth));
        for (depth, spec) in placed {
            let fault = depth.err().or_else(|| tree.misfit(spec));
            let parent = tree.named(&spec.parent).filter(|_| fault.is_none()).unwrap_or(LIMBO);
            tree.add(Spec { fault, ..spec.clone() }, Some(parent));
        }
        tree.assign_namespaces();
        (0..tree.quotas.len()).for_each(|at| tree.remark_on(at));
        tree
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.quotas.is_empty()
    }

    pub(crate) fn named(&self, name: &str) -> Option<At> {
        self.by_name.get(name).copied()
    }

    /// The quota, and then those above it.
    pub(crate) fn path(&self, at: At) -> impl Iterator<Item = At> + Clone {
        std::iter::successors(Some(at), |at| self.quotas[*at].parent)
    }

    /// The quota and all below it, each before its children.
    pub(crate) fn branch(&self, at: At) -> impl Iterator<Item = At> {
        let mut ahead = vec![at];
        std::iter::from_fn(move || ahead.pop().inspect(|at| ahead.extend(self.quotas[*at].children.iter().rev())))
    }

    pub(crate) fn quota_of(&self, task: &Task) -> At {
        let of_namespace = self.by_namespace.get(task.namespace()).copied();
        match task.labels().get(key!("name")).filter(|name| !name.is_empty()) {
            // scheduler-plugins knows no such label, so a stray one is no way out of its quota.
            Some(name) => self.named(name).or(of_namespace.filter(|at| is_namespace_quota(&self.quotas[*at].spec))),
            None => of_namespace,
        }
        .unwrap_or(DEFAULT)
    }

    /// Whether each pod counts in the same places, and in the same resources.
    pub(crate) fn has_layout_of(&self, other: &Self) -> bool {
        let alike = |(mine, theirs): (&Quota, &Quota)| {
            let resources = |line: &Line| line.resource.clone();
            (mine.key, mine.parent) == (theirs.key, theirs.parent)
                && mine.spec.lines.iter().map(resources).eq(theirs.spec.lines.iter().map(resources))
        };
        self.quotas.len() == other.quotas.len()
            && self.by_namespace == other.by_namespace
            && self.quotas.iter().zip(&other.quotas).all(alike)
    }

    fn add(&mut self, spec: Spec, parent: Option<At>) {
        let at = self.quotas.len();
        parent.into_iter().for_each(|parent| self.quotas[parent].children.push(at));
        self.by_name.insert(spec.name.clone(), at);
        let shares = parent.is_some_and(|parent| parent != LIMBO);
        self.quotas.push(Quota { key: fingerprint(&spec.name), spec, parent, children: Vec::new(), shares });
    }

    fn warn(&mut self, object: &Option<ObjectRef>, message: String) {
        self.warnings.extend(object.clone().map(|object| (object, message)));
    }

    /// The oldest keeps a name. Of scheduler-plugins' quotas, the oldest keeps a namespace.
    fn without_duplicates(&mut self, oldest_first: Vec<Spec>) -> BTreeMap<Text, Spec> {
        let mut holders: FxHashMap<(Kind, Text), ObjectRef> = FxHashMap::default();
        let mut specs = BTreeMap::new();
        for spec in oldest_first {
            let Some(object) = spec.object.clone() else { continue };
            let (taken, what) =
                if is_namespace_quota(&spec) { (&object.namespace, "namespace") } else { (&object.name, "name") };
            match holders.entry((object.kind, taken.clone())) {
                Entry::Occupied(older) => {
                    self.warn(
                        &spec.object,
                        format!("it is ignored as a duplicate: {} has the same {what}", older.get()),
                    );
                }
                Entry::Vacant(free) => {
                    free.insert(object);
                    specs.insert(spec.name.clone(), spec);
                }
            }
        }
        specs
    }

    /// Why a quota cannot hang below its parent, which is in the tree already.
    fn misfit(&self, spec: &Spec) -> Option<String> {
        let parent = &self.quotas[self.named(&spec.parent).filter(|parent| *parent != ROOT)?];
        let name = &spec.parent;
        if parent.spec.fault.is_some() {
            Some(format!("its parent {name:?} is invalid"))
        } else if !parent.spec.is_parent {
            Some(format!("its parent {name:?} lacks the label {}=true", key!("is-parent")))
        } else {
            let stray = spec.lines.iter().find(|line| parent.spec.line(&line.resource).is_none())?;
            Some(format!("its max names {}, and that of its parent {name:?} does not", stray.resource))
        }
    }

    /// First a quota named after its namespace, then the oldest that lists it, then one of scheduler-plugins.
    fn assign_namespaces(&mut self) {
        let mut claims = Vec::new();
        for (at, Quota { spec, .. }) in self.quotas.iter().enumerate() {
            let Some(object) = &spec.object else { continue };
            if is_namespace_quota(spec) || object.name == object.namespace {
                claims.push((if is_namespace_quota(spec) { 2 } else { 0 }, spec.created, at, object.namespace.clone()));
            }
            claims.extend(spec.namespaces.iter().map(|namespace| (1, spec.created, at, namespace.clone())));
        }
        claims.sort();
        for (_, _, at, namespace) in claims {
            let holder = *self.by_namespace.entry(namespace.clone()).or_insert(at);
            if holder != at {
                let message = format!("namespace {namespace:?} belongs to quota {:?}", self.quotas[holder].spec.name);
                self.warn(&self.quotas[at].spec.object.clone(), message);
            }
        }
    }

    fn remark_on(&mut self, at: At) {
        let Quota { spec, parent, children, shares, .. } = &self.quotas[at];
        let mut remarks = spec.remarks.clone();
        remarks.extend(spec.fault.iter().map(|fault| format!("its pods cannot be placed: {fault}")));
        let parent = parent.filter(|parent| *shares && *parent != ROOT).map(|parent| &self.quotas[parent].spec);
        for above in parent.iter().flat_map(|parent| &parent.lines) {
            let resource = &above.resource;
            remarks.extend(match spec.line(resource) {
                None => Some(format!("its parent's max names {resource} and its own does not, so that is not limited")),
                Some(line) if line.min.is_some() && above.min.is_none() => {
                    Some(format!("its min names {resource}, and its parent's does not"))
                }
                Some(_) => None,
            });
        }
        let checked = children.iter().map(|child| &self.quotas[*child].spec).filter(|child| !child.waives_min_sum);
        for line in spec.lines.iter().filter(|_| *shares && !spec.waives_min_sum) {
            let sum: i128 = checked.clone().filter_map(|child| child.line(&line.resource)?.min).sum();
            if line.min.is_some_and(|min| sum > min) {
                remarks.push(format!("its children's min of {} adds up to more than its own", line.resource));
            }
        }
        let object = spec.object.clone();
        remarks.into_iter().for_each(|remark| self.warn(&object, remark));
    }
}

pub(crate) fn is_namespace_quota(spec: &Spec) -> bool {
    spec.object.as_ref().is_some_and(|object| object.kind == Kind::NamespaceQuota)
}

/// How far below the root a quota is, or the fault that keeps it out of the tree.
fn depth(specs: &BTreeMap<Text, Spec>, spec: &Spec) -> Result<usize, String> {
    spec.fault.clone().map_or(Ok(()), Err)?;
    let (mut chain, mut parent) = (vec![spec.name.as_str()], &spec.parent);
    while parent != ROOT_NAME {
        if chain.contains(&parent.as_str()) {
            return Err(format!("its parents form a cycle: {} -> {parent}", chain.join(" -> ")));
        }
        if chain.len() == MAX_DEPTH {
            return Err(format!("it is more than {MAX_DEPTH} levels below the root"));
        }
        let above = specs.get(parent).ok_or_else(|| format!("the parent {parent:?} does not exist"))?;
        if above.fault.is_some() {
            return Err(format!("the quota {parent:?} above it is invalid"));
        }
        chain.push(parent);
        parent = &above.parent;
    }
    Ok(chain.len())
}
