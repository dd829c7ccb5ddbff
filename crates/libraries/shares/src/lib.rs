//! The accounts that queues and quotas both keep.
//!
//! A [`Ledger`] is a tree of accounts. A plugin gives each its [`Terms`], and says which pods belong to it. Two rules
//! then hold for queues and quotas alike:
//!
//! - Only a limit refuses a pod: the account's own, or room that is promised to another. A share never does.
//! - Reclaim moves room only to an account of better [`Standing`], so it never moves back.

mod admission;
mod books;
mod bounds;
mod class;
mod cycle;
mod jobs;
mod ledger;
mod limits;
mod reclaim;
mod standing;
mod surplus;
mod terms;
mod unused;
mod warnings;
mod watch;

pub use admission::{Reclaim, applicant_class, is_left_to_nodes};
pub use books::*;
pub use bounds::{Bounds, counted, is_counted, is_device, part};
pub use class::*;
pub use jobs::Place;
pub use ledger::{Account, At, Ledger, TOP};
pub use reclaim::{Ancestors, Contest};
pub use standing::{Share, Shares, Standing};
pub use terms::{Terms, Words};
pub use warnings::Warnings;
pub use watch::Watches;
