//! Weighted max-min fairness for one resource, in exact integers.

use std::cmp::Reverse;

/// With no higher weight, its product with any sum of amounts fits in 128 bits.
pub(crate) const MAX_WEIGHT: i128 = 65_535;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bid {
    /// From 1 to [`MAX_WEIGHT`].
    pub(crate) weight: i128,
    /// What it gets in any case.
    pub(crate) floor: i128,
    pub(crate) want: i128,
    /// What it holds now. A unit that cannot be split stays with its holder.
    pub(crate) held: i128,
}

/// Gives each bid `level × weight`, kept between its floor and its want, at the level that uses up the pool.
pub(crate) fn fill(pool: i128, bids: &[Bid]) -> Vec<i128> {
    let mut shares: Vec<i128> = bids.iter().map(|bid| bid.floor).collect();
    let hungry = bids.iter().enumerate().filter(|(_, bid)| bid.want > bid.floor);
    // A bid starts to grow when the level passes floor ÷ weight, and stops at want ÷ weight.
    let mut marks: Vec<(i128, usize)> =
        hungry.flat_map(|(index, bid)| [(bid.floor, index), (bid.want, index)]).collect();
    marks.sort_unstable_by(|a, b| (a.0 * bids[b.1].weight).cmp(&(b.0 * bids[a.1].weight)).then(a.1.cmp(&b.1)));

    let mut growing = vec![false; bids.len()];
    let (mut left, mut weights) = (pool - shares.iter().sum::<i128>(), 0_i128);
    for (amount, index) in marks {
        let weight = bids[index].weight;
        if weights.saturating_mul(amount) >= left * weight {
            break;
        }
        let sign = if growing[index] { -1 } else { 1 };
        (left, weights) = (left + sign * amount, weights + sign * weight);
        (growing[index], shares[index]) = (!growing[index], amount);
    }

    let mut rounded = Vec::new();
    let mut spare = left;
    for (index, bid) in bids.iter().enumerate().filter(|(index, _)| growing[*index]) {
        shares[index] = left * bid.weight / weights;
        spare -= shares[index];
        match left * bid.weight % weights {
            0 => {}
            remainder => rounded.push((Reverse((bid.held > shares[index], remainder)), index)),
        }
    }
    rounded.sort_unstable();
    rounded.iter().zip(0..spare).for_each(|((_, index), _)| shares[*index] += 1);
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bid(weight: i128, floor: i128, want: i128) -> Bid {
        Bid { weight, floor, want, held: 0 }
    }

    #[test]
    fn what_one_does_not_want_goes_to_the_others_by_weight() {
        assert_eq!(fill(100, &[bid(5, 0, 10), bid(2, 0, 100), bid(1, 0, 100)]), [10, 60, 30]);
    }

    #[test]
    fn a_floor_counts_towards_the_weighted_part() {
        assert_eq!(fill(10, &[bid(1, 3, 10), bid(1, 0, 10)]), [5, 5]);
        assert_eq!(fill(10, &[bid(1, 8, 10), bid(1, 0, 10)]), [8, 2]);
    }

    #[test]
    fn the_odd_unit_stays_with_its_holder() {
        assert_eq!(fill(1, &[bid(1, 0, 1), bid(1, 0, 1)]), [1, 0]);
        assert_eq!(fill(1, &[bid(2, 0, 1), Bid { held: 1, ..bid(1, 0, 1) }]), [0, 1]);
    }

    #[test]
    fn the_largest_amounts_are_split_exactly() {
        let unit = i128::from(i64::MAX) * 1000 * 60_000;
        let pool = unit * (MAX_WEIGHT + 1);
        assert_eq!(fill(pool, &[bid(MAX_WEIGHT, 0, pool), bid(1, 0, pool)]), [pool - unit, unit]);
    }

    #[test]
    fn shares_use_up_the_pool_and_none_could_be_fairer() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut draw = || Bid {
                weight: random.i128(1..5),
                floor: random.i128(-6..6).max(0),
                want: random.i128(0..30),
                held: random.i128(0..10),
            };
            let bids = [draw(), draw(), draw(), draw()];
            let pool = random.i128(0..70);
            let shares = fill(pool, &bids);
            let most = |bid: &Bid| bid.want.max(bid.floor);
            let expected = pool.clamp(bids.iter().map(|bid| bid.floor).sum(), bids.iter().map(most).sum());
            assert_eq!(shares.iter().sum::<i128>(), expected, "{pool} {bids:?}");
            for (rich, has) in bids.iter().zip(&shares) {
                assert!((rich.floor..=most(rich)).contains(has), "{pool} {bids:?}");
                for (poor, gets) in bids.iter().zip(&shares).filter(|(poor, gets)| **gets < poor.want) {
                    assert!(
                        *has == rich.floor || (has - 1) * poor.weight < (gets + 1) * rich.weight,
                        "{pool} {bids:?}"
                    );
                }
            }
        }
    }
}
