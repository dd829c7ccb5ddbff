//! What the free part of a card is likely to waste, given the sizes that pods ask for.
//!
//! Filling cards with a known mix of sizes is the cutting-stock problem. Its dual prices tell which leftovers are
//! worth having: 35% is, if enough pods ask for 32% and few other cards can take them. They are found here by
//! iterative scaling. Each way to fill a card gets a weight that falls steeply with its waste, and each size a
//! multiplier, which is adjusted until the ways use the sizes in the proportions in which they arrive.

/// Sizes are counted in percent of a card.
const STEPS: usize = 100;
const ROUNDS: usize = 60;
/// Keeps one round from moving a multiplier further than its estimate can be trusted.
const LARGEST_CORRECTION: f64 = 4.0;
/// Forgives the rounding of a division.
const ROUNDING: f64 = 1e-6;

/// The expected waste in cards, by the percent that is free.
#[derive(Clone, Debug)]
pub(crate) struct Leftovers([f64; STEPS + 1]);

struct Size {
    steps: usize,
    frequency: f64,
    multiplier: f64,
}

impl Leftovers {
    /// From `(part of a card, how many are asked for)` pairs.
    pub(crate) fn learn(asked: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut counts = [0.0; STEPS + 1];
        for (part, count) in asked {
            counts[((part * STEPS as f64 - ROUNDING).ceil() as usize).clamp(1, STEPS)] += count;
        }
        let total: f64 = counts.iter().sum();
        let size = |steps: usize| Size { steps, frequency: counts[steps] / total, multiplier: 1.0 };
        let mut sizes: Vec<Size> = (1..=STEPS).filter(|steps| counts[*steps] > 0.0).map(size).collect();
        let unfilled: [f64; STEPS + 1] = std::array::from_fn(|free| (-(free as f64)).exp());
        for _ in 0..ROUNDS {
            let ways = ways_to_fill(&sizes, &unfilled);
            let uses = expected_uses(&sizes, &ways);
            let all_uses: f64 = uses.iter().sum();
            let excess = ways[STEPS].ln().clamp(-LARGEST_CORRECTION, LARGEST_CORRECTION);
            for (size, uses) in sizes.iter_mut().zip(uses) {
                let shortfall = (size.frequency * all_uses / uses).ln().clamp(-LARGEST_CORRECTION, LARGEST_CORRECTION);
                // Taking away the excess keeps the weight of an idle card near 1, and so its waste near 0.
                size.multiplier *= ((shortfall - excess * size.steps as f64 / STEPS as f64) / 2.0).exp();
            }
        }
        let ways = ways_to_fill(&sizes, &unfilled);
        let waste = |free: usize| (free as f64 / STEPS as f64 * ways[STEPS].ln() - ways[free].ln()) / STEPS as f64;
        Self(std::array::from_fn(waste))
    }

    /// Below 0 for a leftover that is sought after.
    #[inline]
    pub(crate) fn waste(&self, free: f64) -> f64 {
        self.0[((free * STEPS as f64 + ROUNDING) as usize).min(STEPS)]
    }
}

/// For each free amount, the summed weight of all sequences of pods that fit in it.
fn ways_to_fill(sizes: &[Size], unfilled: &[f64; STEPS + 1]) -> [f64; STEPS + 1] {
    let mut ways = *unfilled;
    for free in 1..=STEPS {
        for size in sizes.iter().take_while(|size| size.steps <= free) {
            ways[free] += size.multiplier * ways[free - size.steps];
        }
    }
    ways
}

/// How many pods of each size a card holds on average, if it is filled in a way drawn by weight.
fn expected_uses(sizes: &[Size], ways: &[f64; STEPS + 1]) -> Vec<f64> {
    let (mut reached, mut uses) = ([0.0; STEPS + 1], vec![0.0; sizes.len()]);
    reached[STEPS] = 1.0;
    for free in (1..=STEPS).rev() {
        let scale = reached[free] / ways[free];
        for (size, uses) in sizes.iter().zip(&mut uses).take_while(|(size, _)| size.steps <= free) {
            let chance = scale * size.multiplier * ways[free - size.steps];
            reached[free - size.steps] += chance;
            *uses += chance;
        }
    }
    uses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leftover_that_no_size_fits_is_all_waste() {
        let leftovers = Leftovers::learn([(0.3, 10.0), (0.7, 10.0)].into_iter());
        assert!((leftovers.waste(0.2) - 0.2).abs() < 0.01, "{leftovers:?}");
        assert!(leftovers.waste(0.3).abs() < 0.05, "{leftovers:?}");
    }

    #[test]
    fn a_leftover_is_worth_more_when_its_size_is_common() {
        let waste = |thirties| Leftovers::learn([(0.3, thirties), (0.7, 10.0)].into_iter()).waste(0.3);
        assert!(waste(2.0) > waste(30.0) + 0.1, "{} and {}", waste(2.0), waste(30.0));
    }

    #[test]
    fn any_mix_gives_finite_amounts() {
        let every_size = (0..=100).map(|percent| (f64::from(percent) / 100.0, 1.0)).collect();
        for mix in
            [vec![], vec![(0.0, 1.0)], vec![(1.0, 1e9), (0.01, 1e-3)], vec![(0.01, 1e9), (0.51, 1.0)], every_size]
        {
            let leftovers = Leftovers::learn(mix.iter().copied());
            assert!(leftovers.0.iter().all(|waste| waste.abs() <= 1.5), "{mix:?}: {leftovers:?}");
        }
    }
}
