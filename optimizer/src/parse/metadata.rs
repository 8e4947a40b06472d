//! Metadata. Nodes are kept as text: only their brackets, and the nodes and globals that they
//! mention, are checked.

use rustc_hash::FxHashMap;

use super::Parser;
use super::error::{Parsed, error_at};
use super::lexer::{Kind, Token, find, token_at};
use crate::ir::{GlobalId, MetadataDefinition, MetadataOperand, Name, Symbol, Value};

/// The numbered nodes seen so far.
#[derive(Default)]
pub(super) struct Nodes {
    /// A sparse set, 64 numbers to an entry.
    defined: FxHashMap<u32, u64>,
    /// Each use that came before the definition, and where.
    early_uses: Vec<(u32, u32)>,
}

impl Nodes {
    fn is_defined(&self, number: u32) -> bool {
        self.defined
            .get(&(number / 64))
            .is_some_and(|bits| bits >> (number % 64) & 1 == 1)
    }

    /// Says whether the number was new.
    fn define(&mut self, number: u32) -> bool {
        let is_new = !self.is_defined(number);
        *self.defined.entry(number / 64).or_default() |= 1 << (number % 64);
        is_new
    }
}

impl<'a> Parser<'a> {
    /// `!7 = ...` or `!name = !{...}`
    pub(super) fn metadata_definition(&mut self) -> Parsed<()> {
        let token = self.advance();
        let name = self.name(token)?;
        if let Name::Number(number) = name
            && !self.metadata_nodes.define(number)
        {
            return error_at(token.start, format!("redefinition of '{}'", token.text));
        }
        self.expect(b'=')?;
        let mut copied = self.token.start;
        self.eat_word("distinct");
        let mentions = self.metadata_node()?;
        let mut text = String::with_capacity(self.previous_end - copied);
        let mut globals = Vec::new();
        for (mention, global) in mentions {
            text.push_str(&self.source[copied..mention.start]);
            globals.push((text.len(), global));
            copied = mention.end();
        }
        text.push_str(&self.source[copied..self.previous_end]);
        self.module.metadata.push(MetadataDefinition {
            name,
            text: text.into(),
            globals,
        });
        Ok(())
    }

    /// `!7`, `!"text"`, `!{...}` or `!DIThing(...)`. Returns the globals it mentions.
    fn metadata_node(&mut self) -> Parsed<Vec<(Token<'a>, GlobalId)>> {
        if self.eat(b'!') {
            if !self.at(b'{') {
                return self.string().map(|_| Vec::new());
            }
        } else {
            let token = self.expect_kind(Kind::Metadata, "metadata")?;
            if self.note_node_use(token) {
                return Ok(Vec::new());
            } else if !self.at(b'(') {
                return self.expected("'('");
            }
        }
        self.scan_brackets()
    }

    /// Says whether the token is a numbered node.
    fn note_node_use(&mut self, token: Token) -> bool {
        let Ok(number) = token.text[1..].parse() else {
            return false;
        };
        if !self.metadata_nodes.is_defined(number) {
            self.metadata_nodes
                .early_uses
                .push((number, token.start as u32));
        }
        true
    }

    /// Skips from the opening bracket at hand to its partner.
    pub(super) fn skip_brackets(&mut self) -> Parsed<()> {
        self.scan_brackets().map(drop)
    }

    /// Works on bytes rather than tokens: debug info can be most of a module.
    fn scan_brackets(&mut self) -> Parsed<Vec<(Token<'a>, GlobalId)>> {
        let bytes = self.source.as_bytes();
        let (mut at, mut depth) = (self.token.start, 0);
        let mut mentions = Vec::new();
        while at < bytes.len() {
            match bytes[at] {
                b'(' | b'{' => depth += 1,
                b')' | b'}' if depth == 1 => {
                    self.resume_at(at + 1);
                    return Ok(mentions);
                }
                b')' | b'}' => depth -= 1,
                b'"' => at = find(bytes, at + 1, b'"'),
                b';' => at = find(bytes, at, b'\n'),
                b'=' => break,
                b'!' | b'@' => {
                    let token = token_at(self.source, at);
                    at = token.end() - 1;
                    if token.kind == Kind::Global {
                        mentions.push((token, self.mention_global(token)?));
                    } else {
                        self.note_node_use(token);
                    }
                }
                _ => {}
            }
            at += 1;
        }
        error_at(
            self.token.start,
            format!("this '{}' is never closed", self.token.text),
        )
    }

    /// Skips `!kind !node`.
    pub(super) fn skip_attachment(&mut self) -> Parsed<()> {
        self.expect_kind(Kind::Metadata, "metadata after comma")?;
        self.metadata_node().map(drop)
    }

    /// An instruction's `, !kind !node` list, without the first comma.
    pub(super) fn instruction_attachments(&mut self) -> Parsed<Symbol> {
        if !self.eat(b',') {
            return Ok(Symbol::EMPTY);
        }
        let start = self.token.start;
        self.skip_attachment()?;
        while self.eat(b',') {
            self.skip_attachment()?;
        }
        Ok(self.text_since(start))
    }

    /// A function's `!kind !node` list.
    pub(super) fn function_attachments(&mut self) -> Parsed<Symbol> {
        let start = self.token.start;
        while self.token.kind == Kind::Metadata {
            self.skip_attachment()?;
        }
        Ok(self.text_since(start))
    }

    /// An operand of a debug record, or what follows `metadata` in an argument.
    pub(super) fn metadata_operand(&mut self) -> Parsed<Value> {
        let start = self.token.start;
        let operand = if self.eat_word("!DIArgList") {
            self.expect(b'(')?;
            MetadataOperand::List(self.collect(b')', Self::wrapped_value)?)
        } else if self.token.text.starts_with('!') {
            self.metadata_node()?;
            MetadataOperand::Node(self.text_since(start))
        } else {
            MetadataOperand::Value(self.wrapped_value()?)
        };
        self.body.metadata.push(operand);
        Ok(Value::Metadata(self.body.metadata.len() as u32 - 1))
    }

    fn wrapped_value(&mut self) -> Parsed<Value> {
        if self.token.text == "metadata" {
            return error_at(
                self.token.start,
                "invalid metadata-value-metadata roundtrip",
            );
        }
        self.nested(Self::typed_value)
    }

    pub(super) fn check_metadata_defined(&self) -> Parsed<()> {
        let nodes = &self.metadata_nodes;
        match nodes
            .early_uses
            .iter()
            .find(|(number, _)| !nodes.is_defined(*number))
        {
            Some(&(number, at)) => error_at(
                at as usize,
                format!("use of undefined metadata '!{number}'"),
            ),
            None => Ok(()),
        }
    }
}
