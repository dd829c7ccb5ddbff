//! What waits to be written. Each object has a line of tasks, of which at most one is on its way.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use basalt_api::{Kind, ObjectRef, Text};
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::event::FAILED_SCHEDULING;
use super::merge::append;
use super::pending::{Class, PendingWrite, Work};

/// Other writes are bounded by the number of objects. Events outlive theirs, so they need a limit.
const MOST_EVENT_LINES: usize = 200_000;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    kind: Kind,
    namespace: Text,
    name: Text,
    /// Events are objects of their own, so those of each reason have their own line.
    reason: Option<&'static str>,
}

impl Key {
    fn new(object: &ObjectRef, reason: Option<&'static str>) -> Self {
        Self { kind: object.kind, namespace: object.namespace.clone(), name: object.name.clone(), reason }
    }
}

/// Since when a line is ready, or when it will be, and a number that keeps equal times in order.
type Place = (Instant, u64);

struct ObjectQueue {
    tasks: VecDeque<PendingWrite>,
    /// `None` while one of its tasks is on its way.
    queued: Option<(Class, Place)>,
}

#[derive(Default)]
pub(super) struct Backlog {
    lines: FxHashMap<Arc<Key>, ObjectQueue>,
    queues: [BTreeMap<Place, Arc<Key>>; 5],
    serial: u64,
    event_lines: usize,
}

impl Backlog {
    /// False if the task is an event for which there is no room.
    pub(super) fn push(&mut self, task: PendingWrite, now: Instant) -> bool {
        let reason = if let Work::Notice { notice, .. } = &task.work { Some(notice.reason) } else { None };
        let key = Key::new(task.work.object(), reason);
        if let Work::Bind { bind, .. } = &task.work {
            self.cancel(&Key::new(&bind.pod, Some(FAILED_SCHEDULING)));
        }
        let Some((key, _)) = self.lines.get_key_value(&key) else { return self.open(Arc::new(key), task, now) };
        let key = key.clone();
        let Some(line) = self.lines.get_mut(&key) else { return false };
        let (class, is_bind) = (task.class, matches!(task.work, Work::Bind { .. }));
        append(&mut line.tasks, task);
        // A line keeps its place, and its rest after a failure, unless it has become more urgent.
        if let Some((queued, place)) = line.queued.filter(|&(queued, _)| class < queued || is_bind) {
            self.queues[queued as usize].remove(&place);
            self.enqueue(key, now);
        }
        true
    }

    /// Since when the first line of `class` is ready. In the future if it is delayed, or rests after a failure.
    pub(super) fn first(&self, class: Class) -> Option<Instant> {
        self.queues[class as usize].first_key_value().map(|(&(since, _), _)| since)
    }

    /// The next task of the first line. The line gives no other until [`Self::finish`].
    pub(super) fn start(&mut self, class: Class) -> Option<(Arc<Key>, PendingWrite)> {
        let (_, key) = self.queues[class as usize].pop_first()?;
        let line = self.lines.get_mut(&key)?;
        line.queued = None;
        Some((key, line.tasks.pop_front()?))
    }

    /// Frees a line. A task that is to be tried `again`, from some time on, goes before those that came meanwhile.
    pub(super) fn finish(&mut self, key: Arc<Key>, again: Option<(PendingWrite, Instant)>, now: Instant) {
        let mut ready = now;
        if let (Some((task, rested)), Some(line)) = (again, self.lines.get_mut(&key)) {
            let class = task.class;
            let later = std::mem::replace(&mut line.tasks, VecDeque::from([task]));
            if !later.iter().any(|task| task.class < class || matches!(task.work, Work::Bind { .. })) {
                ready = rested;
            }
            for task in later {
                append(&mut line.tasks, task);
            }
        }
        self.enqueue(key, ready);
    }

    /// Drops what a line would say about a pod's waiting, now that the pod is bound.
    pub(super) fn forget_reports(&mut self, key: &Key, pod: &ObjectRef) {
        if let Some(line) = self.lines.get_mut(key) {
            line.tasks.retain(|task| !matches!(&task.work, Work::Report(report) if report.pod == *pod));
        }
    }

    /// Whether a bind waits in the line.
    pub(super) fn awaits_bind(&self, key: &Key) -> bool {
        self.lines.get(key).is_some_and(|line| line.tasks.iter().any(|task| matches!(task.work, Work::Bind { .. })))
    }

    /// Whether a pressing task waits, in its queue or behind another write to its object.
    pub(super) fn holds_pressing(&self) -> bool {
        self.first(Class::Urgent).or(self.first(Class::Eviction)).is_some()
            || self.lines.values().flat_map(|line| &line.tasks).any(|task| task.class.is_pressing())
    }

    fn open(&mut self, key: Arc<Key>, task: PendingWrite, now: Instant) -> bool {
        if key.reason.is_some() {
            if self.event_lines >= MOST_EVENT_LINES {
                return false;
            }
            self.event_lines += 1;
        }
        let ready = now + task.delay();
        self.lines.insert(key.clone(), ObjectQueue { tasks: VecDeque::from([task]), queued: None });
        self.enqueue(key, ready);
        true
    }

    fn cancel(&mut self, key: &Key) {
        let Some(line) = self.lines.get_mut(key) else { return };
        line.tasks.clear();
        if let Some((class, place)) = line.queued {
            self.queues[class as usize].remove(&place);
            self.close(key);
        }
    }

    /// Puts a line in the queue of its most urgent task, or closes it if it has none.
    fn enqueue(&mut self, key: Arc<Key>, ready: Instant) {
        let Some(line) = self.lines.get_mut(&key) else { return };
        let Some(class) = line.tasks.iter().map(|task| task.class).min() else { return self.close(&key) };
        self.serial += 1;
        line.queued = Some((class, (ready, self.serial)));
        self.queues[class as usize].insert((ready, self.serial), key);
    }

    fn close(&mut self, key: &Key) {
        self.lines.remove(key);
        self.event_lines -= usize::from(key.reason.is_some());
        if self.lines.is_empty() {
            self.lines.shrink_to(1024);
        }
    }
}
