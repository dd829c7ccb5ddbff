//! Questions that need an engine of their own, and the limits on them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::http::StatusCode;
use basalt_api::Text;
use basalt_explain::{Answer, Comparison, Error, Proposal, Sandbox, Situation, Subject, explain, what_if};
use basalt_views::JobView;
use rustc_hash::FxHashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::refusal::Refusal;

pub(crate) const MOST_REQUEST_BYTES: usize = 1 << 20;
/// Of explanations, and again of what-ifs.
pub(crate) const MOST_AT_ONCE: usize = 2;
/// Then a trial answers with what it has. One that is still in a single step after twice as long is given up.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(20);
const MOST_REMEMBERED: usize = 256;

pub(crate) type Explained = Arc<Result<Answer, Refusal>>;

pub(crate) struct Trials {
    explanation_slots: Arc<Semaphore>,
    what_if_slots: Arc<Semaphore>,
    /// By namespace and group.
    remembered: Mutex<FxHashMap<(Text, Text), Remembered>>,
}

struct Remembered {
    /// `None` until the first is done.
    answer: Option<Explained>,
    /// What the latest trial was started on.
    situation: Weak<Situation>,
    /// No new trial starts before then.
    rests_until: Instant,
}

impl Default for Trials {
    fn default() -> Self {
        let slots = || Arc::new(Semaphore::new(MOST_AT_ONCE));
        Self { explanation_slots: slots(), what_if_slots: slots(), remembered: Mutex::default() }
    }
}

impl Trials {
    pub(crate) async fn what_if(&self, situation: &Arc<Situation>, proposal: Proposal) -> Result<Comparison, Refusal> {
        run(slot(&self.what_if_slots)?, situation.clone(), move |sandbox| what_if(sandbox, &proposal)).await
    }

    pub(crate) async fn explain(&self, situation: &Arc<Situation>, job: &JobView) -> Result<Answer, Refusal> {
        explain_job(slot(&self.explanation_slots)?, situation.clone(), job.namespace.clone(), job.group.clone()).await
    }

    /// The last answer about the job, without waiting. If that is out of date, a new one is worked out for next time.
    pub(crate) fn last_explanation(self: &Arc<Self>, situation: &Arc<Situation>, job: &JobView) -> Option<Explained> {
        let (key, began) = ((job.namespace.clone(), job.group.clone()), Instant::now());
        let mut remembered = self.remembered();
        let known = remembered.get(&key);
        let answer = known.and_then(|known| known.answer.clone());
        let is_due = known.is_none_or(|it| it.situation.as_ptr() != Arc::as_ptr(situation) && it.rests_until <= began);
        if is_due && let Ok(slot) = slot(&self.explanation_slots) {
            if remembered.len() >= MOST_REMEMBERED {
                remembered.retain(|_, other| other.rests_until > began);
            }
            let (started_on, rests_until) = (Arc::downgrade(situation), began + TIME_LIMIT * 2);
            remembered.insert(key.clone(), Remembered { answer: answer.clone(), situation: started_on, rests_until });
            let (trials, situation) = (self.clone(), situation.clone());
            tokio::spawn(async move {
                let answer = explain_job(slot, situation, key.0.clone(), key.1.clone()).await;
                if let Some(entry) = trials.remembered().get_mut(&key) {
                    (entry.answer, entry.rests_until) = (Some(Arc::new(answer)), Instant::now() + began.elapsed() * 2);
                }
            });
        }
        answer
    }

    fn remembered(&self) -> MutexGuard<'_, FxHashMap<(Text, Text), Remembered>> {
        self.remembered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn slot(slots: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Refusal> {
    let message = || format!("{MOST_AT_ONCE} trials are running already, which is the limit; try again in a moment");
    slots.clone().try_acquire_owned().map_err(|_| Refusal::new(StatusCode::TOO_MANY_REQUESTS, message()))
}

async fn explain_job(
    slot: OwnedSemaphorePermit,
    situation: Arc<Situation>,
    namespace: Text,
    group: Text,
) -> Result<Answer, Refusal> {
    run(slot, situation, move |sandbox| explain(sandbox, &namespace, &Subject::Group(group))).await
}

/// The slot is held until the work ends, even if nobody waits for it any more.
async fn run<T: Send + 'static>(
    slot: OwnedSemaphorePermit,
    situation: Arc<Situation>,
    ask: impl FnOnce(&Sandbox<'_>) -> Result<T, Error> + Send + 'static,
) -> Result<T, Refusal> {
    let work = tokio::task::spawn_blocking(move || {
        let _slot = slot;
        ask(&Sandbox::new(&situation)?.within(TIME_LIMIT))
    });
    match tokio::time::timeout(TIME_LIMIT * 2, work).await {
        Ok(Ok(outcome)) => Ok(outcome?),
        Ok(Err(_)) => {
            Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the trial failed; this is a fault in basalt"))
        }
        Err(_) => {
            let message =
                format!("the trial passed its limit of {} seconds; try a smaller change", TIME_LIMIT.as_secs() * 2);
            Err(Refusal::new(StatusCode::GATEWAY_TIMEOUT, message))
        }
    }
}

pub(crate) fn request_body(body: Result<Bytes, BytesRejection>) -> Result<Bytes, Refusal> {
    body.map_err(|rejection| match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            Refusal::new(status, format!("the request is larger than the limit of {} MiB", MOST_REQUEST_BYTES >> 20))
        }
        status => Refusal::new(status, rejection.body_text()),
    })
}

#[cfg(test)]
mod tests {
    use basalt_api::Time;

    use super::*;

    #[tokio::test]
    async fn a_what_if_is_refused_while_the_slots_are_taken() {
        let (trials, situation) = (Trials::default(), Arc::new(Situation::new(Vec::new(), Time::EPOCH)));
        let proposal = || Proposal { policy: Some("{actions: allocate, tiers: []}".to_owned()), ..Proposal::default() };
        let mut taken: Vec<_> = (0..MOST_AT_ONCE).map(|_| slot(&trials.what_if_slots).unwrap()).collect();
        assert_eq!(trials.what_if(&situation, proposal()).await.unwrap_err().status, StatusCode::TOO_MANY_REQUESTS);

        taken.pop();
        for _ in 0..2 {
            trials.what_if(&situation, proposal()).await.unwrap();
        }
    }
}
