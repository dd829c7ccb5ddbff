//! The kinds that a simulation reads beyond the scheduler's own.

use std::collections::BTreeSet;

use basalt_api::{CustomKind, Kind, Labels, Pod, ResourceList, Text, Toleration, fields_of, wire};
use basalt_fake_cluster::VOLUME_ANNOTATIONS;

use crate::keys;

pub(crate) const LIMIT_RANGE: Kind = Kind::Custom(&LIMIT_RANGES);
pub(crate) const RUNTIME_CLASS: Kind = Kind::Custom(&RUNTIME_CLASSES);

static LIMIT_RANGES: CustomKind = CustomKind {
    api_versions: &["v1"],
    name: "LimitRange",
    plural: "limitranges",
    namespaced: true,
    fields: fields_of::<LimitRange>,
};

static RUNTIME_CLASSES: CustomKind = CustomKind {
    api_versions: &["node.k8s.io/v1"],
    name: "RuntimeClass",
    plural: "runtimeclasses",
    namespaced: false,
    fields: fields_of::<RuntimeClass>,
};

/// With its pod template, so that a node which is added to a snapshot gets its daemons.
static DAEMON_SETS: CustomKind = CustomKind {
    api_versions: &["apps/v1"],
    name: "DaemonSet",
    plural: "daemonsets",
    namespaced: true,
    fields: daemon_set_fields,
};

wire! {
    struct LimitRange {
        spec: LimitRangeSpec,
    }

    struct LimitRangeSpec {
        limits: Vec<LimitRangeItem>,
    }

    struct LimitRangeItem {
        r#type: Text,
        min: ResourceList,
        max: ResourceList,
        default: ResourceList,
        default_request: ResourceList,
        max_limit_request_ratio: ResourceList,
    }

    struct RuntimeClass {
        overhead: Overhead,
        scheduling: RuntimeScheduling,
    }

    struct Overhead {
        pod_fixed: ResourceList,
    }

    struct RuntimeScheduling {
        node_selector: Labels,
        tolerations: Vec<Toleration>,
    }

    struct DaemonSet {
        spec: DaemonSetSpec,
    }

    struct DaemonSetSpec {
        template: Option<Pod>,
    }
}

/// A template's annotations may hold secrets, as a pod's may.
fn daemon_set_fields(manifest: &serde_json::Value) -> Result<serde_json::Value, serde_json::Error> {
    let mut set: DaemonSet = serde::Deserialize::deserialize(manifest)?;
    if let Some(template) = &mut set.spec.template {
        let read = template.metadata.annotations.iter().filter(|(key, _)| reads_annotation(key));
        template.metadata.annotations = read.map(|(key, value)| (key.clone(), value.clone())).collect();
    }
    serde_json::to_value(set)
}

pub(crate) fn readable() -> BTreeSet<Kind> {
    basalt_engine::kinds().into_iter().chain([LIMIT_RANGE, RUNTIME_CLASS]).collect()
}

/// What a snapshot must hold for a simulation to give the cluster's own answer.
pub fn snapshot_kinds() -> BTreeSet<Kind> {
    let mut kinds = readable();
    kinds.remove(&Kind::DaemonSet);
    kinds.insert(Kind::Custom(&DAEMON_SETS));
    kinds
}

/// Whether a simulation reads the annotation, in the engine or around it.
pub fn reads_annotation(key: &str) -> bool {
    keys::INHERITED.contains(&key) || VOLUME_ANNOTATIONS.contains(&key) || basalt_engine::reads_annotation(key)
}
