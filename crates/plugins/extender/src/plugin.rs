//! Sends the questions, within a session if the extender wants one, and files the replies.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use basalt_api::{Call, PolicyError, Sample, Server, Ticket, Time};
use basalt_model::{Change, JobId, Model, NodeId, State, TaskId};
use basalt_session::{CycleHooks, EventHandler, Outbox, OutcomeHandler, Plugin, Report, Setup};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use crate::NAME;
use crate::answers::Answer;
use crate::dialogue::{Dialogue, Question, Subject};
use crate::payload::Payload;
use crate::settings::{Hook, Settings};

/// Opening a session sends the whole cluster, so one serves the questions of this long.
const SESSION: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Extender {
    pub(crate) settings: Settings,
    dialogue: RefCell<Dialogue>,
    session: Session,
    /// By the ticket's number.
    in_flight: FxHashMap<u64, Question>,
    last_ticket: u64,
    failures: u64,
    /// The pods that were placed in this cycle, perhaps only for a moment.
    placed: FxHashSet<TaskId>,
    /// The nodes that pods hold while they wait. The extender has agreed, and is not asked again.
    pub(crate) promised: FxHashMap<TaskId, NodeId>,
    /// The jobs of whose admission the extender has been told, and those of which it may have to be.
    announced: FxHashSet<JobId>,
    unannounced: Vec<JobId>,
    /// Counts the probes.
    pub(crate) probes: Cell<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Session {
    Closed,
    Opening { ticket: Ticket },
    Open { until: Time },
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(Extender {
        settings: Settings::read(setup.arguments)?,
        dialogue: RefCell::default(),
        session: Session::Closed,
        in_flight: FxHashMap::default(),
        last_ticket: 0,
        failures: 0,
        placed: FxHashSet::default(),
        promised: FxHashMap::default(),
        announced: FxHashSet::default(),
        unannounced: Vec::new(),
        probes: Cell::new(0),
    }))
}

basalt_session::plugin!(Extender);

impl Extender {
    /// `None` if the answer is not here yet. The failure of an ignorable extender is consent.
    pub(crate) fn ask(&self, question: Question, payload: impl FnOnce() -> Payload) -> Option<Rc<Answer>> {
        let answer = self.dialogue.borrow_mut().answer(question, payload)?;
        let is_ignored = self.settings.is_ignorable && matches!(*answer, Answer::Failure(_));
        Some(if is_ignored { Rc::new(Answer::Consent) } else { answer })
    }

    /// `None` if the hook has no verb.
    fn call(&mut self, hook: Hook, payload: impl FnOnce() -> Payload, now: Time, out: &mut Outbox) -> Option<Ticket> {
        let path = self.settings.paths.get(&hook)?.clone();
        let (ticket, Payload { body, whole_objects }) = (Ticket::after(NAME, self.last_ticket, now), payload());
        self.last_ticket = ticket.number;
        let (server, timeout) = (Server::Other(self.settings.endpoint.clone()), self.settings.timeout);
        out.call(Call { ticket, server, path, body: Some(body), whole_objects, timeout });
        Some(ticket)
    }

    fn begin_session(&mut self, now: Time, out: &mut Outbox) {
        self.session = Session::Open { until: now + SESSION };
        if self.settings.has(Hook::SessionClose) {
            out.wake_at(now + SESSION);
        }
    }

    fn send_questions(&mut self, model: &Model, out: &mut Outbox) {
        let now = model.now;
        if matches!(self.session, Session::Open { until } if until <= now) && self.in_flight.is_empty() {
            self.call(Hook::SessionClose, || json!({}).into(), now, out);
            self.session = Session::Closed;
        }
        if self.session == Session::Closed && !self.dialogue.get_mut().unsent.is_empty() {
            match self.call(Hook::SessionOpen, || Payload::session(model), now, out) {
                Some(ticket) => self.session = Session::Opening { ticket },
                None => self.begin_session(now, out),
            }
        }
        let has_sessions = self.settings.has(Hook::SessionOpen) || self.settings.has(Hook::SessionClose);
        if matches!(self.session, Session::Open { until } if until > now || !has_sessions) {
            for (question, payload) in std::mem::take(&mut self.dialogue.get_mut().unsent) {
                if let Some(ticket) = self.call(question.hook, || payload, now, out) {
                    self.in_flight.insert(ticket.number, question);
                }
            }
        }
    }

    fn forget(&mut self, subject: Subject) {
        self.dialogue.get_mut().forget(subject);
        self.in_flight.retain(|_, question| question.subject != subject);
    }
}

impl EventHandler for Extender {
    fn observe(&mut self, model: &Model, change: Change<'_>, _: &mut Outbox) {
        match change {
            Change::Placed(task, _) if !model.tasks[task].is_bound() => _ = self.placed.insert(task),
            Change::TaskRemoving(task) => {
                self.placed.remove(&task);
                self.promised.remove(&task);
                self.forget(Subject::Task(task));
            }
            Change::AdmissionChanged(job) if self.settings.has(Hook::JobEnqueued) => self.unannounced.push(job),
            Change::JobRemoving(job) => {
                self.announced.remove(&job);
                self.forget(Subject::Job(job));
            }
            Change::QueueRemoving(queue) => self.forget(Subject::Queue(queue)),
            _ => {}
        }
    }
}

impl CycleHooks for Extender {
    fn close(&mut self, model: &Model, out: &mut Outbox) {
        self.placed.extend(self.promised.drain().map(|(task, _)| task));
        for id in std::mem::take(&mut self.placed) {
            match (model.tasks[id].state, model.tasks[id].assigned) {
                (State::Nominated | State::Planned, Some(node)) => _ = self.promised.insert(id, node),
                (State::Binding | State::Bound, _) => self.forget(Subject::Task(id)),
                _ => {}
            }
        }
        for job in std::mem::take(&mut self.unannounced) {
            if model.jobs.get(job).is_some_and(|job| job.is_admitted()) && self.announced.insert(job) {
                self.call(Hook::JobEnqueued, || Payload::job(model, job), model.now, out);
            }
        }
        self.dialogue.get_mut().keep_time(model.now, out);
        self.send_questions(model, out);
    }
}

impl OutcomeHandler for Extender {
    fn replied(&mut self, model: &Model, ticket: Ticket, result: &Result<Value, String>, out: &mut Outbox) {
        if ticket.issuer != NAME {
            return;
        }
        if self.session == (Session::Opening { ticket }) {
            match Answer::read(Hook::SessionOpen, result) {
                Answer::Failure(error) if !self.settings.is_ignorable => {
                    self.session = Session::Closed;
                    self.dialogue.get_mut().fail_unsent(&error, model.now, out);
                }
                _ => {
                    self.begin_session(model.now, out);
                    self.send_questions(model, out);
                }
            }
        }
        match self.in_flight.remove(&ticket.number) {
            Some(question) => {
                let answer = Answer::read(question.hook, result);
                self.failures += u64::from(matches!(answer, Answer::Failure(_)));
                self.dialogue.get_mut().hear(question, answer, model.now, out);
            }
            None => self.failures += u64::from(result.is_err()),
        }
    }
}

impl Report for Extender {
    fn samples(&self, _: &Model, samples: &mut Vec<Sample>) {
        samples.push(Sample {
            name: "basalt_extender_failed_calls_total",
            help: "Calls to the extender that failed, or whose reply could not be read.",
            labels: Vec::new(),
            value: self.failures as f64,
        });
    }
}
