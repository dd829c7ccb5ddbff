//! What one pod needs of devices, and whether a node can give it.

use std::hash::{DefaultHasher, Hash, Hasher};

use basalt_api::{AllocationResult, Kind, ResourceClaim};
use basalt_model::{Model, Node, Task, TaskId, fingerprint};
use basalt_session::{Horizon, Probe, QueueingHint, Reason, Role, Verdict};

use crate::NAME;
use crate::allocation::{describe, is_available_on};
use crate::cards::{self, Card};
use crate::claim::{Claim, ClaimKey, is_reserved_for};
use crate::device::DeviceId;
use crate::inventory::Reachable;
use crate::needs::Needs;
use crate::occupancy::{Counted, Occupancy};
use crate::packing::Appetite;
use crate::plugin::{Devices, roaming_hint};
use crate::search::{self, Order, SHORTAGE};
use crate::sieve::Sieve;
use crate::taints::DEVICE_TAINT_RULE;

/// The API server's limit on `status.reservedFor`.
const MOST_CONSUMERS: usize = 256;

pub(crate) struct Demand<'a> {
    devices: &'a Devices,
    model: &'a Model,
    horizon: Horizon,
    /// The node on which the pod already waits for its victims' claims to be deallocated.
    nominated: &'a str,
    keys: Vec<ClaimKey>,
    /// The claims that have their devices, and so only tie the pod to some nodes.
    settled: Vec<(ClaimKey, &'a Claim, &'a AllocationResult)>,
    /// The others, and what each of them needs.
    open: Vec<(ClaimKey, &'a ResourceClaim)>,
    needs: Vec<&'a Needs>,
}

fn about(key: &ClaimKey, text: &'static str) -> Reason {
    Reason::naming(NAME, text, key.name.clone()).woken_by(key.hint())
}

fn absent(model: &Model, key: &ClaimKey) -> Reason {
    let mut undecodable = model.objects.undecodable(Kind::ResourceClaim);
    match undecodable.find(|(object, _)| (&object.namespace, &object.name) == (&key.namespace, &key.name)) {
        Some((_, error)) => {
            Reason::text(NAME, format!("resourceclaim \"{}\" cannot be read: {error}", key.name)).woken_by(key.hint())
        }
        None => Reason::missing(NAME, Kind::ResourceClaim, &key.namespace, &key.name),
    }
}

/// What cannot be read may hold a device, or taint it.
fn check_readable(model: &Model) -> Result<(), Reason> {
    let refuse = |text: String| Err(Reason::text(NAME, text).woken_by(roaming_hint()));
    for kind in crate::KINDS {
        if let Some(error) = model.objects.unlistable(*kind) {
            return refuse(format!("{} cannot be listed: {error}", kind.plural()));
        }
    }
    match model.objects.undecodable(DEVICE_TAINT_RULE).next() {
        Some((rule, error)) => refuse(format!("devicetaintrule \"{rule}\" cannot be read: {error}")),
        None => Ok(()),
    }
}

/// It passes by itself, and evicting does not speed it up.
fn passing(reason: Reason) -> Verdict {
    Verdict::Full { reason, holders: Vec::new() }
}

