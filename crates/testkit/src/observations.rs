//! What a test can see of the lab.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Decision, Kind};
use serde_json::Value;

use crate::Lab;

impl Lab {
    pub fn find(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.store.get(&(kind, name.to_owned())).map(|manifest| &manifest.value)
    }

    pub fn get(&self, kind: Kind, name: &str) -> &Value {
        self.find(kind, name).unwrap_or_else(|| panic!("no {kind} {name}"))
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = (&str, &Value)> {
        let of_kind = self.store.iter().filter(move |((stored, _), _)| *stored == kind);
        of_kind.map(|((_, name), manifest)| (name.as_str(), &manifest.value))
    }

    /// Node by pod, for the bound pods that are neither finished nor terminating.
    pub fn placed(&self, prefix: &str) -> BTreeMap<&str, &str> {
        let stays = |pod: &Value| {
            pod["metadata"]["deletionTimestamp"].is_null()
                && !matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
        };
        let pods = self.all(Kind::Pod).filter(|(name, pod)| name.starts_with(prefix) && stays(pod));
        pods.filter_map(|(name, pod)| Some((name, pod["spec"]["nodeName"].as_str()?))).collect()
    }

    pub fn bound(&self, prefix: &str) -> usize {
        self.placed(prefix).len()
    }

    pub fn node_of(&self, pod: &str) -> Option<&str> {
        self.placed(pod).get(pod).copied()
    }

    pub fn nodes_of(&self, prefix: &str) -> BTreeSet<&str> {
        self.placed(prefix).into_values().collect()
    }

    /// The message of the pod's `PodScheduled` condition. A mere rewording takes a second to show.
    pub fn why(&self, pod: &str) -> &str {
        self.get(Kind::Pod, pod)["status"]["conditions"][0]["message"].as_str().unwrap_or_default()
    }

    /// The reason of the pod's `PodScheduled` condition.
    pub fn reason(&self, pod: &str) -> &str {
        self.get(Kind::Pod, pod)["status"]["conditions"][0]["reason"].as_str().unwrap_or_default()
    }

    pub fn phase(&self, group: &str) -> &str {
        self.get(Kind::PodGroup, group)["status"]["phase"].as_str().unwrap_or_default()
    }

    /// The messages of the warning events about objects of that name.
    pub fn warnings(&self, name: &str) -> Vec<&str> {
        let messages = self.decisions.iter().filter_map(|decision| match decision {
            Decision::Notice(notice) if notice.warning && notice.object.name == name => Some(notice.message.as_str()),
            _ => None,
        });
        messages.collect()
    }

    /// The sum of the metric's series that have all these labels, or `None` if there is no such series.
    pub fn sample(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let matching = self.engine.samples().into_iter().filter(|sample| {
            let has =
                |(key, value): &(&str, &str)| sample.labels.iter().any(|label| label.0 == *key && label.1 == *value);
            sample.name == name && labels.iter().all(has)
        });
        matching.map(|sample| sample.value).reduce(|sum, value| sum + value)
    }

    /// How often a job has been tried so far.
    pub fn attempts(&self) -> u64 {
        self.sample("basalt_attempts_total", &[]).unwrap_or_default() as u64
    }
}
