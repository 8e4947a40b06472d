//! Moving through the tokens.

use super::error::{Parsed, error_at};
use super::lexer::{self, Kind, Token};
use super::{MAX_NESTING, Parser};
use crate::ir::{Flags, Symbol};

impl<'a> Parser<'a> {
    /// Moves on, and returns the token left behind.
    #[inline]
    pub(super) fn advance(&mut self) -> Token<'a> {
        let token = self.token;
        self.resume_at(token.end());
        token
    }

    /// Holds a copy of the lexer, which so writes the token in place.
    #[inline(never)]
    pub(super) fn resume_at(&mut self, position: usize) {
        self.previous_end = position;
        self.token = lexer::token_at(self.source, position);
    }

    /// The token after the current one.
    pub(super) fn peek(&self) -> Token<'a> {
        lexer::token_at(self.source, self.token.end())
    }

    #[inline]
    pub(super) fn at(&self, punctuation: u8) -> bool {
        matches!(self.token.kind, Kind::Punctuation(byte) if byte == punctuation)
    }

    #[inline]
    pub(super) fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.at(punctuation);
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.token.text == word;
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    pub(super) fn expect(&mut self, punctuation: u8) -> Parsed<()> {
        if self.eat(punctuation) {
            Ok(())
        } else {
            self.expected_text(&char::from(punctuation))
        }
    }

    #[inline]
    pub(super) fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) {
            Ok(())
        } else {
            self.expected_text(&word)
        }
    }

    #[inline]
    pub(super) fn expect_kind(&mut self, kind: Kind, what: &str) -> Parsed<Token<'a>> {
        if self.token.kind == kind {
            Ok(self.advance())
        } else {
            self.expected(what)
        }
    }

    /// The inside of a string, with its escapes as written.
    pub(super) fn string(&mut self) -> Parsed<&'a str> {
        let text = self.expect_kind(Kind::String, "string constant")?.text;
        Ok(&text[1..text.len() - 1])
    }

    #[cold]
    pub(super) fn expected<T>(&self, what: &str) -> Parsed<T> {
        let message = match self.token.kind {
            Kind::UnterminatedString => "end of file in string constant".to_owned(),
            Kind::End => format!("expected {what}, found end of file"),
            _ => format!("expected {what}"),
        };
        error_at(self.token.start, message)
    }

    #[cold]
    fn expected_text(&self, text: &dyn std::fmt::Display) -> Parsed<()> {
        self.expected(&format!("'{text}'"))
    }

    /// Eats a comma unless a metadata attachment follows it.
    pub(super) fn eat_operand_comma(&mut self) -> bool {
        if !self.at(b',') {
            return false;
        }
        let next = self.peek();
        if next.kind != Kind::Metadata {
            (self.previous_end, self.token) = (self.token.end(), next);
        }
        next.kind != Kind::Metadata
    }

    /// Reads comma-separated items and then `close`.
    pub(super) fn list(
        &mut self,
        close: u8,
        item: &mut dyn FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        if !self.at(close) {
            item(self)?;
            while self.eat(b',') {
                item(self)?;
            }
        }
        self.expect(close)
    }

    /// Like [`Self::list`], keeping the items.
    pub(super) fn collect<T>(
        &mut self,
        close: u8,
        item: fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        self.list(close, &mut |parser| {
            item(parser).map(|parsed| items.push(parsed))
        })?;
        Ok(items)
    }

    /// Runs `inner` one level deeper.
    pub(super) fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return too_deep(self.token.start);
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// The text from `start` to the last token consumed.
    #[inline]
    pub(super) fn text_since(&mut self, start: usize) -> Symbol {
        if self.previous_end <= start {
            return Symbol::EMPTY;
        }
        self.module
            .symbols
            .intern(&self.source[start..self.previous_end])
    }

    /// Reads flags such as `nsw`, of which only `allowed` make sense here.
    pub(super) fn flags(&mut self, allowed: Flags) -> Parsed<Flags> {
        let mut flags = Flags::NONE;
        while let Some(flag) = Flags::from_name(self.token.text) {
            let token = self.advance();
            if !allowed.contains(flag) {
                return error_at(
                    token.start,
                    format!("'{}' is not valid on this instruction", token.text),
                );
            }
            flags |= flag;
        }
        Ok(flags)
    }
}

pub(super) fn too_deep<T>(at: usize) -> Parsed<T> {
    error_at(
        at,
        format!("nested more than {MAX_NESTING} levels deep, which is the limit"),
    )
}
