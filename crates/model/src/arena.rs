//! Dense storage behind typed ids.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub trait Id: Copy + PartialEq {
    fn new(index: usize, generation: u32) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($name:ident),*) => {$(
        /// Names one object for good: once that is removed, the id finds nothing.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            index: u32,
            generation: u32,
        }

        impl $name {
            /// A position in a dense table. A later object may get the same one.
            #[inline]
            pub const fn index(self) -> usize {
                self.index as usize
            }
        }

        impl Id for $name {
            #[inline]
            fn new(index: usize, generation: u32) -> Self {
                Self { index: index as u32, generation }
            }

            #[inline]
            fn index(self) -> usize {
                self.index()
            }
        }
    )*};
}

ids!(TaskId, JobId, QueueId);

/// A position in the tables that hold a value for every node. When a node is removed or its position is taken again,
/// [`crate::Model::nodes_changed_since`] lists the position, so a table never keeps the old node's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    pub const fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl Id for NodeId {
    #[inline]
    fn new(index: usize, _: u32) -> Self {
        Self::from_index(index)
    }

    #[inline]
    fn index(self) -> usize {
        self.index()
    }
}

#[derive(Clone)]
pub struct Arena<I, T> {
    slots: Vec<Slot<T>>,
    vacant: Vec<usize>,
    id: PhantomData<I>,
}

#[derive(Clone)]
struct Slot<T> {
    generation: u32,
    value: Option<T>,
}

impl<I, T> Default for Arena<I, T> {
    fn default() -> Self {
        Self { slots: Vec::new(), vacant: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T> Arena<I, T> {
    #[inline]
    pub fn get(&self, id: I) -> Option<&T> {
        self.slots.get(id.index()).filter(|slot| I::new(id.index(), slot.generation) == id)?.value.as_ref()
    }

    #[inline]
    fn slot_mut(&mut self, id: I) -> Option<&mut Slot<T>> {
        self.slots.get_mut(id.index()).filter(|slot| I::new(id.index(), slot.generation) == id)
    }

    /// The id of the object that has this position now.
    pub fn id_at(&self, index: usize) -> Option<I> {
        self.slots.get(index).filter(|slot| slot.value.is_some()).map(|slot| I::new(index, slot.generation))
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> + Clone {
        let slots = self.slots.iter().enumerate();
        slots.filter_map(|(index, slot)| Some((I::new(index, slot.generation), slot.value.as_ref()?)))
    }

    pub fn ids(&self) -> impl Iterator<Item = I> + Clone {
        self.iter().map(|(id, _)| id)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> + Clone {
        self.slots.iter().filter_map(|slot| slot.value.as_ref())
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One more than the highest index ever used: the length of a table indexed by id.
    pub fn span(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn insert_with(&mut self, make: impl FnOnce(I) -> T) -> I {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(Slot { generation: 0, value: None });
            self.slots.len() - 1
        });
        let id = I::new(index, self.slots[index].generation);
        self.slots[index].value = Some(make(id));
        id
    }

    pub(crate) fn remove(&mut self, id: I) -> Option<T> {
        let slot = self.slot_mut(id)?;
        let removed = slot.value.take()?;
        slot.generation = slot.generation.wrapping_add(1);
        self.vacant.push(id.index());
        Some(removed)
    }
}

impl<I: Id, T> Index<I> for Arena<I, T> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, id: I) -> &T {
        self.get(id).expect("an id is dropped when its object is removed")
    }
}

impl<I: Id, T> IndexMut<I> for Arena<I, T> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, id: I) -> &mut T {
        self.slot_mut(id).and_then(|slot| slot.value.as_mut()).expect("an id is dropped when its object is removed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
