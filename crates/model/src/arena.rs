//! Dense storage behind typed ids.

use std::ops::{Index, IndexMut};

use crate::Table;
use crate::ids::Id;

/// The objects of one kind. It gives out their ids.
#[derive(Clone)]
pub struct Arena<I, T> {
    table: Table<I, T>,
    span: usize,
    vacant: Vec<I>,
}

impl<I, T> Default for Arena<I, T> {
    fn default() -> Self {
        Self { table: Table::default(), span: 0, vacant: Vec::new() }
    }
}

impl<I: Id, T: Clone> Arena<I, T> {
    #[inline]
    pub fn get(&self, id: I) -> Option<&T> {
        self.table.get(id)
    }

    /// The id of the object that has this position now.
    pub fn id_at(&self, index: usize) -> Option<I> {
        self.table.id_at(index)
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> + Clone {
        self.table.up_to(self.span)
    }

    pub fn ids(&self) -> impl Iterator<Item = I> + Clone {
        self.iter().map(|(id, _)| id)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> + Clone {
        self.iter().map(|(_, value)| value)
    }

    pub fn len(&self) -> usize {
        self.span - self.vacant.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One more than the highest index ever used: the length of a table indexed by id.
    pub fn span(&self) -> usize {
        self.span
    }

    pub(crate) fn insert_with(&mut self, make: impl FnOnce(I) -> T) -> I {
        let id = self.vacant.pop().unwrap_or(I::new(self.span, 0));
        self.span = self.span.max(id.index() + 1);
        self.table.insert(id, make(id));
        id
    }

    pub(crate) fn remove(&mut self, id: I) -> Option<T> {
        let removed = self.table.remove(id)?;
        self.vacant.push(I::new(id.index(), id.generation().wrapping_add(1)));
        Some(removed)
    }
}

impl<I: Id, T: Clone> Index<I> for Arena<I, T> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, id: I) -> &T {
        self.get(id).expect("an id is dropped when its object is removed")
    }
}

impl<I: Id, T: Clone> IndexMut<I> for Arena<I, T> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, id: I) -> &mut T {
        self.table.get_mut(id).expect("an id is dropped when its object is removed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TaskId;

    #[test]
    fn a_stale_id_does_not_name_the_object_that_took_its_place() {
        let mut arena: Arena<TaskId, &str> = Arena::default();
        let stale = arena.insert_with(|_| "old");
        arena.remove(stale);
        let fresh = arena.insert_with(|_| "new");
        assert_eq!(fresh.index(), stale.index());
        assert_eq!((arena.get(stale), arena.get(fresh)), (None, Some(&"new")));
        assert_eq!(arena.remove(stale), None);
    }
}
