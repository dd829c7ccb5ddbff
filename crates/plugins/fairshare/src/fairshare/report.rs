//! Use and budgets, as metrics and views.

use basalt_api::Sample;
use basalt_model::Model;
use basalt_session::Report;
use basalt_views::{BudgetView, Views};

use super::FairShare;
use crate::queue::show;

impl FairShare {
    fn budget_views(&self, model: &Model) -> impl Iterator<Item = BudgetView> {
        self.ledger.spendings().iter().flat_map(|(queue, spending)| spending.views(queue, model.now))
    }
}

impl Report for FairShare {
    fn samples(&self, model: &Model, samples: &mut Vec<Sample>) {
        for (account, total, recent) in self.ledger.totals(model.now) {
            let labels = vec![("queue", account.queue.to_string()), ("namespace", account.namespace.to_string())];
            samples.extend(total.iter().map(|(resource, value)| Sample {
                name: "basalt_usage_seconds_total",
                help: "Resource-seconds that pods have held: of a core, a GPU or a byte.",
                labels: [&labels[..], &[("resource", resource.to_string())]].concat(),
                value,
            }));
            let help = "Weighted use that has not yet been forgotten. The least goes first.";
            samples.push(Sample { name: "basalt_fairshare_recent_usage_seconds", help, labels, value: recent });
        }
        for view in self.budget_views(model) {
            let labels = vec![("queue", view.queue.to_string()), ("resource", view.resource.to_string())];
            let figures = [
                ("basalt_budget_seconds", "Resource-seconds that a queue may spend in a period.", view.limit_seconds),
                ("basalt_budget_used_seconds", "What it has spent of them in this period.", view.used_seconds),
            ];
            samples.extend(figures.map(|(name, help, value)| Sample { name, help, labels: labels.clone(), value }));
        }
    }

    fn view(&self, model: &Model, views: &mut Views) {
        views.budgets.extend(self.budget_views(model));
        for (queue, budget) in &self.budgets.set {
            if let Err(fault) = budget {
                show(queue, &format!("{fault}; its jobs wait"), views);
            }
        }
    }
}
