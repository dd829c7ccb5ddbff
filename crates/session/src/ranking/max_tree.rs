//! A tournament over scores: the best is found, and one is changed, in logarithmic time.

const WIDTH: usize = 8;

/// A score as a number with the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OrderedScore(u32);

impl OrderedScore {
    /// Below every score.
    pub(super) const ABSENT: Self = Self(0);

    pub(super) fn new(score: f32) -> Self {
        let bits = score.to_bits();
        Self(if score.is_sign_negative() { !bits } else { bits | 1 << 31 })
    }
}

type Group = [OrderedScore; WIDTH];

#[derive(Clone)]
pub(super) struct MaxTree {
    /// The scores, and then the best of each group of the level below, up to a single group.
    levels: Vec<Vec<Group>>,
}

impl MaxTree {
    pub(super) fn new(scores: impl ExactSizeIterator<Item = OrderedScore>) -> Self {
        let above = |below: &Vec<Group>| (below.len() > 1).then(|| grouped(below.iter().map(highest)));
        Self { levels: std::iter::successors(Some(grouped(scores)), above).collect() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.levels.iter().map(|level| size_of_val(&level[..])).sum()
    }

    /// The position of the highest score, and of equal ones the first.
    pub(super) fn best(&self) -> Option<usize> {
        let best = Some(highest(self.levels.last()?.first()?)).filter(|best| *best != OrderedScore::ABSENT)?;
        self.levels.iter().rev().try_fold(0, |group, level| {
            level[group].iter().position(|score| *score == best).map(|member| group * WIDTH + member)
        })
    }

    /// Returns the score that it had.
    pub(super) fn set(&mut self, mut position: usize, mut score: OrderedScore) -> OrderedScore {
        let before = self.levels[0][position / WIDTH][position % WIDTH];
        for level in &mut self.levels {
            let group = &mut level[position / WIDTH];
            if std::mem::replace(&mut group[position % WIDTH], score) == score {
                break;
            }
            (position, score) = (position / WIDTH, highest(group));
        }
        before
    }
}

fn highest(group: &Group) -> OrderedScore {
    OrderedScore(group.iter().fold(0, |best, score| score.0.max(best)))
}

fn grouped(scores: impl ExactSizeIterator<Item = OrderedScore>) -> Vec<Group> {
    let mut groups = vec![[OrderedScore::ABSENT; WIDTH]; scores.len().div_ceil(WIDTH)];
    for (place, score) in groups.as_flattened_mut().iter_mut().zip(scores) {
        *place = score;
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_is_the_first_of_the_highest_after_any_changes() {
        let mut rng = fastrand::Rng::with_seed(1);
        let ordered = |score: Option<i8>| score.map_or(OrderedScore::ABSENT, |score| OrderedScore::new(score.into()));
        for size in [1, 8, 9, 64, 65, 700] {
            let mut scores: Vec<Option<i8>> = (0..size).map(|_| rng.bool().then(|| rng.i8(-20..20))).collect();
            let mut tree = MaxTree::new(scores.iter().copied().map(ordered));
            for _ in 0..2000 {
                let highest = scores.iter().flatten().max();
                let best = highest.and_then(|_| scores.iter().position(|score| score.as_ref() == highest));
                assert_eq!(tree.best(), best);
                let position = best.filter(|_| rng.bool()).unwrap_or_else(|| rng.usize(..size));
                let score = rng.bool().then(|| rng.i8(-20..20));
                assert_eq!(
                    tree.set(position, ordered(score)),
                    ordered(std::mem::replace(&mut scores[position], score))
                );
            }
        }
        assert_eq!(MaxTree::new(std::iter::empty()).best(), None);
    }
}
