//! Writes each quota's figures back to its object, on change only.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{ElasticQuota, Lane, ObjectRef, Operation, ResourceList, Time, Write};
use basalt_model::{Model, Resources};
use basalt_session::Outbox;
use basalt_shares::{ANY_CLASS, At, Ledger, NON_PREEMPTIBLE, REQUESTED, USED};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use crate::runtime::Runtimes;
use crate::spec::{Spec, as_quota, key};
use crate::tree::Tree;

const RUNTIMES_PER_SECOND: usize = 20;

/// The annotations, in the order of [`Figures::annotated`].
pub(crate) const FIELDS: [&str; 5] =
    ["runtime", "request", "child-request", "non-preemptible-request", "non-preemptible-used"];

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Figures {
    pub(crate) used: Resources,
    pub(crate) annotated: [Resources; 5],
}

impl Figures {
    pub(crate) fn of(tree: &Tree, ledger: &Ledger, runtimes: &Runtimes, at: At) -> Self {
        let (spec, books, own) = (&tree.quotas[at].spec, &ledger.accounts[at].branch, &runtimes.quotas[at]);
        let annotated = [
            &own.runtime,
            &own.stated.request(spec),
            &own.stated.child_request,
            &books.sum(REQUESTED, NON_PREEMPTIBLE),
            &books.sum(USED, NON_PREEMPTIBLE),
        ];
        Self {
            used: spec.restrict(&books.sum(USED, ANY_CLASS)),
            annotated: annotated.map(|amounts| spec.restrict(amounts)),
        }
    }

    fn are_stored_in(&self, spec: &Spec, object: &ElasticQuota) -> bool {
        let is_stored = |(field, amounts): (&&str, &Resources)| {
            let text = object.metadata.annotations.get(&annotation(field));
            text.and_then(|text| serde_json::from_str(text).ok())
                .is_some_and(|list| Resources::from_list(&list) == *amounts)
        };
        Resources::from_list(&object.status.used) == self.used
            && (spec.is_namespace_quota() || FIELDS.iter().zip(&self.annotated).all(is_stored))
    }

    fn patch(&self, spec: &Spec, object: &ElasticQuota) -> Operation {
        let list = |amounts: &Resources| -> ResourceList {
            let resources = spec.lines.iter().map(|line| &line.resource);
            resources.map(|resource| (resource.name().into(), resource.quantity(amounts.get(resource)))).collect()
        };
        // A merge patch removes only what it sets to null.
        let stale = object.status.used.keys().map(|name| (name.to_string(), Value::Null));
        let used: Map<_, _> =
            stale.chain(list(&self.used).into_iter().map(|(name, used)| (name.into(), json!(used)))).collect();
        if spec.is_namespace_quota() {
            return Operation::PatchStatus(json!({"status": {"used": used}}));
        }
        let fields = FIELDS.iter().zip(&self.annotated);
        let annotations: BTreeMap<_, _> =
            fields.map(|(field, amounts)| (annotation(field), json!(list(amounts)).to_string())).collect();
        Operation::Patch(json!({"metadata": {"annotations": annotations}, "status": {"used": used}}))
    }
}

fn annotation(field: &str) -> String {
    format!("{}{field}", key!(""))
}

#[derive(Clone)]
struct Sent {
    target: ObjectRef,
    figures: Figures,
    /// Until then, an object that shows something else is only the echo of an earlier write.
    has_landed: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Statuses {
    sent: FxHashMap<At, Sent>,
    touched: BTreeSet<At>,
    /// Only their runtimes have changed, which one pod can do to all its quota's siblings. They take turns.
    lagging: BTreeSet<At>,
    next_lagging: At,
    /// When the present second ends, and how many of them may still be written in it.
    allowance: (Time, usize),
    /// Their objects have changed.
    to_compare: BTreeSet<At>,
}

impl Statuses {
    pub(crate) fn touch(&mut self, at: At) {
        self.touched.insert(at);
    }

    pub(crate) fn lag(&mut self, at: At) {
        self.lagging.insert(at);
    }

    fn catch_up(&mut self, now: Time, out: &mut Outbox) {
        for at in &self.touched {
            self.lagging.remove(at);
        }
        if self.allowance.0 <= now {
            self.allowance = (now + Duration::from_secs(1), RUNTIMES_PER_SECOND);
        }
        while let Some(at) = self.lagging.range(self.next_lagging..).next().or(self.lagging.first()).copied() {
            if self.allowance.1 == 0 {
                return out.wake_at(self.allowance.0);
            }
            self.allowance.1 -= 1;
            self.next_lagging = at + 1;
            self.lagging.remove(&at);
            self.touched.insert(at);
        }
    }

    pub(crate) fn compare_again(&mut self, at: At) {
        self.to_compare.insert(at);
    }

    pub(crate) fn write(&mut self, model: &Model, tree: &Tree, ledger: &Ledger, runtimes: &Runtimes, out: &mut Outbox) {
        self.catch_up(model.now, out);
        let (touched, to_compare) = (std::mem::take(&mut self.touched), std::mem::take(&mut self.to_compare));
        for at in touched.union(&to_compare) {
            let spec = &tree.quotas[*at].spec;
            if self.sent.get(at).is_some_and(|sent| spec.object.as_ref() != Some(&sent.target)) {
                self.sent.remove(at);
            }
            // Its figures would all be empty.
            let Some(target) = spec.object.as_ref().filter(|_| !spec.lines.is_empty()) else { continue };
            let Some(object) = model.objects.get(target.kind, &target.namespace, &target.name).and_then(as_quota)
            else {
                continue;
            };
            let mut figures = Figures::of(tree, ledger, runtimes, *at);
            if spec.is_namespace_quota() {
                figures.annotated = Default::default();
            }
            let is_stored = || figures.are_stored_in(spec, object);
            let has_landed = match self.sent.get_mut(at) {
                Some(sent) if sent.figures != figures => false,
                Some(_) if !to_compare.contains(at) => continue,
                Some(sent) if !sent.has_landed => {
                    sent.has_landed = is_stored();
                    continue;
                }
                _ => is_stored(),
            };
            if !has_landed {
                out.write(Write {
                    target: target.clone(),
                    operation: figures.patch(spec, object),
                    lane: Lane::Status,
                    ticket: None,
                });
            }
            self.sent.insert(*at, Sent { target: target.clone(), figures, has_landed });
        }
    }
}
