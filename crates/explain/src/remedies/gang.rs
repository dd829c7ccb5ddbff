//! Asking for less.

use std::collections::BTreeSet;

use basalt_api::{Kind, Object, ObjectRef};
use basalt_cache::keys;
use basalt_engine::{Cause, Obstacle};
use basalt_terminal::counted;
use serde_json::json;

use super::remedy::{Case, Remedy, Step};
use crate::change::{Change, kind_called};

pub(super) fn ungate(case: &Case) -> Option<Remedy> {
    let gated = case.unbound().filter(|task| task.template.gated);
    let patches: Vec<_> =
        gated.map(|task| Change::patch(&task.reference(), json!({"spec": {"schedulingGates": null}}))).collect();
    (!patches.is_empty())
        .then(|| Remedy::single(format!("remove the scheduling gates of {}", counted(patches.len(), "pod")), patches))
}

/// A minimum of the pods that exist, or of those that fit.
pub(super) fn shrink(case: &Case) -> Option<Remedy> {
    let (job, minimum) = (case.job, case.job.spec.min_member);
    let (standing, existing) = (job.counts.standing(), job.counts.standing() + job.counts.waiting);
    let fitting = match (&case.explanation.obstacle, case.explanation.progress) {
        _ if existing < minimum => job.counts.waiting,
        (Obstacle::Refused(reason), _) => {
            let Cause::Limit(limit) = &reason.cause else { return None };
            let share = (limit.limit - limit.used).saturating_mul(minimum.saturating_sub(standing).into());
            u32::try_from(share.checked_div(limit.asked)?).ok()?
        }
        (Obstacle::NoNode(_), progress) => u32::try_from(progress?.0).ok()?,
    };
    let lower = Some(standing.saturating_add(fitting)).filter(|lower| fitting > 0 && *lower < minimum)?;
    let why = if existing < minimum { "exist" } else { "fit" };
    let mut step = format!("lower minMember from {minimum} to {lower}, the pods that {why}");
    let patch = match job.reference() {
        Some(group) => {
            let mut spec = json!({"minMember": lower});
            if let Some(resources) = &job.spec.min_resources {
                let scaled = resources.map(|amount| amount * i128::from(lower) / i128::from(minimum));
                let scaled = resources.iter().map(|(it, _)| (it.name(), json!(it.display(scaled.get(it)))));
                spec["minResources"] = scaled.collect();
                step += ", and minResources in proportion";
            }
            Change::patch(&group, json!({"spec": spec}))
        }
        None => {
            let owner = case.unbound().find_map(|task| task.template.owner.as_ref())?;
            let kind = kind_called(&owner.api_version, &owner.kind)?;
            let owner = ObjectRef::named(kind, job.key.namespace.clone(), owner.name.clone());
            Change::annotate(&owner, keys::MIN_MEMBER, Some(lower.to_string()))
        }
    };
    Some(Remedy { key: format!("minMember of pods that {why}"), ..Remedy::single(step, vec![patch]) })
}

/// A higher tier of the network.
pub(super) fn widen(case: &Case) -> Option<Remedy> {
    let limit = case.job.spec.topology.as_ref().filter(|limit| !limit.is_soft())?;
    if matches!(&case.explanation.obstacle, Obstacle::Refused(reason) if reason.hard) {
        return None;
    }
    let switches: Vec<_> = (case.model.objects.all(Kind::HyperNode))
        .filter_map(|object| if let Object::HyperNode(switch) = object { Some(&switch.spec) } else { None })
        .collect();
    let named =
        switches.iter().filter(|switch| !switch.tier_name.is_empty() && switch.tier_name == limit.highest_tier_name);
    let current = limit.highest_tier_allowed.or(named.map(|switch| switch.tier).max())?;
    let higher: BTreeSet<i64> = switches.iter().map(|switch| switch.tier).filter(|tier| *tier > current).collect();
    let highest = *higher.last()?;
    let group = case.job.reference().filter(|group| group.kind == Kind::PodGroup);
    let pods: Vec<ObjectRef> = case.job.tasks.iter().map(|task| case.model.tasks[*task].reference()).collect();
    Some(Remedy::dosed("tier".to_owned(), 1, higher.len(), move |dose| {
        let tier = higher.iter().nth(dose.saturating_sub(1)).copied().unwrap_or(highest);
        let annotate = |pod| Change::annotate(pod, keys::TOPOLOGY_TIER, Some(tier.to_string()));
        let spec = json!({"spec": {"networkTopology": {"highestTierAllowed": tier, "highestTierName": null}}});
        let changes = match &group {
            Some(group) => vec![Change::patch(group, spec)],
            None => pods.iter().map(annotate).collect(),
        };
        Step::new(format!("allow network tier {tier}"), changes)
    }))
}
