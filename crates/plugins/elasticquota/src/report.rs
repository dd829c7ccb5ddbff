//! The quotas as metrics, and as views.

use basalt_api::{Sample, Text};
use basalt_model::{JobId, Model};
use basalt_session::Report;
use basalt_shares::{ANY_CLASS, At, TOP, USED, WAITING};
use basalt_views::{Amounts, QuotaView, Views};

use crate::plugin::ElasticQuotas;
use crate::spec::Allowance;
use crate::status::{FIELDS, Figures};
use crate::tree::{DEFAULT, LIMBO, SYSTEM};

impl Report for ElasticQuotas {
    fn samples(&self, _: &Model, samples: &mut Vec<Sample>) {
        let built_in = [TOP, DEFAULT, SYSTEM].into_iter().filter(|_| !self.catalog.is_empty());
        for at in built_in.chain(self.existing()).filter(|at| *at < self.runtimes.quotas.len()) {
            self.push_status(at, samples);
            if self.tree.quotas[at].has_runtime {
                self.push_own_samples(at, samples);
            }
        }
    }

    fn view(&self, _: &Model, views: &mut Views) {
        if !self.catalog.is_empty() {
            let in_use = [DEFAULT, SYSTEM].into_iter().filter(|at| !self.ledger.accounts[*at].placed.is_empty());
            views.quotas = self.existing().chain(in_use).map(|at| self.view_of(at)).collect();
        }
    }

    fn quota_of(&self, model: &Model, job: JobId) -> Option<Text> {
        let spec = &self.tree.quotas[self.quota_of_job(model, job)?].spec;
        // A name that only a tenant has written must not become a series.
        spec.object.is_some().then(|| spec.name.clone())
    }
}

impl ElasticQuotas {
    /// Each quota before those below it, siblings by name, and the invalid ones last.
    fn existing(&self) -> impl Iterator<Item = At> {
        let by_name = |accounts: &mut dyn Iterator<Item = &At>| {
            let mut existing: Vec<At> =
                accounts.copied().filter(|at| self.tree.quotas[*at].spec.object.is_some()).collect();
            existing.sort_by_key(|at| &self.tree.quotas[*at].name);
            existing
        };
        let mut ahead = by_name(&mut self.tree.quotas[TOP].children.values());
        ahead.extend(by_name(&mut self.tree.roots.iter()));
        ahead.extend(by_name(&mut self.ledger.accounts[LIMBO].children.iter()));
        ahead.reverse();
        std::iter::from_fn(move || {
            ahead.pop().inspect(|at| ahead.extend(self.tree.quotas[*at].children.values().rev()))
        })
    }

    fn push_status(&self, at: At, samples: &mut Vec<Sample>) {
        let (spec, figures) = (&self.tree.quotas[at].spec, Figures::of(&self.tree, &self.ledger, &self.runtimes, at));
        let mut tree_ids = self.ledger.path(at).map(|above| &self.tree.quotas[above].spec.tree_id);
        let tree = tree_ids.find(|id| !id.is_empty()).cloned().unwrap_or_default();
        for line in &spec.lines {
            let stated = [("min", line.min.unwrap_or(0)), ("max", line.max), ("sharedWeight", line.weight)];
            let measured = FIELDS.into_iter().zip(&figures.annotated).chain([("used", &figures.used)]);
            for (field, amount) in measured.map(|(field, amounts)| (field, amounts.get(&line.resource))).chain(stated) {
                let labels = vec![
                    ("name", spec.name.to_string()),
                    ("resource", line.resource.to_string()),
                    ("tree", tree.to_string()),
                    ("is_parent", spec.is_parent.to_string()),
                    ("parent", spec.parent.to_string()),
                    ("field", field.to_owned()),
                ];
                let help = "An elastic quota's figures. CPU is in millicores.";
                samples.push(Sample { name: "scheduler_elastic_quota_status", help, labels, value: amount as f64 });
            }
        }
    }

    fn push_own_samples(&self, at: At, samples: &mut Vec<Sample>) {
        let (spec, books) = (&self.tree.quotas[at].spec, &self.ledger.accounts[at].branch);
        let name = || ("name", spec.name.to_string());
        for Allowance { resource, min, max, .. } in &spec.lines {
            let labels = || vec![name(), ("resource", resource.to_string())];
            samples.push(Sample {
                name: "basalt_quota_preemptible_limit",
                help: "The most that a quota's preemptible pods may use. CPU is in millicores.",
                labels: labels(),
                value: (max - self.ledger.reserved(at, resource)) as f64,
            });
            let unused = (min.unwrap_or(0) - books.staying(resource)).max(0);
            samples.push(Sample {
                name: "basalt_quota_starved",
                help: "The part of a quota's min that its pods wait for. CPU is in millicores.",
                labels: labels(),
                value: unused.min(books.amount(WAITING, ANY_CLASS, resource)) as f64,
            });
        }
        samples.push(Sample {
            name: "basalt_quota_revocations_total",
            help: "Pods evicted because their quota stayed above its max.",
            labels: vec![name()],
            value: self.overuse.revoked.get(&at).copied().unwrap_or(0) as f64,
        });
    }

    fn view_of(&self, at: At) -> QuotaView {
        let (quota, account) = (&self.tree.quotas[at], &self.ledger.accounts[at]);
        let amounts = |amount: &dyn Fn(&Allowance) -> Option<i128>| -> Amounts {
            quota.spec.lines.iter().filter_map(|line| Some((&line.resource, amount(line)?))).collect()
        };
        let parent = account.parent.filter(|parent| ![TOP, LIMBO].contains(parent));
        let mut view = QuotaView {
            name: quota.spec.name.clone(),
            parent: parent.map(|parent| self.tree.quotas[parent].spec.name.clone()),
            min: amounts(&|line| line.min),
            runtime: amounts(&|line| Some(self.share(at, &line.resource)?.floor)),
            used: amounts(&|line| Some(account.branch.amount(USED, ANY_CLASS, &line.resource))),
            max: amounts(&|line| (!line.is_unlimited()).then_some(line.max)),
            fault: quota.fault.clone(),
        };
        if quota.spec.stands_in_for_root() {
            (view.min, view.runtime) = ((&account.size).into(), (&account.size).into());
            view.used = (&account.branch.sum(USED, ANY_CLASS)).into();
        }
        view
    }
}
