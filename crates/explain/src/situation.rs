//! A cluster at one moment, and changes to it.

use std::collections::BTreeMap;

use basalt_api::{Kind, Object, ObjectRef, Policy, Time};
use basalt_engine::{Engine, Settings};
use basalt_simulator::{Cluster, Error};
use basalt_views::Views;
use serde::Serialize;
use serde_json::{Value, json};

pub struct Situation {
    pub objects: Vec<Object>,
    pub policy: Policy,
    pub settings: Settings,
    pub now: Time,
}

/// A manifest with `apiVersion`, `kind` and a name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    Create(Value),
    /// A JSON merge patch for the object that it names.
    Patch(Value),
}

impl Change {
    pub(crate) fn create(target: &ObjectRef, body: Value) -> Self {
        Self::Create(manifest(target, body))
    }

    pub(crate) fn patch(target: &ObjectRef, body: Value) -> Self {
        Self::Patch(manifest(target, body))
    }
}

fn manifest(target: &ObjectRef, mut body: Value) -> Value {
    let (kind, metadata) = (target.kind, json!({"name": target.name}));
    json_patch::merge(&mut body, &json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata}));
    if kind.namespaced() {
        json_patch::merge(&mut body, &json!({"metadata": {"namespace": target.namespace}}));
    }
    body
}

fn target(manifest: &Value) -> Option<ObjectRef> {
    let kind = Kind::from_wire(manifest["apiVersion"].as_str()?, manifest["kind"].as_str()?)?;
    let metadata = &manifest["metadata"];
    Some(ObjectRef::named(kind, metadata["namespace"].as_str().unwrap_or_default(), metadata["name"].as_str()?))
}

impl Situation {
    /// The views with every pod where it is, and with the network tree that node labels describe.
    pub fn views(&self) -> Result<Views, Error> {
        let is_network = |object: &Object| matches!(object.kind(), Kind::Node | Kind::HyperNode);
        let mut network = self.cluster(self.objects.iter().filter(|object| is_network(object)).cloned())?;
        network.settle()?;
        let others = self.objects.iter().filter(|object| !is_network(object));
        let mut cluster = self.cluster(network.objects().filter(|object| is_network(object)).chain(others).cloned())?;
        cluster.take_stock();
        Ok(cluster.engine().views())
    }

    /// What a fresh engine makes of the cluster.
    pub(crate) fn settled(&self) -> Result<Cluster, Error> {
        let mut cluster = self.cluster(self.objects.iter().cloned())?;
        cluster.settle()?;
        Ok(cluster)
    }

    /// The same after the changes. `None` if one of them cannot be made.
    pub(crate) fn settled_with<'a>(&self, changes: impl Iterator<Item = &'a Change>) -> Option<Cluster> {
        let mut objects = self.objects.clone();
        let key = |object: &Object| ObjectRef { uid: Default::default(), ..object.reference() };
        let mut places: BTreeMap<_, _> =
            objects.iter().enumerate().map(|(place, object)| (key(object), place)).collect();
        for change in changes {
            match change {
                Change::Create(manifest) => {
                    let target = target(manifest).filter(|target| !places.contains_key(target))?;
                    objects.push(Object::from_value(target.kind, manifest.clone()).ok()?);
                    places.insert(target, objects.len() - 1);
                }
                Change::Patch(patch) => {
                    let object = objects.get_mut(*places.get(&target(patch)?)?)?;
                    let mut manifest = object.to_value();
                    json_patch::merge(&mut manifest, patch);
                    *object = Object::from_value(object.kind(), manifest).ok()?;
                }
            }
        }
        let mut cluster = self.cluster(objects).ok()?;
        cluster.settle().ok()?;
        Some(cluster)
    }

    /// Nothing has been decided in it yet.
    pub(crate) fn cluster(&self, objects: impl IntoIterator<Item = Object>) -> Result<Cluster, Error> {
        Ok(Cluster::new(Engine::new(&self.policy, self.settings.clone())?, objects, self.now))
    }
}
