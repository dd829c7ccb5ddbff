//! What one pod needs of devices, and whether a node can give it.

use std::hash::{DefaultHasher, Hash, Hasher};

use basalt_api::{AllocationResult, Kind, ResourceClaim};
use basalt_model::{Model, Node, Task, TaskId};
use basalt_session::{Cause, Horizon, Probe, QueueingHint, Reason, Role, Verdict};

use crate::NAME;
use crate::allocation::{describe, is_available_on};
use crate::claim::{Claim, ClaimKey, is_reserved_for};
use crate::inventory::{Device, DeviceId, Reachable};
use crate::needs::{MOST_DEVICES, Needs, is_repelled};
use crate::plugin::{Devices, roaming_topic};
use crate::search::{self, Pick, SHORTAGE};

/// The API server's limit on `status.reservedFor`.
const MOST_CONSUMERS: usize = 256;

pub(crate) struct Demand<'a> {
    devices: &'a Devices,
    model: &'a Model,
    horizon: Horizon,
    keys: Vec<ClaimKey>,
    /// The claims that have their devices, and so only tie the pod to some nodes.
    settled: Vec<(ClaimKey, &'a Claim, &'a AllocationResult)>,
    /// The others, and what each of them needs.
    open: Vec<(ClaimKey, &'a ResourceClaim)>,
    needs: Vec<&'a Needs>,
}

fn about(key: &ClaimKey, text: &'static str) -> Reason {
    Reason::naming(NAME, text, key.name.clone()).woken_by(key.topic())
}

/// It passes by itself, and evicting does not speed it up.
fn passing(reason: Reason) -> Verdict {
    Verdict::Full { reason, holders: Vec::new() }
}

#[expect(clippy::result_large_err, reason = "the verdict goes straight to the session")]
impl<'a> Demand<'a> {
    /// Fails with what keeps the pod off every node.
    pub(crate) fn of(devices: &'a Devices, model: &'a Model, id: TaskId, horizon: Horizon) -> Result<Self, Verdict> {
        let task = &model.tasks[id];
        if let Some(entry) = task.devices().iter().find(|entry| entry.claim.is_none()) {
            let text = "waiting for the resourceclaim of \"{}\" to be made from its template";
            return Err(Verdict::Never(Reason::naming(NAME, text, entry.entry.clone())));
        }
        let keys: Vec<ClaimKey> = ClaimKey::all_of(task).collect();
        let mut demand = Self { devices, model, horizon, keys, settled: vec![], open: vec![], needs: vec![] };
        for key in demand.keys.clone() {
            let found = devices.ledger.get(&key).and_then(|claim| Some((claim, claim.object.as_deref()?)));
            let missing = || Verdict::Never(Reason::missing(NAME, Kind::ResourceClaim, &key.namespace, &key.name));
            let (claim, object) = found.ok_or_else(missing)?;
            check_claim(task, &key, object).map_err(Verdict::Never)?;
            if let Some(allocation) = claim.allocation() {
                demand.check_joining(id, &key, claim, object, allocation)?;
                demand.settled.push((key, claim, allocation));
            } else {
                demand.check_needs(&key, &claim.needs).map_err(Verdict::Never)?;
                demand.open.push((key, object));
                demand.needs.push(&claim.needs);
            }
        }
        Ok(demand)
    }

    fn check_needs(&self, key: &ClaimKey, needs: &Needs) -> Result<(), Reason> {
        let refuse = |fault: &str| Reason::text(NAME, format!("resourceclaim \"{}\": {fault}", key.name));
        if let Some(fault) = &needs.fault {
            return Err(refuse(fault).woken_by(key.topic()));
        }
        for alternative in needs.alternatives() {
            let fault = match self.devices.classes.get(&alternative.class) {
                None => Some(format!("device class {} does not exist", alternative.class)),
                Some(class) => (class.selectors.iter().find_map(|selector| selector.fault()))
                    .map(|fault| format!("a selector of device class {} is refused: {fault}", alternative.class)),
            };
            let own = || alternative.selectors.iter().find_map(|selector| selector.fault());
            if let Some(fault) = fault.or_else(|| own().map(|fault| format!("a selector is refused: {fault}"))) {
                let class = QueueingHint::object(Kind::DeviceClass, "", &alternative.class);
                let reason = refuse(&format!("request {}: {fault}", alternative.name));
                return Err(reason.woken_by(key.topic()).woken_by(class));
            }
        }
        Ok(())
    }

