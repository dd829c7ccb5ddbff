//! The requests' bodies: Volcano's own structures, under their Go names.

use basalt_api::{Kind, ObjectRef};
use basalt_model::{Job, JobId, Model, Node, QueueId, Resource, Resources, State, Task, TaskId};
use serde_json::{Map, Value, json};

/// A request's body, and the places in it that are to be given the whole object.
#[derive(Clone)]
pub(crate) struct Payload {
    pub(crate) body: Value,
    pub(crate) whole_objects: Vec<(String, ObjectRef)>,
}

impl From<Value> for Payload {
    fn from(body: Value) -> Self {
        Self { body, whole_objects: Vec::new() }
    }
}

impl Payload {
    pub(crate) fn predicate(model: &Model, id: TaskId, on: &Node) -> Self {
        let whole_objects =
            vec![("/task/Pod".into(), model.tasks[id].reference()), ("/node/Node".into(), reference(on))];
        Self { body: json!({"task": task(model, id), "node": node(model, on)}), whole_objects }
    }

    pub(crate) fn prioritize(model: &Model, id: TaskId, nodes: &[&Node]) -> Self {
        let whole = nodes.iter().enumerate().map(|(index, node)| (format!("/nodes/{index}/Node"), reference(node)));
        let whole_objects = whole.chain([("/task/Pod".into(), model.tasks[id].reference())]).collect();
        let nodes: Vec<Value> = nodes.iter().map(|each| node(model, each)).collect();
        Self { body: json!({"task": task(model, id), "nodes": nodes}), whole_objects }
    }

    pub(crate) fn eviction(model: &Model, evictor: TaskId, evictees: &[TaskId]) -> Self {
        let evictees: Vec<Value> = evictees.iter().map(|id| task(model, *id)).collect();
        let whole_objects = vec![("/evictor/Pod".into(), model.tasks[evictor].reference())];
        Self { body: json!({"evictor": task(model, evictor), "evictees": evictees}), whole_objects }
    }

    pub(crate) fn job(model: &Model, id: JobId) -> Self {
        let group = model.jobs[id].reference().filter(|group| group.kind == Kind::PodGroup);
        let whole_objects = group.into_iter().map(|group| ("/job/PodGroup".into(), group)).collect();
        Self { body: json!({"job": job(model, &model.jobs[id])}), whole_objects }
    }

    pub(crate) fn queue(model: &Model, id: QueueId) -> Self {
        json!({"queue": queue(model, id)}).into()
    }

    pub(crate) fn session(model: &Model) -> Self {
        let jobs = model.jobs.values().map(|each| (job_id(each), job(model, each)));
        let nodes =
            model.nodes.values().filter(|it| it.spec.is_ours()).map(|it| (it.name.to_string(), node(model, it)));
        let queues = model.queues.iter().map(|(id, each)| (each.name.to_string(), queue(model, id)));
        let (jobs, nodes, queues): (Map<_, _>, Map<_, _>, Map<_, _>) =
            (jobs.collect(), nodes.collect(), queues.collect());
        json!({"Jobs": jobs, "Nodes": nodes, "Queues": queues, "NamespaceInfo": {}, "RevocableNodes": {}, "NodeList": null}).into()
    }
}

fn reference(node: &Node) -> ObjectRef {
    ObjectRef::named(Kind::Node, "", node.name.clone())
}

fn job_id(job: &Job) -> String {
    format!("{}/{}", job.key.namespace, job.key.name)
}

fn resources(amounts: &Resources) -> Value {
    let scalars = amounts.iter().filter_map(|(resource, amount)| match resource {
        Resource::Cpu | Resource::Memory => None,
        Resource::Pods => Some((resource.to_string(), json!(amount as f64))),
        _ => Some((resource.to_string(), json!(1000.0 * amount as f64))),
    });
    json!({
        "MilliCPU": amounts.approximate(&Resource::Cpu),
        "Memory": amounts.approximate(&Resource::Memory),
        "ScalarResources": scalars.collect::<Map<_, _>>(),
        "MaxTaskNum": amounts.approximate(&Resource::Pods) as i64,
    })
}

