//! `cdp`: a running pod is not evicted until its cooldown is over.

use std::cell::Cell;
use std::time::Duration;

use basalt_api::{PolicyError, Time};
use basalt_model::{Model, Task, TaskId};
use basalt_session::{CycleHooks, EvictionRequest, Outbox, Plugin, Setup, VictimPolicy, Vote};

#[derive(Clone, Default)]
struct Cooldown {
    /// When the first of this cycle's vetoes runs out.
    first_end: Cell<Option<Time>>,
}

pub(crate) fn build(_: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::<Cooldown>::default())
}

fn end_of_cooldown(task: &Task) -> Option<Time> {
    let start = task.scheduled.or(task.started).filter(|_| task.running)?;
    Some(start + task.template.cooldown?)
}

fn is_unreadable(task: &Task) -> bool {
    task.is_bound() && task.template.cooldown == Some(Duration::MAX)
}

basalt_session::plugin!(Cooldown);

impl CycleHooks for Cooldown {
    fn close(&mut self, _: &Model, out: &mut Outbox) {
        if let Some(end) = self.first_end.take() {
            out.wake_at(end);
        }
    }
}

impl VictimPolicy for Cooldown {
    fn protected_until(&self, model: &Model, victim: TaskId) -> Option<Time> {
        let task = &model.tasks[victim];
        end_of_cooldown(task).filter(|end| *end > model.now && !is_unreadable(task))
    }

    fn vote(&self, model: &Model, _: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        if victims.iter().any(|victim| is_unreadable(&model.tasks[*victim])) {
            return Vote::Veto("have a cooldown-time that cannot be read");
        }
        let last_end = victims.iter().filter_map(|victim| end_of_cooldown(&model.tasks[*victim])).max();
        let Some(end) = last_end.filter(|end| *end > model.now) else { return Vote::Abstain };
        self.first_end.set(Some(self.first_end.get().map_or(end, |first| first.min(end))));
        Vote::Veto("are in their cooldown time")
    }
}
