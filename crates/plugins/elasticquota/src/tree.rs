//! The quotas as a tree of accounts. An edit costs the quota and those below it, and no pod.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use basalt_api::{Kind, ObjectRef, ResourceList, Text};
use basalt_model::{Resource, Resources};
use basalt_session::Outbox;
use basalt_shares::{At, Bounds, Ledger, TOP, Terms, counted, is_device};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::catalog::Catalog;
use crate::pools::Pools;
use crate::settings::Settings;
use crate::spec::{Allowance, ROOT_NAME, Spec, key};

const MAX_DEPTH: usize = 32;

/// The parent of all quotas that are invalid or missing. It has no object.
pub(crate) const LIMBO: At = 1;
pub(crate) const DEFAULT: At = 2;
pub(crate) const SYSTEM: At = 3;
const BUILT_IN: [&str; 4] = [ROOT_NAME, "", "koordinator-default-quota", "koordinator-system-quota"];

#[derive(Clone, Default)]
pub(crate) struct Quota {
    /// As the catalog has it.
    pub(crate) name: Text,
    /// Without an object if only pods know the name.
    pub(crate) spec: Spec,
    /// Its own, or that of its place in the tree.
    pub(crate) fault: Option<String>,
    /// Whether it is valid and not built in, and so has a runtime.
    pub(crate) has_runtime: bool,
    /// Those that have a runtime.
    pub(crate) children: BTreeMap<Text, At>,
}

#[derive(Clone)]
pub(crate) struct Tree {
    /// By account.
    pub(crate) quotas: Vec<Quota>,
    /// The tops of the trees that have their own nodes.
    pub(crate) roots: BTreeSet<At>,
    /// The quotas that have been arranged since this was last emptied.
    pub(crate) edited: BTreeSet<At>,
    by_name: FxHashMap<Text, At>,
    /// The quotas that name each parent, whether or not it exists.
    children: FxHashMap<Text, BTreeSet<At>>,
}

/// All that decides a quota's terms and its place.
pub(crate) struct Sources<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) pools: &'a Pools,
    pub(crate) settings: &'a Settings,
}

impl Tree {
    pub(crate) fn new(ledger: &mut Ledger, sources: &Sources<'_>, out: &mut Outbox) -> Self {
        let quotas = BUILT_IN.map(|name| Quota { name: name.into(), ..Quota::default() }).into();
        let by_name = BUILT_IN.into_iter().map(Text::from).zip(0..).filter(|(_, at)| *at != LIMBO).collect();
        let (roots, edited, children) = Default::default();
        let mut tree = Self { quotas, roots, edited, by_name, children };
        for _ in [LIMBO, DEFAULT, SYSTEM] {
            ledger.open_account(TOP);
        }
        for at in [TOP, DEFAULT, SYSTEM] {
            tree.restate(at, ledger, sources, out);
        }
        tree
    }

    pub(crate) fn named(&self, name: &str) -> Option<At> {
        self.by_name.get(name).copied()
    }

    /// The account of that name. A new one stands for a quota that does not exist.
    pub(crate) fn ensure(&mut self, name: &str, ledger: &mut Ledger, sources: &Sources<'_>, out: &mut Outbox) -> At {
        self.named(name).unwrap_or_else(|| {
            let at = ledger.open_account(LIMBO);
            self.quotas.resize(ledger.accounts.len(), Quota::default());
            self.quotas[at] = Quota { name: name.into(), ..Quota::default() };
            self.by_name.insert(name.into(), at);
            self.restate(at, ledger, sources, out);
            at
        })
    }

    /// Closes the account of a quota that does not exist, if nothing is booked in it.
    pub(crate) fn prune(&mut self, at: At, ledger: &mut Ledger, out: &mut Outbox) {
        let quota = &self.quotas[at];
        if at > SYSTEM && quota.spec.object.is_none() && ledger.is_idle(at) && self.named(&quota.name) == Some(at) {
            self.by_name.remove(&std::mem::take(&mut self.quotas[at]).name);
            ledger.close_account(at, out);
        }
    }

