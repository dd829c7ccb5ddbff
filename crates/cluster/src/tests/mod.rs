//! The client against scripted servers, on a paused clock.

mod evictions;
mod feed;
mod lease;
mod pacing;
mod proxy;
mod server;
mod writes;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use basalt_api::{Bind, Decision, Kind, Lane, ObjectRef, Outcome, Time, Wait, WaitReason};

use crate::{Api, DecisionWriter, Fence, Reporter};

async fn pass(seconds: f64) {
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
}

fn pod(name: &str) -> ObjectRef {
    ObjectRef { uid: format!("uid-{name}").into(), ..ObjectRef::named(Kind::Pod, "ns", name) }
}

fn bind(name: &str) -> Decision {
    let (node, job, queue) = ("node".into(), name.into(), "queue".into());
    Decision::from(Bind {
        pod: pod(name),
        node,
        job,
        queue,
        quota: Default::default(),
        pod_created: Time::EPOCH,
        job_created: Time::EPOCH,
        annotations: Default::default(),
    })
}

fn wait(name: &str, message: &str, lane: Lane) -> Decision {
    Decision::from(Wait { pod: pod(name), reason: WaitReason::Unschedulable, message: message.to_owned(), lane })
}

/// A writer, and what it has answered.
struct Desk {
    writer: DecisionWriter,
    outcomes: Arc<Mutex<Vec<Outcome>>>,
}

impl Desk {
    fn new(api: &Api) -> Self {
        Self::fenced(api, Fence::always_open())
    }

    fn fenced(api: &Api, fence: Fence) -> Self {
        let outcomes = Arc::<Mutex<Vec<_>>>::default();
        let (reporter, answers) =
            (Reporter { scheduler_name: "basalt".into(), instance: "a".into() }, outcomes.clone());
        Self {
            writer: DecisionWriter::start(api, fence, reporter, move |it| answers.lock().unwrap().push(it)),
            outcomes,
        }
    }

    fn submit(&self, decisions: impl IntoIterator<Item = Decision>) {
        self.writer.inbox()(decisions.into_iter().collect());
    }

    fn outcomes(&self) -> Vec<Outcome> {
        self.outcomes.lock().unwrap().clone()
    }
}
