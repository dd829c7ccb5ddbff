//! Image locality: prefers nodes that already have the pod's images.

use basalt_model::{Node, NodeSpec, Template, fingerprint};
use basalt_session::{Probe, Probes, Role, Scoring};
use rustc_hash::FxHashMap;

use super::truncated;
use crate::usage::FULL_MARKS;

const MIB: f64 = (1 << 20) as f64;
const NEGLIGIBLE_BYTES: f64 = 23.0 * MIB;
const AMPLE_BYTES_PER_CONTAINER: f64 = 1000.0 * MIB;

#[derive(Clone)]
pub(super) struct Images {
    weight: f64,
    nodes: i64,
    /// How many nodes have each image.
    copies: FxHashMap<u64, i64>,
}

impl Images {
    pub(super) fn new(weight: f64) -> Self {
        Self { weight, nodes: 0, copies: FxHashMap::default() }
    }

    pub(super) fn follow_node(&mut self, before: &NodeSpec, after: &NodeSpec) {
        for (spec, step) in [(after, 1), (before, -1)].into_iter().filter(|(spec, _)| spec.is_ours()) {
            self.nodes += step;
            for (image, _) in &spec.images {
                let copies = self.copies.entry(*image).or_default();
                *copies += step;
                if *copies == 0 {
                    self.copies.remove(image);
                }
            }
        }
    }

    pub(super) fn probe(&self, pod: &Template, probes: &mut Probes<'_>) {
        let present: Vec<_> = pod.images.iter().filter_map(|image| Some((*image, *self.copies.get(image)?))).collect();
        if !present.is_empty() {
            probes.add(Locality { weight: self.weight, present, nodes: self.nodes, containers: pod.images.len() });
        }
    }
}

struct Locality {
    weight: f64,
    /// The pod's images that some node has, and how many nodes do.
    present: Vec<(u64, i64)>,
    nodes: i64,
    containers: usize,
}

impl Probe for Locality {
    fn key(&self) -> u64 {
        fingerprint((&self.present, self.nodes, self.containers))
    }

    fn role(&self) -> Role {
        Role::Scores
    }

    fn scoring(&self) -> Scoring {
        Scoring::Steady
    }

    fn score(&self, node: &Node) -> f64 {
        let images = &node.spec.images;
        // A rare image counts for less, or its one node would draw every pod.
        let bytes = |(image, copies): &(u64, i64)| {
            let (_, size) = images.get(images.binary_search_by_key(image, |(key, _)| *key).ok()?)?;
            Some(*size as f64 * *copies as f64 / self.nodes as f64)
        };
        let ample = AMPLE_BYTES_PER_CONTAINER * self.containers as f64;
        let saved = self.present.iter().filter_map(bytes).sum::<f64>().clamp(NEGLIGIBLE_BYTES, ample);
        self.weight * truncated(FULL_MARKS * (saved - NEGLIGIBLE_BYTES) / (ample - NEGLIGIBLE_BYTES))
    }
}
