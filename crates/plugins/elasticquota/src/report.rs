//! The quotas as metrics, and as views.

use basalt_api::Sample;
use basalt_views::{Amounts, QuotaView};

use crate::ledger::{ANY_CLASS, USED};
use crate::plugin::ElasticQuotas;
use crate::spec::Line;
use crate::status::{FIELDS, Figures};
use crate::tree::{At, DEFAULT, LIMBO, ROOT, SYSTEM};

impl ElasticQuotas {
    pub(crate) fn report_samples(&self, samples: &mut Vec<Sample>) {
        for (at, quota) in self.tree.quotas.iter().enumerate() {
            let (spec, figures) = (&quota.spec, Figures::of(&self.tree, &self.ledger, &self.runtimes, at));
            let name = || ("name", spec.name.to_string());
            for line in &spec.lines {
                let resource = || ("resource", line.resource.to_string());
                let stated = [("min", line.min.unwrap_or(0)), ("max", line.max), ("sharedWeight", line.weight)];
                let measured = FIELDS.into_iter().zip(&figures.annotated).chain([("used", &figures.used)]);
                for (field, amount) in
                    measured.map(|(field, amounts)| (field, amounts.get(&line.resource))).chain(stated)
                {
                    let labels = vec![
                        name(),
                        resource(),
                        ("tree", String::new()),
                        ("is_parent", spec.is_parent.to_string()),
                        ("parent", spec.parent.to_string()),
                        ("field", field.to_owned()),
                    ];
                    let help = "An elastic quota's figures. CPU is in millicores.";
                    samples.push(Sample { name: "scheduler_elastic_quota_status", help, labels, value: amount as f64 });
                }
                samples.extend(quota.shares.then(|| Sample {
                    name: "basalt_quota_preemptible_limit",
                    help: "The most that a quota's preemptible pods may use. CPU is in millicores.",
                    labels: vec![name(), resource()],
                    value: self.preemptible_limit(at, line) as f64,
                }));
            }
            samples.extend(quota.shares.then(|| Sample {
                name: "basalt_quota_revocations_total",
                help: "Pods evicted because their quota stayed above a limit.",
                labels: vec![name()],
                value: self.overuse.revoked(quota.key) as f64,
            }));
        }
    }

    pub(crate) fn report_views(&self) -> Vec<QuotaView> {
        let in_use = [DEFAULT, SYSTEM].into_iter().filter(|at| !self.ledger.accounts[*at].placed.is_empty());
        let shown = [ROOT, LIMBO].into_iter().flat_map(|top| self.tree.branch(top).skip(1)).chain(in_use);
        shown.map(|at| self.view_of(at)).collect()
    }

    fn view_of(&self, at: At) -> QuotaView {
        let (quota, books) = (&self.tree.quotas[at], &self.ledger.accounts[at].branch);
        let amounts = |amount: &dyn Fn(&Line) -> Option<i128>| -> Amounts {
            quota.spec.lines.iter().filter_map(|line| Some((&line.resource, amount(line)?))).collect()
        };
        let parent = quota.parent.filter(|parent| ![ROOT, LIMBO].contains(parent));
        let has_runtime = quota.shares && self.settings.uses_runtime;
        QuotaView {
            name: quota.spec.name.clone(),
            parent: parent.map(|parent| self.tree.quotas[parent].spec.name.clone()),
            min: amounts(&|line| line.min),
            runtime: amounts(&|line| has_runtime.then(|| self.runtimes.shares[at].runtime.get(&line.resource))),
            used: amounts(&|line| Some(books.amount(USED, ANY_CLASS, &line.resource))),
            max: amounts(&|line| (!line.is_unlimited()).then_some(line.max)),
            fault: quota.spec.fault.clone(),
        }
    }
}
