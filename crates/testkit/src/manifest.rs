//! Short ways to write objects.

use basalt_api::{Kind, Object};
use serde_json::{Value, json};

use crate::{GPU, HOST};

#[derive(Clone, Debug)]
pub struct Manifest {
    pub kind: Kind,
    pub value: Value,
}

/// In the namespace `default`, if the kind has namespaces.
pub fn object(kind: Kind, name: &str) -> Manifest {
    let namespace = if kind.namespaced() { "default" } else { "" };
    let metadata = json!({"name": name, "namespace": namespace});
    Manifest { kind, value: json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata}) }
}

/// With 4 CPUs.
pub fn node(name: &str) -> Manifest {
    let allocatable = json!({"cpu": "4", "memory": "256Gi", "pods": "110"});
    object(Kind::Node, name).label(HOST, name).with(json!({"status": {"allocatable": allocatable}}))
}

/// With 1 CPU.
pub fn pod(name: &str) -> Manifest {
    let container = json!({"name": "main", "image": "worker", "resources": {"requests": {"cpu": "1"}}});
    object(Kind::Pod, name).spec(json!({"schedulerName": "basalt", "containers": [container]}))
}

pub fn group(name: &str, min_member: u32) -> Manifest {
    object(Kind::PodGroup, name).spec(json!({"minMember": min_member, "queue": "default"}))
}

pub fn queue(name: &str) -> Manifest {
    object(Kind::Queue, name).spec(json!({"weight": 1}))
}

impl Manifest {
    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn decode(&self) -> Object {
        Object::from_value(self.kind, &self.value).unwrap_or_else(|error| panic!("{}: {error}", self.value))
    }

    /// Applies a JSON merge patch.
    pub fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self.value, &patch);
        self
    }

    pub fn spec(self, patch: Value) -> Self {
        self.with(json!({"spec": patch}))
    }

    pub fn named(self, name: &str) -> Self {
        self.with(json!({"metadata": {"name": name}}))
    }

    pub fn namespace(self, namespace: &str) -> Self {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// A node's allocatable, a pod's request or a group's `minResources`.
    pub fn resource(mut self, name: &str, amount: impl ToString) -> Self {
        let list = match self.kind {
            Kind::Node => &mut self.value["status"]["allocatable"],
            Kind::Pod => &mut self.value["spec"]["containers"][0]["resources"]["requests"],
            _ => &mut self.value["spec"]["minResources"],
        };
        list[name] = amount.to_string().into();
        self
    }

    pub fn cpu(self, amount: impl ToString) -> Self {
        self.resource("cpu", amount)
    }

    pub fn gpu(self, amount: u32) -> Self {
        self.resource(GPU, amount)
    }

    /// For a pod or a group.
    pub fn queue(self, queue: &str) -> Self {
        match self.kind {
            Kind::Pod => self.annotation("scheduling.volcano.sh/queue-name", queue),
            _ => self.spec(json!({"queue": queue})),
        }
    }

    /// For a pod or a group. The lab creates the priority class.
    pub fn priority(self, priority: i32) -> Self {
        let classed = self.spec(json!({"priorityClassName": format!("p{priority}")}));
        if classed.kind == Kind::Pod { classed.spec(json!({"priority": priority})) } else { classed }
    }

    pub fn group(self, group: &str) -> Self {
        self.annotation("scheduling.k8s.io/group-name", group)
    }

    /// A pod that is already running there.
    pub fn on(self, node: &str) -> Self {
        let conditions = json!([{"type": "Ready", "status": "True"}]);
        self.with(json!({"spec": {"nodeName": node}, "status": {"phase": "Running", "conditions": conditions}}))
    }

    /// Mounts a persistent volume claim.
    pub fn claim(mut self, claim: &str) -> Self {
        let mut volumes = self.value["spec"]["volumes"].as_array().cloned().unwrap_or_default();
        volumes.push(json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}}));
        self.value["spec"]["volumes"] = volumes.into();
        self
    }
}
