//! What Koordinator's webhook would refuse, as warnings.

use std::collections::BTreeSet;

use basalt_api::ObjectRef;
use basalt_shares::{At, TOP};

use crate::plugin::ElasticQuotas;
use crate::tree::Quota;

impl ElasticQuotas {
    pub(crate) fn remarks(&self, at: At) -> BTreeSet<(ObjectRef, String)> {
        let Quota { name, spec, fault, .. } = &self.tree.quotas[at];
        let Some(object) = &spec.object else { return BTreeSet::new() };
        let mut remarks = spec.remarks.clone();
        remarks.extend(fault.iter().map(|fault| format!("its pods cannot be placed: {fault}")));
        remarks.extend(self.remarks_on_mins(at));
        for namespace in self.catalog.claimed_by(name) {
            let holder = self.catalog.covering(namespace).filter(|holder| *holder != name);
            if let Some(holder) = holder.and_then(|holder| self.catalog.holder(holder)) {
                remarks.push(format!("namespace {namespace:?} belongs to quota {:?}", holder.name));
            }
        }
        let what = if spec.is_namespace_quota() { "namespace" } else { "name" };
        let rivals = self.catalog.rivals(name).filter(|rival| !rival.stands_in_for_root());
        let ignored = rivals.filter_map(|rival| rival.object.clone()).filter(|rival| rival != object);
        let ignored =
            ignored.map(|rival| (rival, format!("it is ignored as a duplicate: {object} has the same {what}")));
        remarks.into_iter().map(|remark| (object.clone(), remark)).chain(ignored).collect()
    }

    fn remarks_on_mins(&self, at: At) -> Vec<String> {
        let Quota { spec, children, has_runtime, .. } = &self.tree.quotas[at];
        let parent = self.ledger.accounts[at].parent.filter(|parent| *has_runtime && *parent != TOP);
        let mut remarks = Vec::new();
        for line in spec.lines.iter().filter(|_| *has_runtime) {
            let Some(min) = line.min else { continue };
            let resource = &line.resource;
            let above = parent.and_then(|parent| self.tree.quotas[parent].spec.line(resource));
            if above.is_some_and(|above| above.min.is_none()) {
                remarks.push(format!("its min names {resource}, and its parent's does not"));
            }
            let checked = children.values().map(|child| &self.tree.quotas[*child].spec).filter(|it| !it.waives_min_sum);
            let sum: i128 = checked.filter_map(|child| child.line(resource)?.min).sum();
            if sum > min && !spec.waives_min_sum && spec.root.is_none() {
                remarks.push(format!("its children's min of {resource} adds up to more than its own"));
            }
        }
        remarks
    }
}
