//! The forecast with a proposed change, beside the forecast without it.

use basalt_api::{Kind, Object, ObjectRef, Policy, Text, Time};
use basalt_fake_cluster::{FakeCluster, Waiting};
use basalt_manifests::Manifests;
use basalt_model::Job;
use basalt_terminal::counted;
use basalt_views::WaitView;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::change::Change;
use crate::error::Error;
use crate::forecast::{Forecast, ForecastEviction, GroupName, group_name};
use crate::new_nodes::NodePattern;
use crate::outlook::Diagnoses;
use crate::owners::name_of;
use crate::sandbox::{Sandbox, apply_all};
use crate::situation::Sight;

pub const MOST_NEW_PODS: usize = 5_000;
pub const MOST_NEW_NODES: usize = 1_000;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Proposal {
    /// YAML or JSON, as for `kubectl apply`.
    pub manifests: Option<String>,
    pub add_nodes: Option<NewNodes>,
    pub queue: Option<QueueEdit>,
    /// In place of the policy in force.
    pub policy: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewNodes {
    pub like: Text,
    pub count: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueEdit {
    pub name: Text,
    /// A JSON merge patch for its spec.
    pub spec: Map<String, Value>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub now: Time,
    /// The new jobs, and then those whose start moves, soonest first.
    pub jobs: Vec<Difference>,
    /// Those that would not happen without the change.
    pub evictions: Vec<ForecastEviction>,
    /// What was skipped or assumed.
    pub notes: Vec<String>,
    /// Nothing later was compared, as time ran out.
    pub cut_short_at: Option<Time>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub namespace: Text,
    pub name: Text,
    pub queue: Option<Text>,
    pub new: bool,
    /// The expected start without the change, and with it.
    pub before: Option<Time>,
    pub after: Option<Time>,
    pub predicted: bool,
    /// Why it does not start at once with the change.
    pub wait: Option<WaitView>,
}

pub fn what_if(sandbox: &Sandbox<'_>, proposal: &Proposal) -> Result<Comparison, Error> {
    if sandbox.situation.sight != Sight::Whole {
        return Err(Error::Refused("a change can be tried only with the right to read the whole cluster".to_owned()));
    }
    let (mut notes, mut refused) = (Vec::new(), Vec::new());
    let mut changed = carry_out(sandbox, proposal, &mut notes, &mut refused)?;
    changed.take_stock();
    let model = changed.engine().model();
    let waiting = model.jobs.values().filter(|job| job.counts.waiting + job.counts.gated > 0);
    let waiting: Vec<(Job, Text)> = waiting.map(|job| (job.clone(), name_of(model, job).clone())).collect();
    changed.settle()?;
    notes.extend(changed.warnings());
    // The scheduler never sees a pod that the API server refuses.
    let is_unseen = |it: &Waiting| changed.object(&it.pod).is_none();
    refused.extend(changed.waiting().into_iter().filter(is_unseen));
    if let Some(first) = refused.first() {
        notes.push(format!(
            "the API server would refuse {}, such as {}: {}",
            counted(refused.len(), "pod"),
            first.pod,
            first.message
        ));
    }

    let mut diagnoses = Diagnoses::new(changed);
    let mut candidates: Vec<(GroupName, Difference)> = Vec::new();
    for (job, name) in waiting {
        let wait = Some(diagnoses.wait_of(&job));
        let queues = &diagnoses.settled.engine().model().queues;
        let queue = job.spec.queue.and_then(|queue| queues.get(queue)).map(|queue| queue.name.clone());
        let (namespace, new) = (job.key.namespace.clone(), sandbox.model().job_named(&job.key).is_none());
        let difference = Difference { namespace, name, queue, new, before: None, after: None, predicted: false, wait };
        candidates.push((group_name(&job), difference));
    }
    let after = Forecast::play(diagnoses.settled, sandbox.deadline.halved())?;
    let before = Forecast::play(sandbox.settled()?, sandbox.deadline)?;
    Ok(Comparison { notes, ..compare(sandbox.situation.now, candidates, &before, after) })
}

fn carry_out(
    sandbox: &Sandbox<'_>,
    proposal: &Proposal,
    notes: &mut Vec<String>,
    refused: &mut Vec<Waiting>,
) -> Result<FakeCluster, Error> {
    let Proposal { manifests, add_nodes, queue, policy } = proposal;
    if manifests.is_none() && add_nodes.is_none() && queue.is_none() && policy.is_none() {
        return Err(Error::Refused("there is nothing to try: give manifests, nodes, a queue or a policy".to_owned()));
    }
    let policy = policy.as_ref().map(|text| Policy::parse("the policy", text)).transpose()?;
    let in_force = policy.as_ref().unwrap_or(&sandbox.policy);
    let mut cluster = sandbox.present.fork(in_force)?;
    if policy.is_some() {
        notes.extend(cluster.engine().warnings().iter().map(ToString::to_string));
    }
    if let Some(text) = manifests {
        let situation = sandbox.situation;
        let added = Manifests::added_to(&situation.objects, "the manifests", text, MOST_NEW_PODS, situation.now)?;
        notes.extend(added.notes);
        refused.extend(added.forbidden);
        let names = &situation.settings.scheduler_names;
        let is_foreign = |it: &&Object| matches!(it, Object::Pod(pod) if !names.contains(&pod.spec.scheduler_name));
        if let foreign @ 1.. = added.objects.iter().filter(is_foreign).count() {
            let (pods, name) = (counted(foreign, "pod"), names.first().map_or("basalt", Text::as_str));
            notes.push(format!("left out {pods} of another scheduler; set schedulerName to {name}"));
        }
        cluster.apply_all(added.objects);
    }
    if let Some(nodes) = add_nodes {
        apply_all(&mut cluster, in_force, &node_changes(sandbox, nodes)?)?;
    }
    if let Some(edit) = queue {
        edit_queue(&mut cluster, edit)?;
    }
    Ok(cluster)
}

fn node_changes(sandbox: &Sandbox<'_>, NewNodes { like, count }: &NewNodes) -> Result<Vec<Change>, Error> {
    if !(1..=MOST_NEW_NODES).contains(count) {
        return Err(Error::Refused(format!("from 1 to {MOST_NEW_NODES} nodes can be added, and not {count}")));
    }
    let model = sandbox.model();
    let node = model.node_named(like).map(|node| &model.nodes[node]).filter(|node| node.spec.exists);
    let node = node.ok_or_else(|| Error::Refused(format!("there is no node {like:?} to copy")))?;
    Ok(NodePattern::like(&sandbox.present, node).changes(*count))
}

fn edit_queue(cluster: &mut FakeCluster, QueueEdit { name, spec }: &QueueEdit) -> Result<(), Error> {
    let queue = ObjectRef::named(Kind::Queue, "", name.clone());
    // The default queue works before it is stored.
    if cluster.object(&queue).is_none() && *name == cluster.engine().settings().default_queue {
        Change::create(&queue, json!({})).apply(cluster)?;
    }
    Change::patch(&queue, json!({"spec": spec})).apply(cluster)?;
    let kept = cluster.object(&queue).map(|queue| queue.to_value()).unwrap_or_default();
    let is_set =
        |value: &Value| !matches!(value, Value::Null | Value::Bool(false)) && *value != json!({}) && *value != 0;
    match spec.iter().find(|(field, value)| is_set(value) && kept["spec"].get(field).is_none()) {
        Some((field, _)) => Err(Error::Refused(format!("a Queue's spec has no field {field:?} that scheduling reads"))),
        None => Ok(()),
    }
}

fn compare(now: Time, candidates: Vec<(GroupName, Difference)>, before: &Forecast, after: Forecast) -> Comparison {
    let cut_short_at = before.cut_short_at.into_iter().chain(after.cut_short_at).min();
    let is_compared = |time: Time| cut_short_at.is_none_or(|limit| time <= limit);
    let mut jobs = Vec::new();
    for (group, mut job) in candidates {
        let [old, new] = [before, &after].map(|forecast| forecast.starts.get(&group));
        job.predicted = old.into_iter().chain(new).any(|start| start.is_predicted);
        [job.before, job.after] = [old, new].map(|start| start.map(|start| start.at));
        if job.after == Some(now) {
            job.wait = None;
        }
        if job.new || job.before.filter(|at| is_compared(*at)) != job.after.filter(|at| is_compared(*at)) {
            jobs.push(job);
        }
    }
    jobs.sort_by_cached_key(|job| (!job.new, job.after.is_none(), job.after, job.namespace.clone(), job.name.clone()));
    let anyway: FxHashSet<&str> = before.evictions.iter().map(|eviction| eviction.pod.as_str()).collect();
    let mut evictions = after.evictions;
    evictions.retain(|eviction| is_compared(eviction.at) && !anyway.contains(eviction.pod.as_str()));
    Comparison { now, jobs, evictions, notes: Vec::new(), cut_short_at }
}
