//! Interned text: names, and the syntax that the IR carries without looking inside.

use std::hash::BuildHasher;
use std::ops::Index;

use rustc_hash::FxBuildHasher;

use super::ids::id_type;

id_type! {
    /// A piece of text in [`Symbols`], spelt as it is printed.
    Symbol
}

impl Symbol {
    pub const EMPTY: Symbol = Symbol::at(0);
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

/// The text of every [`Symbol`] of a module. Three flat tables, because debug info brings a
/// symbol for nearly every instruction, and a reducer clones them all.
#[derive(Clone, Debug)]
pub struct Symbols {
    text: String,
    /// Where each symbol starts in `text`, and then where the last one ends.
    bounds: Vec<usize>,
    /// A hash table with linear probing, at most half full. Each slot has a symbol and its hash;
    /// the empty symbol marks a free one.
    slots: Vec<(Symbol, u32)>,
}

const FREE: (Symbol, u32) = (Symbol::EMPTY, 0);

impl Default for Symbols {
    fn default() -> Self {
        Self {
            text: String::new(),
            bounds: vec![0, 0],
            slots: vec![FREE; 64],
        }
    }
}

impl Symbols {
    pub fn intern(&mut self, text: &str) -> Symbol {
        let hash = hash(text);
        let slot = self.slot_for(hash, Some(text));
        if self.slots[slot].0 != Symbol::EMPTY || text.is_empty() {
            return self.slots[slot].0;
        }
        let symbol = Symbol::at(self.bounds.len() - 1);
        self.text.push_str(text);
        self.bounds.push(self.text.len());
        self.slots[slot] = (symbol, hash);
        if self.bounds.len() * 2 > self.slots.len() {
            self.grow();
        }
        symbol
    }

    pub fn find(&self, text: &str) -> Option<Symbol> {
        let (symbol, _) = self.slots[self.slot_for(hash(text), Some(text))];
        (symbol != Symbol::EMPTY || text.is_empty()).then_some(symbol)
    }

    /// The slot that holds `text`, or else the free one where it belongs.
    fn slot_for(&self, hash: u32, text: Option<&str>) -> usize {
        let mut slot = hash as usize;
        loop {
            slot &= self.slots.len() - 1;
            let (symbol, its_hash) = self.slots[slot];
            if symbol == Symbol::EMPTY || (its_hash == hash && Some(&self[symbol]) == text) {
                return slot;
            }
            slot += 1;
        }
    }

    fn grow(&mut self) {
        let larger = vec![FREE; self.slots.len() * 2];
        for entry in std::mem::replace(&mut self.slots, larger) {
            if entry != FREE {
                let slot = self.slot_for(entry.1, None);
                self.slots[slot] = entry;
            }
        }
    }
}

fn hash(text: &str) -> u32 {
    FxBuildHasher.hash_one(text) as u32
}

impl Index<Symbol> for Symbols {
    type Output = str;

    #[inline]
    fn index(&self, symbol: Symbol) -> &str {
        &self.text[self.bounds[symbol.index()]..self.bounds[symbol.index() + 1]]
    }
}
