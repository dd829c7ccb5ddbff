//! Keeps an account for each queue, in its place in the tree. Without hierarchy, every queue is at the top.

use std::collections::BTreeSet;

use basalt_api::Text;
use basalt_model::{Model, QueueId, Resource};
use basalt_session::Outbox;
use basalt_shares::{At, Bounds, Ledger, TOP, Terms, Warnings};
use rustc_hash::FxHashMap;

use super::Rule;
use super::spec::{ROOT, Spec};

pub(crate) const MAX_DEPTH: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Branch {
    pub(super) name: Text,
    /// `None` once the queue is gone.
    pub(super) id: Option<QueueId>,
    pub(super) spec: Spec,
    /// Why it, or a queue above it, is broken.
    pub(super) fault: Option<Text>,
}

#[derive(Clone)]
pub(super) struct Tree {
    rule: Rule,
    /// By account.
    pub(super) branches: Vec<Branch>,
    /// By queue.
    accounts: Vec<Option<At>>,
    by_name: FxHashMap<Text, At>,
    /// The queues that name each parent, whether or not it exists.
    children: FxHashMap<Text, BTreeSet<At>>,
    edited: BTreeSet<At>,
    protecting: BTreeSet<At>,
    pub(super) broken: Warnings<At>,
    remarks: Warnings<At>,
}

impl Tree {
    pub(super) fn new(rule: Rule) -> Self {
        Self {
            rule,
            branches: vec![Branch::default()],
            accounts: Vec::new(),
            by_name: FxHashMap::default(),
            children: FxHashMap::default(),
            edited: BTreeSet::new(),
            protecting: BTreeSet::new(),
            broken: Warnings::new("InvalidHierarchy"),
            remarks: Warnings::new("InvalidAnnotation"),
        }
    }

    pub(super) fn account(&self, queue: QueueId) -> Option<At> {
        *self.accounts.get(queue.index())?
    }

    pub(super) fn any_protects_within_share(&self) -> bool {
        !self.protecting.is_empty()
    }

    pub(super) fn queue_changed(&mut self, model: &Model, id: QueueId, ledger: &mut Ledger) {
        let queue = &model.queues[id];
        let at = *self
            .by_name
            .entry(queue.name.clone())
            .or_insert_with(|| if self.rule.is_nested && queue.name == ROOT { TOP } else { ledger.open_account(TOP) });
        self.branches.resize(ledger.accounts.len(), Branch::default());
        self.accounts.resize(model.queues.span(), None);
        self.accounts[id.index()] = Some(at);
        (self.branches[at].name, self.branches[at].id) = (queue.name.clone(), Some(id));
        self.restate(at, Spec::read(queue, self.rule));
    }

    pub(super) fn queue_removing(&mut self, id: QueueId) {
        if let Some(at) = self.accounts.get_mut(id.index()).and_then(Option::take) {
            self.branches[at].id = None;
            self.restate(at, Spec::default());
        }
    }

    /// Brings the terms of the edited queues and of their relatives up to date, and returns those queues.
    pub(super) fn arrange(&mut self, ledger: &mut Ledger, out: &mut Outbox) -> Vec<At> {
        let mut ahead: Vec<At> = self.edited.iter().copied().collect();
        let mut concerned = std::mem::take(&mut self.edited);
        while let Some(at) = ahead.pop() {
            ahead.extend(self.children_of(at).filter(|child| concerned.insert(*child)));
        }
        let mut lineages: Vec<_> = concerned.into_iter().map(|at| (at, self.ancestors(at))).collect();
        lineages.sort_by_key(|(_, ancestors)| ancestors.as_ref().map_or(0, Vec::len));
        let arranged: Vec<At> = lineages.iter().map(|(at, _)| *at).collect();
        for (at, ancestors) in lineages {
            let parent = ancestors.as_ref().ok().and_then(|ancestors| ancestors.first().copied());
            let inherited = parent.and_then(|parent| self.branches[parent].fault.clone());
            self.branches[at].fault = ancestors.err().map(Text::from).or(inherited).or_else(|| self.wrong_sum(at));
            let terms =
                Terms { unevictable_limit: ledger.accounts[at].terms.unevictable_limit.clone(), ..self.terms(at) };
            ledger.edit(at, (at != TOP).then(|| parent.unwrap_or(TOP)), terms, out);
            // Its weight is no part of its terms.
            ledger.mark(at);
            let spec = &self.branches[at].spec;
            self.remarks.set(at, spec.object.clone().zip(spec.remark.clone()).into_iter().collect(), out);
        }
        for at in arranged.iter().filter(|at| **at != TOP && self.branches[**at].id.is_none()) {
            self.by_name.remove(&self.branches[*at].name);
            ledger.close_account(*at, out);
        }
        arranged
    }