    /// Whether the task may become a consumer of a claim that has its devices.
    fn check_joining(
        &self,
        id: TaskId,
        key: &ClaimKey,
        claim: &Claim,
        object: &ResourceClaim,
        allocation: &AllocationResult,
    ) -> Result<(), Verdict> {
        // A pod that replaces a victim must not keep alive the claim whose devices a nominated pod waits for.
        let promised = claim.placed.is_empty() && self.devices.ledger.rivals(key).any(|rival| rival.plan.is_some());
        if promised || claim.is_being_released() {
            return Err(passing(about(key, "resourceclaim \"{}\" is giving up its devices")));
        }
        if is_reserved_for(object, &self.model.tasks[id].uid) {
            return Ok(());
        }
        let reserved = object.status.reserved_for.len();
        let joins = |task: &&TaskId| **task != id && !is_reserved_for(object, &self.model.tasks[**task].uid);
        if reserved + claim.placed.len() >= MOST_CONSUMERS
            && reserved + claim.placed.iter().filter(joins).count() >= MOST_CONSUMERS
        {
            return Err(passing(about(key, "resourceclaim \"{}\" is in use by 256 pods, the most there can be")));
        }
        let evicts = allocation.devices.results.iter().any(|result| {
            let device = self.devices.inventory.get(&DeviceId::of(result));
            let mut taints = device.into_iter().flat_map(|device| &device.spec().taints);
            taints.any(|taint| taint.effect == "NoExecute" && is_repelled(&result.tolerations, taint))
        });
        if evicts {
            let reason = about(key, "resourceclaim \"{}\" has a device with an untolerated NoExecute taint");
            return Err(Verdict::Never(reason.woken_by(QueueingHint::kind(Kind::ResourceSlice))));
        }
        Ok(())
    }

    fn search(&self, reachable: &Reachable, mut is_free: impl FnMut(&Device) -> bool) -> Result<Vec<Pick<'a>>, Cause> {
        search::allocate(&self.needs, &self.devices.classes, reachable, &mut is_free)
    }

    pub(crate) fn is_free(&self, device: &DeviceId) -> bool {
        self.devices.ledger.is_free(self.model, device, self.horizon, &self.keys)
    }

    /// How many devices its first choices take, at most.
    pub(crate) fn count(&self) -> usize {
        let first_choices = self.needs.iter().flat_map(|needs| &needs.requests).filter_map(|request| request.first());
        let taking = first_choices.filter(|choice| !choice.admin_access);
        taking.map(|choice| choice.count.unwrap_or(MOST_DEVICES).min(MOST_DEVICES)).sum()
    }

    pub(crate) fn open_claims(&self) -> impl Iterator<Item = &ClaimKey> {
        self.open.iter().map(|(key, _)| key)
    }

    /// An allocation for each claim that has none.
    pub(crate) fn choose(&self, node: &Node) -> Option<Vec<(ClaimKey, AllocationResult)>> {
        let reachable = self.devices.inventory.reachable(node);
        let picks = self.search(&reachable, |device| self.is_free(&device.id)).ok()?;
        let allocations = self.open.iter().enumerate().map(|(index, (key, object))| {
            let own = picks.iter().filter(|pick| pick.claim == index);
            let chosen: Vec<_> = own.map(|pick| (pick.alternative, &*reachable.devices[pick.device])).collect();
            (key.clone(), describe(&object.spec.devices, &chosen, &self.devices.classes, &node.name))
        });
        Some(allocations.collect())
    }

    /// The verdict on a claim whose devices the node does not reach.
    pub(crate) fn check_settled(&self, node: &Node) -> Verdict {
        let mut away = self.settled.iter().filter(|(_, _, allocation)| !is_available_on(allocation, node));
        let Some((key, claim, _)) = away.next() else { return Verdict::Fits };
        let reason = Reason::fixed(NAME, "resourceclaim not available on the node");
        if claim.stored_allocation().is_none() {
            return passing(reason);
        }
        if claim.placed.is_empty() {
            self.devices.confining.borrow_mut().insert(key.clone());
        }
        Verdict::Never(reason)
    }

    fn holders(&self, devices: &[DeviceId]) -> Vec<TaskId> {
        let ledger = &self.devices.ledger;
        let takers = devices.iter().flat_map(|device| ledger.takers(device)).filter(|key| !self.keys.contains(key));
        let claims = takers.filter_map(|key| ledger.get(key)).filter(|claim| claim.ends_with_its_pods());
        let mut holders: Vec<TaskId> = claims.flat_map(|claim| &claim.placed).copied().collect();
        holders.sort_unstable();
        holders.dedup();
        holders
    }
}