    /// Reads the quota from the catalog again, and arranges it and all that name it as an ancestor.
    pub(crate) fn restate(&mut self, at: At, ledger: &mut Ledger, sources: &Sources<'_>, out: &mut Outbox) {
        let spec = sources.spec_of(at, &self.quotas[at].name);
        let old = std::mem::replace(&mut self.quotas[at].spec, spec);
        if self.children.get_mut(&old.parent).is_some_and(|children| children.remove(&at) && children.is_empty()) {
            self.children.remove(&old.parent);
        }
        let parent = &self.quotas[at].spec.parent;
        if at > SYSTEM && !["", ROOT_NAME].contains(&parent.as_str()) {
            self.children.entry(parent.clone()).or_default().insert(at);
        }
        let (mut ahead, mut seen) = (VecDeque::from([at]), FxHashSet::from_iter([at]));
        while let Some(at) = ahead.pop_front() {
            self.arrange(at, ledger, sources, out);
            ahead.extend(self.children.get(&self.quotas[at].name).into_iter().flatten().filter(|it| seen.insert(**it)));
        }
    }

    /// What a tree that has its own nodes may share.
    pub(crate) fn size_of(&self, at: At, pools: &Pools) -> Option<Resources> {
        let Quota { name, spec, .. } = &self.quotas[at];
        Some(pools.of(name).map_or(spec.root.as_ref()?.stated_size.clone(), |pool| pool.size()))
    }

    fn arrange(&mut self, at: At, ledger: &mut Ledger, sources: &Sources<'_>, out: &mut Outbox) {
        let name = self.quotas[at].name.clone();
        if let Some(old) = ledger.accounts[at].parent {
            self.quotas[old].children.remove(&name);
            self.edited.insert(old);
        }
        let (parent, fault) = match self.parent_of(at) {
            Ok(parent) => (parent, None),
            Err(fault) => (Some(LIMBO), Some(fault)),
        };
        let has_runtime = at > SYSTEM && fault.is_none();
        (self.quotas[at].fault, self.quotas[at].has_runtime) = (fault, has_runtime);
        if let Some(parent) = parent.filter(|_| has_runtime) {
            self.quotas[parent].children.insert(name, at);
            self.edited.insert(parent);
        }
        let size = self.size_of(at, sources.pools).filter(|_| has_runtime);
        if size.is_some() {
            self.roots.insert(at);
        } else {
            self.roots.remove(&at);
        }
        ledger.edit(at, parent, self.terms(at, size.as_ref(), sources.settings), out);
        if at != TOP {
            ledger.set_size(at, size.unwrap_or_default());
        }
        // Its weights are no part of its terms.
        ledger.mark(at);
        self.edited.insert(at);
    }

    /// `None` for the top of a tree. It fails with what keeps the quota out of the tree.
    fn parent_of(&self, at: At) -> Result<Option<At>, String> {
        let spec = &self.quotas[at].spec;
        match at {
            TOP => return Ok(None),
            DEFAULT | SYSTEM => return Ok(Some(TOP)),
            _ if spec.object.is_none() => return Err("it does not exist".to_owned()),
            _ => spec.fault.clone().map_or(Ok(()), Err)?,
        }
        let (mut chain, mut above) = (vec![at], spec);
        while above.root.is_none() && above.parent != ROOT_NAME {
            let name = &above.parent;
            let parent =
                self.named(name).filter(|parent| *parent > SYSTEM && self.quotas[*parent].spec.object.is_some());
            let parent = parent.ok_or_else(|| format!("the parent {name:?} does not exist"))?;
            if chain.contains(&parent) {
                let names: Vec<&str> = chain.iter().map(|at| self.quotas[*at].name.as_str()).collect();
                return Err(format!("its parents form a cycle: {} -> {name}", names.join(" -> ")));
            }
            if chain.len() == MAX_DEPTH {
                return Err(format!("it is more than {MAX_DEPTH} levels below the root"));
            }
            chain.push(parent);
            above = &self.quotas[parent].spec;
        }
        match chain.get(1) {
            None if spec.root.is_some() => Ok(None),
            None if spec.tree_id.is_empty() => Ok(Some(TOP)),
            None => Err(format!("it has a tree-id, and neither a parent nor the label {}=true", key!("is-root"))),
            Some(parent) => misfit(spec, &self.quotas[*parent]).map_or(Ok(Some(*parent)), Err),
        }
    }

