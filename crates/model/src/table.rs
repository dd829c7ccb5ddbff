//! A map from ids to values, in chunks. Growing moves nothing, and copies share each chunk until one of them writes to it.

use std::marker::PhantomData;
use std::rc::Rc;

use crate::ids::Id;

const CHUNK: usize = 256;

#[derive(Clone)]
pub struct Table<I, T> {
    /// A chunk that has never had a value is empty.
    chunks: Vec<Rc<[Slot<T>]>>,
    id: PhantomData<I>,
}

#[derive(Clone)]
struct Slot<T> {
    generation: u32,
    value: Option<T>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T: Clone> Table<I, T> {
    #[inline]
    pub fn get(&self, id: I) -> Option<&T> {
        self.slot(id.index()).filter(|slot| slot.generation == id.generation())?.value.as_ref()
    }

    #[inline]
    pub fn get_mut(&mut self, id: I) -> Option<&mut T> {
        self.slot_mut(id.index()).filter(|slot| slot.generation == id.generation())?.value.as_mut()
    }

    /// It replaces the value of any id with the same index.
    pub fn insert(&mut self, id: I, value: T) {
        let chunk = id.index() / CHUNK;
        if self.chunks.len() <= chunk {
            self.chunks.resize(chunk + 1, Rc::default());
        }
        if self.chunks[chunk].is_empty() {
            self.chunks[chunk] = (0..CHUNK).map(|_| Slot { generation: 0, value: None }).collect();
        }
        if let Some(slot) = self.slot_mut(id.index()) {
            *slot = Slot { generation: id.generation(), value: Some(value) };
        }
    }

    pub fn remove(&mut self, id: I) -> Option<T> {
        self.slot_mut(id.index()).filter(|slot| slot.generation == id.generation())?.value.take()
    }

    pub(crate) fn id_at(&self, index: usize) -> Option<I> {
        self.slot(index).filter(|slot| slot.value.is_some()).map(|slot| I::new(index, slot.generation))
    }

    /// The entries whose index is below `end`, in order.
    pub(crate) fn up_to(&self, end: usize) -> impl Iterator<Item = (I, &T)> + Clone {
        (0..end).filter_map(|index| {
            let slot = self.slot(index)?;
            Some((I::new(index, slot.generation), slot.value.as_ref()?))
        })
    }

    #[inline]
    fn slot(&self, index: usize) -> Option<&Slot<T>> {
        self.chunks.get(index / CHUNK)?.get(index % CHUNK)
    }

    #[inline]
    fn slot_mut(&mut self, index: usize) -> Option<&mut Slot<T>> {
        let chunk = self.chunks.get_mut(index / CHUNK)?;
        if Rc::strong_count(chunk) > 1 {
            unshare(chunk);
        }
        Rc::get_mut(chunk)?.get_mut(index % CHUNK)
    }
}

/// Kept out of line, as `Rc::make_mut` is too large to be inlined into every access.
#[cold]
#[inline(never)]
fn unshare<T: Clone>(chunk: &mut Rc<[T]>) {
    Rc::make_mut(chunk);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TaskId;

    #[test]
    fn a_copy_does_not_see_later_writes() {
        let [near, far, unused] = [3, 5 * CHUNK, 2 * CHUNK].map(|index| TaskId::new(index, 0));
        let mut table = Table::default();
        table.insert(near, 1);
        table.insert(far, 2);
        let copy = table.clone();
        *table.get_mut(near).unwrap() = 10;
        assert_eq!((table.remove(far), table.remove(unused)), (Some(2), None));
        table.insert(unused, 30);
        assert_eq!([near, far, unused].map(|id| table.get(id).copied()), [Some(10), None, Some(30)]);
        assert_eq!([near, far, unused].map(|id| copy.get(id).copied()), [Some(1), Some(2), None]);
    }
}
