//! The sources of measurements: what to ask each, and how to read its answer.

use std::time::Duration;

use basalt_api::{Arguments, Endpoint, Login, PolicyError, Quantity, Server, Text, Time};
use basalt_model::Model;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) const CPU: usize = 0;
pub(crate) const MEMORY: usize = 1;
/// Commas and stars make a pattern of Elasticsearch's indices.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'*').remove(b',');

#[derive(Clone)]
pub(crate) enum Source {
    Prometheus(Endpoint),
    CustomMetrics,
    Elasticsearch { endpoint: Endpoint, index: Text, host_field: Text },
}

/// It is about all nodes.
pub(crate) struct Query {
    /// [`CPU`], [`MEMORY`] or both.
    pub(crate) resources: &'static [usize],
    pub(crate) path: String,
    pub(crate) body: Option<Value>,
}

pub(crate) struct Measurement {
    pub(crate) host: Text,
    pub(crate) resource: usize,
    /// The part of the node's resource that is in use.
    pub(crate) part: f64,
    /// `None` if it is fresh.
    pub(crate) taken: Option<Time>,
}

impl Source {
    /// From the policy's `metrics` section. `None` if that names no type.
    pub(crate) fn read(metrics: &Arguments) -> Result<Option<Self>, PolicyError> {
        let endpoint = || {
            let address = metrics.text("address")?.unwrap_or_default();
            let mut endpoint = Endpoint::new(&address)
                .map_err(|error| metrics.problem("address", format!("the address in metrics {error}")))?;
            endpoint.accepts_any_certificate = metrics.text("tls.insecureSkipVerify")?.is_some_and(|it| it == "true");
            Ok::<_, PolicyError>(endpoint)
        };
        let text_or = |key, default: &str| {
            Ok::<_, PolicyError>(metrics.text(key)?.filter(|text| !text.is_empty()).unwrap_or(default.into()))
        };
        Ok(Some(match text_or("type", "")?.as_str() {
            "" => return Ok(None),
            "prometheus" => Self::Prometheus(endpoint()?),
            "prometheus_adaptor" => Self::CustomMetrics,
            "elasticsearch" => {
                let mut endpoint = endpoint()?;
                let (username, password) =
                    (text_or("elasticsearch.username", "")?, text_or("elasticsearch.password", "")?);
                if !username.is_empty() {
                    endpoint.login = Some(Login { username, password });
                }
                let index = text_or("elasticsearch.index", "metricbeat-*")?;
                Self::Elasticsearch {
                    endpoint,
                    index,
                    host_field: text_or("elasticsearch.hostnameFieldName", "host.hostname")?,
                }
            }
            other => {
                let message = format!(
                    "the type in metrics must be prometheus, prometheus_adaptor or elasticsearch, not {other:?}"
                );
                return Err(metrics.problem("type", message));
            }
        }))
    }

    pub(crate) fn server(&self) -> Server {
        match self {
            Self::Prometheus(endpoint) | Self::Elasticsearch { endpoint, .. } => Server::Other(endpoint.clone()),
            Self::CustomMetrics => Server::Cluster,
        }
    }

    /// For the mean load over the window. The custom metrics API has a window of its own.
    pub(crate) fn queries(&self, model: &Model, window: Duration) -> Vec<Query> {
        let seconds = window.as_secs();
        let each = |paths: [String; 2]| {
            let queries = [&[CPU], &[MEMORY]].into_iter().zip(paths);
            queries.map(|(resources, path)| Query { resources, path, body: None }).collect()
        };
        match self {
            Self::Prometheus(_) => {
                // `rate` would spread a new node's idle seconds over five minutes, and make it look busy.
                let cpu = r#"clamp_min(1 - avg by (instance) (irate(node_cpu_seconds_total{mode="idle"}[5m])), 0)"#;
                let memory = "max by (instance) (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes)";
                // A window of a few steps could fall between two of them.
                let step = (seconds / 20).clamp(1, 30);
                each([cpu, memory].map(|part| {
                    let query = format!("100 * avg_over_time({part}[{seconds}s:{step}s])");
                    format!("/api/v1/query?query={}", utf8_percent_encode(&query, RESERVED))
                }))
            }
            Self::CustomMetrics => each(
                ["cpu", "memory"]
                    .map(|name| format!("/apis/custom.metrics.k8s.io/v1beta1/nodes/*/node_{name}_usage_avg")),
            ),
            Self::Elasticsearch { index, host_field, .. } => {
                let hosts: Vec<&Text> = model.nodes.values().map(|node| &node.name).collect();
                let body = json!({
                    "size": 0,
                    "query": {"bool": {"filter": [
                        {"range": {"@timestamp": {"gte": format!("now-{seconds}s"), "lt": "now"}}},
                        {"terms": {host_field.as_str(): hosts}},
                    ]}},
                    "aggs": {"hosts": {"terms": {"field": host_field, "size": hosts.len().max(1)}, "aggs": {
                        "cpu": {"avg": {"field": "host.cpu.usage"}},
                        "mem": {"avg": {"field": "system.memory.actual.used.pct"}},
                    }}},
                });
                let path = format!("/{}/_search", utf8_percent_encode(index, RESERVED));
                vec![Query { resources: &[CPU, MEMORY], path, body: Some(body) }]
            }
        }
    }

    /// `None` if the reply is no answer to the query. An entry that cannot be read is left out.
    pub(crate) fn measurements(&self, resources: &[usize], reply: &Value) -> Option<Vec<Measurement>> {
        let list = match self {
            Self::Prometheus(_) => "/data/result",
            Self::CustomMetrics => "/items",
            Self::Elasticsearch { .. } => "/aggregations/hosts/buckets",
        };
        let entries = reply.pointer(list)?.as_array()?.iter();
        let all = entries.flat_map(|entry| resources.iter().filter_map(|resource| self.measurement(*resource, entry)));
        Some(all.filter(|measurement| measurement.part.is_finite() && measurement.part >= 0.0).collect())
    }

    fn measurement(&self, resource: usize, entry: &Value) -> Option<Measurement> {
        let (host, part, taken) = match self {
            Self::Prometheus(_) => {
                (&entry["metric"]["instance"], entry["value"][1].as_str()?.parse::<f64>().ok()? / 100.0, None)
            }
            Self::CustomMetrics => {
                let part = Quantity::deserialize(&entry["value"]).ok()?.nanos() as f64 / 1e9;
                (&entry["describedObject"]["name"], part, Some(Time::deserialize(&entry["timestamp"]).ok()?))
            }
            Self::Elasticsearch { .. } => (&entry["key"], entry[["cpu", "mem"][resource]]["value"].as_f64()?, None),
        };
        Some(Measurement { host: host.as_str()?.into(), resource, part, taken })
    }
}
