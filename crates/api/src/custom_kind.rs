//! Kinds that a crate declares for itself, with no entry in [`crate::Kind`].

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use crate::{Kind, ObjectMeta, Text};

/// Declare it as a `static`, and name it as [`crate::Kind::Custom`].
#[derive(Debug)]
pub struct CustomKind {
    /// The versions that the body's type can read, the preferred one first. All are of one group.
    pub api_versions: &'static [&'static str],
    pub name: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
    /// [`fields_of`] the type that reads all but the object's metadata.
    pub fields: fn(&Value) -> Result<Value, serde_json::Error>,
}

/// Checks a manifest against `Body`, and drops the fields that `Body` lacks.
pub fn fields_of<Body: DeserializeOwned + Serialize>(manifest: &Value) -> Result<Value, serde_json::Error> {
    serde_json::to_value(Body::deserialize(manifest)?)
}

impl CustomKind {
    pub(crate) fn group(&self) -> &'static str {
        self.api_versions.first().and_then(|version| version.split_once('/')).map_or("", |(group, _)| group)
    }

    fn identity(&self) -> (&'static str, &'static str) {
        (self.plural, self.group())
    }
}

impl PartialEq for CustomKind {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for CustomKind {}

impl Hash for CustomKind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Ord for CustomKind {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl PartialOrd for CustomKind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CustomObject {
    pub kind: &'static CustomKind,
    /// The version in which it was read.
    pub api_version: Text,
    pub metadata: ObjectMeta,
    /// Only the fields that the kind declares.
    pub body: Value,
}

impl CustomObject {
    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        kind: &'static CustomKind,
        source: D,
    ) -> Result<Self, D::Error> {
        let manifest = Value::Object(Map::deserialize(source)?);
        let metadata = Option::<ObjectMeta>::deserialize(&manifest["metadata"]).map_err(D::Error::custom)?;
        let api_version = manifest["apiVersion"].as_str().or(kind.api_versions.first().copied());
        Ok(Self {
            kind,
            api_version: api_version.unwrap_or_default().into(),
            metadata: metadata.unwrap_or_default(),
            body: (kind.fields)(&manifest).map_err(D::Error::custom)?,
        })
    }

    /// The body as the type that the kind was declared with.
    pub fn read<Body: DeserializeOwned>(&self) -> Result<Body, serde_json::Error> {
        Body::deserialize(&self.body)
    }

    pub(crate) fn to_value(&self) -> Value {
        let mut manifest = self.body.as_object().cloned().unwrap_or_default();
        manifest.insert("apiVersion".into(), self.api_version.as_str().into());
        manifest.insert("kind".into(), self.kind.name.into());
        manifest.insert("metadata".into(), json!(self.metadata));
        manifest.into()
    }
}

static CONFIG_MAP_KIND: CustomKind = CustomKind {
    api_versions: &["v1"],
    name: "ConfigMap",
    plural: "configmaps",
    namespaced: true,
    fields: fields_of::<ConfigMap>,
};
pub const CONFIG_MAP: Kind = Kind::Custom(&CONFIG_MAP_KIND);

wire! {
    struct ConfigMap {
        data: BTreeMap<Text, String>,
    }
}
