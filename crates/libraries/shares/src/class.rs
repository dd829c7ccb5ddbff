//! Whether a pod would give back the room that it borrows.

use std::time::Duration;

use basalt_api::{IntOrString, Kind, LabelSelector, Object};
use basalt_model::{Model, Task};

/// Koordinator's pod label.
const PREEMPTIBLE_LABEL: &str = "quota.scheduling.koordinator.sh/preemptible";
/// A pod with a longer cooldown would keep a lender waiting too long.
const LONGEST_COOLDOWN_TO_BORROW: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Evictable,
    /// It, or its group, is marked as not preemptable, or it has a long cooldown or a budget that allows no eviction.
    Marked,
    /// It has Koordinator's label, which also holds it to its quota's `min`.
    NonPreemptible,
}

pub const ANY_CLASS: &[Class] = &[Class::Evictable, Class::Marked, Class::NonPreemptible];
pub const UNEVICTABLE: &[Class] = &[Class::Marked, Class::NonPreemptible];
pub const PREEMPTIBLE: &[Class] = &[Class::Evictable, Class::Marked];
pub const NON_PREEMPTIBLE: &[Class] = &[Class::NonPreemptible];

impl Class {
    pub(crate) fn of(model: &Model, task: &Task) -> Self {
        let mut budgets = model.objects.in_namespace(Kind::PodDisruptionBudget, task.namespace());
        let is_marked = !task.template.preemptable
            || task.job.is_some_and(|job| !model.jobs[job].spec.preemptable)
            || task.template.cooldown.is_some_and(|cooldown| cooldown > LONGEST_COOLDOWN_TO_BORROW)
            || budgets.any(|budget| forbidden_by(budget).is_some_and(|selector| selector.matches(task.labels())));
        match task.labels().get(PREEMPTIBLE_LABEL) {
            Some("false") => Self::NonPreemptible,
            _ if is_marked => Self::Marked,
            _ => Self::Evictable,
        }
    }

    /// The namespace whose pods may be of another class after this change of an object.
    pub fn changed_in<'a>(old: Option<&'a Object>, new: Option<&'a Object>) -> Option<&'a str> {
        let object = new.or(old).filter(|_| old.and_then(forbidden_by) != new.and_then(forbidden_by))?;
        Some(&object.metadata().namespace)
    }
}

/// The pods that a disruption budget protects however many of them there are.
fn forbidden_by(object: &Object) -> Option<&LabelSelector> {
    let Object::PodDisruptionBudget(budget) = object else { return None };
    let is_percent =
        |bound: &Option<IntOrString>, percent| matches!(bound, Some(IntOrString::String(text)) if text == percent);
    let allows_none = budget.spec.max_unavailable == Some(IntOrString::Int(0))
        || is_percent(&budget.spec.max_unavailable, "0%")
        || is_percent(&budget.spec.min_available, "100%");
    budget.spec.selector.as_ref().filter(|_| allows_none)
}
