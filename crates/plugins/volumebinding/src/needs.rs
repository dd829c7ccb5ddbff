//! What each of a pod's claims asks of a node, going by the objects and by the plans of other pods.

use basalt_api::{Kind, Labels, PersistentVolume, PersistentVolumeClaim, StorageClass, Text};
use basalt_model::{Model, Node, TaskId};
use basalt_session::Reason;
use basalt_storage::stock::{self, Search};
use basalt_storage::{
    Binding, ClaimName, binding, class_driver, is_bound, mounts, selected_node, spans_nodes, unbound, unreadable,
};
use smallvec::SmallVec;

use crate::plans::Choice;
use crate::provisioner::Provisioner;
use crate::{NAME, VolumeBinding, registered};

pub(crate) type Needs<'a> = SmallVec<[Need<'a>; 1]>;

pub(crate) struct Need<'a> {
    pub(crate) name: ClaimName,
    pub(crate) claim: &'a PersistentVolumeClaim,
    pub(crate) want: Want<'a>,
    /// Only a plan says so, and no object yet.
    pub(crate) is_planned: bool,
}

pub(crate) enum Want<'a> {
    Bound(&'a PersistentVolume),
    /// The claim names a volume, and the watch does not show the binding complete.
    Settling(Reason),
    /// This volume is meant for the claim.
    Matched(&'a PersistentVolume),
    /// A volume is to be made there.
    Provisioned(Site, Provisioner<'a>),
    /// Nothing is decided: any volume that suits, or else a new one.
    Open(Search<'a>, Provisioner<'a>),
}

/// The node for which a volume is made.
#[derive(Hash)]
pub(crate) struct Site {
    pub(crate) node: Text,
    /// The node's topology labels, if other nodes that have them can use the volume too.
    pub(crate) segment: Option<Labels>,
}

impl Site {
    pub(crate) fn contains(&self, node: &Node) -> bool {
        node.name == self.node || self.segment.as_ref().is_some_and(|segment| node.spec.labels.includes(segment))
    }
}

/// The labels by which the class's driver tells where the node is.
pub(crate) fn segment(model: &Model, class: &StorageClass, node: &str) -> Option<Labels> {
    let (spec, name) = (&model.nodes[model.node_named(node)?].spec, class_driver(class)?);
    let drivers = spec.csi.iter().flat_map(|csi| &csi.spec.drivers).filter(|driver| driver.name == name);
    let keys = drivers.flat_map(|driver| &driver.topology_keys);
    spec.exists.then(|| keys.filter_map(|key| Some((key.clone(), spec.labels.get(key)?))).collect())
}

impl VolumeBinding {
    /// Smallest request first, which is the order in which open claims pick their volumes.
    pub(crate) fn needs<'a>(&'a self, model: &'a Model, task: TaskId) -> Result<Needs<'a>, Reason> {
        let mut needs = Needs::new();
        for mount in mounts(&model.tasks[task]) {
            let claim = mount.find(NAME, &model.objects)?;
            let name = mount.claim;
            check_usable(claim).map_err(|reason| reason.woken_by(name.hint()))?;
            let (want, is_planned) = match binding(NAME, &model.objects, claim) {
                Ok(Binding::Volume(volume)) if is_bound(claim) => (Want::Bound(volume), false),
                Ok(Binding::Volume(_)) => (Want::Settling(unbound(NAME, claim)), false),
                Ok(Binding::Delayed(class)) => {
                    check_provisioning(model, claim, class).map_err(|reason| reason.woken_by(name.hint()))?;
                    self.delayed(model, &name, claim, class)
                }
                Err(reason) if claim.spec.volume_name.is_empty() => return Err(reason),
                Err(reason) => (Want::Settling(reason), false),
            };
            needs.push(Need { name, claim, want, is_planned });
        }
        needs.sort_by_key(|need| stock::request(need.claim));
        Ok(needs)
    }

    fn delayed<'a>(
        &'a self,
        model: &'a Model,
        name: &ClaimName,
        claim: &'a PersistentVolumeClaim,
        class: &'a StorageClass,
    ) -> (Want<'a>, bool) {
        let provisioner = || Provisioner::new(model, &self.supply, class);
        let provisioned = |node: &str| {
            let segment = if spans_nodes(&claim.spec.access_modes) { segment(model, class, node) } else { None };
            Want::Provisioned(Site { node: node.into(), segment }, provisioner())
        };
        if let Some(node) = selected_node(claim) {
            return (provisioned(node), false);
        }
        if let Some(volume) = self.supply.promised.volume_for(claim) {
            return (Want::Matched(volume), false);
        }
        let planned = self.plans.choice(model, name).map(|choice| match choice {
            Choice::Volume(volume) => Want::Matched(volume),
            Choice::Node(node) => provisioned(node),
        });
        match planned {
            Some(want) => (want, true),
            None => (Want::Open(self.supply.stock.search(claim), provisioner()), false),
        }
    }
}

fn check_usable(claim: &PersistentVolumeClaim) -> Result<(), Reason> {
    let (name, volume) = (&claim.metadata.name, &claim.spec.volume_name);
    if claim.status.phase == "Lost" {
        let text = format!("persistentvolumeclaim \"{name}\" bound to non-existent persistentvolume \"{volume}\"");
        return Err(Reason::text(NAME, text));
    }
    match claim.metadata.deletion_timestamp {
        Some(_) => Err(Reason::naming(NAME, "persistentvolumeclaim \"{}\" is being deleted", name.clone())),
        None => Ok(()),
    }
}

fn check_provisioning(model: &Model, claim: &PersistentVolumeClaim, class: &StorageClass) -> Result<(), Reason> {
    let exists = |node: &str| model.node_named(node).is_some_and(|node| model.nodes[node].spec.exists);
    match selected_node(claim) {
        Some(node) if !exists(node) => {
            let text = format!(
                "persistentvolumeclaim \"{}\" is being provisioned for node {node}, which does not exist; \
                 remove its annotation {}",
                claim.metadata.name,
                basalt_storage::SELECTED_NODE
            );
            Err(Reason::text(NAME, text).woken_by(registered(node)))
        }
        Some(_) => Ok(()),
        // Only the driver's object says whether its pools have a limit.
        None => unreadable(NAME, &model.objects, Kind::CsiDriver, "", &class.provisioner).map_or(Ok(()), Err),
    }
}
