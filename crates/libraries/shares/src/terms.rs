//! What an administrator has set for one account.

use basalt_api::{ObjectRef, Text};

use crate::Bounds;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// The object to name in messages.
    pub owner: Option<ObjectRef>,
    /// Why its own pods cannot be placed.
    pub obstacle: Option<Text>,
    /// The most that it may use: a capability, or a max.
    pub limit: Bounds,
    /// Room that no other account may use, even while it is idle.
    pub kept: Bounds,
    /// What it gets back from anybody who is above their own promise.
    pub promise: Bounds,
    /// The part of `promise` that shrinks in step with its siblings' if they do not all fit, and then comes first.
    pub firm: Bounds,
    /// The most that its non-preemptible pods may use. Up to it, its other pods leave them room under `limit`.
    pub non_preemptible_limit: Bounds,
    /// The most that its pods which cannot be evicted may use.
    pub unevictable_limit: Bounds,
}

/// How a plugin speaks of its accounts.
#[derive(Debug)]
pub struct Words {
    pub plugin: &'static str,
    /// The kind of its objects, for the wake-up counter.
    pub event: &'static str,
    /// These complete "would pass its …".
    pub limit: &'static str,
    pub kept: &'static str,
    /// These complete "N pods …".
    pub within_promise: &'static str,
    pub within_share: &'static str,
}