impl<'a> Demand<'a> {
    /// Fails with what keeps the pod off every node.
    pub(crate) fn of(devices: &'a Devices, model: &'a Model, id: TaskId, horizon: Horizon) -> Result<Self, Verdict> {
        let task = &model.tasks[id];
        if let Some(entry) = task.devices().iter().find(|entry| entry.claim.is_none()) {
            let text = "waiting for the resourceclaim of \"{}\" to be made from its template";
            return Err(Verdict::Never(Reason::naming(NAME, text, entry.entry.clone())));
        }
        check_readable(model).map_err(Verdict::Never)?;
        let keys: Vec<ClaimKey> = ClaimKey::all_of(task).collect();
        let mut demand = Self {
            devices,
            model,
            horizon,
            nominated: &task.nominated,
            keys,
            settled: vec![],
            open: vec![],
            needs: vec![],
        };
        for key in demand.keys.clone() {
            let found = devices.ledger.get(&key).and_then(|claim| Some((claim, claim.object.as_deref()?)));
            let (claim, object) = found.ok_or_else(|| Verdict::Never(absent(model, &key)))?;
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
            return Err(refuse(fault).woken_by(key.hint()));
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
                return Err(reason.woken_by(key.hint()).woken_by(class));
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
        let promised = claim.placed.is_empty() && self.devices.is_promised_away(self.model, key);
        if promised || claim.is_being_released() {
            return Err(passing(about(key, "resourceclaim \"{}\" is giving up its devices")));
        }
        let Devices { inventory, taints, classes, .. } = self.devices;
        let evicts = allocation.devices.results.iter().any(|result| {
            let device = inventory.get(&DeviceId::of(result));
            let mut repelling = device.into_iter().flat_map(|it| taints.repelling(it, classes, &result.tolerations));
            repelling.any(|taint| taint.effect == "NoExecute")
        });
        if evicts {
            let reason = about(key, "resourceclaim \"{}\" has a device with an untolerated NoExecute taint");
            let reason = reason.woken_by(QueueingHint::kind(Kind::ResourceSlice));
            return Err(Verdict::Never(reason.woken_by(QueueingHint::kind(DEVICE_TAINT_RULE))));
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
        Ok(())
    }

    pub(crate) fn occupancy(&self, counted: Counted) -> Occupancy<'_> {
        Occupancy { kept: &self.keys, ..self.devices.occupancy(self.model, counted) }
    }

    fn sieve<'s>(&'s self, reachable: &'s Reachable, counted: Counted) -> Sieve<'s> {
        Sieve::new(&self.devices.classes, &self.devices.taints, reachable, self.occupancy(counted))
    }

    /// What its unallocated claims ask for, as far as packing goes.
    pub(crate) fn appetite(&self) -> Appetite {
        self.open.iter().filter_map(|(key, _)| self.devices.ledger.get(key)).map(|claim| claim.appetite).sum()
    }

    pub(crate) fn open_claims(&self) -> impl Iterator<Item = &ClaimKey> {
        self.open.iter().map(|(key, _)| key)
    }

    /// An allocation for each claim that has none.
    pub(crate) fn choose(&self, node: &Node, counted: Counted) -> Option<Vec<(ClaimKey, AllocationResult)>> {
        let reachable = self.devices.inventory.reachable(node);
        let search = |order| search::allocate(&self.needs, &mut self.sieve(&reachable, counted), order).ok();
        // The node was checked in the published order, and another order may run out of steps.
        let packed = if self.devices.pack_weight > 0.0 { search(Order::Packed) } else { None };
        let picks = packed.or_else(|| search(Order::AsPublished))?;
        let allocations = self.open.iter().enumerate().map(|(index, (key, object))| {
            let own = picks.iter().filter(|pick| pick.claim == index);
            let chosen: Vec<_> = own.map(|pick| (pick.alternative, &*reachable.devices[pick.device])).collect();
            (key.clone(), describe(object, &chosen, &self.devices.classes, &node.name))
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

    fn holders(&self, reachable: &Reachable, contested: &[usize]) -> Vec<TaskId> {
        let Devices { ledger, inventory, .. } = self.devices;
        let claims = contested.iter().flat_map(|device| ledger.neighbours(inventory, &reachable.devices[*device].id));
        let claims = claims.filter(|(key, claim)| !self.keys.contains(key) && claim.ends_with_its_pods());
        let mut holders: Vec<TaskId> = claims.flat_map(|(_, claim)| &claim.placed).copied().collect();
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
        (self.devices.epoch, self.horizon, self.nominated).hash(&mut hasher);
        for needs in &self.needs {
            needs.fingerprint.hash(&mut hasher);
        }
        for (_, claim, allocation) in &self.settled {
            (&allocation.node_selector, &claim.booked, claim.stored_allocation().is_some()).hash(&mut hasher);
        }
        hasher.finish()
    }

    fn anonymous_key(&self) -> Option<u64> {
        let is_own = |key| self.devices.ledger.get(key).is_some_and(|claim| claim.users.len() == 1);
        let is_anonymous = self.settled.is_empty() && self.nominated.is_empty() && self.keys.iter().all(is_own);
        is_anonymous.then(|| self.needs.iter().fold(0, |key, needs| fingerprint((key, needs.fingerprint))))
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
        let counted = match self.horizon {
            Horizon::Now => Counted::All,
            Horizon::Soon if node.name == self.nominated => Counted::WithoutIdle,
            Horizon::Soon => Counted::WithoutVictims,
        };
        let mut sieve = self.sieve(&reachable, counted);
        let Err(cause) = search::allocate(&self.needs, &mut sieve, Order::AsPublished) else { return Verdict::Fits };
        if sieve.contested.is_empty() {
            return Verdict::Never(Reason::new(NAME, cause));
        }
        let search = |counted| search::allocate(&self.needs, &mut self.sieve(&reachable, counted), Order::AsPublished);
        match search(Counted::None) {
            Err(lasting) => Verdict::Never(Reason::new(NAME, if lasting == SHORTAGE { cause } else { lasting })),
            // A claim without pods should be deallocated soon, but nobody is evicted on that hope.
            Ok(_) if counted == Counted::WithoutVictims && search(Counted::WithoutIdle).is_ok() => {
                passing(Reason::new(NAME, cause))
            }
            Ok(_) => {
                Verdict::full(Reason::new(NAME, cause), self.horizon, || self.holders(&reachable, &sieve.contested))
            }
        }
    }

    /// The pods of each card that is shared or partitioned: the largest first, which takes the fewest, and the smallest
    /// first, which may lose less work.
    fn alternatives(&self, node: &Node) -> Vec<Vec<TaskId>> {
        let size = |task: &TaskId| self.model.tasks[*task].charge().accelerators();
        let is_split = |card: &Card| card.devices.iter().any(|device| device.is_shareable() || device.is_partition());
        let mut alternatives = Vec::new();
        for card in cards::of_node(&self.occupancy(Counted::WithoutVictims), node).into_iter().filter(is_split) {
            let mut pods = card.pods(&self.devices.ledger);
            pods.sort_by(|a, b| size(b).total_cmp(&size(a)));
            if pods.len() > 1 {
                alternatives.push(pods.iter().rev().copied().collect());
            }
            if !pods.is_empty() {
                alternatives.push(pods);
            }
        }
        alternatives
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.extend(self.keys.iter().map(ClaimKey::hint));
        let classes = self.needs.iter().flat_map(|needs| needs.alternatives()).map(|alternative| &alternative.class);
        hints.extend(classes.map(|class| QueueingHint::object(Kind::DeviceClass, "", class)));
        if !self.open.is_empty() {
            hints.push(roaming_hint());
        }
    }
}
