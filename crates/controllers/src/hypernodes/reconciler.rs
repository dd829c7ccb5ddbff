//! Brings the HyperNodes in line with the plan. Each gets one write at a time, and no other until the watch has shown
//! it, so that no write rests on a stale view.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{Decision, Kind, Lane, Notice, ObjectRef, Operation, Text, Ticket, Time, Write, WriteError};

use super::record::{Record, Wanted, next_write};

const ISSUER: &str = "hypernodes";
/// A watch that lists anew may skip a write that was undone meanwhile.
const WATCH_PATIENCE: Duration = Duration::from_secs(120);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub(super) struct Reconciler {
    /// The scheduler's name.
    owner: Text,
    seen: BTreeMap<Text, Record>,
    wanted: BTreeMap<Text, Wanted>,
    /// Names at which the two may differ.
    dirty: BTreeSet<Text>,
    busy: BTreeMap<Text, Busy>,
    /// The names that are `Busy::Until`.
    timers: BTreeSet<(Time, Text)>,
    sent: BTreeMap<u64, Sent>,
    answers: Vec<(Sent, Result<(), WriteError>)>,
    last_ticket: u64,
    /// Failures in a row.
    failures: BTreeMap<Text, u32>,
    /// The HTTP statuses that were warned of since all writes last worked.
    warned: BTreeSet<u16>,
    /// Set while the CRD seems to be missing. One write at a time then finds out whether it still is.
    outage: Option<Outage>,
}

#[derive(Clone, Copy)]
enum Busy {
    /// `changed` is whether the watch has shown a new version since.
    Unanswered { changed: bool },
    /// Waits for the watch, or backs off. A new version ends both.
    Until(Time),
}

#[derive(Clone)]
struct Sent {
    target: ObjectRef,
    creates: bool,
}

#[derive(Clone, Copy)]
struct Outage {
    attempts: u32,
    retry: Time,
}

impl Reconciler {
    pub(super) fn new(owner: Text) -> Self {
        Self { owner, ..Self::default() }
    }

    pub(super) fn seen(&self) -> &BTreeMap<Text, Record> {
        &self.seen
    }

    pub(super) fn wants(&self, name: &str) -> bool {
        self.wanted.contains_key(name)
    }

    /// Whether a HyperNode is yet to appear, and no write has failed.
    pub(super) fn is_creating(&self) -> bool {
        self.failures.is_empty() && self.busy.keys().any(|name| !self.seen.contains_key(name))
    }

    pub(super) fn want(&mut self, name: Text, wanted: Option<Wanted>) {
        if self.wanted.get(&name) == wanted.as_ref() {
            return;
        }
        match wanted {
            Some(wanted) => self.wanted.insert(name.clone(), wanted),
            None => self.wanted.remove(&name),
        };
        self.dirty.insert(name);
    }

    pub(super) fn observe(&mut self, name: &Text, record: Option<Record>) {
        if self.seen.get(name) == record.as_ref() {
            return;
        }
        match record {
            Some(record) => {
                self.outage = None;
                self.seen.insert(name.clone(), record)
            }
            None => self.seen.remove(name),
        };
        match self.busy.get_mut(name) {
            Some(Busy::Unanswered { changed }) => *changed = true,
            _ => self.release(name),
        }
    }

    pub(super) fn answer(&mut self, ticket: Ticket, result: &Result<Text, WriteError>) {
        if ticket.issuer == ISSUER
            && let Some(sent) = self.sent.remove(&ticket.number)
        {
            self.answers.push((sent, result.clone().map(drop)));
        }
    }

    pub(super) fn write(&mut self, now: Time, decisions: &mut Vec<Decision>) {
        for (sent, result) in std::mem::take(&mut self.answers) {
            self.settle(sent, result, now, decisions);
        }
        while let Some((_, name)) = self.timers.first().filter(|(time, _)| *time <= now).cloned() {
            self.release(&name);
        }
        while self.may_send_at(now).is_some_and(|time| time <= now)
            && let Some(name) = self.dirty.pop_first()
        {
            if !self.busy.contains_key(&name) {
                self.send(name, decisions);
            }
        }
    }

