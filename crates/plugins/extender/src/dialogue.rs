//! The questions that are open, and the answers that are still good.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use basalt_api::{Text, Time};
use basalt_model::{JobId, NodeId, QueueId, TaskId};
use basalt_session::{Outbox, QueueingHint};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::answers::Answer;
use crate::payload::Payload;
use crate::settings::Hook;

/// One pod is asked about so many nodes at a time.
const MOST_QUESTIONS: usize = 16;
/// More pods than this would only outdate each other's answers, as they all want the best node.
const MOST_SUBJECTS: usize = 16;
/// Counted from a subject's last answer, and at most ten times as long from its first.
const ANSWERS_LAST: Duration = Duration::from_secs(30);
/// For a queue's answer, for a failure, and for an outage.
const SHORT_WHILE: Duration = Duration::from_secs(5);
/// After so many failures in a row the extender is taken to be down, and is left alone for a while.
const OUTAGE_AFTER: u32 = 16;

/// Whom a question is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Subject {
    Task(TaskId),
    Job(JobId),
    Queue(QueueId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Question {
    pub(crate) subject: Subject,
    pub(crate) hook: Hook,
    /// The node, and a fingerprint of what is on it.
    pub(crate) node: Option<(NodeId, u64)>,
}

#[derive(Clone, Default)]
pub(crate) struct Dialogue {
    files: FxHashMap<Subject, File>,
    /// The subjects with open questions.
    asking: FxHashSet<Subject>,
    pub(crate) unsent: Vec<(Question, Payload)>,
    /// Those who could not ask, in the order of their coming.
    turned_away: VecDeque<Subject>,
    is_turned_away: FxHashSet<Subject>,
    expiries: BTreeSet<(Time, Subject)>,
    failures_in_a_row: u32,
    /// When it ends, and the last failure.
    outage: Option<(Time, Rc<Answer>)>,
}

#[derive(Clone, Default)]
struct File {
    /// `None` while the question is open.
    answers: FxHashMap<Question, Option<Rc<Answer>>>,
    open: usize,
    /// When the first answer came, and when all expire.
    life: Option<(Time, Time)>,
    has_failure: bool,
}

impl Subject {
    pub(crate) fn hint(self) -> QueueingHint {
        QueueingHint::new("Extender", self)
    }
}

impl Question {
    pub(crate) fn about(subject: Subject, hook: Hook) -> Self {
        Self { subject, hook, node: None }
    }
}

impl Dialogue {
    /// If there is no answer yet, the subject's hint is raised once it is worth looking again.
    pub(crate) fn answer(&mut self, question: Question, payload: impl FnOnce() -> Payload) -> Option<Rc<Answer>> {
        let subject = question.subject;
        if let Some(known) = self.files.get(&subject).and_then(|file| file.answers.get(&question)) {
            return known.clone();
        }
        if self.outage.is_some() || self.asking.len() >= MOST_SUBJECTS && !self.asking.contains(&subject) {
            if self.is_turned_away.insert(subject) {
                self.turned_away.push_back(subject);
            }
            return self.outage.as_ref().map(|(_, failure)| failure.clone());
        }
        let file = self.files.entry(subject).or_default();
        if file.open < MOST_QUESTIONS {
            file.open += 1;
            file.answers.insert(question, None);
            self.asking.insert(subject);
            self.unsent.push((question, payload()));
        }
        None
    }

    pub(crate) fn hear(&mut self, question: Question, answer: Answer, now: Time, out: &mut Outbox) {
        let (subject, answer) = (question.subject, Rc::new(answer));
        let has_failed = matches!(*answer, Answer::Failure(_));
        self.failures_in_a_row = if has_failed { self.failures_in_a_row.saturating_add(1) } else { 0 };
        if self.failures_in_a_row >= OUTAGE_AFTER && self.outage.is_none() {
            self.outage = Some((now + SHORT_WHILE, answer.clone()));
            out.wake_at(now + SHORT_WHILE);
            self.call_back(usize::MAX, now, out);
        }
        let Some(file) = self.files.get_mut(&subject) else { return };
        let Some(slot @ None) = file.answers.get_mut(&question) else { return };
        *slot = Some(answer);
        file.open -= 1;
        file.has_failure |= has_failed;
        if file.open > 0 {
            return;
        }
        let lasts = if file.has_failure || matches!(subject, Subject::Queue(_)) { SHORT_WHILE } else { ANSWERS_LAST };
        let (first, earlier) = file.life.unwrap_or((now, now));
        let expiry = (now + lasts).min(first + 10 * ANSWERS_LAST).max(now + SHORT_WHILE);
        file.life = Some((first, expiry));
        self.expiries.remove(&(earlier, subject));
        self.expiries.insert((expiry, subject));
        self.asking.remove(&subject);
        wake(subject, now, out);
    }

    /// Forgets the answers that are too old, and lets those who were turned away ask.
    pub(crate) fn keep_time(&mut self, now: Time, out: &mut Outbox) {
        while let Some((_, subject)) = self.expiries.first().copied().filter(|(expiry, _)| *expiry <= now) {
            self.expiries.pop_first();
            if !self.asking.contains(&subject) {
                self.files.remove(&subject);
                wake(subject, now, out);
            }
        }
        if let Some((expiry, _)) = self.expiries.first() {
            out.wake_at(*expiry);
        }
        self.outage.take_if(|(until, _)| *until <= now);
        if self.outage.is_none() {
            self.call_back(MOST_SUBJECTS.saturating_sub(self.asking.len()), now, out);
        }
    }

    fn call_back(&mut self, most: usize, now: Time, out: &mut Outbox) {
        for subject in self.turned_away.drain(..most.min(self.turned_away.len())) {
            self.is_turned_away.remove(&subject);
            wake(subject, now, out);
        }
    }

    /// Its id may soon name another.
    pub(crate) fn forget(&mut self, subject: Subject) {
        let Some(file) = self.files.remove(&subject) else { return };
        if let Some((_, expiry)) = file.life {
            self.expiries.remove(&(expiry, subject));
        }
        if self.asking.remove(&subject) {
            self.unsent.retain(|(question, _)| question.subject != subject);
        }
    }

    /// Fails the questions that have not been sent.
    pub(crate) fn fail_unsent(&mut self, error: &Text, now: Time, out: &mut Outbox) {
        for (question, _) in std::mem::take(&mut self.unsent) {
            self.hear(question, Answer::Failure(error.clone()), now, out);
        }
    }
}

fn wake(subject: Subject, now: Time, out: &mut Outbox) {
    out.raise(subject.hint());
    // A job that found no victims sleeps on no hint.
    out.wake_at(now);
}
