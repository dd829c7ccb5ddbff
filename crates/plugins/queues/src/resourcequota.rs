//! Keeps out a group whose pods the API server would refuse to create.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{self as api, Kind, Object, ObjectRef, PolicyError, Text};
use basalt_model::{AdmissionState, Change, Job, JobId, Model, Resource, Task, fingerprint};
use basalt_session::{
    Admission, Applicant, Classify, CycleHooks, Enqueue, EventHandler, Limit, Outbox, Plugin, Reason, Setup,
};
use basalt_shares::Watches;

pub(crate) const NAME: &str = "resourcequota";

pub(crate) fn build(_: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(ResourceQuotas { groups: BTreeMap::new(), watches: Watches::new(NAME, "Admission") }))
}

#[derive(Clone)]
struct ResourceQuotas {
    /// By namespace, the jobs that have `minResources`.
    groups: BTreeMap<Text, BTreeSet<JobId>>,
    watches: Watches<Gauge, ()>,
}

/// What a quota has left of one key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Gauge {
    namespace: Text,
    quota: Text,
    key: Text,
}

/// Which pods a scoped quota counts is not known before they exist.
fn unscoped(object: &Object) -> Option<&api::ResourceQuota> {
    match object {
        Object::ResourceQuota(quota) if quota.spec.scopes.is_empty() && quota.spec.scope_selector.is_none() => {
            Some(quota)
        }
        _ => None,
    }
}

fn quotas<'a>(model: &'a Model, namespace: &'a str) -> impl Iterator<Item = &'a api::ResourceQuota> {
    model.objects.in_namespace(Kind::ResourceQuota, namespace).filter_map(unscoped)
}

/// Why the namespace may have a quota that is not known.
fn doubt(model: &Model, namespace: &str) -> Option<Reason> {
    if let Some(error) = model.objects.unlistable(Kind::ResourceQuota) {
        return Some(Reason::naming(NAME, "ResourceQuotas cannot be listed: {}", error));
    }
    let (quota, error) =
        model.objects.undecodable(Kind::ResourceQuota).find(|(quota, _)| quota.namespace == namespace)?;
    Some(Reason::text(NAME, format!("resourcequota {:?} cannot be read: {error}", quota.name)))
}

/// The resource that a quota's key counts.
fn resource_of(key: &str) -> Resource {
    match key {
        "count/pods" => Resource::Pods,
        _ => Resource::named(key.trim_start_matches("requests.").trim_start_matches("limits.")),
    }
}

/// The part of the job's `minResources` that has no pod yet. The quota's status counts the pods that exist.
fn uncreated(model: &Model, job: &Job, key: &str) -> i128 {
    let resource = resource_of(key);
    let group = model.objects.pod_group(&job.key.namespace, &job.key.name).filter(|_| job.key.kind == Kind::PodGroup);
    let spelled_out = group.and_then(|group| group.spec.min_resources.get(key));
    let least = match (spelled_out, &job.spec.min_resources) {
        (Some(quantity), _) => resource.amount(*quantity),
        (None, _) if resource == Resource::Pods => job.spec.min_member.into(),
        (None, least) => least.as_ref().map_or(0, |least| least.get(&resource)),
    };
    if key.starts_with("limits.") {
        // Pods' limits are not kept, so each pod stands for an equal part.
        let members = i128::from(job.spec.min_member.max(1));
        return least * (members - job.tasks.len() as i128).max(0) / members;
    }
    let pods = job.tasks.iter().map(|task| &model.tasks[*task]);
    (least - pods.map(Task::request).map(|request| request.get(&resource)).sum::<i128>()).max(0)
}

