//! Which of the nodes that fit is best for a claim that is still open.

use basalt_api::{Arguments, Labels, PolicyError, Text};
use basalt_model::{Model, Node, Resources, TaskId, fingerprint};
use basalt_session::{Probe, Probes, Role, Scoring};
use basalt_storage::{ClaimDigest, ClaimName, Index, spans_nodes};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::needs::{Need, Want, segment};

/// More than other plugins' scores add up to: these preferences decide whether a job starts at all.
const DECISIVE: f64 = 1e5;
const REMEMBERED_FAILURES: usize = 16;
/// More pods than any node holds.
const MOST_MATES: usize = 512;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Point {
    utilization: f64,
    score: f64,
}

/// `volumebinding.shape`: the score for filling a share of the matched volumes.
#[derive(Clone)]
pub(crate) struct Shape {
    points: Vec<Point>,
    pub(crate) weight: f64,
}

impl Shape {
    /// From a percentage to 0..=100, along the lines between the points.
    pub(crate) fn score(&self, utilization: f64) -> f64 {
        let below = self.points.iter().rfind(|point| point.utilization <= utilization);
        let above = self.points.iter().find(|point| point.utilization > utilization);
        10.0 * match (below, above) {
            (Some(from), Some(to)) => {
                let way = (utilization - from.utilization) / (to.utilization - from.utilization);
                from.score + way * (to.score - from.score)
            }
            (from, to) => from.or(to).map_or(0.0, |point| point.score),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Preferences {
    shape: Option<Shape>,
    /// The nodes for which provisioning has failed, latest last.
    failures: FxHashMap<ClaimName, Vec<Text>>,
}

impl Preferences {
    pub(crate) fn new(arguments: &Arguments) -> Result<Self, PolicyError> {
        let key = "volumebinding.shape";
        let weight = arguments.weight("volumebinding.weight", 1)? as f64;
        let points: Vec<Point> = arguments.structured(key)?.unwrap_or_default();
        let in_range =
            |point: &Point| (0.0..=100.0).contains(&point.utilization) && (0.0..=10.0).contains(&point.score);
        if !(points.iter().all(in_range) && points.is_sorted_by(|a, b| a.utilization < b.utilization)) {
            let message = format!("{key} needs a rising utilization from 0 to 100, and scores from 0 to 10");
            return Err(arguments.problem(key, message));
        }
        let shape = (!points.is_empty() && weight > 0.0).then_some(Shape { points, weight });
        Ok(Self { shape, failures: FxHashMap::default() })
    }

    pub(crate) fn shape(&self) -> Option<&Shape> {
        self.shape.as_ref()
    }

    pub(crate) fn note_failure(&mut self, claim: &ClaimName, node: &str) {
        let nodes = self.failures.entry(claim.clone()).or_default();
        if nodes.len() == REMEMBERED_FAILURES {
            nodes.remove(0);
        }
        nodes.push(node.into());
    }

    pub(crate) fn forget_failures(&mut self, claim: &ClaimName) {
        self.failures.remove(claim);
    }

    pub(crate) fn probe(
        &self,
        model: &Model,
        task: TaskId,
        needs: &[Need<'_>],
        users: &Index<ClaimDigest, TaskId>,
        probes: &mut Probes<'_>,
    ) {
        let mut outlook = Outlook::default();
        for need in needs {
            if let Want::Open(_, provisioner) = &need.want {
                for node in self.failures.get(&need.name).into_iter().flatten() {
                    outlook.failures.push((node.clone(), segment(model, provisioner.class, node)));
                }
            }
            let job = model.tasks[task].job;
            if !spans_nodes(&need.claim.spec.access_modes) && model.job_of(task).is_some_and(|job| job.tasks.len() > 1)
            {
                let others =
                    users.get(&need.name.digest()).filter(|other| **other != task).map(|other| &model.tasks[*other]);
                let mates = others.filter(|other| other.job == job && other.is_waiting()).take(MOST_MATES);
                let sums = mates.scan(model.tasks[task].request().clone(), |sum, mate| {
                    *sum += mate.request();
                    Some(sum.clone())
                });
                outlook.with_mates = std::cmp::max_by_key(outlook.with_mates, sums.collect(), Vec::len);
            }
        }
        if !(outlook.failures.is_empty() && outlook.with_mates.is_empty()) {
            probes.add(outlook);
        }
    }
}

/// Prefers a node with room for the pods that must follow the claim, and then one far from failed provisioning.
#[derive(Default, Hash)]
struct Outlook {
    /// The pod's request with that of one such pod, of two, and so on.
    with_mates: Vec<Resources>,
    /// Each node, with its topology.
    failures: Vec<(Text, Option<Labels>)>,
}

impl Probe for Outlook {
    fn key(&self) -> u64 {
        fingerprint(self)
    }

    fn role(&self) -> Role {
        Role::Scores
    }

    fn scoring(&self) -> Scoring {
        Scoring::Steady
    }

    fn score(&self, node: &Node) -> f64 {
        let mates = self.with_mates.partition_point(|sum| sum.fits_in(&node.free));
        let nearness = self.failures.iter().map(|(failed, segment)| {
            let shares_topology = segment.as_ref().is_some_and(|segment| node.spec.labels.includes(segment));
            usize::from(*failed == node.name) + usize::from(shares_topology)
        });
        DECISIVE * (mates as f64 - nearness.sum::<usize>() as f64 / (2 * self.failures.len() + 1) as f64)
    }
}