    fn terms(&self, at: At) -> Terms {
        let Branch { name, spec, fault, .. } = &self.branches[at];
        let mut terms = spec.terms(fault.as_ref());
        if fault.is_none() && (at == TOP && self.rule.is_nested || self.children_of(at).next().is_some()) {
            terms.obstacle = Some(format!("queue {name:?} has child queues, so it cannot hold jobs").into());
        }
        terms
    }

    /// Its parents, old and new, are concerned too: they gain or lose a child, and their sums change.
    fn restate(&mut self, at: At, spec: Spec) {
        let (old, new) = (self.branches[at].spec.parent.take(), spec.parent.clone());
        if spec.protects_within_share {
            self.protecting.insert(at);
        } else {
            self.protecting.remove(&at);
        }
        self.branches[at].spec = spec;
        if let Some(old) = &old
            && self.children.get_mut(old).is_some_and(|children| children.remove(&at) && children.is_empty())
        {
            self.children.remove(old);
        }
        if let Some(new) = &new {
            self.children.entry(new.clone()).or_default().insert(at);
        }
        self.edited.insert(at);
        self.edited.extend([old, new].iter().flatten().filter_map(|parent| self.by_name.get(parent)));
    }

    fn children_of(&self, at: At) -> impl Iterator<Item = At> {
        self.children.get(&self.branches[at].name).into_iter().flatten().copied()
    }

    /// The queue's parent and those above it, short of the root. It fails unless they lead there.
    fn ancestors(&self, at: At) -> Result<Vec<At>, String> {
        let name = |at: At| self.branches[at].name.as_str();
        let (mut chain, mut last) = (vec![at], at);
        while let Some(wanted) = &self.branches[last].spec.parent {
            let parent =
                self.by_name.get(wanted).copied().filter(|parent| self.branches[*parent].spec.object.is_some());
            last = parent.ok_or_else(|| format!("the parent {wanted:?} of queue {:?} does not exist", name(last)))?;
            if chain.contains(&last) {
                let names: Vec<&str> = chain.iter().chain([&last]).map(|at| name(*at)).collect();
                return Err(format!("the parents of queue {:?} form a cycle: {}", name(at), names.join(" -> ")));
            }
            if chain.len() == MAX_DEPTH {
                return Err(format!("queue {:?} is more than {MAX_DEPTH} levels below the root", name(at)));
            }
            chain.push(last);
        }
        Ok(chain.split_off(1))
    }

    /// Only the resources that the parent names are checked.
    fn wrong_sum(&self, at: At) -> Option<Text> {
        let parent = &self.branches[at];
        let check = |field: &str, amounts: fn(&Spec) -> &Bounds| {
            let part = |child: At, resource: &Resource| amounts(&self.branches[child].spec).get(resource).unwrap_or(0);
            amounts(&parent.spec).iter().find_map(|(resource, own)| {
                let sum =
                    Some(self.children_of(at).map(|child| part(child, resource)).sum()).filter(|sum| *sum > own)?;
                let (name, sum, own) = (&parent.name, resource.display(sum), resource.display(own));
                Some(format!(
                    "the children of queue {name:?} add up to a {field} of {sum} {resource}, above its own {own}"
                ))
            })
        };
        check("deserved share", |spec| &spec.deserved)
            .or_else(|| check("guarantee", |spec| &spec.guarantee))
            .map(Text::from)
    }
}
