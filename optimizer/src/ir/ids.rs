//! Typed 32-bit ids, and the pool that gives equal things equal ids.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Declares an index into one kind of table.
macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(std::num::NonZeroU32);

        impl $name {
            /// Holds one more than the index, so that an optional id takes no more room.
            pub(super) const fn at(index: usize) -> Self {
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            /// The position in its table, for side tables of the same length.
            #[inline(always)]
            pub fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    };
}
pub(super) use id_type;

/// Stores each distinct item once.
#[derive(Clone, Debug)]
pub(super) struct Pool<T> {
    pub items: Vec<T>,
    ids: FxHashMap<T, u32>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            ids: FxHashMap::default(),
        }
    }
}

impl<T: Clone + Eq + Hash> Pool<T> {
    /// The item's index.
    pub fn intern(&mut self, item: T) -> usize {
        *self.ids.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        }) as usize
    }
}
