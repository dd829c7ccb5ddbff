//! Typed ids.

use std::num::NonZeroU32;

pub trait Id: Copy + PartialEq {
    fn new(index: usize, generation: u32) -> Self;
    fn index(self) -> usize;
    fn generation(self) -> u32;
}

macro_rules! ids {
    ($($name:ident),*) => {$(
        /// Names one object for good: once that is removed, the id finds nothing.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            index: u32,
            /// Counted from 1, so that an absent id takes no more room.
            generation: NonZeroU32,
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
                Self { index: index as u32, generation: NonZeroU32::new(generation).unwrap_or(NonZeroU32::MIN) }
            }

            #[inline]
            fn index(self) -> usize {
                self.index()
            }

            #[inline]
            fn generation(self) -> u32 {
                self.generation.get()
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

    #[inline]
    fn generation(self) -> u32 {
        0
    }
}
