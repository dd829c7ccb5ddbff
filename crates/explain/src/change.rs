//! Changes to a cluster, as data and as commands.

use basalt_api::{Kind, Object, ObjectRef, Text};
use basalt_fake_cluster::FakeCluster;
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::Error;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    /// A whole manifest.
    Create(Value),
    /// A JSON merge patch, with the `apiVersion`, `kind` and name of its object.
    Patch(Value),
    /// One more action in the scheduler's policy.
    AddAction(Text),
}

impl Change {
    pub(crate) fn create(target: &ObjectRef, body: Value) -> Self {
        Self::Create(manifest(target, body))
    }

    pub(crate) fn patch(target: &ObjectRef, body: Value) -> Self {
        Self::Patch(manifest(target, body))
    }

    /// With no value, it removes the annotation.
    pub(crate) fn annotate(target: &ObjectRef, key: &str, value: Option<String>) -> Self {
        let mut patch = manifest(target, json!({}));
        patch["metadata"]["annotations"] = json!({key: value});
        Self::Patch(patch)
    }

    /// A change to the policy is made by forking, and does nothing here.
    pub(crate) fn apply(&self, cluster: &mut FakeCluster) -> Result<(), Error> {
        let (Self::Create(body) | Self::Patch(body)) = self else { return Ok(()) };
        let target = target(body).ok_or_else(|| Error::Refused("a change names no object".to_owned()))?;
        let refusal = |why: &str| Error::Refused(format!("{} {target} {why}", target.kind));
        let manifest = match (self, cluster.object(&target)) {
            (Self::Create(_), None) => body.clone(),
            (Self::Create(_), Some(_)) => return Err(refusal("exists already")),
            (_, None) => return Err(refusal("does not exist")),
            (_, Some(current)) => {
                let mut manifest = current.to_value();
                json_patch::merge(&mut manifest, body);
                manifest
            }
        };
        let object = Object::from_value(target.kind, &manifest);
        cluster.apply(object.map_err(|error| refusal(&format!("would not be valid: {error}")))?);
        Ok(())
    }

    /// One line for a POSIX shell. `None` if kubectl cannot make the change.
    pub(crate) fn command(&self) -> Option<String> {
        match self {
            Self::Create(manifest) => {
                Some(format!("printf %s {} | kubectl create -f -", shlex::try_quote(&manifest.to_string()).ok()?))
            }
            Self::Patch(patch) => patch_command(patch),
            Self::AddAction(_) => None,
        }
    }
}

fn patch_command(patch: &Value) -> Option<String> {
    let target = target(patch)?;
    let mut body = patch.as_object()?.clone();
    body.retain(|key, _| key != "apiVersion" && key != "kind");
    let metadata = body.get_mut("metadata")?.as_object_mut()?;
    metadata.retain(|key, _| key != "name" && key != "namespace");
    if metadata.is_empty() {
        body.remove("metadata");
    }
    let resource = format!("{}.{}", target.kind.plural(), target.kind.group());
    let object = format!("{}/{}", resource.trim_end_matches('.'), target.name);
    let mut words = vec!["kubectl", "patch", &object];
    if target.kind.namespaced() {
        words.extend(["-n", &target.namespace]);
    }
    if body.contains_key("status") {
        words.extend(["--subresource", "status"]);
    }
    let body = Value::Object(body).to_string();
    words.extend(["--type", "merge", "-p", &body]);
    shlex::try_join(words).ok()
}

/// Fields are set one by one, as a merge would drop the nulls of a patch.
fn manifest(target: &ObjectRef, mut body: Value) -> Value {
    body["apiVersion"] = target.kind.api_version().into();
    body["kind"] = target.kind.name().into();
    body["metadata"]["name"] = target.name.as_str().into();
    if target.kind.namespaced() {
        body["metadata"]["namespace"] = target.namespace.as_str().into();
    }
    body
}

fn target(manifest: &Value) -> Option<ObjectRef> {
    let kind = kind_called(manifest["apiVersion"].as_str()?, manifest["kind"].as_str()?)?;
    let metadata = &manifest["metadata"];
    Some(ObjectRef::named(kind, metadata["namespace"].as_str().unwrap_or_default(), metadata["name"].as_str()?))
}

/// Finds any kind that the engine reads.
pub(crate) fn kind_called(api_version: &str, name: &str) -> Option<Kind> {
    static KINDS: std::sync::LazyLock<Vec<Kind>> =
        std::sync::LazyLock::new(|| basalt_engine::kinds().into_iter().collect());
    KINDS.iter().copied().find(|kind| kind.is_called(api_version, name))
}
