//! Divides an amount of one resource among sibling quotas.

use std::cmp::Reverse;

use basalt_shares::part;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sibling {
    pub(crate) min: i128,
    /// Its request, within its max. It is at least `min` if the quota does not lend.
    pub(crate) demand: i128,
    pub(crate) weight: i128,
}

/// The runtimes. Siblings come in order of name. `occupied` is not theirs to borrow, but yields to their mins.
pub(crate) fn split(total: i128, occupied: i128, siblings: &[Sibling], scales_min: bool) -> Vec<i128> {
    let total = total.max(0);
    let mins: i128 = siblings.iter().map(|sibling| sibling.min).sum();
    let floor = |min| if scales_min && total < mins { part(total, min, mins).0 } else { min };
    let mut runtimes: Vec<i128> = siblings.iter().map(|sibling| floor(sibling.min).min(sibling.demand)).collect();
    let mut pool = total - occupied - runtimes.iter().sum::<i128>();

    let mut hungry: Vec<usize> = (0..siblings.len()).filter(|index| siblings[*index].weight > 0).collect();
    loop {
        hungry.retain(|index| runtimes[*index] < siblings[*index].demand);
        if pool <= 0 || hungry.is_empty() {
            return runtimes;
        }
        let weights: i128 = hungry.iter().map(|index| siblings[*index].weight).sum();
        let mut parts: Vec<_> =
            hungry.iter().map(|index| (part(pool, siblings[*index].weight, weights), *index)).collect();
        let odd = pool - parts.iter().map(|((whole, _), _)| whole).sum::<i128>();
        parts.sort_unstable_by_key(|((_, remainder), index)| (Reverse(*remainder), *index));
        for (rank, ((whole, _), index)) in (0..).zip(parts) {
            let taken = (whole + i128::from(rank < odd)).min(siblings[index].demand - runtimes[index]);
            runtimes[index] += taken;
            pool -= taken;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_amounts_are_split_exactly() {
        let most = i128::from(i64::MAX) * 1000;
        let sibling = Sibling { min: most, demand: most, weight: most };
        assert_eq!(split(most + 1, 0, &[sibling; 2], true), [most / 2 + 1, most / 2]);
        assert_eq!(split(most, 0, &[Sibling { min: 0, ..sibling }; 4], true), [most / 4; 4]);
    }

    #[test]
    fn what_is_occupied_yields_to_a_min_but_not_to_a_borrower() {
        let sibling = Sibling { min: 4, demand: 10, weight: 1 };
        assert_eq!(split(10, 3, &[sibling], true), [7]);
        assert_eq!(split(10, 9, &[sibling], true), [4]);
    }

    #[test]
    fn a_zero_weight_borrows_nothing() {
        assert_eq!(split(10, 0, &[Sibling { min: 2, demand: 10, weight: 0 }], true), [2]);
    }
}
