//! What the cache keeps beside the model.

use std::collections::BTreeSet;

use basalt_api::{AnnotationKeys, Notice, ObjectRef, Text};
use basalt_model::{JobId, Model, NodeSpec, Observer};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::follow_ups::{OwnerWaits, Sources, Successes, Warnings};
use crate::membership::Grouping;
use crate::node_queue::NodeQueue;
use crate::outsiders::Outsiders;
use crate::templates::Templates;
use crate::variants::Variants;

/// What the command line says about the cluster.
#[derive(Clone, Debug, Default)]
pub struct CacheOptions {
    pub scheduler_names: Vec<Text>,
    pub default_queue: Text,
    /// A node is in the pool if it has any of these labels, or if there are none.
    pub node_selector: Vec<(Text, Text)>,
    pub priority_classes: bool,
    /// The annotations to keep on pods, jobs and nodes.
    pub annotations: AnnotationKeys,
}

/// The model, and whoever follows it.
pub struct Observed<'a> {
    pub model: &'a mut Model,
    pub observer: &'a mut dyn Observer,
}

#[derive(Clone, Default)]
pub struct Cache {
    pub(crate) options: CacheOptions,
    pub(crate) grouping: Grouping,
    /// Until the first cycle, all events belong to one consistent listing or to another leader's work.
    pub(crate) leading: bool,
    pub(crate) notices: Vec<Notice>,

    pub(crate) templates: Templates,
    pub(crate) outsiders: Outsiders,
    /// The nodes of the pods that could not be decoded, by namespace and name.
    pub(crate) undecodable: FxHashMap<(Text, Text), Text>,

    /// What the latest Node of each name says. The CSINode is in the model's objects.
    pub(crate) nodes: FxHashMap<Text, Box<NodeSpec>>,
    pub(crate) node_queue: NodeQueue,
    pub(crate) tidied_at: u64,

    pub(crate) variants: Variants,
    pub(crate) owner_waits: OwnerWaits,
    pub(crate) sources: Sources,
    pub(crate) warnings: Warnings,
    pub(crate) successes: FxHashMap<JobId, Successes>,
    /// The jobs to describe again before the next cycle, so that a burst of events costs one pass.
    pub(crate) outdated: BTreeSet<JobId>,
    pub(crate) outdated_namespaces: FxHashSet<Text>,
    pub(crate) all_outdated: bool,
}

impl Cache {
    pub(crate) fn warn(&mut self, object: ObjectRef, reason: &'static str, message: String) {
        // A standby never hands its notices on.
        const MOST_NOTICES: usize = 1000;
        if self.notices.len() < MOST_NOTICES {
            self.notices.push(Notice::warning(object, reason, message));
        }
    }
}
