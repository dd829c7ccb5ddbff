//! Looser limits among those that an administrator writes on a Queue as annotations.

use std::time::Duration;

use basalt_api::{Kind, ObjectRef, format_duration};
use basalt_engine::Obstacle;
use basalt_fairshare::keys::{BUDGET, MAX_RUNNING_JOBS, MAX_RUNTIME, MIN_RUNTIME, NAMESPACES};
use basalt_fairshare::parse_budget;
use basalt_model::Queue;
use basalt_queues::PROTECTED_WITHIN_SHARE;

use super::remedy::{Case, Remedy, Step};
use crate::change::Change;

/// Parents can form a loop.
const DEEPEST_TREE: usize = 32;
/// Of how many queues the `min-runtime` is questioned.
const MOST_PROTECTED_QUEUES: usize = 3;
const SECONDS_IN_AN_HOUR: f64 = 3600.0;

/// An annotation that a queue has.
struct Setting<'a> {
    queue: &'a Queue,
    key: &'static str,
    value: &'a str,
}

impl<'a> Setting<'a> {
    fn of(queue: &'a Queue, key: &'static str) -> Option<Self> {
        Some(Self { queue, key, value: queue.object.as_ref()?.metadata.annotations.get(key)? })
    }

    fn target(&self) -> ObjectRef {
        ObjectRef::named(Kind::Queue, "", self.queue.name.clone())
    }

    fn title(&self) -> String {
        format!("the {} of queue {}", self.key, self.queue.name)
    }

    fn removal(&self) -> Remedy {
        Remedy::single(format!("remove {}", self.title()), vec![Change::annotate(&self.target(), self.key, None)])
    }
}

pub(super) fn loosen(case: &Case) -> Vec<Remedy> {
    let parent =
        |queue: &&Queue| Some(&case.model.queues[case.model.queue_named(&queue.object.as_ref()?.spec.parent)?]);
    let own = case.job.spec.queue.map(|queue| &case.model.queues[queue]);
    let path: Vec<&Queue> = std::iter::successors(own, parent).take(DEEPEST_TREE).collect();
    let mut remedies: Vec<Remedy> =
        path.iter().filter_map(|queue| Setting::of(queue, PROTECTED_WITHIN_SHARE)).map(|it| it.removal()).collect();
    if let Obstacle::Refused(reason) = &case.explanation.obstacle {
        let refusal = reason.to_string();
        for queue in path.iter().filter(|queue| refusal.contains(queue.name.as_str())) {
            let named = |key| Setting::of(queue, key).filter(|_| refusal.contains(key));
            remedies.extend(named(NAMESPACES).map(|setting| let_in(case, &setting)));
            remedies.extend(named(MAX_RUNNING_JOBS).map(|setting| more_jobs(case, &setting)));
            // It keeps a job from starting only if it cannot be read.
            remedies.extend(named(MAX_RUNTIME).map(|setting| setting.removal()));
            remedies.extend(named(BUDGET).map(|setting| more_budget(case, &setting)));
        }
    }
    if case.explanation.protections.iter().any(|(_, why)| why.contains("min-runtime")) {
        let protected = case.model.queues.values().filter_map(|queue| Setting::of(queue, MIN_RUNTIME));
        remedies.extend(protected.take(MOST_PROTECTED_QUEUES).map(|setting| setting.removal()));
    }
    remedies
}

fn let_in(case: &Case, setting: &Setting<'_>) -> Remedy {
    let namespace = &case.job.key.namespace;
    let list = format!("{}, {namespace}", setting.value.trim()).trim_start_matches([',', ' ']).to_owned();
    let change = Change::annotate(&setting.target(), setting.key, Some(list));
    Remedy::single(format!("add {namespace} to {}", setting.title()), vec![change])
}

/// Jobs that are ahead take the new places first.
fn more_jobs(case: &Case, setting: &Setting<'_>) -> Remedy {
    let Ok(most) = setting.value.trim().parse::<u32>() else { return setting.removal() };
    let (target, title) = (setting.target(), setting.title());
    Remedy::dosed(title.clone(), 1, case.model.jobs.len(), move |more| {
        let raised = u64::from(most) + more as u64;
        let change = Change::annotate(&target, MAX_RUNNING_JOBS, Some(raised.to_string()));
        Step::new(format!("raise {title} from {most} to {raised}"), vec![change])
    })
}

/// Gives each resource that is spent a tenth more than has been used, in whole hours.
fn more_budget(case: &Case, setting: &Setting<'_>) -> Remedy {
    let Ok(limits) = parse_budget(setting.value) else { return setting.removal() };
    let budgets = case.cluster.engine().views().budgets;
    let entries = limits.iter().map(|(resource, limit)| {
        let budget = budgets.iter().find(|it| it.queue == setting.queue.name && it.resource == resource.name());
        match budget.filter(|budget| budget.left_seconds() <= 0.0) {
            Some(spent) => format!("{resource}={}h", (spent.used_seconds * 1.1 / SECONDS_IN_AN_HOUR).floor() + 1.0),
            None => match Duration::try_from_secs_f64(*limit).ok().filter(|_| limit % SECONDS_IN_AN_HOUR != 0.0) {
                Some(uneven) => format!("{resource}={}", format_duration(uneven)),
                None => format!("{resource}={}h", limit / SECONDS_IN_AN_HOUR),
            },
        }
    });
    let raised = entries.collect::<Vec<_>>().join(", ");
    let words = format!("raise {} to {raised}", setting.title());
    Remedy {
        key: setting.title(),
        ..Remedy::single(words, vec![Change::annotate(&setting.target(), BUDGET, Some(raised))])
    }
}
