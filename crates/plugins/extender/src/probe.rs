//! The hooks that choose a pod's node.

use std::cell::Cell;
use std::rc::Rc;

use basalt_affinity::node_rules::selects;
use basalt_model::{Model, Node, TaskId, fingerprint};
use basalt_session::{Horizon, PreFilter, Probe, Probes, QueueingHint, Reason, Role, Scoring, Verdict};

use crate::NAME;
use crate::answers::Answer;
use crate::dialogue::{Question, Subject};
use crate::payload::Payload;
use crate::plugin::Extender;
use crate::settings::Hook;

/// Each goes with all of its pods.
const MOST_NODES_TO_SCORE: usize = 500;

impl PreFilter for Extender {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, horizon: Horizon, probes: &mut Probes<'a>) -> Verdict {
        if !self.settings.manages(&model.tasks[task]) {
            return Verdict::Fits;
        }
        // Answers come and go, so nothing that is cached for a probe may serve the next.
        let key = self.probes.replace(self.probes.get() + 1);
        if self.settings.has(Hook::Prioritize) && !self.promised.contains_key(&task) {
            let question = Question::about(Subject::Task(task), Hook::Prioritize);
            match self.ask(question, || Payload::prioritize(model, task, &nodes_to_score(model, task))) {
                Some(answer) if matches!(*answer, Answer::Scores(_) | Answer::Consent) => {
                    probes.add(Preference { key, answer })
                }
                other => return Verdict::NotYet(question.obstacle(other.as_deref())),
            }
        }
        if self.settings.has(Hook::Predicate) {
            probes.add(Predicate { extender: self, model, task, horizon, key, awaits_a_better_node: Cell::new(false) });
        }
        Verdict::Fits
    }
}

fn nodes_to_score(model: &Model, task: TaskId) -> Vec<&Node> {
    let shape = model.tasks[task].shape();
    let could_take = |node: &&Node| {
        node.spec.is_usable()
            && shape.request.fits_in(&node.spec.allocatable)
            && selects(&shape.node_selector, shape.node_affinity.required.as_ref(), node)
    };
    // The answer is kept for a while, so nodes that are full now come after the others.
    let mut nodes: Vec<&Node> = model.nodes.values().filter(could_take).collect();
    nodes.sort_by_key(|node| !shape.request.fits_in(&node.free));
    nodes.truncate(MOST_NODES_TO_SCORE);
    nodes
}

struct Preference {
    key: u64,
    answer: Rc<Answer>,
}

impl Probe for Preference {
    fn key(&self) -> u64 {
        self.key
    }

    fn role(&self) -> Role {
        Role::Scores
    }

    fn scoring(&self) -> Scoring {
        Scoring::Steady
    }

    fn score(&self, node: &Node) -> f64 {
        match &*self.answer {
            Answer::Scores(scores) => scores.get(&node.name).copied().unwrap_or(0.0),
            _ => 0.0,
        }
    }
}

struct Predicate<'a> {
    extender: &'a Extender,
    model: &'a Model,
    task: TaskId,
    horizon: Horizon,
    key: u64,
    /// Nodes are checked from the best down. Once one has no answer, the pod does not settle for a worse one.
    awaits_a_better_node: Cell<bool>,
}

impl Probe for Predicate<'_> {
    fn key(&self) -> u64 {
        self.key
    }

    fn role(&self) -> Role {
        Role::Local
    }

    fn check(&self, node: &Node) -> Verdict {
        let (model, unanswered) =
            (self.model, || Verdict::NotYet(Reason::fixed(NAME, "node(s) awaited the extender's answer")));
        if self.extender.promised.get(&self.task) == Some(&node.id) {
            return Verdict::Fits;
        }
        if !model.tasks[self.task].request().fits_in(&node.free) {
            return unanswered();
        }
        // The extender may count the pods that it manages, so its answer holds only while they are the same.
        let managed = || node.tasks.iter().copied().filter(|task| self.extender.settings.manages(&model.tasks[*task]));
        let state = managed().map(|task| fingerprint(&model.tasks[task].uid)).fold(node.spec_stamp, u64::wrapping_add);
        let question =
            Question { subject: Subject::Task(self.task), hook: Hook::Predicate, node: Some((node.id, state)) };
        let refused = |message: &str| Reason::naming(NAME, "node(s) were refused by the extender: {}", message);
        match self.extender.ask(question, || Payload::predicate(model, self.task, node)).as_deref() {
            Some(Answer::Refusal(message)) => Verdict::Never(refused(message)),
            Some(Answer::CurableRefusal(message)) => {
                Verdict::full(refused(message), self.horizon, || managed().collect())
            }
            Some(Answer::Failure(error)) => {
                Verdict::NotYet(Reason::naming(NAME, "node(s) got no answer from the extender: {}", error.clone()))
            }
            Some(_) if !self.awaits_a_better_node.get() => Verdict::Fits,
            Some(_) => unanswered(),
            None => {
                self.awaits_a_better_node.set(true);
                unanswered()
            }
        }
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.push(Subject::Task(self.task).hint());
    }
}
