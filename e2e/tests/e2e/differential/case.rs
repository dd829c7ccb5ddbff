//! One pod, the one node that it may use, and their surroundings.

use std::fmt;

use anyhow::Result;
use basalt_e2e::kinds::{POD, RESOURCE_CLAIM};
use basalt_e2e::manifests::{device_allocation, device_claim, node, pod_requesting};
use basalt_e2e::{Api, Json, Manifest, eventually};
use serde_json::json;

pub(super) const OTHER_NAMESPACE: &str = "other";

/// A kind of constraint, and the function that adds a random instance of it to a case.
pub(super) type Subject = (&'static str, fn(&mut Case));

/// All cases share a cluster. Every name, label key and driver carries the case's id, so that none affects another.
pub(super) struct Case {
    id: String,
    pub(super) subjects: Vec<&'static str>,
    pub(super) random: fastrand::Rng,
    pub(super) pod: Manifest,
    pub(super) node: Manifest,
    pub(super) others: Vec<Manifest>,
    /// A pod, and the allocation result that its claim of the same name holds on the case's node.
    pub(super) device_holders: Vec<(String, Json)>,
    names_taken: usize,
}

impl Case {
    pub(super) fn random(id: String, scheduler: &str, seed: u64, subjects: &[Subject]) -> Self {
        let mut case = Self {
            pod: pod_requesting(&format!("{id}-pod"), json!({"cpu": "100m"}))
                .spec(json!({"schedulerName": scheduler, "nodeSelector": {"case": id}})),
            node: node(&format!("{id}-node"), 4).offering(json!({"memory": "8Gi"})).label("case", &id),
            id,
            subjects: subjects.iter().map(|(name, _)| *name).collect(),
            random: fastrand::Rng::with_seed(seed),
            others: Vec::new(),
            device_holders: Vec::new(),
            names_taken: 0,
        };
        for (_, add) in subjects {
            add(&mut case);
        }
        case
    }

    pub(super) fn create(&self, api: &Api) -> Result<()> {
        api.create(&self.node)?;
        api.create_each(self.others.iter().cloned())?;
        for (holder, result) in &self.device_holders {
            let mut status = device_allocation(&api.get(POD, holder)?, self.node.name(), &self.domain("gpu"), 0);
            for (field, value) in result.as_object().into_iter().flatten() {
                status["allocation"]["devices"]["results"][0][field] = value.clone();
            }
            api.patch_status(RESOURCE_CLAIM, holder, status)?;
        }
        // Admission may not have seen the RuntimeClass yet.
        eventually(|| api.create(&self.pod)).map(drop)
    }

    /// A name that nothing else has.
    pub(super) fn fresh_name(&mut self, what: &str) -> String {
        self.names_taken += 1;
        format!("{}-{what}{}", self.id, self.names_taken)
    }

    pub(super) fn domain(&self, name: &str) -> String {
        format!("{name}.{}.example.com", self.id)
    }

    pub(super) fn key(&self, name: &str) -> String {
        format!("{}.example.com/{name}", self.id)
    }

    pub(super) fn label_node(&mut self, key: &str, value: &str) {
        self.node.merge(json!({"metadata": {"labels": {key: value}}}));
    }

    /// A pod that requests nothing and is bound to the case's node, still to be added to `others`.
    pub(super) fn resident(&mut self) -> Manifest {
        pod_requesting(&self.fresh_name("resident"), json!({}))
            .spec(json!({"schedulerName": "another", "nodeName": self.node.name()}))
    }

    /// Adds a running pod whose claim of the class has an allocation with these fields.
    pub(super) fn hold_device(&mut self, class: &str, result: Json) {
        let holder = self.resident();
        let name = holder.name().to_owned();
        self.others.extend([device_claim(&name, class), holder.claiming(&name)]);
        self.device_holders.push((name, result));
    }

    /// Gives the pod a claim with this `spec.devices`.
    pub(super) fn claim_devices(&mut self, class: &str, devices: Json) {
        let name = self.fresh_name("devices");
        self.others.push(device_claim(&name, class).spec(json!({"devices": devices})));
        self.pod = self.pod.clone().claiming(&name);
    }

    /// A node that the pod cannot use, though its selector may match. Still to be added to `others`.
    pub(super) fn unusable_node(&mut self) -> Manifest {
        let node = node(&self.fresh_name("unusable"), 4);
        match self.random.u8(..4) {
            0 => node,
            1 => node.label("case", &self.id).spec(json!({"taints": [{"key": "unusable", "effect": "NoSchedule"}]})),
            _ => node.label("case", &self.id),
        }
        .offering(json!({"pods": "0"}))
    }

    pub(super) fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    pub(super) fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())].clone()
    }

    /// Between `least` and `most` random things.
    pub(super) fn several(&mut self, least: usize, most: usize, mut make: impl FnMut(&mut Self) -> Json) -> Vec<Json> {
        (0..self.random.usize(least..=most)).map(|_| make(self)).collect()
    }
}

/// Prints manifests that `basalt simulate` reads.
impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "# case {} on {:?}; devices held: {:?}", self.id, self.subjects, self.device_holders)?;
        let mut objects = [&self.pod, &self.node].into_iter().chain(&self.others);
        objects.try_for_each(|object| write!(out, "\n---\n{}", object.json))
    }
}
