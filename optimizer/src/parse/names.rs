//! Names: their canonical spelling, and scopes that allow use before definition.

use rustc_hash::FxHashMap;

use super::Parser;
use super::error::{Parsed, error_at};
use super::lexer::{Kind, Token, is_name_byte, unescape};
use crate::ir::Name;
use crate::print::push_quoted;

/// Numbers below this index a table, which spares nearly every name of a function its hashing.
const DENSE_NUMBERS: u32 = 1 << 14;

pub(super) struct Scope<T> {
    by_number: Vec<Option<Entry<T>>>,
    others: FxHashMap<Name, Entry<T>>,
    /// The lowest number that an unnamed definition may take.
    next_number: u32,
}

#[derive(Clone, Copy)]
struct Entry<T> {
    item: T,
    /// Where it was first used, until it is defined.
    pending_use: Option<u32>,
}

impl<T> Default for Scope<T> {
    fn default() -> Self {
        Self {
            by_number: Vec::new(),
            others: FxHashMap::default(),
            next_number: 0,
        }
    }
}

impl<T: Copy> Scope<T> {
    #[inline]
    pub fn get(&self, name: Name) -> Option<T> {
        self.entry(name).map(|entry| entry.item)
    }

    #[inline]
    fn entry(&self, name: Name) -> Option<&Entry<T>> {
        match name {
            Name::Number(number @ ..DENSE_NUMBERS) => self.by_number.get(number as usize)?.as_ref(),
            _ => self.others.get(&name),
        }
    }

    #[inline]
    fn insert(&mut self, name: Name, item: T, pending_use: Option<u32>) {
        let entry = Entry { item, pending_use };
        let Name::Number(number @ ..DENSE_NUMBERS) = name else {
            self.others.insert(name, entry);
            return;
        };
        let index = number as usize;
        if index >= self.by_number.len() {
            self.by_number.resize(index + 16, None);
        }
        self.by_number[index] = Some(entry);
    }

    /// Keeps room for a typical function.
    pub fn clear(&mut self) {
        self.by_number.clear();
        self.others.clear();
        self.others.shrink_to(2048);
        self.next_number = 0;
    }

    /// Records a use at `at` of something not yet seen.
    pub fn promise(&mut self, name: Name, item: T, at: usize) -> T {
        self.insert(name, item, Some(at as u32));
        item
    }

    /// What an earlier use promised under this name; an error if it is already defined.
    #[inline]
    pub fn promised(&self, name: Name, definition: Token) -> Parsed<Option<T>> {
        match self.entry(name) {
            Some(Entry {
                pending_use: None, ..
            }) => error_at(
                definition.start,
                format!("redefinition of '{}'", definition.text),
            ),
            entry => Ok(entry.map(|entry| entry.item)),
        }
    }

    pub fn is_pending(&self, name: Name) -> bool {
        self.entry(name)
            .is_some_and(|entry| entry.pending_use.is_some())
    }

    #[inline]
    pub fn define(&mut self, name: Name, item: T) {
        self.insert(name, item, None);
    }

    /// Gives an unnamed definition its number, and checks that numbers rise.
    pub fn number(&mut self, name: Name, at: usize) -> Parsed<Name> {
        let number = match name {
            Name::Text(_) => return Ok(name),
            Name::Unnamed => self.next_number,
            Name::Number(number) => number,
        };
        if number < self.next_number {
            return error_at(
                at,
                format!("expected to be numbered {} or greater", self.next_number),
            );
        }
        self.next_number = number.saturating_add(1);
        Ok(Name::Number(number))
    }

    /// Complains of the first use that no definition followed.
    pub fn finish(&self, source: &str, what: &str) -> Parsed<()> {
        let entries = self.by_number.iter().flatten().chain(self.others.values());
        match entries.filter_map(|entry| entry.pending_use).min() {
            Some(at) => {
                let token = super::lexer::token_at(source, at as usize);
                error_at(
                    token.start,
                    format!("use of undefined {what} '{}'", token.text),
                )
            }
            None => Ok(()),
        }
    }
}

impl Parser<'_> {
    /// The name in a label, or in a token with a sigil.
    pub(super) fn name(&mut self, token: Token) -> Parsed<Name> {
        let text = if token.kind == Kind::Label {
            &token.text[..token.text.len() - 1]
        } else {
            &token.text[1..]
        };
        let spelling = match text.as_bytes() {
            [b'"', b'"'] => return Ok(Name::Unnamed),
            [b'"', inside @ .., b'"'] if is_canonical_in_quotes(inside) => text,
            [b'"', .., b'"'] => &spell(&unescape(&text[1..text.len() - 1])),
            [b'0'..=b'9', ..] => match text.parse() {
                Ok(number) => return Ok(Name::Number(number)),
                Err(_) if token.kind == Kind::Label => &spell(text.as_bytes()),
                Err(_) => return error_at(token.start, "invalid value number"),
            },
            _ => text,
        };
        Ok(Name::Text(self.module.symbols.intern(spelling)))
    }
}

/// A name as LLVM prints it: in quotes only where it needs them.
fn spell(name: &[u8]) -> String {
    if !needs_quotes(name) {
        return String::from_utf8_lossy(name).into_owned();
    }
    let mut spelling = String::new();
    push_quoted(&mut spelling, name);
    spelling
}

fn needs_quotes(name: &[u8]) -> bool {
    name.first().is_some_and(u8::is_ascii_digit) || !name.iter().all(|&byte| is_name_byte(byte))
}

/// The usual case, which spares C++ type names a copy.
fn is_canonical_in_quotes(inside: &[u8]) -> bool {
    needs_quotes(inside)
        && inside
            .iter()
            .all(|&byte| matches!(byte, b' '..=b'~') && byte != b'\\')
}
