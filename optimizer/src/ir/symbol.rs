//! Interned text: names, and the syntax that the IR carries without looking inside.

use std::ops::Index;
use std::sync::Arc;

use super::ids::{Pool, id_type};

id_type! {
    /// A piece of text in [`Symbols`], spelt as it is printed.
    Symbol
}

impl Symbol {
    pub const EMPTY: Symbol = Symbol(0);
}

impl Default for Symbol {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// What a value, block, global or struct type is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Name {
    /// The printer gives it the next number.
    #[default]
    Unnamed,
    /// Its number in the source. The printer renumbers all but types.
    Number(u32),
    /// Without the sigil, but quoted and escaped where LLVM needs that.
    Text(Symbol),
}

/// The text of every [`Symbol`] of a module.
#[derive(Clone, Debug)]
pub struct Symbols(Pool<Arc<str>>);

impl Default for Symbols {
    fn default() -> Self {
        let mut pool = Pool::default();
        pool.intern(Arc::from(""));
        Self(pool)
    }
}

impl Symbols {
    pub fn intern(&mut self, text: &str) -> Symbol {
        self.find(text)
            .unwrap_or_else(|| Symbol(self.0.intern(Arc::from(text))))
    }

    pub fn find(&self, text: &str) -> Option<Symbol> {
        self.0.find(text).map(Symbol)
    }
}

impl Index<Symbol> for Symbols {
    type Output = str;

    #[inline]
    fn index(&self, symbol: Symbol) -> &str {
        &self.0.items[symbol.index()]
    }
}
