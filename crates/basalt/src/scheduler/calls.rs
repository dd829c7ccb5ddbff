//! Sends the plugins' calls to extenders and sources of metrics.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use basalt_api::{Call, Outcome, Ticket, Time};
use basalt_outside::Outside;
use serde_json::Value;
use tokio::runtime::Handle;

use super::handle::{EngineHandle, Input};

const FRESH_FOR: Duration = Duration::from_secs(30);
const KEPT_FOR: Duration = Duration::from_secs(120);

pub(super) struct Caller {
    pub(super) outside: Outside,
    pub(super) runtime: Handle,
    pub(super) engine: EngineHandle,
    /// Counts the engines, whose tickets repeat. A reply to an earlier one is dropped.
    pub(super) term: u64,
}

impl Caller {
    pub(super) fn send(&self, calls: Vec<Call>) {
        for call in calls {
            let (outside, engine, term) = (self.outside.clone(), self.engine.clone(), self.term);
            self.runtime.spawn(async move { engine.send(Input::Reply { term, outcome: outside.answer(call).await }) });
        }
    }
}

/// Replies for shadow mode. Each rehearsal asks the same questions again, and cannot wait for the answers.
#[derive(Default)]
pub(super) struct ReplyCache {
    /// By a digest of the question, which is also the number of its ticket.
    entries: HashMap<u64, Entry>,
    hasher: RandomState,
    unsent: Vec<Call>,
}

#[derive(Default)]
struct Entry {
    reply: Option<Result<Value, String>>,
    asked: Option<Time>,
}

impl ReplyCache {
    /// The last reply to this question. A question that is new, or whose reply is old, is noted for sending.
    pub(super) fn answer(&mut self, call: Call, now: Time) -> Option<Outcome> {
        let Call { ticket, server, path, body, whole_objects, .. } = &call;
        let (ticket, number) = (*ticket, self.hasher.hash_one((server, path, body, whole_objects)));
        let entry = self.entries.entry(number).or_default();
        if entry.asked.is_none_or(|asked| now.since(asked) >= FRESH_FOR) {
            entry.asked = Some(now);
            self.unsent.push(Call { ticket: Ticket { number, ..ticket }, ..call });
        }
        entry.reply.clone().map(|result| Outcome::Replied { ticket, result })
    }

    pub(super) fn take_unsent(&mut self, now: Time) -> Vec<Call> {
        self.entries.retain(|_, entry| entry.asked.is_some_and(|asked| now.since(asked) < KEPT_FOR));
        std::mem::take(&mut self.unsent)
    }

    pub(super) fn store(&mut self, outcome: Outcome) {
        if let Outcome::Replied { ticket, result } = outcome
            && let Some(entry) = self.entries.get_mut(&ticket.number)
        {
            entry.reply = Some(result);
        }
    }
}

#[cfg(test)]
mod tests {
    use basalt_api::Server;

    use super::*;

    #[test]
    fn a_question_is_sent_once_and_answered_from_then_on_while_it_is_refreshed() {
        let ticket = |number| Ticket { issuer: "usage", number };
        let call = |number| Call {
            ticket: ticket(number),
            server: Server::Cluster,
            path: "/load".to_owned(),
            body: None,
            whole_objects: Vec::new(),
            timeout: Duration::from_secs(1),
        };
        let (mut cache, start) = (ReplyCache::default(), Time::EPOCH);
        assert_eq!([cache.answer(call(1), start), cache.answer(call(2), start)], [None, None]);
        let [sent] = &cache.take_unsent(start)[..] else { panic!("not one call") };
        cache.store(Outcome::Replied { ticket: sent.ticket, result: Ok(7.into()) });

        for (now, sent_again) in [(start, 0), (start + FRESH_FOR, 1)] {
            assert_eq!(cache.answer(call(3), now), Some(Outcome::Replied { ticket: ticket(3), result: Ok(7.into()) }));
            assert_eq!(cache.take_unsent(now).len(), sent_again);
        }
    }
}
