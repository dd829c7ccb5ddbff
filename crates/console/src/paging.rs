//! One page of a long list.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub(crate) struct Paged<T> {
    pub(crate) items: Vec<T>,
    /// How many there are on all pages.
    pub(crate) total: usize,
    pub(crate) offset: usize,
    pub(crate) limit: usize,
}

impl<T> Paged<T> {
    pub(crate) fn of(
        all: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        offset: usize,
        limit: usize,
    ) -> Self {
        let all = all.into_iter();
        Self { total: all.len(), items: all.skip(offset).take(limit).collect(), offset, limit }
    }

    pub(crate) fn map<U>(self, change: impl FnMut(T) -> U) -> Paged<U> {
        Paged {
            items: self.items.into_iter().map(change).collect(),
            total: self.total,
            offset: self.offset,
            limit: self.limit,
        }
    }
}
