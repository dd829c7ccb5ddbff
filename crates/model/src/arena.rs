//! Dense storage behind typed ids.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub trait Id: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($name:ident),*) => {$(
        /// Valid until its object is removed, and then reused.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            pub const fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Id for $name {
            fn from_index(index: usize) -> Self {
                Self::from_index(index)
            }

            fn index(self) -> usize {
                self.index()
            }
        }
    )*};
}

ids!(NodeId, TaskId, JobId, QueueId);

pub struct Arena<I, T> {
    slots: Vec<Option<T>>,
    vacant: Vec<usize>,
    id: PhantomData<I>,
}

impl<I, T> Default for Arena<I, T> {
    fn default() -> Self {
        Self { slots: Vec::new(), vacant: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T> Arena<I, T> {
    pub fn get(&self, id: I) -> Option<&T> {
        self.slots.get(id.index())?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> + Clone {
        self.slots.iter().enumerate().filter_map(|(index, slot)| Some((I::from_index(index), slot.as_ref()?)))
    }

    pub fn ids(&self) -> impl Iterator<Item = I> + Clone {
        self.iter().map(|(id, _)| id)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> + Clone {
        self.slots.iter().flatten()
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
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[index] = Some(make(I::from_index(index)));
        I::from_index(index)
    }

    pub(crate) fn remove(&mut self, id: I) -> Option<T> {
        let removed = self.slots.get_mut(id.index())?.take()?;
        self.vacant.push(id.index());
        Some(removed)
    }
}

impl<I: Id, T> Index<I> for Arena<I, T> {
    type Output = T;

    #[track_caller]
    fn index(&self, id: I) -> &T {
        self.slots[id.index()].as_ref().expect("an id is dropped when its object is removed")
    }
}

impl<I: Id, T> IndexMut<I> for Arena<I, T> {
    #[track_caller]
    fn index_mut(&mut self, id: I) -> &mut T {
        self.slots[id.index()].as_mut().expect("an id is dropped when its object is removed")
    }
}
