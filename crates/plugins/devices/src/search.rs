//! Finds devices for all of a pod's unallocated claims among those that one node reaches.

use std::rc::Rc;

use basalt_api::Text;
use basalt_session::Cause;
use rustc_hash::FxHashMap;

use crate::inventory::{Device, Flaw, Reachable};
use crate::needs::{Alternative, Classes, Constraint, MOST_DEVICES, Needs, is_repelled};
use crate::selector::all_select;

/// Comparisons of one device with another, for one pod on one node.
const MOST_STEPS: usize = 200_000;
/// It bounds the depth of the recursion.
const MOST_PICKS: usize = 256;

pub(crate) const SHORTAGE: Cause = Cause::Fixed("cannot allocate all claims");
const GAVE_UP: Cause = Cause::Fixed("cannot allocate all claims within the limits of the search");

#[derive(Clone, Copy)]
pub(crate) struct Pick<'a> {
    /// An index into the claims that were searched for.
    pub(crate) claim: usize,
    pub(crate) alternative: &'a Alternative,
    /// An index into [`Reachable::devices`].
    pub(crate) device: usize,
}

/// The first solution in the order of requests, alternatives and devices. `is_free` is asked about every device that
/// could serve a request.
pub(crate) fn allocate<'a>(
    claims: &[&'a Needs],
    classes: &Classes,
    reachable: &Reachable,
    is_free: &mut dyn FnMut(&Device) -> bool,
) -> Result<Vec<Pick<'a>>, Cause> {
    let mut sieve = Sieve { classes, reachable, is_free, obstacle: None };
    let requests = claims.iter().enumerate().flat_map(|(claim, needs)| needs.requests.iter().map(move |r| (claim, r)));
    let requests: Vec<_> = requests.map(|(claim, alternatives)| sieve.ways(claim, alternatives)).collect();
    if requests.iter().all(|ways| !ways.is_empty()) {
        let rule = |constraint| Rule::new(constraint, &reachable.devices);
        let rules = claims.iter().map(|needs| needs.constraints.iter().map(rule).collect()).collect();
        let mut search = Search { rules, requests: &requests, picks: Vec::new(), steps: 0 };
        if search.serve(0) {
            return Ok(search.picks);
        }
        if search.steps > MOST_STEPS {
            return Err(GAVE_UP);
        }
    }
    let ambiguous = reachable.flaws.iter().find(|(_, flaw)| *flaw == Flaw::Ambiguous);
    let ambiguous = ambiguous.map(|(pool, _)| Cause::Naming("resource pool {} names a device twice", pool.clone()));
    Err(sieve.obstacle.or(ambiguous).unwrap_or(SHORTAGE))
}

/// An alternative that has enough candidates.
struct Way<'a> {
    claim: usize,
    alternative: &'a Alternative,
    /// Sorted.
    candidates: Vec<usize>,
    count: usize,
}

struct Sieve<'a> {
    classes: &'a Classes,
    reachable: &'a Reachable,
    is_free: &'a mut dyn FnMut(&Device) -> bool,
    /// The first thing in the way that is worth naming.
    obstacle: Option<Cause>,
}

