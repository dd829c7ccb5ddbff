//! Narrows the devices that a node reaches down to those that each request could have.

use basalt_api::Text;
use basalt_session::Cause;
use rustc_hash::FxHashMap;

use crate::capacity::{Consumption, consumption};
use crate::device::Device;
use crate::inventory::Reachable;
use crate::needs::{Alternative, Classes, MOST_DEVICES};
use crate::occupancy::{Draw, Meters, Occupancy};
use crate::selector::all_select;
use crate::taints::TaintRules;

/// An alternative that has enough candidates.
pub(crate) struct Way<'a> {
    /// An index into the claims that are searched for.
    pub(crate) claim: usize,
    pub(crate) alternative: &'a Alternative,
    /// Indices into [`Reachable::devices`], sorted.
    pub(crate) candidates: Vec<usize>,
    /// For the candidates that are shared, or are partitions.
    pub(crate) draws: FxHashMap<usize, Draw>,
    pub(crate) count: usize,
}

pub(crate) struct Sieve<'a> {
    classes: &'a Classes,
    taints: &'a TaintRules,
    pub(crate) reachable: &'a Reachable,
    occupancy: Occupancy<'a>,
    pub(crate) meters: Meters,
    /// The first thing in the way that is worth naming.
    pub(crate) obstacle: Option<Cause>,
    /// The devices that could serve a request, and that other claims hold or may stand in the way of.
    pub(crate) contested: Vec<usize>,
}

enum Finding {
    Candidate(Option<Draw>),
    /// It cannot be had, which fails a request for all devices.
    Barred,
    /// It lacks the capacity, so that even a request for all devices passes it over.
    TooSmall,
}

impl<'s> Sieve<'s> {
    pub(crate) fn new(
        classes: &'s Classes,
        taints: &'s TaintRules,
        reachable: &'s Reachable,
        occupancy: Occupancy<'s>,
    ) -> Self {
        Self { classes, taints, reachable, occupancy, meters: Meters::default(), obstacle: None, contested: Vec::new() }
    }

    pub(crate) fn ways<'a>(&mut self, claim: usize, alternatives: &'a [Alternative]) -> Vec<Way<'a>> {
        let mut ways = Vec::new();
        for alternative in alternatives {
            let mut way = Way { claim, alternative, candidates: Vec::new(), draws: FxHashMap::default(), count: 0 };
            let sifted = self.sift(&mut way);
            way.count = alternative.count.or((sifted == Ok(true)).then_some(way.candidates.len())).unwrap_or(0);
            if way.count > MOST_DEVICES {
                self.note(Cause::Fixed("cannot allocate more than 32 devices to a claim"));
            } else if (1..=way.candidates.len()).contains(&way.count) {
                ways.push(way);
            }
            if let Err(error) = sifted {
                self.note(Cause::Naming("{}", format!("request {}: {error}", alternative.name).into()));
                break;
            }
        }
        ways
    }

    /// Lists the devices that the alternative could have, and says whether those are all that it selects. As in
    /// kube-scheduler, an error ends the list, and so matters only if the devices before it are not enough.
    fn sift(&mut self, way: &mut Way<'_>) -> Result<bool, Text> {
        let alternative = way.alternative;
        let Some(class) = self.classes.get(&alternative.class) else { return Ok(false) };
        let wants_all = alternative.count.is_none();
        if let Some((pool, flaw)) = self.reachable.flaws.first().filter(|_| wants_all) {
            return Err(format!("it asks for all devices, but {}", flaw.cause(pool)).into());
        }
        let mut whole = true;
        for (index, device) in self.reachable.devices.iter().enumerate() {
            match all_select(class.selectors.iter().chain(&alternative.selectors), device) {
                Ok(true) => {}
                Err(error) if wants_all || !self.occupancy.is_taken(device) => {
                    return Err(format!("a selector failed: {error}").into());
                }
                Ok(false) | Err(_) => continue,
            }
            let Some(consumed) = consumption(&alternative.capacity, device.spec()) else { continue };
            match self.examine(alternative, index, device, &consumed) {
                Finding::Candidate(None) => way.candidates.push(index),
                Finding::Candidate(Some(draw)) => {
                    way.candidates.push(index);
                    way.draws.insert(index, draw);
                }
                Finding::Barred => whole = false,
                Finding::TooSmall => {}
            }
        }
        Ok(whole)
    }

    fn examine(&mut self, alternative: &Alternative, index: usize, device: &Device, consumed: &Consumption) -> Finding {
        if device.needs_binding() {
            self.note(Cause::Fixed("basalt does not support devices with bindingConditions"));
            return Finding::Barred;
        }
        let taint = self.taints.repelling(device, self.classes, &alternative.tolerations).next();
        if let Some(key) = taint.map(|taint| taint.key.clone()) {
            self.note(Cause::Naming("cannot allocate all claims: a device has untolerated taint {}", key));
            return Finding::Barred;
        }
        if alternative.admin_access {
            return Finding::Candidate(None);
        }
        let (is_taken, is_split) = (self.occupancy.is_taken(device), device.is_shareable() || device.is_partition());
        if is_taken || is_split {
            self.contested.push(index);
        }
        if is_taken {
            return Finding::Barred;
        }
        if !is_split {
            return Finding::Candidate(None);
        }
        let draw = self.meters.draw(&self.occupancy, device, consumed);
        if !self.meters.cover(&draw.capacity) {
            self.note(Cause::Fixed("cannot allocate all claims: too little of a shared device's capacity is free"));
            Finding::TooSmall
        } else if !self.meters.cover(&draw.counters) {
            self.note(Cause::Fixed("cannot allocate all claims: other partitions of a device hold its counters"));
            Finding::Barred
        } else {
            Finding::Candidate(Some(draw))
        }
    }

    pub(crate) fn free_partitions(&mut self) -> Vec<Draw> {
        let partitions = self.reachable.devices.iter().filter(|device| device.is_partition());
        partitions.map(|device| self.meters.draw(&self.occupancy, device, &[])).collect()
    }

    fn note(&mut self, obstacle: Cause) {
        self.obstacle.get_or_insert(obstacle);
    }
}
