//! Who has used what: counted as pods come and go, rolled up, stored, and read back.

mod history;
mod ledger;
mod meter;
mod query;
mod spending;
mod stored;

pub(crate) use ledger::{AccountKey, Holding, Ledger};
pub use query::{Usage, UsageRow, budgets, daily, usage};
pub(crate) use spending::Spending;
