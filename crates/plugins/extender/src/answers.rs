//! Checks the extender's replies, and reads them.

use std::collections::BTreeSet;

use basalt_api::{Text, wire};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::settings::Hook;

/// Of a message from the extender, which ends up in pods' conditions.
const MOST_CHARACTERS: usize = 200;
/// Keeps a sum of scores exact enough to compare.
const LARGEST_SCORE: f64 = 1e6;
const CURABLE: i64 = 2;

#[derive(Debug)]
pub(crate) enum Answer {
    /// The node passes, the queue has room, or there is no objection.
    Consent,
    /// The job is admitted, whatever later tiers say.
    Permit,
    /// With the extender's message, if it gave one.
    Refusal(Text),
    /// Evicting other pods could change it.
    CurableRefusal(Text),
    /// By node.
    Scores(FxHashMap<Text, f64>),
    /// The UIDs of those that may be evicted.
    Victims(BTreeSet<Text>),
    Failure(Text),
}

wire! {
    struct PredicateReply {
        status: String,
        code: i64,
    }

    struct Vote {
        status: i64,
        victims: Vec<Victim>,
    }

    struct Victim {
        #[serde(rename = "UID")]
        uid: Text,
    }

    struct QueueReply {
        overused: bool,
    }
}

impl Answer {
    pub(crate) fn read(hook: Hook, result: &Result<Value, String>) -> Self {
        let answer = result.as_ref().map_err(String::clone).and_then(|reply| Self::of_reply(hook, reply));
        answer.unwrap_or_else(|error| Self::Failure(shorten(&error)))
    }

    fn of_reply(hook: Hook, reply: &Value) -> Result<Self, String> {
        Ok(match hook {
            Hook::SessionOpen | Hook::SessionClose | Hook::JobEnqueued => Self::Consent,
            Hook::Predicate => match decode(reply)? {
                PredicateReply { status, .. } if status.is_empty() => Self::Consent,
                PredicateReply { status, code: CURABLE } => Self::CurableRefusal(shorten(&status)),
                PredicateReply { status, .. } => Self::Refusal(shorten(&status)),
            },
            Hook::Prioritize => match reply["errorMessage"].as_str().filter(|error| !error.is_empty()) {
                Some(error) => return Err(error.to_owned()),
                None => {
                    let scores: FxHashMap<Text, f64> = decode(&reply["nodeScore"])?;
                    Self::Scores(
                        scores.into_iter().map(|(node, it)| (node, it.clamp(-LARGEST_SCORE, LARGEST_SCORE))).collect(),
                    )
                }
            },
            Hook::Preemptable | Hook::Reclaimable => match decode(reply)? {
                Vote { status: 0, .. } => Self::Consent,
                Vote { victims, .. } => Self::Victims(victims.into_iter().map(|victim| victim.uid).collect()),
            },
            Hook::JobEnqueueable => match decode::<Vote>(reply)?.status {
                ..0 => Self::Refusal(Text::default()),
                0 => Self::Consent,
                1.. => Self::Permit,
            },
            Hook::QueueOverused if decode::<QueueReply>(reply)?.overused => Self::Refusal(Text::default()),
            Hook::QueueOverused => Self::Consent,
        })
    }
}

fn decode<T: DeserializeOwned>(reply: &Value) -> Result<T, String> {
    // serde would take a list for a struct's fields in order.
    if !reply.is_object() {
        return Err("the reply is not the JSON object that is expected".into());
    }
    T::deserialize(reply).map_err(|error| format!("the reply cannot be read: {error}"))
}

fn shorten(message: &str) -> Text {
    message.chars().map(|each| if each.is_control() { ' ' } else { each }).take(MOST_CHARACTERS).collect()
}
