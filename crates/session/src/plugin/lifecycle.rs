//! Phases that keep a plugin's own state: events, the start and end of a cycle, outcomes, storage and reports.

use std::time::Duration;

use basalt_api::{EvictionCause, Right, Sample, Text, Ticket, Watch, WriteError};
use basalt_model::{Change, JobId, Model, TaskId};
use basalt_views::Views;
use serde_json::Value;

use crate::Outbox;

pub trait EventHandler {
    /// Hears of every change: from events, and from each step of a plan and its undoing. A new plugin first hears of
    /// all that exists. `Placed` and `Unplaced` are hot, must mirror each other exactly, and must write nothing.
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox);
}

#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait CycleHooks {
    /// Runs before each cycle's actions, with no plan under way: the place to recompute what is derived and to raise
    /// hints. It may run more than once a cycle, and must cost next to nothing if nothing changed.
    fn open(&mut self, model: &Model, out: &mut Outbox) {}

    /// Runs once after each cycle's actions: the place to write status, on change only.
    fn close(&mut self, model: &Model, out: &mut Outbox) {}
}

/// Hears of what is final. Every handler hears every outcome, and picks its own by the ticket's issuer.
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait OutcomeHandler {
    /// The task's eviction has been decided, and it is now leaving. The API server may still refuse.
    fn evicted(&mut self, model: &Model, task: TaskId, cause: EvictionCause, out: &mut Outbox) {}

    /// The answer to a write with a ticket.
    fn written(&mut self, model: &Model, ticket: Ticket, result: &Result<Text, WriteError>, out: &mut Outbox) {}

    /// The reply to [`Outbox::call`]. To wake the jobs that got [`crate::Verdict::NotYet`], raise their hint.
    fn replied(&mut self, model: &Model, ticket: Ticket, result: &Result<Value, String>, out: &mut Outbox) {}
}

/// Needs what its arguments name, beyond what its registration declares. It is asked once, when the policy is loaded.
pub trait ConfiguredNeeds {
    /// The objects arrive as [`Change::Object`].
    fn watches(&self) -> Vec<Watch> {
        Vec::new()
    }

    fn rights(&self) -> Vec<Right> {
        Vec::new()
    }
}

/// Keeps state across restarts, as a section of the engine's store that bears the plugin's name.
pub trait Remember {
    /// Rises when there is something new to store. While it stands still, nothing is written.
    fn revision(&self) -> u64;

    /// Runs between cycles. The section must stay under 256 KiB as JSON, and carry a version of its own.
    fn save(&self, model: &Model) -> Value;

    /// Runs at most once, before the plugin's first cycle, if the store has its section. After an error the stored
    /// section is kept as it is, and reported.
    fn restore(&mut self, model: &Model, saved: &Value, out: &mut Outbox) -> Result<(), String>;

    /// Its section may exist but cannot be read, so what it remembers may be too little. With `None`, that is over.
    fn doubt(&mut self, _problem: Option<&str>, _out: &mut Outbox) {}

    /// What the plugin's arguments say about the store as a whole.
    fn store_options(&self) -> StoreOptions {
        StoreOptions::default()
    }
}

/// `None` leaves the choice to other plugins, and then to the defaults.
#[derive(Clone, Debug, Default)]
pub struct StoreOptions {
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    pub flush_interval: Option<Duration>,
    /// Keeps this plugin's section out of the store.
    pub is_volatile: bool,
}

/// Runs between cycles, whenever somebody looks, and changes nothing.
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait Report {
    fn samples(&self, model: &Model, samples: &mut Vec<Sample>) {}

    /// Plugins fill the views in the policy's order.
    fn view(&self, model: &Model, views: &mut Views) {}

    /// For the `quota` label of metrics.
    fn quota_of(&self, model: &Model, job: JobId) -> Option<Text> {
        None
    }
}
