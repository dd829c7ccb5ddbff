//! From an object's JSON to an event.

use std::borrow::Cow;

use basalt_api::{Event, Kind, Object, ObjectRef, Text};
use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta, Resource};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

tokio::task_local! {
    /// The kind that a [`Sighting`] is decoded as. The items of a list do not name theirs, and kube's watcher gives
    /// `Deserialize` no context.
    pub(super) static KIND: Kind;
}

/// Enough to name an object, whatever else is wrong with it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Header {
    pub(crate) metadata: Identity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Identity {
    pub(crate) namespace: Text,
    pub(crate) name: Text,
    pub(crate) uid: Text,
    pub(crate) resource_version: Text,
}

/// Where a pod runs, whatever else is wrong with it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Whereabouts {
    pub(crate) spec: Placement,
    status: Progress,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Placement {
    pub(crate) node_name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Progress {
    phase: serde_json::Value,
}

/// One object as the server has it. Decoding it never fails, so a bad object cannot spoil a list or a watch.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    /// Only the resource version, which is all that the watcher reads.
    meta: ObjectMeta,
    /// `None` if the object cannot even be named.
    pub(super) found: Option<(ObjectRef, Event)>,
}

impl Sighting {
    pub(super) fn version(&self) -> &str {
        self.meta.resource_version.as_deref().unwrap_or_default()
    }

    fn new(version: &str, object: ObjectRef, event: Event) -> Self {
        let meta = ObjectMeta { resource_version: Some(version.to_owned()), ..ObjectMeta::default() };
        Self { meta, found: Some((object, event)) }
    }

    fn decode(kind: Kind, json: &str) -> Self {
        let error = match Object::decode(kind, json) {
            Ok(object) => {
                let version = object.metadata().resource_version.clone();
                return Self::new(&version, object.reference(), Event::Applied(object));
            }
            Err(error) => error.to_string(),
        };
        let Ok(Header { metadata: Identity { namespace, name, uid, resource_version } }) = serde_json::from_str(json)
        else {
            tracing::warn!(%kind, error, "skipped an object with unreadable metadata");
            return Self { meta: ObjectMeta::default(), found: None };
        };
        let object = ObjectRef { kind, namespace, name, uid };
        let node = if kind == Kind::Pod { occupied_node(json) } else { None };
        Self::new(&resource_version, object.clone(), Event::Undecodable { object, node, error })
    }
}

impl<'de> Deserialize<'de> for Sighting {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(source)?;
        let kind = KIND.try_get().map_err(serde::de::Error::custom)?;
        Ok(Self::decode(kind, json.get()))
    }
}

impl Resource for Sighting {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

fn occupied_node(pod: &str) -> Option<Text> {
    let Whereabouts { spec, status } = serde_json::from_str(pod).ok()?;
    let finished = status.phase == "Succeeded" || status.phase == "Failed";
    (!finished && !spec.node_name.is_empty()).then_some(spec.node_name)
}
