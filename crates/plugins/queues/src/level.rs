//! Weighted max-min fairness for one resource, in exact integers.
//!
//! Each bid gets `level × weight`, kept between its floor and its want, at the level that uses up the pool. The level
//! moves from where it was, so a change costs only the bids that start or stop growing because of it.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use basalt_shares::{At, Share};

/// With no higher weight, its product with any sum of amounts fits in 128 bits.
pub(crate) const MAX_WEIGHT: i128 = 65_535;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bid {
    /// From 1 to [`MAX_WEIGHT`].
    pub(crate) weight: i128,
    /// What it gets in any case.
    pub(crate) floor: i128,
    /// At least `floor`.
    pub(crate) want: i128,
}

/// The level `amount ÷ weight`, at which a bid starts or stops growing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Mark {
    amount: i128,
    weight: i128,
    bidder: At,
    /// 1 where it starts, and -1 where it stops.
    slope: i8,
}

impl Ord for Mark {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.amount * other.weight).cmp(&(other.amount * self.weight)).then(self.bidder.cmp(&other.bidder))
    }
}

impl PartialOrd for Mark {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Level {
    below: BTreeSet<Mark>,
    above: BTreeSet<Mark>,
    /// What the bids that do not grow at this level get.
    fixed: i128,
    /// The weights of those that do.
    weights: i128,
    pool: i128,
}

impl Bid {
    fn marks(self, bidder: At) -> impl Iterator<Item = Mark> {
        let mark = move |(amount, slope)| Mark { amount, weight: self.weight, bidder, slope };
        [(self.floor, 1), (self.want, -1)].into_iter().filter(move |_| self.want > self.floor).map(mark)
    }
}

impl Level {
    /// Follow changes of bids with [`Self::fill`].
    pub(crate) fn add(&mut self, bidder: At, bid: Bid) {
        self.fixed += bid.floor;
        for mark in bid.marks(bidder) {
            if self.below.last().is_some_and(|last| mark < *last) {
                self.pass(mark, 1);
                self.below.insert(mark);
            } else {
                self.above.insert(mark);
            }
        }
    }

    pub(crate) fn remove(&mut self, bidder: At, bid: Bid) {
        self.fixed -= bid.floor;
        for mark in bid.marks(bidder) {
            if self.below.remove(&mark) {
                self.pass(mark, -1);
            } else {
                self.above.remove(&mark);
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fixed == 0 && self.below.is_empty() && self.above.is_empty()
    }

    /// Moves the level to where the bids use up the pool.
    pub(crate) fn fill(&mut self, pool: i128) {
        self.pool = pool;
        while let Some(mark) = self.below.last().copied().filter(|mark| !self.reaches(*mark)) {
            self.below.remove(&mark);
            self.above.insert(mark);
            self.pass(mark, -1);
        }
        while let Some(mark) = self.above.first().copied().filter(|mark| self.reaches(*mark)) {
            self.above.remove(&mark);
            self.below.insert(mark);
            self.pass(mark, 1);
        }
    }

    pub(crate) fn share(&self, bid: Bid) -> Share {
        let (amount, weight) = match self.below.last() {
            _ if self.weights > 0 => (self.pool - self.fixed, self.weights),
            Some(last) => (last.amount, last.weight),
            None => (0, 1),
        };
        let exact = amount * bid.weight;
        let floor = basalt_model::quotient(exact, weight);
        let ceiling = floor + i128::from(floor * weight < exact);
        Share { floor: floor.clamp(bid.floor, bid.want), ceiling: ceiling.clamp(bid.floor, bid.want) }
    }

    fn reaches(&self, mark: Mark) -> bool {
        self.weights.saturating_mul(mark.amount) <= (self.pool - self.fixed) * mark.weight
    }

    /// Upwards, or with a `direction` of -1 downwards.
    fn pass(&mut self, mark: Mark, direction: i8) {
        let sign = i128::from(mark.slope * direction);
        self.fixed -= sign * mark.amount;
        self.weights += sign * mark.weight;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bid(weight: i128, floor: i128, want: i128) -> Bid {
        Bid { weight, floor, want }
    }

    fn floors<const N: usize>(pool: i128, bids: [Bid; N]) -> [i128; N] {
        let mut level = Level::default();
        for (bidder, bid) in bids.into_iter().enumerate() {
            level.add(bidder, bid);
        }
        level.fill(pool);
        bids.map(|bid| level.share(bid).floor)
    }

    #[test]
    fn what_one_does_not_want_goes_to_the_others_by_weight() {
        assert_eq!(floors(100, [bid(5, 0, 10), bid(2, 0, 100), bid(1, 0, 100)]), [10, 60, 30]);
    }

    #[test]
    fn a_floor_counts_towards_the_weighted_part() {
        assert_eq!(floors(10, [bid(1, 3, 10), bid(1, 0, 10)]), [5, 5]);
        assert_eq!(floors(10, [bid(1, 8, 10), bid(1, 0, 10)]), [8, 2]);
    }

    #[test]
    fn the_largest_amounts_are_split_exactly() {
        let unit = i128::from(i64::MAX) * 1000 * 60_000;
        let pool = unit * (MAX_WEIGHT + 1);
        assert_eq!(floors(pool, [bid(MAX_WEIGHT, 0, pool), bid(1, 0, pool)]), [pool - unit, unit]);
    }

    /// Raises the level in steps so fine that every exact level is among them.
    fn by_small_steps(pool: i128, bids: &[Bid]) -> Vec<Share> {
        const STEPS: i128 = 27_720;
        let scaled = |level: i128, bid: &Bid| (level * bid.weight).clamp(bid.floor * STEPS, bid.want * STEPS);
        let (mut low, mut high) = (0, 30 * STEPS);
        while low < high {
            let middle = (low + high + 1) / 2;
            if bids.iter().map(|bid| scaled(middle, bid)).sum::<i128>() <= pool * STEPS {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        let share = |bid| Share { floor: scaled(low, bid) / STEPS, ceiling: (scaled(low, bid) + STEPS - 1) / STEPS };
        bids.iter().map(share).collect()
    }

    #[test]
    fn after_any_changes_the_shares_are_those_of_a_search_from_scratch() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut level, mut bids) = (Level::default(), [bid(1, 0, 0); 4]);
        for _ in 0..5000 {
            let (bidder, floor) = (random.usize(..4), random.i128(-6..6).max(0));
            let new = bid(random.i128(1..4), floor, random.i128(0..30).max(floor));
            level.remove(bidder, std::mem::replace(&mut bids[bidder], new));
            level.add(bidder, new);
            if random.bool() {
                let pool = random.i128(0..70);
                level.fill(pool);
                assert_eq!(bids.map(|bid| level.share(bid))[..], by_small_steps(pool, &bids), "{pool} {bids:?}");
            }
        }
    }
}
