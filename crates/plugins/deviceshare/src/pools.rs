//! The models of card that the cluster has.

use crate::card::CardModel;

#[derive(Clone, Default)]
pub(crate) struct Pools {
    /// Each model with the number of its cards. The place of one that has none is reused.
    pools: Vec<(CardModel, usize)>,
    /// A model has come or gone.
    has_changed: bool,
}

impl Pools {
    /// Counts one more card, and returns the index of its pool.
    pub(crate) fn join(&mut self, model: &CardModel) -> usize {
        let known = self.pools.iter().position(|(known, _)| known == model);
        let index = known.or_else(|| self.pools.iter().position(|(_, cards)| *cards == 0)).unwrap_or_else(|| {
            self.pools.push(Default::default());
            self.pools.len() - 1
        });
        let (known, cards) = &mut self.pools[index];
        if *cards == 0 {
            (*known, self.has_changed) = (model.clone(), true);
        }
        *cards += 1;
        index
    }

    pub(crate) fn leave(&mut self, index: usize) {
        self.pools[index].1 -= 1;
        self.has_changed |= self.pools[index].1 == 0;
    }

    pub(crate) fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    /// By index. `None` for a place that is unused.
    pub(crate) fn models(&self) -> impl ExactSizeIterator<Item = Option<&CardModel>> {
        self.pools.iter().map(|(model, cards)| (*cards > 0).then_some(model))
    }
}
