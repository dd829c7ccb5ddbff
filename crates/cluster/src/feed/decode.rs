//! From an object's JSON to an event.

use basalt_api::{Event, Kind, Object, ObjectRef, Text};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::api::Failure;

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

impl Identity {
    pub(crate) fn reference(&self, kind: Kind) -> ObjectRef {
        ObjectRef { kind, namespace: self.namespace.clone(), name: self.name.clone(), uid: self.uid.clone() }
    }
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

/// One object as the server has it.
pub(super) struct Sighting {
    pub(super) object: ObjectRef,
    pub(super) version: Text,
    pub(super) event: Event,
}

/// Fails only if the object cannot even be named.
pub(super) fn sight(kind: Kind, json: &str) -> serde_json::Result<Sighting> {
    match Object::decode(kind, json) {
        Ok(object) => Ok(Sighting {
            object: object.reference(),
            version: object.metadata().resource_version.clone(),
            event: Event::Applied(object),
        }),
        Err(error) => {
            let Header { metadata } = serde_json::from_str(json)?;
            let object = metadata.reference(kind);
            let node = if kind == Kind::Pod { occupied_node(json) } else { None };
            let event = Event::Undecodable { object: object.clone(), node, error: error.to_string() };
            Ok(Sighting { object, version: metadata.resource_version, event })
        }
    }
}

/// One line of a watch.
pub(super) enum Change {
    Applied(Sighting),
    Deleted(Identity),
    Bookmark(Text),
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Change {
    /// Whatever goes wrong inside a watch may have lost an event, so it counts as an expiry.
    pub(super) fn read(kind: Kind, line: &[u8]) -> Result<Self, Failure> {
        let expired =
            |error: serde_json::Error| Failure::Answered { status: 410, message: error.to_string(), retry_after: None };
        let line = String::from_utf8_lossy(line);
        let Line { r#type, object } = serde_json::from_str(&line).map_err(expired)?;
        let identity = || serde_json::from_str(object.get()).map(|Header { metadata }| metadata);
        let change = match r#type {
            "ADDED" | "MODIFIED" => sight(kind, object.get()).map(Self::Applied),
            "DELETED" => identity().map(Self::Deleted),
            "BOOKMARK" => identity().map(|metadata| Self::Bookmark(metadata.resource_version)),
            _ => Err(serde::de::Error::custom(object)),
        };
        change.map_err(expired)
    }
}

fn occupied_node(pod: &str) -> Option<Text> {
    let Whereabouts { spec, status } = serde_json::from_str(pod).ok()?;
    let finished = status.phase == "Succeeded" || status.phase == "Failed";
    (!finished && !spec.node_name.is_empty()).then_some(spec.node_name)
}
