//! CustomResourceDefinitions, generated from the types.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use crate::{ElasticQuota, HyperNode, Kind, Labels, ObjectMeta, PodGroup, Quantity, Queue, Time};

pub(crate) const NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
pub(crate) const CONDITION_TYPE: &str =
    r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";
pub(crate) const CONDITION_REASON: &str = r"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$";
const QUANTITY: &str = concat!(
    r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))",
    r"(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$"
);

/// The definitions of PodGroup, Queue, HyperNode and ElasticQuota, interchangeable with Volcano's and Koordinator's.
pub fn crds() -> Vec<Value> {
    let column = |name: &str, r#type: &str, path: &str| json!({"name": name, "type": r#type, "jsonPath": path});
    let pod_group = json!({"additionalPrinterColumns": [
        column("STATUS", "string", ".status.phase"),
        column("minMember", "integer", ".spec.minMember"),
        column("RUNNINGS", "integer", ".status.running"),
        column("AGE", "date", ".metadata.creationTimestamp"),
        {"name": "QUEUE", "type": "string", "jsonPath": ".spec.queue", "priority": 1},
    ]});
    let queue = json!({
        "additionalPrinterColumns": [column("PARENT", "string", ".spec.parent")],
        "subresources": {"status": {}},
    });
    let hyper_node = json!({
        "additionalPrinterColumns": [
            column("Tier", "string", ".spec.tier"),
            column("TierName", "string", ".spec.tierName"),
            column("NodeCount", "integer", ".status.nodeCount"),
            column("Age", "date", ".metadata.creationTimestamp"),
        ],
        "subresources": {"status": {}},
    });
    let mut quota = definition::<ElasticQuota>(Kind::ElasticQuota, &[], json!({}));
    // The API server demands this of every group under k8s.io.
    quota["metadata"]["annotations"] =
        json!({"api-approved.kubernetes.io": "https://github.com/kubernetes-sigs/scheduler-plugins/pull/52"});
    vec![
        definition::<PodGroup>(Kind::PodGroup, &["pg", "podgroup-v1beta1"], pod_group),
        definition::<Queue>(Kind::Queue, &["q", "queue-v1beta1"], queue),
        definition::<HyperNode>(Kind::HyperNode, &["hn"], hyper_node),
        quota,
    ]
}

fn definition<T: JsonSchema>(kind: Kind, short_names: &[&str], mut version: Value) -> Value {
    version["name"] = kind.version().into();
    version["served"] = true.into();
    version["storage"] = true.into();
    version["schema"] = json!({"openAPIV3Schema": structural_schema::<T>()});
    let mut names = json!({
        "kind": kind.name(),
        "listKind": format!("{kind}List"),
        "plural": kind.plural(),
        "singular": kind.name().to_lowercase(),
    });
    if !short_names.is_empty() {
        names["shortNames"] = short_names.into();
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", kind.plural(), kind.group())},
        "spec": {
            "group": kind.group(),
            "names": names,
            "scope": if kind.namespaced() { "Namespaced" } else { "Cluster" },
            "versions": [version],
        },
    })
}

/// Kubernetes wants no references, and drops nulls where a field is not nullable.
fn structural_schema<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::openapi3().with_transform(RecursiveTransform(|schema: &mut Schema| {
        schema.remove("nullable");
        schema.remove("title");
    }));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    for field in ["apiVersion", "kind"] {
        schema["properties"][field] = json!({"type": "string"});
    }
    schema
}

macro_rules! schemas {
    ($($type:ident => $schema:tt)*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    ObjectMeta => {"type": "object"}
    Labels => {"type": "object", "additionalProperties": {"type": "string"}}
    Time => {"type": "string", "format": "date-time"}
    Quantity => {
        "anyOf": [{"type": "integer"}, {"type": "string"}],
        "pattern": QUANTITY,
        "x-kubernetes-int-or-string": true,
    }
}