fn check_claim(task: &Task, key: &ClaimKey, object: &ResourceClaim) -> Result<(), Reason> {
    if object.metadata.deletion_timestamp.is_some() {
        return Err(about(key, "resourceclaim \"{}\" is being deleted"));
    }
    let generated = task.devices().iter().any(|entry| entry.generated && entry.claim.as_ref() == Some(&key.name));
    if generated && object.metadata.controller().is_none_or(|owner| owner.uid != task.uid) {
        return Err(about(key, "resourceclaim \"{}\" was not made for this pod"));
    }
    Ok(())
}

impl Probe for Demand<'_> {
    fn key(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.devices.epoch, self.horizon).hash(&mut hasher);
        self.needs.iter().for_each(|needs| needs.fingerprint.hash(&mut hasher));
        for (_, claim, allocation) in &self.settled {
            (&allocation.node_selector, &claim.booked, claim.stored_allocation().is_some()).hash(&mut hasher);
        }
        hasher.finish()
    }

    fn role(&self) -> Role {
        let shared = |key| self.devices.ledger.get(key).is_some_and(|claim| claim.users.len() > 1);
        if self.devices.inventory.has_roaming() || self.keys.iter().any(shared) { Role::Global } else { Role::Local }
    }

    fn check(&self, node: &Node) -> Verdict {
        let settled = self.check_settled(node);
        if !settled.fits() || self.open.is_empty() {
            return settled;
        }
        let reachable = self.devices.inventory.reachable(node);
        let (mut any_taken, mut taken) = (false, Vec::new());
        let found = self.search(&reachable, |device| {
            let free = self.is_free(&device.id);
            any_taken |= !free;
            taken.extend((!free && self.horizon == Horizon::Soon).then(|| device.id.clone()));
            free
        });
        let Err(cause) = found else { return Verdict::Fits };
        match if any_taken { self.search(&reachable, |_| true) } else { Err(cause.clone()) } {
            Ok(_) => Verdict::full(Reason::new(NAME, cause), self.horizon, || self.holders(&taken)),
            Err(lasting) => Verdict::Never(Reason::new(NAME, if lasting == SHORTAGE { cause } else { lasting })),
        }
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.extend(self.keys.iter().map(ClaimKey::topic));
        let classes = self.needs.iter().flat_map(|needs| needs.alternatives()).map(|alternative| &alternative.class);
        hints.extend(classes.map(|class| QueueingHint::object(Kind::DeviceClass, "", class)));
        hints.extend((!self.open.is_empty()).then(roaming_topic));
    }
}
