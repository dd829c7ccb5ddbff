//! Higher limits for queues and quotas.

use basalt_api::{Kind, Object, ObjectRef, ResourceList, Text};
use basalt_engine::Limit;
use basalt_model::Resource;
use serde_json::{Value, json};

use super::remedy::{Case, Remedy, Step};
use crate::change::Change;

/// How many times the job's own request a limit may grow by, as jobs that are ahead take the new room first.
const MOST_REQUESTS: usize = 256;

pub(super) fn open_queue(case: &Case) -> Option<Remedy> {
    let queue = &case.model.queues[case.job.spec.queue?];
    (queue.object.is_some() && !queue.is_open()).then(|| {
        let patch = Change::patch(&queue.reference(), json!({"status": {"state": "Open"}}));
        Remedy::single(format!("open queue {}", queue.name), vec![patch])
    })
}

pub(super) fn raise(case: &Case, limit: &Limit) -> Option<Remedy> {
    let owner = ObjectRef { uid: Text::default(), ..limit.owner.clone()? };
    let (object, resource) = (case.cluster.object(&owner)?, limit.resource.clone());
    let name = Text::from(resource.name());
    let (field, key, list, ceiling) = match (object, limit.bound) {
        (Object::Queue(queue), "capability") => ("capability", name, &queue.spec.capability, None),
        (Object::ElasticQuota(quota) | Object::NamespaceQuota(quota), "max" | "preemptible limit") => {
            ("max", name, &quota.spec.max, None)
        }
        (Object::ElasticQuota(quota) | Object::NamespaceQuota(quota), _) => {
            ("min", name.clone(), &quota.spec.min, quota.spec.max.get(&name).map(|max| resource.amount(*max)))
        }
        (Object::ResourceQuota(quota), _) => ("hard", quota_key(&quota.spec.hard, limit)?, &quota.spec.hard, None),
        _ => return None,
    };
    let stated = list.get(&key).map_or(0, |amount| resource.amount(*amount));
    // A max leaves less than its whole to preemptible pods.
    let least = if field == "max" { stated + limit.excess() } else { limit.used + limit.asked };
    let (asked, kind) = (limit.asked, owner.kind.name().to_lowercase());
    let what = if owner.kind == Kind::ResourceQuota { "limit" } else { field };
    let title = format!("raise the {what} of {kind} {owner}");
    Some(Remedy::dosed(format!("{title} for {key}"), 1, MOST_REQUESTS, move |dose| {
        let amount = least + asked * (dose as i128 - 1);
        let (from, to) = (resource.display(stated), resource.display(amount));
        let mut step = format!("{title} from {from} to {to} {key}");
        let mut fields = vec![field];
        if ceiling.is_some_and(|max| max < amount) {
            step += ", and its max with it";
            fields.push("max");
        }
        let spec: Value = fields.into_iter().map(|field| (field, json!({key.as_str(): to}))).collect();
        Step::new(step, vec![Change::patch(&owner, json!({"spec": spec}))])
    }))
}

/// A ResourceQuota has several spellings for one resource.
fn quota_key(hard: &ResourceList, limit: &Limit) -> Option<Text> {
    let is_passed = |key: &str, amount| {
        let name = ["requests.", "limits.", "count/"].iter().find_map(|prefix| key.strip_prefix(prefix)).unwrap_or(key);
        Resource::named(name) == limit.resource && limit.resource.amount(amount) == limit.limit
    };
    hard.iter().find(|(key, amount)| is_passed(key, **amount)).map(|(key, _)| key.clone())
}
