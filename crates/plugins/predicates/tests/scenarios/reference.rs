//! The filters, written plainly: every answer is a recount from all pods and nodes.

use std::collections::BTreeMap;

use basalt_api::{Kind, Labels, Node, ObjectMeta, Pod, PodAffinityTerm, Text, TopologySpreadConstraint};
use basalt_model::{Resources, effective_request};
use basalt_testkit::Lab;
use serde_json::from_value;

pub(crate) struct World {
    pub(crate) nodes: BTreeMap<Text, Node>,
    /// The unfinished ones.
    pub(crate) pods: Vec<Pod>,
    namespaces: BTreeMap<Text, Labels>,
}

impl World {
    pub(crate) fn of(lab: &Lab) -> Self {
        let values = |kind| lab.all(kind).map(|(name, value)| (Text::from(name), value.clone()));
        let labels = |object: serde_json::Value| from_value::<ObjectMeta>(object["metadata"].clone()).unwrap().labels;
        let pods = values(Kind::Pod).map(|(_, pod)| from_value::<Pod>(pod).unwrap());
        Self {
            nodes: values(Kind::Node).map(|(name, node)| (name, from_value(node).unwrap())).collect(),
            pods: pods.filter(|pod| !pod.is_finished()).collect(),
            namespaces: values(Kind::Namespace).map(|(name, namespace)| (name, labels(namespace))).collect(),
        }
    }

    /// The first rule that keeps the pod off the node.
    pub(crate) fn objection(&self, pod: &Pod, node: &Node) -> Option<&'static str> {
        let neighbours = || self.pods.iter().filter(|other| other.spec.node_name == node.metadata.name);
        let room = Resources::from_list(&node.status.allocatable);
        let room = neighbours().fold(room, |room, other| room - &effective_request(other));
        let rules = [
            ("node", !node.spec.unschedulable && tolerates(pod, node) && selects(pod, node)),
            ("room", effective_request(pod).fits_in(&room)),
            ("ports", neighbours().flat_map(ports).all(|taken| ports(pod).all(|wanted| wanted != taken))),
            ("spread", pod.spec.topology_spread_constraints.iter().all(|rule| self.is_even(pod, node, rule))),
            ("affinity", self.has_peers(pod, node)),
            ("anti-affinity", self.placed().all(|(other, host)| !self.shuns(pod, other, node, host))),
            ("symmetry", self.placed().all(|(other, host)| !self.shuns(other, pod, node, host))),
        ];
        rules.into_iter().find(|(_, holds)| !holds).map(|(rule, _)| rule)
    }

    fn placed(&self) -> impl Iterator<Item = (&Pod, &Node)> {
        self.pods.iter().filter_map(|pod| Some((pod, self.nodes.get(&pod.spec.node_name)?)))
    }

    fn matches(&self, owner: &Pod, term: &PodAffinityTerm, other: &Pod) -> bool {
        let namespace = &other.metadata.namespace;
        let labels = self.namespaces.get(namespace).cloned().unwrap_or_default();
        let in_scope = match &term.namespace_selector {
            None if term.namespaces.is_empty() => *namespace == owner.metadata.namespace,
            selector => term.namespaces.contains(namespace) || selector.as_ref().is_some_and(|it| it.matches(&labels)),
        };
        in_scope && term.label_selector.as_ref().is_some_and(|selector| selector.matches(&other.metadata.labels))
    }

    fn shuns(&self, owner: &Pod, other: &Pod, a: &Node, b: &Node) -> bool {
        let mut terms = owner.spec.affinity.iter().flat_map(|it| &it.pod_anti_affinity).flat_map(|it| &it.required);
        terms.any(|term| self.matches(owner, term, other) && share(a, b, &term.topology_key))
    }

    fn has_peers(&self, pod: &Pod, node: &Node) -> bool {
        let terms = || pod.spec.affinity.iter().flat_map(|it| &it.pod_affinity).flat_map(|it| &it.required);
        let is_peer = |other: &Pod| terms().all(|term| self.matches(pod, term, other));
        let hosts = || self.placed().filter(|(other, _)| is_peer(other)).map(|(_, host)| host);
        let has_key = |node: &Node, term: &PodAffinityTerm| node.metadata.labels.contains_key(&term.topology_key);
        let is_first = is_peer(pod) && !hosts().any(|host| terms().any(|term| has_key(host, term)));
        terms()
            .all(|term| has_key(node, term) && (is_first || hosts().any(|host| share(node, host, &term.topology_key))))
    }

    fn is_even(&self, pod: &Pod, node: &Node, rule: &TopologySpreadConstraint) -> bool {
        let is_eligible = |node: &&Node| {
            pod.spec.topology_spread_constraints.iter().all(|it| node.metadata.labels.contains_key(&it.topology_key))
                && (rule.node_affinity_policy == "Ignore" || selects(pod, node))
                && (rule.node_taints_policy != "Honor" || tolerates(pod, node))
        };
        let counts = |other: &Pod| {
            other.metadata.namespace == pod.metadata.namespace
                && other.metadata.deletion_timestamp.is_none()
                && rule.label_selector.as_ref().is_some_and(|it| !it.is_empty() && it.matches(&other.metadata.labels))
        };
        let mut domains = BTreeMap::<_, i32>::new();
        for host in self.nodes.values().filter(is_eligible) {
            let peers = self.pods.iter().filter(|other| other.spec.node_name == host.metadata.name && counts(other));
            *domains.entry(host.metadata.labels.get(&rule.topology_key)).or_default() += peers.count() as i32;
        }
        let enough = domains.len() as i32 >= rule.min_domains.unwrap_or(1);
        let fewest = domains.values().copied().min().filter(|_| enough).unwrap_or(0);
        let here = domains.get(&node.metadata.labels.get(&rule.topology_key));
        here.is_some_and(|here| here + i32::from(counts(pod)) - fewest <= rule.max_skew)
    }
}

fn share(a: &Node, b: &Node, key: &str) -> bool {
    a.metadata.labels.contains_key(key) && a.metadata.labels.get(key) == b.metadata.labels.get(key)
}

fn selects(pod: &Pod, node: &Node) -> bool {
    node.metadata.labels.includes(&pod.spec.node_selector)
}

fn tolerates(pod: &Pod, node: &Node) -> bool {
    node.spec.taints.iter().all(|taint| pod.spec.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
}

fn ports(pod: &Pod) -> impl Iterator<Item = i32> {
    pod.spec.containers.iter().flat_map(|container| &container.ports).map(|port| port.host_port)
}
