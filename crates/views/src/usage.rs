//! Resource-time that queues have used, and may spend.

use basalt_api::{Text, Time};
use serde::Serialize;

/// One resource of a queue's budget. Seconds are those of a whole unit, such as a core or a GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BudgetView {
    pub queue: Text,
    pub resource: Text,
    /// Such as `month`. Empty if the budget is never renewed.
    pub period: Text,
    pub limit_seconds: f64,
    pub used_seconds: f64,
    pub renews: Option<Time>,
}

impl BudgetView {
    pub fn left_seconds(&self) -> f64 {
        (self.limit_seconds - self.used_seconds).max(0.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct UsageReport {
    /// The period that the items cover.
    pub from: Time,
    pub to: Time,
    pub items: Vec<UsageView>,
    /// Each for its own period.
    pub budgets: Vec<BudgetView>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct UsageView {
    pub queue: Text,
    /// Empty for the queue's small namespaces, where they have been rolled up.
    pub namespace: Text,
    pub resource: Text,
    /// Of a core, a GPU or a byte.
    pub seconds: f64,
}
