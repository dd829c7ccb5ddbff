//! Where a pod's volumes let it run. This only gives words and guesses; the engine decides.

use basalt_api::{Labels, PersistentVolume, Text};
use basalt_model::{Model, Task};

pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";

/// A label, and the values that it may have.
type Requirement = (Text, Vec<Text>);

/// A bound volume that only some nodes can reach.
pub(crate) struct Confinement {
    pub(crate) claim: Text,
    pub(crate) volume: Text,
    /// A node must meet all the requirements of one of them.
    terms: Vec<Vec<Requirement>>,
}

pub(crate) fn confinements(model: &Model, task: &Task) -> Vec<Confinement> {
    let claims = task.volume_claims().iter().map(|claim| claim.name.clone());
    let confinement = |claim: Text| {
        let volume = model.objects.volume(&model.objects.claim(task.namespace(), &claim)?.spec.volume_name)?;
        let terms = terms(volume);
        let is_confined = terms.iter().all(|term| !term.is_empty());
        is_confined.then(|| Confinement { claim, volume: volume.metadata.name.clone(), terms })
    };
    claims.filter_map(confinement).collect()
}

/// Drivers and old volumes have keys of their own for the zone.
fn is_zone(key: &str) -> bool {
    key.ends_with("/zone")
}

fn terms(volume: &PersistentVolume) -> Vec<Vec<Requirement>> {
    let zones = volume.metadata.labels.iter().filter(|(key, _)| is_zone(key));
    let labelled: Vec<Requirement> =
        zones.map(|(key, zones)| (key.clone(), zones.split("__").map(Text::from).collect())).collect();
    let selector = volume.spec.node_affinity.as_ref().and_then(|affinity| affinity.required.as_ref());
    let terms = selector.iter().flat_map(|selector| &selector.node_selector_terms).map(|term| {
        let listed = term.match_expressions.iter().filter(|it| it.operator == "In");
        listed.map(|it| (it.key.clone(), it.values.clone())).chain(labelled.clone()).collect()
    });
    let terms: Vec<_> = terms.collect();
    if terms.is_empty() { vec![labelled] } else { terms }
}

impl Confinement {
    pub(crate) fn admits(&self, node: &Labels) -> bool {
        let meets = |(key, values): &Requirement| {
            let value = node.get(key).or_else(|| node.get(ZONE).filter(|_| is_zone(key)));
            value.is_some_and(|value| values.iter().any(|allowed| allowed == value))
        };
        self.terms.iter().any(|term| term.iter().all(meets))
    }

    /// The labels that would put a new node within reach. A volume on one host cannot be reached from another.
    pub(crate) fn labels_for_new_node(&self) -> Vec<(Text, Text)> {
        let mut labels = Vec::new();
        for (key, values) in self.terms.first().into_iter().flatten().filter(|(key, _)| key != HOSTNAME) {
            let Some(value) = values.first() else { continue };
            labels.push((key.clone(), value.clone()));
            if is_zone(key) {
                labels.push((ZONE.into(), value.clone()));
            }
        }
        labels
    }

    /// Such as `in zone a`.
    pub(crate) fn place(&self) -> String {
        let describe = |term: &Vec<Requirement>| {
            let of = |wanted: fn(&str) -> bool| term.iter().find(|(key, _)| wanted(key)).map(|(_, it)| it.join(" or "));
            match (of(|key| key == HOSTNAME), of(is_zone)) {
                (Some(host), _) => format!("on node {host}"),
                (None, Some(zone)) => format!("in zone {zone}"),
                (None, None) => {
                    let labels: Vec<_> =
                        term.iter().map(|(key, values)| format!("{key}={}", values.join("|"))).collect();
                    format!("on nodes with {}", labels.join(", "))
                }
            }
        };
        self.terms.iter().map(describe).collect::<Vec<_>>().join(", or ")
    }
}
