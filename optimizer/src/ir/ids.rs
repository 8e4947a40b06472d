//! Typed 32-bit ids, and the pool that gives equal things equal ids.

use std::borrow::Borrow;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Declares an index into one kind of table.
macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(super) u32);

        impl $name {
            /// The position in its table, for side tables of the same length.
            #[inline(always)]
            pub fn index(self) -> usize {
                self.0 as usize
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
    pub fn find<Q: Eq + Hash + ?Sized>(&self, item: &Q) -> Option<u32>
    where
        T: Borrow<Q>,
    {
        self.ids.get(item).copied()
    }

    pub fn intern(&mut self, item: T) -> u32 {
        self.find(&item).unwrap_or_else(|| {
            let id = self.items.len() as u32;
            self.ids.insert(item.clone(), id);
            self.items.push(item);
            id
        })
    }
}
