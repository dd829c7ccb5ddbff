//! Scores down the nodes that are open, and doubtful.

use basalt_api::Text;
use basalt_model::{Node, fingerprint};
use basalt_session::{Probe, Role, Scoring};

use crate::records::Records;

/// More than the scores for packing and for preferred affinity add up to.
const LAST_RESORT: f64 = 2000.0;

pub(crate) struct Avoidance<'a> {
    pub(crate) records: &'a Records,
    /// The nodes that have turned away the job's own pods.
    pub(crate) refusing: &'a [Text],
    /// The pod's, if it suspects any node.
    pub(crate) namespace: Option<&'a Text>,
    /// What a recent fault costs a node. It is zero unless the pod's gang is large.
    pub(crate) recent_fault: f64,
}

impl Probe for Avoidance<'_> {
    fn key(&self) -> u64 {
        fingerprint((self.refusing, self.namespace, self.recent_fault.to_bits()))
    }

    fn role(&self) -> Role {
        Role::Scores
    }

    fn scoring(&self) -> Scoring {
        Scoring::Steady
    }

    fn score(&self, node: &Node) -> f64 {
        let record = self.records.get(&node.name);
        let is_failing = record.is_some_and(|record| {
            record.shunned_until.is_some() || self.namespace.is_some_and(|it| record.suspected_by.contains_key(it))
        });
        if is_failing || self.refusing.contains(&node.name) {
            -LAST_RESORT - self.recent_fault
        } else if record.is_some_and(|record| record.remembered_until.is_some()) {
            -self.recent_fault
        } else {
            0.0
        }
    }
}
