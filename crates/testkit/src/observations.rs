//! What a test can see of the lab.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Decision, Kind};
use serde_json::Value;

use crate::Lab;

impl Lab {
    pub fn find(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.server.manifest(self.names.get(&(kind, name.to_owned()))?)
    }

    pub fn get(&self, kind: Kind, name: &str) -> &Value {
        self.find(kind, name).unwrap_or_else(|| panic!("no {kind} {name}"))
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = (&str, &Value)> {
        let of_kind = self.names.range((kind, String::new())..).take_while(move |((other, _), _)| *other == kind);
        of_kind.filter_map(|((_, name), object)| Some((name.as_str(), self.server.manifest(object)?)))
    }

    /// Node by pod, for the bound pods that are neither finished nor terminating.
    pub fn placed(&self, prefix: &str) -> BTreeMap<&str, &str> {
        let next = self.names.range((Kind::Pod, prefix.to_owned())..).next();
        let is_known = next.is_some_and(|((kind, name), _)| *kind == Kind::Pod && name.starts_with(prefix));
        assert!(is_known || prefix.is_empty(), "no pod's name ever began with {prefix:?}");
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
        assert!(self.names.contains_key(&(Kind::Pod, pod.to_owned())), "no pod was ever named {pod:?}");
        self.placed(pod).get(pod).copied()
    }

    pub fn nodes_of(&self, prefix: &str) -> BTreeSet<&str> {
        self.placed(prefix).into_values().collect()
    }

    /// The message of the pod's `PodScheduled` condition. A mere rewording takes a second to show.
    pub fn why(&self, pod: &str) -> &str {
        self.scheduled_condition(pod, "message")
    }

    /// The reason of the pod's `PodScheduled` condition.
    pub fn reason(&self, pod: &str) -> &str {
        self.scheduled_condition(pod, "reason")
    }

    fn scheduled_condition(&self, pod: &str, field: &str) -> &str {
        let mut conditions = self.get(Kind::Pod, pod)["status"]["conditions"].as_array().into_iter().flatten();
        conditions.find(|it| it["type"] == "PodScheduled").and_then(|it| it[field].as_str()).unwrap_or_default()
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
        let messages: Vec<&str> = messages.collect();
        let is_known = self.names.values().any(|object| object.name == name);
        assert!(is_known || !messages.is_empty(), "no object was ever named {name:?}");
        messages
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{PLACE, node, pod, policy};

    fn lab() -> Lab {
        let mut lab = Lab::new(&policy(PLACE, &[]));
        lab.add(node("n1"));
        lab.add(pod("worker-0"));
        lab.settle();
        lab
    }

    #[test]
    fn a_pod_that_is_gone_can_still_be_named() {
        let mut lab = lab();
        assert_eq!(lab.bound("worker"), 1);
        lab.delete(Kind::Pod, "worker-0");
        assert_eq!((lab.bound("worker"), lab.node_of("worker-0")), (0, None));
    }

    #[test]
    #[should_panic(expected = "no pod's name ever began with")]
    fn a_name_that_matches_nothing_fails_the_test() {
        lab().bound("wroker");
    }
}
