//! From a row to the manifest of a Job, with as few equal pods as the nodes allow.

use std::collections::BTreeSet;

use basalt_api::{Quantity, ResourceList};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::GPU;
use super::rows::{Row, Size};
use crate::keys;

pub(super) struct JobWriter {
    node: ResourceList,
    first_submitted: f64,
    names: FxHashSet<String>,
    /// The resources that jobs ask for and the nodes do not list, by their flags.
    uncounted: BTreeSet<(&'static str, &'static str)>,
}

impl JobWriter {
    pub(super) fn new(node: ResourceList, first_submitted: f64) -> Self {
        Self { node, first_submitted, names: FxHashSet::default(), uncounted: BTreeSet::new() }
    }

    pub(super) fn job(&mut self, row: &Row) -> Value {
        let (pods, limits) = self.split(&row.size);
        let seconds = |seconds: f64| Value::from(format!("{seconds:.3}s"));
        let mut annotations = json!({keys::RUNTIME: seconds(row.runtime)});
        if let Some(limit) = row.limit {
            annotations[keys::EXPECTED_RUNTIME] = seconds(limit);
        }
        if let Some(queue) = &row.queue {
            annotations["scheduling.volcano.sh/queue-name"] = queue.as_str().into();
        }
        let metadata = json!({"name": self.name(row), "namespace": row.user, "annotations": {
            keys::ARRIVAL: seconds(row.submitted - self.first_submitted),
            "scheduling.volcano.sh/group-min-member": pods.to_string(),
        }});
        let spec = json!({"containers": [{"name": "job", "resources": {"limits": limits}}]});
        let template = json!({"metadata": {"annotations": annotations}, "spec": spec});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"parallelism": pods, "template": template}})
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        self.uncounted
            .iter()
            .map(|(name, flag)| format!("the nodes list no {name}, so the jobs' is not counted; see {flag}"))
    }

    /// A job that was requeued has several rows with one id.
    fn name(&mut self, row: &Row) -> String {
        let number = row.id.clone().unwrap_or_else(|| (self.names.len() + 1).to_string());
        let stem = format!("{}-{number}", row.name.as_deref().unwrap_or("job")).replace(['/', ' '], "-");
        let mut name = stem.clone();
        let mut count = self.names.len();
        while !self.names.insert(name.clone()) {
            name = format!("{stem}-{count}");
            count += 1;
        }
        name
    }

    /// How many pods, and what each asks for. A job that gives only its nodes takes them whole.
    fn split(&mut self, size: &Size) -> (u32, ResourceList) {
        let mut pods = size.nodes.unwrap_or(1.0).ceil().max(1.0);
        let mut asked = Vec::new();
        let amounts = [
            (GPU, "--node-gpus", size.gpus),
            ("cpu", "--node-cpus", size.cpus),
            ("memory", "--node-memory", size.bytes),
        ];
        for (name, flag, amount) in amounts {
            let Some(amount) = amount.filter(|amount| *amount > 0.0) else { continue };
            match self.node.get(name).filter(|room| !room.is_zero()) {
                Some(room) => {
                    pods = pods.max((amount * 1000.0 / room.milli() as f64).ceil());
                    asked.push((name, amount));
                }
                None => {
                    self.uncounted.insert((name, flag));
                }
            }
        }
        if size.gpus.is_none() && !asked.iter().any(|(name, _)| *name == "cpu") && size.nodes.is_some() {
            let whole = self.node.iter().filter(|(name, _)| [GPU, "cpu"].contains(&name.as_str()));
            return (pods as u32, whole.map(|(name, room)| (name.clone(), *room)).collect());
        }
        let part = |(name, amount): (&str, f64)| match name {
            "cpu" => (name.into(), Quantity::from_milli((amount * 1000.0 / pods).ceil() as i128)),
            _ => (name.into(), Quantity::from_whole((amount / pods).ceil() as i128)),
        };
        (pods as u32, asked.into_iter().map(part).collect())
    }
}