    fn terms(&self, at: At, size: Option<&Resources>, settings: &Settings) -> Terms {
        let Quota { spec, fault, has_runtime, .. } = &self.quotas[at];
        let bounds = |amount: fn(&Allowance) -> Option<i128>| -> Bounds {
            spec.lines.iter().filter_map(|line| Some((&line.resource, amount(line)?))).collect()
        };
        let obstacle = match fault {
            Some(_) if spec.object.is_none() => Some(format!("elasticquota {:?} does not exist", spec.name)),
            Some(fault) => Some(format!("elasticquota {:?} is invalid: {fault}", spec.name)),
            None if spec.is_parent => Some(format!("elasticquota {:?} is a parent, so it cannot hold pods", spec.name)),
            None => None,
        };
        let owner = spec.object.clone().unwrap_or_else(|| ObjectRef::named(Kind::ElasticQuota, "", spec.name.clone()));
        let mut terms = Terms { owner: Some(owner), obstacle: obstacle.map(Text::from), ..Terms::default() };
        if *has_runtime || !settings.uses_runtime && matches!(at, DEFAULT | SYSTEM) {
            terms.limit = bounds(|line| (!line.is_unlimited()).then_some(line.max));
            terms.non_preemptible_limit = bounds(|line| line.min);
        }
        if *has_runtime && settings.uses_runtime {
            // A device that only `max` names is borrowed, whatever `min` says of the CPUs that go with it.
            terms.promise = bounds(|line| line.min.or(is_device(&line.resource).then_some(0)));
            if let Some(size) = size {
                let is_shared = |resource: &Resource| spec.stands_in_for_root() || spec.line(resource).is_some();
                terms.promise = counted(size).filter(|(resource, _)| is_shared(resource)).collect();
            }
            if settings.scales_min {
                terms.firm = terms.promise.clone();
            }
            if !spec.lends {
                terms.kept = bounds(|line| line.min);
            }
        }
        terms
    }
}

impl Sources<'_> {
    fn spec_of(&self, at: At, name: &Text) -> Spec {
        let none = &ResourceList::new();
        let max = match at {
            DEFAULT => &self.settings.default_max,
            SYSTEM => &self.settings.system_max,
            _ => none,
        };
        let mut spec = self.catalog.holder(name).cloned().unwrap_or_else(|| Spec::built_in(name, max));
        if at <= SYSTEM {
            (spec.is_parent, spec.root) = (at == TOP, None);
        } else if let Some(pool) = self.pools.of(name) {
            spec.root = spec.root.or(pool.spec.root.clone());
            spec.fault = spec.fault.or(pool.spec.fault.clone());
        }
        spec
    }
}

/// Why a quota cannot hang below its parent, which has been arranged already.
fn misfit(spec: &Spec, parent: &Quota) -> Option<String> {
    let name = &spec.parent;
    if parent.fault.is_some() {
        Some(format!("its parent {name:?} is invalid"))
    } else if parent.spec.stands_in_for_root() {
        None
    } else if !parent.spec.is_parent {
        Some(format!("its parent {name:?} lacks the label {}=true", key!("is-parent")))
    } else if ![&spec.tree_id, &parent.spec.tree_id].iter().any(|id| id.is_empty())
        && spec.tree_id != parent.spec.tree_id
    {
        Some(format!("its tree-id is not that of its parent {name:?}"))
    } else {
        let stray = spec.lines.iter().find(|line| parent.spec.line(&line.resource).is_none())?;
        Some(format!("its max names {}, and that of its parent {name:?} does not", stray.resource))
    }
}
