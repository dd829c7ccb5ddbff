//! Maintenance windows: only pods that are sure to end before one start on its node.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{Kind, Notice, ObjectRef, Text, Time};
use basalt_model::{Model, Node, NodeId, Task, fingerprint};
use basalt_session::{Outbox, Probe, Probes, Reason, Role, Verdict};

use crate::NAME;

/// The node annotation: `START/END` in RFC 3339, or several of those with commas between them.
pub const MAINTENANCE: &str = "basalt.sh/maintenance";

#[derive(Clone)]
pub(crate) struct Window {
    pub(crate) start: Time,
    pub(crate) end: Time,
    /// It completes "node(s) had …".
    pub(crate) text: Text,
}

impl Window {
    /// An unreadable window may be at any time.
    fn unreadable() -> Self {
        Self {
            start: Time::from_millis(i64::MIN),
            end: Time::MAX,
            text: format!("an unreadable {MAINTENANCE} annotation").into(),
        }
    }

    pub(crate) fn known_end(&self) -> Option<Time> {
        (self.end != Time::MAX).then_some(self.end)
    }
}

fn parse(annotation: &str) -> Result<Vec<Window>, String> {
    let time = |text: &str| text.trim().parse::<Time>().map_err(|error| error.to_string());
    let mut windows = Vec::new();
    for window in annotation.split(',') {
        let (start, end) = window.split_once('/').ok_or("it needs the form START/END")?;
        let (start, end) = (time(start)?, time(end)?);
        if end <= start {
            return Err("its end is not after its start".into());
        }
        windows.push(Window { start, end, text: format!("maintenance from {start} to {end}").into() });
    }
    windows.sort_by_key(|window| window.start);
    Ok(windows)
}

#[derive(Clone, Default)]
pub(crate) struct Maintenance {
    /// The windows that are not over, by their start.
    windows: BTreeMap<NodeId, Vec<Window>>,
    starts: BTreeSet<(Time, NodeId)>,
    ends: BTreeSet<(Time, NodeId)>,
    /// The nodes whose annotation has changed since the last cycle opened.
    outdated: BTreeSet<NodeId>,
}

impl Maintenance {
    pub(crate) fn is_empty(&self) -> bool {
        self.windows.is_empty()
    }

    pub(crate) fn next_on(&self, node: NodeId) -> Option<&Window> {
        self.windows.get(&node)?.first()
    }

    pub(crate) fn outdate(&mut self, node: NodeId) {
        self.outdated.insert(node);
    }

    pub(crate) fn refresh(&mut self, model: &Model, out: &mut Outbox) {
        let was_empty = self.is_empty();
        while let Some(&(_, node)) = self.ends.first().filter(|(end, _)| *end <= model.now) {
            let windows = self.remove(node);
            self.insert(model, node, windows, out);
        }
        for node in std::mem::take(&mut self.outdated) {
            self.remove(node);
            let windows = model.nodes.get(node).map(|node| read(node, out)).unwrap_or_default();
            self.insert(model, node, windows, out);
        }
        // Run times now tell waiting jobs apart.
        if was_empty && !self.is_empty() {
            out.retry_all();
        }
    }

    fn remove(&mut self, node: NodeId) -> Vec<Window> {
        let windows = self.windows.remove(&node).unwrap_or_default();
        for window in &windows {
            self.starts.remove(&(window.start, node));
            self.ends.remove(&(window.end, node));
        }
        windows
    }

    fn insert(&mut self, model: &Model, node: NodeId, mut windows: Vec<Window>, out: &mut Outbox) {
        windows.retain(|window| model.now < window.end);
        for window in &windows {
            self.starts.insert((window.start, node));
            self.ends.insert((window.end, node));
            if let Some(end) = window.known_end() {
                out.wake_at(end);
            }
        }
        if !windows.is_empty() {
            self.windows.insert(node, windows);
        }
        if model.nodes.get(node).is_some() {
            out.refilter(node);
        }
    }

    pub(crate) fn probe<'a>(&'a self, model: &Model, task: &Task, probes: &mut Probes<'a>) {
        if self.is_empty() {
            return;
        }
        let end = model.expected_end(task, model.now).unwrap_or(Time::MAX).max(model.now + Duration::from_millis(1));
        if let Some((last_start, _)) = self.starts.range(..(end, NodeId::from_index(0))).next_back() {
            // A reservation asks about the time at which its job would start, when some windows are over.
            let over = self.ends.iter().take_while(|(end, _)| *end <= model.now).count();
            let key = fingerprint((last_start, over));
            probes.add(OutOfWindows { maintenance: self, start: model.now, end, key });
        }
    }
}

fn read(node: &Node, out: &mut Outbox) -> Vec<Window> {
    let Some(annotation) = node.spec.annotations.get(MAINTENANCE) else { return Vec::new() };
    parse(annotation).unwrap_or_else(|error| {
        let message = format!("{MAINTENANCE} is {annotation:?}: {error}; the node gets no pods until that is mended");
        out.notice(Notice::warning(ObjectRef::named(Kind::Node, "", node.name.clone()), "InvalidAnnotation", message));
        vec![Window::unreadable()]
    })
}

struct OutOfWindows<'a> {
    maintenance: &'a Maintenance,
    /// The pod's run.
    start: Time,
    end: Time,
    /// Equal for runs that meet the same windows.
    key: u64,
}

impl Probe for OutOfWindows<'_> {
    fn key(&self) -> u64 {
        self.key
    }

    fn role(&self) -> Role {
        Role::Shared
    }

    fn check(&self, node: &Node) -> Verdict {
        let mut windows = self.maintenance.windows.get(&node.id).into_iter().flatten();
        match windows.find(|window| window.start < self.end && self.start < window.end) {
            Some(window) => Verdict::Never(Reason::naming(NAME, "node(s) had {}", window.text.clone())),
            None => Verdict::Fits,
        }
    }
}
