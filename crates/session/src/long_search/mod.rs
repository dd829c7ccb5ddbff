//! A search for victims that outgrows its cycle starts again on a copy of the session, and runs there a slice at a time.
//!
//! The live session goes on placing pods meanwhile. The plan is then checked against what has changed, and if it no
//! longer holds, the job's next search runs on the live session to its end.

mod finding;

use basalt_api::{EvictionCause, Time};
use basalt_model::{JobId, TaskId};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use self::finding::{Finding, Snapshot};
use crate::eviction::plan;
use crate::holds::Holds;
use crate::options::Options;
use crate::placement::{Sharing, Turn, Turns};
use crate::session::Session;
use crate::victims::{Pace, Protections, Rules, Search};

/// A device selector may nest deeply. Only the pages that are used take memory.
const STACK_SIZE: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct LongSearches {
    current: Option<LongSearch>,
    /// The last job whose search events have overtaken.
    overtaken: Option<JobId>,
}

struct LongSearch {
    job: JobId,
    cause: Option<EvictionCause>,
    /// Whom the job may evict.
    rules: Rules,
    start: Snapshot,
    run: Coroutine<(), (), (Answer, usize)>,
}

enum Answer {
    Found(Finding),
    /// With the times at which plugins' vetoes run out.
    Nothing(Sharing, Protections, Vec<Time>),
    /// A plugin would have to ask the outside, which only the live session can.
    Unknown,
}

pub(crate) struct Ending {
    pub(crate) job: JobId,
    pub(crate) steps: usize,
    pub(crate) outcome: Outcome,
}

pub(crate) enum Outcome {
    /// The job has a hold.
    Won,
    Failed(Sharing, Protections),
    Overtaken,
}

impl LongSearches {
    pub(crate) fn job(&self) -> Option<JobId> {
        self.current.as_ref().map(|search| search.job)
    }

    /// For a search of the job on the live session.
    pub(crate) fn pace_for(&mut self, session: &Session, job: JobId, options: &Options) -> Pace<'static> {
        match self.overtaken.take_if(|overtaken| *overtaken == job) {
            Some(_) => Pace::Unbroken,
            None => Pace::Until(session.model.node_clock().saturating_add(options.search_slice)),
        }
    }

    /// The leaving pods must be lifted, as for any search.
    pub(crate) fn begin(
        &mut self,
        session: &Session,
        options: &Options,
        job: JobId,
        causes: &[EvictionCause],
        rules: Rules,
    ) {
        let Ok(stack) = DefaultStack::new(STACK_SIZE) else {
            self.overtaken = Some(job);
            return;
        };
        let (mut copy, options, cause, causes) =
            (Box::new(session.fork()), options.clone(), causes.first().copied(), causes.to_vec());
        let run = Coroutine::with_stack(stack, move |yielder: &Yielder<(), ()>, ()| {
            let pause = || yielder.suspend(());
            let answer = search(&mut copy, job, &options, &causes, &pause);
            // Freeing the copy gets a slice of its own.
            pause();
            (answer, copy.steps)
        });
        self.current = Some(LongSearch { job, cause, rules, start: Snapshot::of(&session.model), run });
    }

    /// Runs one slice of the search, if one is under way for this cause.
    pub(crate) fn resume(&mut self, session: &mut Session, holds: &mut Holds, cause: EvictionCause) -> Option<Ending> {
        let search = self.current.as_mut().filter(|search| search.cause == Some(cause))?;
        let job = search.job;
        if search.start.has_moved(&session.model, job) {
            self.current = None;
            return Some(Ending { job, steps: 0, outcome: Outcome::Overtaken });
        }
        let CoroutineResult::Return((answer, steps)) = search.run.resume(()) else { return None };
        let search = self.current.take()?;
        let outcome = match answer {
            Answer::Found(finding) => {
                holds.end(session, |session, hold| search.may_call_off(session, &hold.tasks));
                if finding.adopt(session, holds, &search.start) { Outcome::Won } else { Outcome::Overtaken }
            }
            Answer::Nothing(sharing, protections, timers) => {
                session.framework.out.timers.extend(timers);
                Outcome::Failed(sharing, protections)
            }
            Answer::Unknown => Outcome::Overtaken,
        };
        if matches!(outcome, Outcome::Overtaken) {
            self.overtaken = Some(job);
        }
        Some(Ending { job, steps, outcome })
    }

    /// Whether the plan for these tasks must wait for the search's end.
    pub(crate) fn holds_back(&self, session: &Session, tasks: &[TaskId]) -> bool {
        self.current.as_ref().is_some_and(|search| search.may_call_off(session, tasks))
    }

    pub(crate) fn job_changed(&mut self, job: JobId) {
        if self.current.take_if(|search| search.job == job).is_some() {
            self.overtaken = Some(job);
        }
    }
}

impl LongSearch {
    /// A job that was there when the search began must not bind only to be evicted. One that comes later is not held up.
    fn may_call_off(&self, session: &Session, tasks: &[TaskId]) -> bool {
        let Some((id, task)) = tasks.first().and_then(|id| Some((*id, session.model.tasks.get(*id)?))) else {
            return false;
        };
        task.job.is_some_and(|job| self.start.has_job(job))
            && !task.is_bound()
            && !session.evicted_for.contains(&id)
            && self.rules.unit(session, id).is_ok()
    }
}

fn search(copy: &mut Session, job: JobId, options: &Options, causes: &[EvictionCause], pause: &dyn Fn()) -> Answer {
    let (mut turns, mut search) = (Turns::of(job), Search::new(Rules::Nobody));
    search.pace = Pace::sliced(copy, options.search_slice, pause);
    let turn = turns.next(copy, &mut |copy, claimant| plan(copy, claimant, options, &mut search, causes));
    if let Turn::Taken(claimant, victims) = turn {
        return Answer::Found(Finding::new(&copy.model, claimant, victims));
    }
    // Plugins set their timers and make their calls when a cycle closes.
    copy.put_back_leaving();
    copy.framework.close_cycle(&copy.model, &mut |_| {});
    if copy.framework.out.calls.is_empty() {
        Answer::Nothing(
            turns.sharing(),
            search.candidates.protections,
            copy.framework.out.timers.iter().copied().collect(),
        )
    } else {
        Answer::Unknown
    }
}
