//! From failed pods and unready nodes to closures and records.

use std::collections::BTreeSet;

use basalt_api::{Kind, Notice, ObjectRef, Text, format_duration};
use basalt_model::{Model, Node, NodeSpec, Task, TaskId, fingerprint};
use basalt_session::Outbox;

use crate::evidence::{Evidence, Finding};
use crate::failure::Failure;
use crate::records::Records;
use crate::settings::Settings;

#[derive(Clone)]
enum Ending {
    Failed(Failure),
    /// On the node of that name.
    Succeeded(Text),
}

/// Events come between cycles, when the time is not known. So they are weighed when the next cycle opens.
#[derive(Clone, Default)]
pub(crate) struct Faults {
    pub(crate) evidence: Evidence,
    pub(crate) records: Records,
    pub(crate) closures: u64,
    /// By task index, the pod that this scheduler last bound. A pod that names its own node says nothing about it.
    bound: Vec<u64>,
    endings: Vec<Ending>,
    /// The nodes that were ready, and are not.
    down: BTreeSet<Text>,
    /// Those that have gone down or come back.
    stirred: BTreeSet<Text>,
}

fn identity(task: &Task) -> u64 {
    fingerprint((&task.uid, &task.name))
}

impl Faults {
    pub(crate) fn note_bind(&mut self, model: &Model, task: TaskId) {
        if self.bound.len() <= task.index() {
            self.bound.resize(model.tasks.span(), 0);
        }
        self.bound[task.index()] = identity(&model.tasks[task]);
    }

    pub(crate) fn note_ending(&mut self, model: &Model, id: TaskId, failure: Option<&str>) {
        let task = &model.tasks[id];
        let Some(node) = task.node().filter(|_| self.bound.get(id.index()) == Some(&identity(task))) else { return };
        let name = &model.nodes[node].name;
        match failure {
            Some(reason) => self.endings.extend(Failure::of(model, task, reason).map(Ending::Failed)),
            None if self.evidence.has_failures(name) || !self.endings.is_empty() => {
                self.endings.push(Ending::Succeeded(name.clone()));
            }
            None => {}
        }
    }

    pub(crate) fn note_readiness(&mut self, node: &Node, before: &NodeSpec) {
        let has_changed = match (before.exists && before.ready, node.spec.exists, node.spec.ready) {
            (true, true, false) => self.down.insert(node.name.clone()),
            (false, true, true) => self.down.remove(&node.name),
            (_, false, _) => {
                self.down.remove(&node.name);
                false
            }
            _ => false,
        };
        if has_changed {
            self.stirred.insert(node.name.clone());
        }
    }

    pub(crate) fn weigh(&mut self, model: &Model, settings: &Settings, out: &mut Outbox) {
        self.records.expire(model, out);
        self.evidence.prune(model.now, settings.window);
        for node in std::mem::take(&mut self.stirred) {
            self.records
                .change(model, &node, out, |record| record.remembered_until = Some(model.now + settings.memory));
        }
        // All of them first, so that a job which has failed everywhere is known to have.
        let mut accused: Vec<(Text, Text)> = Vec::new();
        for ending in std::mem::take(&mut self.endings) {
            match ending {
                Ending::Failed(failure) if failure.is_early(model.now) && !self.records.is_closed(&failure.node) => {
                    accused.push((failure.node.clone(), failure.reason.clone()));
                    self.evidence.add(failure, model.now);
                }
                Ending::Failed(_) => {}
                Ending::Succeeded(node) => self.evidence.note_success(&node),
            }
        }
        accused.sort();
        accused.dedup_by(|a, b| a.0 == b.0);
        for (node, reason) in accused {
            if let Some(node) = model.node_named(&node) {
                self.judge(model, &model.nodes[node], &reason, settings, out);
            }
        }
    }

    fn judge(&mut self, model: &Model, node: &Node, reason: &str, settings: &Settings, out: &mut Outbox) {
        let reason = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
        let is_on_trial = self.records.get(&node.name).is_some_and(|record| record.on_trial_until.is_some());
        match self.evidence.weigh(model, node, settings) {
            Finding::Faulty { failures, jobs } => {
                self.close(model, node, &format!("{failures} pods of {jobs} jobs failed here{reason}"), settings, out);
            }
            _ if is_on_trial && self.evidence.blames(&node.name) => {
                self.close(model, node, &format!("a pod failed here again{reason}"), settings, out);
            }
            Finding::SuspectedBy(namespace) => self.records.change(model, &node.name, out, |record| {
                record.suspected_by.insert(namespace, model.now + settings.window);
            }),
            Finding::Sound => {}
        }
    }

    fn close(&mut self, model: &Model, node: &Node, why: &str, settings: &Settings, out: &mut Outbox) {
        let nodes = model.nodes.values().filter(|node| node.spec.is_ours()).count();
        let record = self.records.get(&node.name).cloned().unwrap_or_default();
        let object = ObjectRef::named(Kind::Node, "", node.name.clone());
        if self.records.closed >= settings.most_closed(nodes) {
            if record.shunned_until.is_none() {
                let message = format!("{why}; no more nodes may be closed, so this one is only used last");
                out.notice(Notice::warning(object, "FailingPods", message));
            }
            return self.records.change(model, &node.name, out, |record| {
                record.shunned_until = Some(model.now + settings.window);
                record.remembered_until = Some(model.now + settings.memory);
            });
        }
        let pause = settings.pause(record.closures);
        let message = format!("{why}; the node gets no pods for {}", format_duration(pause));
        out.notice(Notice::warning(object, "FailingPods", message));
        self.closures += 1;
        self.evidence.clear(&node.name);
        self.records.change(model, &node.name, out, |record| {
            let reopens = model.now + pause;
            record.closures = record.closures.saturating_add(1);
            (record.closed_until, record.shunned_until) = (Some(reopens), None);
            record.on_trial_until = Some(reopens + settings.window);
            record.remembered_until = Some(reopens + settings.memory);
        });
    }
}
