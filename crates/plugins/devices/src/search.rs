//! Finds devices for all of a pod's unallocated claims among those that one node reaches.

use std::borrow::Cow;
use std::rc::Rc;

use basalt_session::Cause;
use rustc_hash::FxHashMap;

use crate::device::Device;
use crate::needs::{Alternative, Constraint, MOST_DEVICES, Needs};
use crate::occupancy::{Draw, Meters};
use crate::sieve::{Sieve, Way};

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
    /// An index into [`crate::inventory::Reachable::devices`].
    pub(crate) device: usize,
}

/// The order in which a request tries its devices.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    AsPublished,
    /// The fullest shared device or card first, and the partition that rules out the fewest others.
    Packed,
}

/// The first solution in the order of requests, alternatives and devices.
pub(crate) fn allocate<'a>(claims: &[&'a Needs], sieve: &mut Sieve<'_>, order: Order) -> Result<Vec<Pick<'a>>, Cause> {
    let requests = claims.iter().enumerate().flat_map(|(claim, needs)| needs.requests.iter().map(move |r| (claim, r)));
    let requests: Vec<_> = requests.map(|(claim, alternatives)| sieve.ways(claim, alternatives)).collect();
    let devices = &sieve.reachable.devices;
    if requests.iter().all(|ways| !ways.is_empty()) {
        let rule = |constraint| Rule::new(constraint, devices);
        let rules = claims.iter().map(|needs| needs.constraints.iter().map(rule).collect()).collect();
        let spare = if order == Order::Packed { sieve.free_partitions() } else { Vec::new() };
        let meters = &mut sieve.meters;
        let mut search =
            Search { devices, order, spare, meters, rules, requests: &requests, picks: Vec::new(), steps: 0 };
        if search.serve(0) {
            return Ok(search.picks);
        }
        if search.steps > MOST_STEPS {
            return Err(GAVE_UP);
        }
    }
    let flaw = sieve.reachable.flaws.first().map(|(pool, flaw)| flaw.cause(pool));
    Err(sieve.obstacle.take().or(flaw).unwrap_or(SHORTAGE))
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
    devices: &'s [Rc<Device>],
    order: Order,
    /// What each partition that is free would take. Only a packed order needs them.
    spare: Vec<Draw>,
    meters: &'s mut Meters,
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
        for way in ways {
            let held = self.picks.iter().filter(|pick| pick.claim == way.claim).count();
            let candidates = self.in_order(way);
            if held + way.count <= MOST_DEVICES && self.extend(request, way, &candidates, way.count) {
                return true;
            }
        }
        false
    }

    fn in_order<'w>(&mut self, way: &'w Way<'_>) -> Cow<'w, [usize]> {
        if self.order == Order::AsPublished || way.draws.is_empty() {
            return Cow::Borrowed(&way.candidates);
        }
        let mut ranked = Vec::new();
        for &device in &way.candidates {
            let (mut free, mut ruled_out) = (1.0, 0);
            if let Some(draw) = way.draws.get(&device) {
                free = self.meters.tightest(draw);
                self.meters.take(&draw.counters);
                ruled_out = self.spare.iter().filter(|other| !self.meters.cover(&other.counters)).count();
                self.meters.give_back(&draw.counters);
            }
            ranked.push((self.devices[device].home().is_none(), (free * 1e6) as u32, ruled_out, device));
        }
        self.steps += way.candidates.len();
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., device)| device).collect()
    }

    /// Whether an earlier request has the device, and so has paid its counters.
    fn is_picked(&self, device: usize) -> bool {
        self.picks.iter().any(|pick| pick.device == device && !pick.alternative.admin_access)
    }

    fn push(&mut self, way: &Way<'a>, device: usize) {
        if let Some(draw) = way.draws.get(&device) {
            self.meters.take(&draw.capacity);
            if !self.is_picked(device) {
                self.meters.take(&draw.counters);
            }
        }
        self.picks.push(Pick { claim: way.claim, alternative: way.alternative, device });
    }

    fn pop(&mut self, way: &Way<'a>, device: usize) {
        self.picks.pop();
        if let Some(draw) = way.draws.get(&device) {
            self.meters.give_back(&draw.capacity);
            if !self.is_picked(device) {
                self.meters.give_back(&draw.counters);
            }
        }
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
            self.push(way, device);
            if self.extend(request, way, &open[position + 1..], missing - 1) {
                return true;
            }
            self.pop(way, device);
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
        let has_room = way.draws.get(&device).is_none_or(|draw| {
            self.meters.cover(&draw.capacity) && (self.is_picked(device) || self.meters.cover(&draw.counters))
        });
        let is_free = self.devices[device].is_shareable() || !self.picks.iter().any(clashes);
        has_room && is_free && own.constraints.iter().all(meets)
    }

    /// Whether nothing tells the two apart, so that where one led to no solution the other cannot either.
    fn are_alike(&self, one: usize, other: usize) -> bool {
        let serves = |way: &Way<'_>, device: usize| way.candidates.binary_search(&device).is_ok();
        let is_plain = |device: usize| !self.devices[device].is_shareable() && !self.devices[device].is_partition();
        is_plain(one)
            && is_plain(other)
            && self.rules.iter().flatten().all(|rule| rule.values[one] == rule.values[other])
            && self.picks.iter().all(|pick| pick.device != one && pick.device != other)
            && self.requests.iter().flatten().all(|way| serves(way, one) == serves(way, other))
    }
}
