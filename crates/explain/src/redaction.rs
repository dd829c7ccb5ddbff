//! Leaves out of manifests what scheduling does not read, as other tools keep secrets there.

use basalt_api::{CONFIG_MAP, Object};
use basalt_engine::STORE_LABEL;
use basalt_manifests::reads_annotation;
use basalt_views::Profile;
use serde_json::{Value, json};

/// The object's manifest, which holds only the fields that scheduling reads. `None` for a ConfigMap that is not ours.
pub fn redacted(object: &Object) -> Option<Value> {
    let mut manifest = object.to_value();
    if object.kind() == CONFIG_MAP && !object.metadata().labels.contains_key(STORE_LABEL) {
        manifest["data"] = Profile::read(object)?.ok()?.manifest("")["data"].take();
    }
    strip(&mut manifest);
    Some(manifest)
}

/// Templates inside an object have metadata and device configuration of their own.
fn strip(value: &mut Value) {
    if let Some(Value::Object(metadata)) = value.get_mut("metadata")
        && let Some(Value::Object(annotations)) = metadata.get_mut("annotations")
    {
        annotations.retain(|key, _| reads_annotation(key));
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
    if let Some(parameters) = value.pointer_mut("/opaque/parameters") {
        *parameters = json!({});
    }
    let children: Vec<&mut Value> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    for child in children {
        strip(child);
    }
}