    /// `last` is the time of the last call to `write`.
    pub(super) fn next_wake(&self, last: Time) -> Option<Time> {
        let answers = (!self.answers.is_empty()).then_some(last);
        let dirty = self.may_send_at(last).filter(|_| !self.dirty.is_empty());
        answers.into_iter().chain(dirty).chain(self.timers.first().map(|(time, _)| *time)).min()
    }

    fn may_send_at(&self, now: Time) -> Option<Time> {
        match self.outage {
            None => Some(now),
            Some(outage) => self.sent.is_empty().then_some(outage.retry),
        }
    }

    fn release(&mut self, name: &Text) {
        if let Some(Busy::Until(time)) = self.busy.remove(name) {
            self.timers.remove(&(time, name.clone()));
        }
        // A name that is gone must not stay listed, as a replica that does not lead never empties the list.
        if self.wants(name) || self.seen.get(name).is_some_and(|record| !record.is_foreign()) {
            self.dirty.insert(name.clone());
        } else {
            self.dirty.remove(name);
            self.recovered(name);
        }
    }

    fn send(&mut self, name: Text, decisions: &mut Vec<Decision>) {
        let seen = self.seen.get(&name);
        let Some(operation) = next_write(&name, self.wanted.get(&name), seen, &self.owner) else {
            return self.recovered(&name);
        };
        let uid = seen.map(|record| record.uid.clone()).unwrap_or_default();
        let target = ObjectRef { uid, ..ObjectRef::named(Kind::HyperNode, "", name.clone()) };
        self.last_ticket += 1;
        let creates = matches!(operation, Operation::Create(_));
        self.sent.insert(self.last_ticket, Sent { target: target.clone(), creates });
        self.busy.insert(name, Busy::Unanswered { changed: false });
        let ticket = Some(Ticket { issuer: ISSUER, number: self.last_ticket });
        decisions.push(Decision::from(Write { target, operation, lane: Lane::Status, ticket }));
    }

    fn settle(&mut self, sent: Sent, result: Result<(), WriteError>, now: Time, decisions: &mut Vec<Decision>) {
        let name = sent.target.name.clone();
        let pause = match result {
            Ok(()) => {
                self.outage = None;
                self.recovered(&name);
                WATCH_PATIENCE
            }
            Err(error) => self.failed(sent, &error, now, decisions),
        };
        if matches!(self.busy.get(&name), Some(Busy::Unanswered { changed: true })) {
            self.release(&name);
        } else {
            self.timers.insert((now + pause, name.clone()));
            self.busy.insert(name, Busy::Until(now + pause));
        }
    }

    /// Returns how long to leave the HyperNode alone.
    fn failed(&mut self, sent: Sent, error: &WriteError, now: Time, decisions: &mut Vec<Decision>) -> Duration {
        let lacks_crd = sent.creates && error.status == Some(404);
        let failures = self.failures.entry(sent.target.name.clone()).or_default();
        *failures = failures.saturating_add(1);
        let pause = if lacks_crd { Duration::ZERO } else { backoff(*failures) };
        if lacks_crd && self.outage.is_none_or(|outage| outage.retry <= now) {
            let attempts = self.outage.map_or(1, |outage| outage.attempts.saturating_add(1));
            self.outage = Some(Outage { attempts, retry: now + backoff(attempts) });
        }
        // The other failures are races and overload, which pass.
        let lasting = error.status.filter(|status| lacks_crd || matches!(status, 400..=403 | 405 | 413 | 422));
        if lasting.is_some_and(|status| self.warned.insert(status)) {
            let message = if lacks_crd {
                "Nodes ask for HyperNodes, but the CRD hypernodes.topology.volcano.sh is not installed.".to_owned()
            } else {
                format!("The HyperNode could not be written: {}", error.message)
            };
            decisions.push(Decision::from(Notice::warning(sent.target, "HyperNodeNotWritten", message)));
        }
        pause
    }

    fn recovered(&mut self, name: &str) {
        if self.failures.remove(name).is_some() && self.failures.is_empty() {
            self.warned.clear();
        }
    }
}

fn backoff(failures: u32) -> Duration {
    FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1))).min(LONGEST_BACKOFF)
}
