//! The manifests that an operator makes of one resource.

use basalt_api::{Kind, ObjectRef};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::near_miss::typed;
use crate::recipe::Allowance;
use crate::{Milestone, Stage, keys};

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn namespace_of(manifest: &Value) -> &str {
    manifest["metadata"]["namespace"].as_str().filter(|name| !name.is_empty()).unwrap_or("default")
}

/// The map at the path, which is made if anything else is there.
pub(super) fn map_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    match (value, path) {
        (Value::Object(map), []) => map,
        (Value::Object(map), [first, rest @ ..]) => map_at(map.entry(*first).or_insert(Value::Null), rest),
        (other, _) => {
            *other = Map::new().into();
            map_at(other, path)
        }
    }
}

/// Sets labels or annotations.
pub(super) fn mark(manifest: &mut Value, field: &str, pairs: &[(&str, &str)]) {
    let marks = map_at(manifest, &["metadata", field]);
    for (key, value) in pairs {
        marks.insert((*key).to_owned(), (*value).into());
    }
}

/// An object with the metadata and the spec of a template.
pub(super) fn from_template(api_version: &str, kind: &str, name: &str, template: &Value) -> Value {
    let (labels, annotations) = (&template["metadata"]["labels"], &template["metadata"]["annotations"]);
    let metadata = json!({"name": name, "labels": labels, "annotations": annotations});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": template["spec"]})
}

pub(super) fn pod(name: &str, template: &Value, labels: &[(&str, &str)]) -> Value {
    let mut pod = from_template("v1", "Pod", name, template);
    mark(&mut pod, "labels", labels);
    pod
}

/// Gives the pods with this value of the label a domain of the topology to themselves.
pub(super) fn keep_apart(pod: &mut Value, topology_key: &str, label: &str, value: &str) {
    let rule = |operator| json!({"key": label, "operator": operator, "values": [value]});
    let others = json!([{"key": label, "operator": "Exists"}, rule("NotIn")]);
    for (field, rules) in [("podAffinity", json!([rule("In")])), ("podAntiAffinity", others)] {
        let term = json!({"topologyKey": topology_key, "labelSelector": {"matchExpressions": rules}});
        let affinity = map_at(pod, &["spec", "affinity", field]);
        match affinity.entry("requiredDuringSchedulingIgnoredDuringExecution").or_insert(Value::Null) {
            Value::Array(terms) => terms.push(term),
            other => *other = json!([term]),
        }
    }
}

pub(super) struct Children<'a> {
    pub(super) parent: &'a Value,
    pub(super) name: &'a str,
    /// Kubeflow's training runtimes in the input.
    pub(super) runtimes: &'a [Value],
    stages: &'a mut Vec<Stage>,
    allowance: &'a mut Allowance,
    manifests: Vec<Value>,
}

impl<'a> Children<'a> {
    pub(super) fn new(
        parent: &'a Value,
        runtimes: &'a [Value],
        stages: &'a mut Vec<Stage>,
        allowance: &'a mut Allowance,
    ) -> Self {
        Self { parent, name: text(&parent["metadata"]["name"]), runtimes, stages, allowance, manifests: Vec::new() }
    }

    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T, String> {
        typed(self.parent)
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&'a str> {
        self.parent["metadata"]["annotations"][key].as_str()
    }

    /// Call it before making this many children.
    pub(super) fn reserve(&mut self, count: u64) -> Result<(), String> {
        self.allowance.take(count, 0)
    }

    pub(super) fn add(&mut self, manifest: Value) -> ObjectRef {
        self.add_under(self.parent, manifest)
    }

    /// For a grandchild. Returns the name by which a stage knows it.
    pub(super) fn add_under(&mut self, owner: &Value, mut manifest: Value) -> ObjectRef {
        let namespace = namespace_of(self.parent);
        let reference = json!({
            "apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": true,
            "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"],
        });
        let metadata = map_at(&mut manifest, &["metadata"]);
        metadata.insert("namespace".into(), namespace.into());
        metadata.insert("ownerReferences".into(), json!([reference]));
        metadata.insert("creationTimestamp".into(), self.parent["metadata"]["creationTimestamp"].clone());
        for key in keys::INHERITED.into_iter().chain([keys::EXPECTED_RUNTIME]) {
            if let Some(value) = self.annotation(key) {
                map_at(&mut manifest, &["metadata", "annotations"]).entry(key).or_insert_with(|| value.into());
            }
        }
        let kind = Kind::from_wire(text(&manifest["apiVersion"]), text(&manifest["kind"])).unwrap_or(Kind::Pod);
        let name = ObjectRef::named(kind, namespace, text(&manifest["metadata"]["name"]));
        self.manifests.push(manifest);
        name
    }

    /// The members are created only once all that they need has happened.
    pub(super) fn stage(&mut self, needs: Vec<(ObjectRef, Milestone)>, members: Vec<ObjectRef>) {
        if !needs.is_empty() && !members.is_empty() {
            self.stages.push(Stage { needs, members });
        }
    }

    pub(super) fn into_manifests(self) -> Vec<Value> {
        self.manifests
    }
}

pub(super) fn all(objects: &[ObjectRef], milestone: Milestone) -> Vec<(ObjectRef, Milestone)> {
    objects.iter().map(|object| (object.clone(), milestone)).collect()
}
