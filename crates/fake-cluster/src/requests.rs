//! How the API server answers the scheduler's requests. Its kubelets start a pod the moment it is bound.

use basalt_api::{Bind, Kind, ObjectRef, Operation, Outcome, PodCondition, Text, Wait, Write, WriteError};
use serde_json::{Value, json};

use crate::pods;
use crate::server::ApiServer;

impl ApiServer {
    pub fn bind(&mut self, bind: &Bind) -> Outcome {
        let (pod, now) = (bind.pod.clone(), self.now);
        if !self.pod(&pod).is_some_and(|pod| pods::is_waiting(&pod)) {
            return Outcome::BindFailed { pod, message: "the pod is gone or already has a node".to_owned() };
        }
        self.update_pod(&pod, |pod| {
            pods::start(pod, &bind.node, now);
            for (key, value) in bind.annotations.iter() {
                pod.metadata.annotations.insert(key.clone(), value.clone());
            }
        });
        Outcome::Bound { pod }
    }

    /// Begins the pod's grace period. It stays until it is removed.
    pub fn terminate(&mut self, pod: &ObjectRef) {
        let now = self.now;
        self.update_pod(pod, |pod| pods::terminate(pod, now));
    }

    pub fn nominate(&mut self, pod: &ObjectRef, node: Option<&Text>) {
        self.update_pod(pod, |pod| pod.status.nominated_node_name = node.cloned().unwrap_or_default());
    }

    pub fn set_condition(&mut self, wait: &Wait) {
        let condition = PodCondition {
            status: "False".into(),
            reason: wait.reason.as_str().into(),
            message: wait.message.as_str().into(),
            ..pods::condition("PodScheduled")
        };
        self.update_pod(&wait.pod, |pod| pods::set_condition(pod, condition));
    }

    /// `Ok` holds the object's version.
    pub fn write(&mut self, write: &Write) -> Result<Text, WriteError> {
        let Write { target, operation, .. } = write;
        let name = ObjectRef { uid: Text::default(), ..target.clone() };
        match (operation, self.get(&name).map(|object| object.metadata().resource_version.clone())) {
            (Operation::Create(manifest), None) => self.put_valid(target.kind, manifest.clone()),
            (Operation::Create(_), Some(_)) => Err(refusal(409, target, "already exists")),
            (_, None) => Err(refusal(404, target, "not found")),
            (Operation::Patch(patch), Some(_)) => self.patch(&name, patch, patch),
            (Operation::PatchStatus(patch), Some(_)) => {
                self.patch(&name, patch, &patch.get("status").map_or(json!({}), |status| json!({"status": status})))
            }
            (Operation::Delete, Some(_)) if self.get(target).is_none() => Err(refusal(409, target, "was replaced")),
            (Operation::Delete, Some(version)) => {
                self.remove(target);
                Ok(version)
            }
        }
    }

    fn patch(&mut self, target: &ObjectRef, preconditions: &Value, patch: &Value) -> Result<Text, WriteError> {
        let current = self.get(target).ok_or_else(|| refusal(404, target, "not found"))?;
        let metadata = current.metadata();
        for (field, actual) in [("resourceVersion", &metadata.resource_version), ("uid", &metadata.uid)] {
            if preconditions["metadata"][field].as_str().is_some_and(|wanted| !wanted.is_empty() && wanted != actual) {
                return Err(refusal(409, target, "has been modified"));
            }
        }
        let before = self.manifest(target).cloned().unwrap_or_else(|| current.to_value());
        let mut after = before.clone();
        json_patch::merge(&mut after, patch);
        if after == before { Ok(metadata.resource_version.clone()) } else { self.put_valid(target.kind, after) }
    }

    fn put_valid(&mut self, kind: Kind, manifest: Value) -> Result<Text, WriteError> {
        self.put_manifest(kind, manifest).map_err(|error| WriteError { status: Some(422), message: error.to_string() })
    }
}

fn refusal(status: u16, target: &ObjectRef, cause: &str) -> WriteError {
    WriteError { status: Some(status), message: format!("{} {target} {cause}", target.kind) }
}
