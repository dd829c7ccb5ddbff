use std::path::PathBuf;

use basalt_api::{Object, Pod};
use basalt_manifests::{Error, Manifests};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) struct Folder(pub(crate) TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }
}

pub(crate) fn read(content: impl AsRef<[u8]>) -> Result<Manifests, Error> {
    Manifests::read(&[PathBuf::from(Folder::new().file("input.yaml", content))])
}

pub(crate) fn admitted(objects: &[Value]) -> Manifests {
    read(json!(objects).to_string()).unwrap()
}

pub(crate) fn pods(manifests: &Manifests) -> Vec<&Pod> {
    let pods = manifests.objects.iter().filter_map(|it| if let Object::Pod(pod) = it { Some(&**pod) } else { None });
    pods.collect()
}

pub(crate) fn pod_names(objects: &[Value]) -> Vec<String> {
    pods(&admitted(objects)).iter().map(|pod| pod.metadata.name.to_string()).collect()
}

pub(crate) fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub(crate) fn object(api_version: &str, kind: &str, name: &str, body: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), body)
}

pub(crate) fn node(name: &str, cpu: u32) -> Value {
    object("v1", "Node", name, json!({"status": {"allocatable": {"cpu": cpu, "pods": 110}}}))
}

pub(crate) fn pod(name: &str, cpu: u32, spec: Value) -> Value {
    let containers = json!({"containers": [{"name": "main", "resources": {"limits": {"cpu": cpu}}}]});
    object("v1", "Pod", name, json!({"spec": with(containers, spec)}))
}

pub(crate) fn job(name: &str, cpu: u32, spec: Value) -> Value {
    let template = json!({"template": {"spec": pod("", cpu, json!({}))["spec"]}});
    object("batch/v1", "Job", name, json!({"spec": with(template, spec)}))
}