impl ResourceQuotas {
    /// The key's limit, and what existing pods and admitted groups take of it.
    fn limit_and_use(&self, model: &Model, quota: &api::ResourceQuota, key: &str) -> Option<(i128, i128)> {
        let resource = resource_of(key);
        let groups = self.groups.get(&quota.metadata.namespace)?.iter().map(|job| &model.jobs[*job]);
        let starting =
            groups.filter(|job| job.admission() == AdmissionState::Admitted && !job.is_finished() && !job.is_whole());
        let promised: i128 = starting.map(|job| uncreated(model, job, key)).sum();
        let used = quota.status.used.get(key).map_or(0, |used| resource.amount(*used));
        Some((resource.amount(*quota.spec.hard.get(key)?), used + promised))
    }

    fn refusal(&self, model: &Model, job: &Job, quota: &api::ResourceQuota, key: &Text) -> Option<Reason> {
        let asked = Some(uncreated(model, job, key)).filter(|asked| *asked > 0)?;
        let (limit, used) = self.limit_and_use(model, quota, key).filter(|(limit, used)| used + asked > *limit)?;
        let owner = ObjectRef::of(Kind::ResourceQuota, &quota.metadata);
        let gauge = Gauge { namespace: owner.namespace.clone(), quota: owner.name.clone(), key: key.clone() };
        let bound = if key.starts_with("limits.") { "limit on limits" } else { "limit" };
        let reason =
            Reason::limit(NAME, Limit { owner: Some(owner), bound, resource: resource_of(key), used, asked, limit });
        Some(reason.hard().woken_by(self.watches.until((), gauge, asked)))
    }

    fn review(&self, model: &Model, out: &mut Outbox) {
        self.watches.review(&(), out, |Gauge { namespace, quota, key }| {
            let quota = unscoped(model.objects.get(Kind::ResourceQuota, namespace, quota)?)?;
            self.limit_and_use(model, quota, key).map(|(limit, used)| limit - used)
        });
    }
}

basalt_session::plugin!(ResourceQuotas);

impl EventHandler for ResourceQuotas {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::JobChanged(id) if model.jobs[id].spec.min_resources.is_some() => {
                self.groups.entry(model.jobs[id].key.namespace.clone()).or_default().insert(id);
            }
            Change::JobChanged(id) | Change::JobRemoving(id) => {
                let namespace = &model.jobs[id].key.namespace;
                if self.groups.get_mut(namespace).is_some_and(|groups| groups.remove(&id) && groups.is_empty()) {
                    self.groups.remove(namespace);
                }
            }
            Change::Object { old, new: Some(new) } if unscoped(new).is_some() && old.and_then(unscoped).is_none() => {
                out.retry_all();
            }
            _ => {}
        }
    }
}

impl CycleHooks for ResourceQuotas {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        self.review(model, out);
    }

    fn close(&mut self, model: &Model, out: &mut Outbox) {
        self.review(model, out);
    }
}

impl Enqueue for ResourceQuotas {
    fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Admission {
        let job = &model.jobs[applicant.job];
        if job.spec.min_resources.is_none() {
            return Admission::Abstain;
        }
        if let Some(reason) = doubt(model, &job.key.namespace) {
            return Admission::Reject(reason.hard());
        }
        let mut quotas: Vec<_> = quotas(model, &job.key.namespace).collect();
        quotas.sort_by_key(|quota| &quota.metadata.name);
        let mut keys = quotas.iter().flat_map(|quota| quota.spec.hard.keys().map(move |key| (quota, key)));
        keys.find_map(|(quota, key)| self.refusal(model, job, quota, key)).map_or(Admission::Abstain, Admission::Reject)
    }
}

impl Classify for ResourceQuotas {
    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        let job = &model.jobs[job];
        job.spec.min_resources.as_ref()?;
        if quotas(model, &job.key.namespace).next().is_none() && doubt(model, &job.key.namespace).is_none() {
            return None;
        }
        let group = model.objects.pod_group(&job.key.namespace, &job.key.name);
        Some(fingerprint((&job.key.namespace, job.tasks.len(), group.map(|group| &group.spec.min_resources))))
    }
}
