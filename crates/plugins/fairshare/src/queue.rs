//! A queue's annotations, and the queues above it.

use basalt_api::Notice;
use basalt_model::{Model, Queue};
use basalt_session::Outbox;
use basalt_views::Views;

const ROOT: &str = "root";
/// No tree is deeper, so a longer chain of parents is a cycle.
const MOST_LEVELS: usize = 34;

/// The queue's name and those above it, up to the root. Each comes once, even if the parents form a cycle.
pub(crate) fn lineage<'a>(model: &'a Model, name: &'a str) -> Vec<&'a str> {
    let mut names = vec![name];
    while let Some(parent) = names.last().and_then(|name| parent(&model.queues[model.queue_named(name)?]))
        && !names.contains(&parent)
        && names.len() < MOST_LEVELS
    {
        names.push(parent);
    }
    if !names.contains(&ROOT) {
        names.push(ROOT);
    }
    names
}

/// `None` below the root.
pub(crate) fn parent(queue: &Queue) -> Option<&str> {
    Some(queue.object.as_ref()?.spec.parent.as_str()).filter(|name| !["", ROOT].contains(name))
}

/// `None` if the queue lacks the annotation. An error names the queue and the key.
pub(crate) fn setting<T>(
    queue: &Queue,
    key: &str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Option<Result<T, String>> {
    let text = queue.object.as_ref()?.metadata.annotations.get(key)?;
    Some(parse(text.trim()).map_err(|error| format!("{key} of queue {:?} cannot be read: {error}", queue.name)))
}

pub(crate) fn warn(queue: &Queue, fault: &str, out: &mut Outbox) {
    out.notice(Notice::warning(queue.reference(), "InvalidAnnotation", fault));
}

pub(crate) fn show(queue: &str, fault: &str, views: &mut Views) {
    if let Some(view) = views.queues.iter_mut().find(|view| view.name == queue) {
        view.faults.push(fault.to_owned());
    }
}
