//! The writes that make and unmake a request.

use basalt_api::{Affinity, Kind, Lane, ObjectRef, Operation, Text, Ticket, Time, Write};
use basalt_model::{Job, Model, Resource, Task, fingerprint};
use serde_json::{Value, json};

use crate::NAME;
use crate::kinds::{CONSUMES_REQUEST, POD_TEMPLATE, PROVISIONING_REQUEST};
use crate::settings::Settings;
use crate::shortfall::Pods;

/// The label on requests and templates that names the scheduler which made them.
pub(crate) const REQUESTED_BY: &str = "basalt.sh/requested-by";
const CLASS_OF_REQUEST: &str = "autoscaling.x-k8s.io/provisioning-class-name";
/// It tells our requests from others that a pod may name.
pub(crate) const PREFIX: &str = "basalt-";

/// A request's objects, by name.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Names {
    pub(crate) namespace: Text,
    pub(crate) request: Text,
    pub(crate) templates: usize,
}

impl Names {
    /// A new name for each attempt, so that none is judged by an earlier one's status.
    pub(crate) fn new(job: &Job, templates: usize, now: Time) -> Self {
        let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '-' };
        let stem: String = job.key.name.chars().take(40).map(plain).collect();
        let unique = fingerprint((&job.key.name, job.key.kind.name(), job.serial, now)) as u32;
        Self { namespace: job.key.namespace.clone(), request: format!("{PREFIX}{stem}-{unique:08x}").into(), templates }
    }

    fn template(&self, index: usize) -> Text {
        format!("{}-{index}", self.request).into()
    }

    /// All the creations of one request are answered under it.
    pub(crate) fn ticket(&self) -> u64 {
        fingerprint((&self.namespace, &self.request))
    }

    pub(crate) fn cover(&self, object: &ObjectRef) -> bool {
        object.namespace == self.namespace && object.name.starts_with(self.request.as_str())
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = ObjectRef> {
        let templates = (0..self.templates).map(|index| (POD_TEMPLATE, self.template(index)));
        let all = [(PROVISIONING_REQUEST, self.request.clone())].into_iter().chain(templates);
        all.map(|(kind, name)| ObjectRef::named(kind, self.namespace.clone(), name))
    }
}

pub(crate) fn deletion(target: ObjectRef) -> Write {
    Write { target, operation: Operation::Delete, lane: Lane::Status, ticket: None }
}

/// The job's group, or else one of its pods.
pub(crate) fn subject(model: &Model, job: &Job) -> Option<ObjectRef> {
    job.reference().or_else(|| Some(model.tasks[*job.tasks.first()?].reference()))
}

pub(crate) struct Author<'a> {
    pub(crate) names: &'a Names,
    pub(crate) settings: &'a Settings,
    /// Kubernetes deletes the objects with it, also while basalt is away.
    pub(crate) owner: Option<ObjectRef>,
}

impl Author<'_> {
    pub(crate) fn template(&self, index: usize, pods: &Pods) -> Write {
        let mut request = pods.request.clone();
        request.set(&Resource::Pods, 0);
        let amounts = request.to_list();
        let resources = json!({"requests": amounts, "limits": amounts});
        let container = json!({"name": "room", "image": "registry.k8s.io/pause", "resources": resources});
        let mut template = json!({"spec": {"containers": [container]}});
        if let Some(like) = &pods.like {
            let peers = like.peers.as_deref().cloned().unwrap_or_default();
            template["metadata"] = json!({"labels": like.labels});
            template["spec"]["nodeSelector"] = json!(like.shape.node_selector);
            template["spec"]["tolerations"] = json!(like.shape.tolerations);
            template["spec"]["topologySpreadConstraints"] = json!(peers.spread);
            template["spec"]["affinity"] = json!(Affinity {
                node_affinity: Some(like.shape.node_affinity.clone()),
                pod_affinity: Some(peers.affinity),
                pod_anti_affinity: Some(peers.anti_affinity),
            });
        }
        self.create(POD_TEMPLATE, self.names.template(index), json!({"template": template}))
    }

    pub(crate) fn request(&self, counts: &[u32]) -> Write {
        let set = |(index, count)| json!({"podTemplateRef": {"name": self.names.template(index)}, "count": count});
        let spec = json!({
            "provisioningClassName": self.settings.class,
            "podSets": counts.iter().enumerate().map(set).collect::<Value>(),
            "parameters": {"ValidUntilSeconds": self.settings.timeout.as_secs().to_string()},
        });
        self.create(PROVISIONING_REQUEST, self.names.request.clone(), json!({"spec": spec}))
    }

    fn create(&self, kind: Kind, name: Text, mut manifest: Value) -> Write {
        let owners = self.owner.iter().filter(|owner| !owner.uid.is_empty()).map(|owner| {
            json!({"apiVersion": owner.kind.api_version(), "kind": owner.kind.name(), "name": owner.name, "uid": owner.uid})
        });
        manifest["apiVersion"] = kind.api_version().into();
        manifest["kind"] = kind.name().into();
        manifest["metadata"] = json!({
            "namespace": self.names.namespace,
            "name": name,
            "labels": {REQUESTED_BY: self.settings.scheduler},
            "ownerReferences": owners.collect::<Value>(),
        });
        Write {
            target: ObjectRef::named(kind, self.names.namespace.clone(), name),
            operation: Operation::Create(manifest),
            lane: Lane::Urgent,
            ticket: Some(Ticket { issuer: NAME, number: self.names.ticket() }),
        }
    }
}

/// Ties the pod to the request of that name and class, or to none.
pub(crate) fn mark(task: &Task, request: Option<(&Text, &Text)>) -> Write {
    let (name, class) = request.unzip();
    let annotations = json!({CONSUMES_REQUEST: name, CLASS_OF_REQUEST: class});
    Write {
        target: task.reference(),
        operation: Operation::Patch(json!({"metadata": {"uid": task.uid, "annotations": annotations}})),
        lane: Lane::Urgent,
        ticket: None,
    }
}