fn status(task: &Task) -> u32 {
    match task.state {
        State::Succeeded => 128,
        State::Failed => 256,
        _ if task.leaving.is_some() => 64,
        State::Pending | State::BackingOff => 1,
        State::Planned => 2,
        State::Nominated => 4,
        State::Binding => 8,
        State::Bound if task.running => 32,
        State::Bound => 16,
    }
}

fn task(model: &Model, id: TaskId) -> Value {
    let task = &model.tasks[id];
    let (pod, request) = (&task.template, resources(task.request()));
    let node = task.assigned.map_or("", |node| &model.nodes[node].name);
    let mut requests = task.request().to_list();
    requests.remove(Resource::Pods.name());
    let metadata = json!({
        "name": task.name, "namespace": pod.namespace, "uid": task.uid, "labels": pod.labels, "annotations": pod.annotations,
    });
    json!({
        "UID": task.uid,
        "Job": model.job_of(id).map(job_id).unwrap_or_default(),
        "Name": task.name,
        "Namespace": pod.namespace,
        "TaskRole": pod.role,
        "Resreq": request,
        "InitResreq": request,
        "NodeName": node,
        "Status": status(task),
        "Priority": pod.priority,
        "Preemptable": pod.preemptable,
        "BestEffort": task.request().is_request_free(),
        "Pod": {"metadata": metadata, "spec": {"nodeName": node, "containers": [{"resources": {"requests": requests}}]}},
    })
}

fn node(model: &Model, node: &Node) -> Value {
    let requested_by = |counts: fn(&Task) -> bool| -> Resources {
        node.tasks.iter().map(|id| &model.tasks[*id]).filter(|task| counts(task)).map(Task::request).sum()
    };
    let used = requested_by(|task| task.state != State::Nominated);
    let (spec, tasks) = (&node.spec, node.tasks.iter().map(|id| (model.tasks[*id].to_string(), task(model, *id))));
    json!({
        "Name": node.name,
        "Node": {
            "metadata": {"name": node.name, "labels": spec.labels, "annotations": spec.annotations},
            "spec": {"taints": spec.taints, "unschedulable": spec.cordoned},
            "status": {"allocatable": spec.allocatable.to_list(), "capacity": spec.capacity.to_list()},
        },
        "Idle": resources(&spec.allocatable.beyond(&used)),
        "Used": resources(&used),
        "Releasing": resources(&requested_by(|task| task.leaving.is_some())),
        "Pipelined": resources(&requested_by(|task| task.state == State::Nominated)),
        "Allocatable": resources(&spec.allocatable),
        "Capacity": resources(&spec.capacity),
        "Tasks": tasks.collect::<Map<_, _>>(),
        "Others": {},
    })
}

fn job(model: &Model, job: &Job) -> Value {
    let (mut tasks, mut by_status) = (Map::new(), json!({}));
    for id in &job.tasks {
        let (uid, value) = (model.tasks[*id].uid.to_string(), task(model, *id));
        by_status[status(&model.tasks[*id]).to_string()][&uid] = value.clone();
        tasks.insert(uid, value);
    }
    let (queue, spec) = (job.spec.queue.map_or("", |queue| &model.queues[queue].name), &job.spec);
    json!({
        "UID": job_id(job),
        "Name": job.key.name,
        "Namespace": job.key.namespace,
        "Queue": queue,
        "Priority": spec.priority,
        "MinAvailable": spec.min_member,
        "Tasks": tasks,
        "TaskStatusIndex": by_status,
        "Allocated": resources(job.allocated()),
        "TotalRequest": resources(&job.tasks.iter().map(|id| model.tasks[*id].request()).sum()),
        "PodGroup": {
            "metadata": {"name": job.key.name, "namespace": job.key.namespace, "annotations": spec.annotations},
            "spec": {"minMember": spec.min_member, "queue": queue},
        },
    })
}

fn queue(model: &Model, id: QueueId) -> Value {
    let queue = &model.queues[id];
    let object = json!(queue.object);
    json!({"UID": queue.name, "Name": queue.name, "Weight": object["spec"]["weight"].as_i64().unwrap_or(1), "Queue": object})
}
