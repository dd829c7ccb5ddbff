//! Which waiting writes to one object can be dropped or sent as one.

use std::collections::VecDeque;

use basalt_api::{Lane, Operation, Write};
use serde_json::Value;

use super::event::FAILED_SCHEDULING;
use super::pending::{PendingWrite, Work};

/// How many different messages are kept for one object and reason.
const MOST_NOTICES: usize = 8;

/// Adds `task` to those that wait for the same object.
pub(super) fn append(waiting: &mut VecDeque<PendingWrite>, mut task: PendingWrite) {
    waiting.retain(|earlier| !supersedes(&task.work, &earlier.work));
    match &task.work {
        Work::Report(_) if waiting.iter().any(|earlier| supersedes(&earlier.work, &task.work)) => return,
        Work::Notice { .. } if waiting.len() >= MOST_NOTICES => drop(waiting.pop_front()),
        _ => {}
    }
    while let Some(earlier) = waiting.pop_back_if(|earlier| absorb(&mut task.work, &mut earlier.work)) {
        task.class = task.class.min(earlier.class);
        task.failures = earlier.failures;
    }
    waiting.push_back(task);
}

/// Whether `later` makes `earlier` pointless.
fn supersedes(later: &Work, earlier: &Work) -> bool {
    let same = later.object() == earlier.object();
    match (later, earlier) {
        (Work::Bind { .. }, Work::Report(_)) | (Work::Evict(_), Work::Mark { .. }) => same,
        (Work::Write(later), Work::Write(earlier)) => {
            same && earlier.ticket.is_none() && later.operation == Operation::Delete
        }
        _ => false,
    }
}

/// Makes `later` do the work of `earlier` too, if it can.
fn absorb(later: &mut Work, earlier: &mut Work) -> bool {
    if later.object() != earlier.object() {
        return false;
    }
    match (later, earlier) {
        (Work::Report(later), Work::Report(earlier)) => {
            match (&mut later.wait, earlier.wait.take()) {
                (Some(later), Some(earlier)) => later.lane = later.lane.min(earlier.lane),
                (later @ None, earlier) => *later = earlier,
                (Some(_), None) => {}
            }
            later.nomination = later.nomination.take().or(earlier.nomination.take());
            true
        }
        (Work::Notice { notice: later, .. }, Work::Notice { notice: earlier, .. }) => {
            later.lane == Lane::Rewording || later.reason == FAILED_SCHEDULING || later.message == earlier.message
        }
        (Work::Write(later), Work::Write(earlier)) => absorb_write(later, earlier),
        _ => false,
    }
}

fn absorb_write(later: &mut Write, earlier: &mut Write) -> bool {
    if later.ticket.is_some() || earlier.ticket.is_some() {
        return false;
    }
    match (&mut later.operation, &mut earlier.operation) {
        (Operation::Create(_), Operation::Create(_)) => true,
        (Operation::Patch(later), Operation::Patch(earlier))
        | (Operation::PatchStatus(later), Operation::PatchStatus(earlier)) => {
            let same = |precondition| later["metadata"][precondition] == earlier["metadata"][precondition];
            let mergeable = same("uid") && same("resourceVersion") && composes(earlier, later);
            if mergeable {
                compose(earlier.take(), later);
            }
            mergeable
        }
        _ => false,
    }
}

/// One merge patch cannot both remove an object and fill it anew.
fn composes(earlier: &Value, later: &Value) -> bool {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            later.iter().all(|(key, later)| earlier.get(key).is_none_or(|earlier| composes(earlier, later)))
        }
        (_, later) => !later.is_object(),
    }
}

fn compose(earlier: Value, later: &mut Value) {
    let (Value::Object(earlier), Value::Object(later)) = (earlier, later) else { return };
    for (key, earlier) in earlier {
        match later.get_mut(&key) {
            Some(later) => compose(earlier, later),
            None => drop(later.insert(key, earlier)),
        }
    }
}