impl Sieve<'_> {
    fn ways<'a>(&mut self, claim: usize, alternatives: &'a [Alternative]) -> Vec<Way<'a>> {
        let mut ways = Vec::new();
        for alternative in alternatives {
            let mut candidates = Vec::new();
            let sifted = self.sift(alternative, &mut candidates);
            let count = alternative.count.or((sifted == Ok(true)).then_some(candidates.len())).unwrap_or(0);
            if count > MOST_DEVICES {
                self.note(Cause::Fixed("cannot allocate more than 32 devices to a claim"));
            } else if (1..=candidates.len()).contains(&count) {
                ways.push(Way { claim, alternative, candidates, count });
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
    fn sift(&mut self, alternative: &Alternative, candidates: &mut Vec<usize>) -> Result<bool, Text> {
        let Some(class) = self.classes.get(&alternative.class) else { return Ok(false) };
        let wants_all = alternative.count.is_none();
        let incomplete = self.reachable.flaws.iter().find(|(_, flaw)| wants_all && *flaw == Flaw::Incomplete);
        if let Some((pool, _)) = incomplete {
            return Err(format!("it asks for all devices, but resource pool {pool} is being updated").into());
        }
        let mut whole = true;
        for (index, device) in self.reachable.devices.iter().enumerate() {
            match all_select(class.selectors.iter().chain(&alternative.selectors), device) {
                Ok(true) if self.is_usable(alternative, device) => candidates.push(index),
                Ok(true) => whole = false,
                Err(error) if wants_all || (self.is_free)(device) => {
                    return Err(format!("a selector failed: {error}").into());
                }
                Ok(false) | Err(_) => {}
            }
        }
        Ok(whole)
    }

    fn is_usable(&mut self, alternative: &Alternative, device: &Device) -> bool {
        if let Some(feature) = device.missing_feature() {
            self.note(Cause::Naming("basalt does not support devices with {}", feature.into()));
            return false;
        }
        if let Some(taint) = device.spec().taints.iter().find(|taint| is_repelled(&alternative.tolerations, taint)) {
            self.note(Cause::Naming(
                "cannot allocate all claims: a device has untolerated taint {}",
                taint.key.clone(),
            ));
            return false;
        }
        alternative.admin_access || (self.is_free)(device)
    }

    fn note(&mut self, obstacle: Cause) {
        self.obstacle.get_or_insert(obstacle);
    }
}

/// A constraint, with a number for each device's value of its attribute.
struct Rule {
    distinct: bool,
    values: Vec<Option<usize>>,
}

impl Rule {
    fn new(constraint: &Constraint, devices: &[Rc<Device>]) -> Self {
        let mut numbers = FxHashMap::default();
        let values = devices.iter().enumerate().map(|(index, device)| {
            device.attribute(&constraint.attribute).map(|value| *numbers.entry(value).or_insert(index))
        });
        Self { distinct: constraint.distinct, values: values.collect() }
    }
}

struct Search<'s, 'a> {
    /// By claim.
    rules: Vec<Vec<Rule>>,
    requests: &'s [Vec<Way<'a>>],
    picks: Vec<Pick<'a>>,
    steps: usize,
}

impl<'a> Search<'_, 'a> {
    /// Serves that request and all after it, or leaves the picks as they were.
    fn serve(&mut self, request: usize) -> bool {
        let Some(ways) = self.requests.get(request) else { return true };
        ways.iter().any(|way| {
            let held = self.picks.iter().filter(|pick| pick.claim == way.claim).count();
            held + way.count <= MOST_DEVICES && self.extend(request, way, &way.candidates, way.count)
        })
    }

    fn extend(&mut self, request: usize, way: &Way<'a>, candidates: &[usize], missing: usize) -> bool {
        if missing == 0 {
            return self.serve(request + 1);
        }
        let comparisons = candidates.len() * (1 + self.picks.len());
        self.steps += if self.picks.len() < MOST_PICKS { comparisons } else { MOST_STEPS + 1 };
        if self.steps > MOST_STEPS {
            return false;
        }
        let open: Vec<usize> = candidates.iter().copied().filter(|device| self.admits(way, *device)).collect();
        let mut failed: Vec<usize> = Vec::new();
        for (position, &device) in open.iter().enumerate() {
            if open.len() - position < missing || self.steps > MOST_STEPS {
                break;
            }
            self.steps += failed.len();
            if failed.iter().any(|other| self.are_alike(device, *other)) {
                continue;
            }
            self.picks.push(Pick { claim: way.claim, alternative: way.alternative, device });
            if self.extend(request, way, &open[position + 1..], missing - 1) {
                return true;
            }
            self.picks.pop();
            failed.push(device);
        }
        false
    }

    fn admits(&self, way: &Way<'_>, device: usize) -> bool {
        let own = way.alternative;
        let clashes = |pick: &Pick<'_>| {
            pick.device == device && (pick.claim == way.claim || !(own.admin_access || pick.alternative.admin_access))
        };
        let meets = |index: &usize| {
            let Rule { distinct, values } = &self.rules[way.claim][*index];
            let is_bound = |pick: &&Pick<'_>| pick.claim == way.claim && pick.alternative.constraints.contains(index);
            let agrees = |pick: &Pick<'_>| (values[pick.device] != values[device]) == *distinct;
            values[device].is_some() && self.picks.iter().filter(is_bound).all(agrees)
        };
        !self.picks.iter().any(clashes) && own.constraints.iter().all(meets)
    }

    /// Whether nothing tells the two apart, so that where one led to no solution the other cannot either.
    fn are_alike(&self, one: usize, other: usize) -> bool {
        let serves = |way: &Way<'_>, device: usize| way.candidates.binary_search(&device).is_ok();
        self.rules.iter().flatten().all(|rule| rule.values[one] == rule.values[other])
            && self.picks.iter().all(|pick| pick.device != one && pick.device != other)
            && self.requests.iter().flatten().all(|way| serves(way, one) == serves(way, other))
    }
}
