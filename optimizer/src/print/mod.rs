//! Writes a module as text, in the dialect it was read in.
//!
//! Unnamed values are numbered afresh, so the output is valid after any edit. The printer does
//! not rely on the module being well typed: the verifier prints broken instructions with it.

mod constants;
mod globals;
mod instructions;
mod numbering;
mod types;

use std::fmt;
use std::io;

use rustc_hash::FxHashMap;

use crate::ir::{BlockId, BlockLabels, Body, GlobalId, InstId, Module, Name, Symbol, Type, Value};
use numbering::Numbering;

/// Output is handed on in pieces of about this size.
const CHUNK_BYTES: usize = 1 << 16;

impl Module {
    /// Writes the module without holding all of its text in memory.
    pub fn write_to(&self, sink: &mut dyn io::Write) -> io::Result<()> {
        let mut result = Ok(());
        self.print_chunks(&mut |chunk| {
            if result.is_ok() {
                result = sink.write_all(chunk.as_bytes());
            }
        });
        result
    }

    fn print_chunks(&self, sink: &mut dyn FnMut(&str)) {
        let mut printer = Printer::new(self);
        printer.global_numbers = numbering::number_globals(self);
        printer.module(&mut |out| {
            if out.len() >= CHUNK_BYTES {
                sink(out);
                out.clear();
            }
        });
        sink(&printer.out);
    }

    pub fn type_text(&self, ty: Type) -> String {
        let mut printer = Printer::new(self);
        printer.ty(ty);
        printer.out
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut result = Ok(());
        self.print_chunks(&mut |chunk| result = result.and_then(|()| f.write_str(chunk)));
        result
    }
}

/// Spells parts of one function, for messages.
pub struct Excerpts<'a>(Printer<'a>);

impl<'a> Excerpts<'a> {
    pub fn new(module: &'a Module, body: &'a Body) -> Self {
        let mut printer = Printer::new(module);
        printer.enter(body);
        Self(printer)
    }

    /// The instruction, with its indentation.
    pub fn instruction(&mut self, inst: InstId) -> String {
        self.0.instruction(inst);
        std::mem::take(&mut self.0.out)
    }

    /// Such as `i32 %x`.
    pub fn value(&mut self, value: Value) -> String {
        self.0.typed_value(value);
        std::mem::take(&mut self.0.out)
    }

    /// Such as `label %entry`.
    pub fn label(&mut self, block: BlockId) -> String {
        self.0.label(block);
        std::mem::take(&mut self.0.out)
    }
}

struct Printer<'a> {
    module: &'a Module,
    out: String,
    /// By global: its new number if it is in the module. Empty in excerpts, which keep the old.
    global_numbers: Vec<Option<u32>>,
    /// The function being printed, and its numbers.
    body: &'a Body,
    numbers: Numbering,
    /// For `blockaddress`, which names the blocks of other functions.
    labels: BlockLabels,
    other_numbers: FxHashMap<GlobalId, Numbering>,
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module) -> Self {
        static NO_BODY: Body = Body::new();
        Self {
            module,
            out: String::new(),
            global_numbers: Vec::new(),
            body: &NO_BODY,
            numbers: Numbering::default(),
            labels: BlockLabels::default(),
            other_numbers: FxHashMap::default(),
        }
    }

    fn enter(&mut self, body: &'a Body) {
        self.body = body;
        self.numbers = Numbering::of(body);
    }

    #[inline(always)]
    fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    /// For the rare pieces where speed does not matter.
    fn format(&mut self, arguments: fmt::Arguments) {
        let _ = fmt::Write::write_fmt(&mut self.out, arguments);
    }

    fn number(&mut self, number: u64) {
        if number >= 100 {
            self.number(number / 100);
        }
        let last_two = (number % 100) as u8;
        if number >= 10 {
            self.out.push(char::from(b'0' + last_two / 10));
        }
        self.out.push(char::from(b'0' + last_two % 10));
    }

    fn symbol(&mut self, symbol: Symbol) {
        self.text(&self.module.symbols[symbol]);
    }

    /// `separator` and the symbol, unless that is empty.
    #[inline]
    fn optional(&mut self, separator: &str, symbol: Symbol) {
        if symbol != Symbol::EMPTY {
            self.text(separator);
            self.symbol(symbol);
        }
    }

    #[inline]
    fn text_if(&mut self, condition: bool, text: &str) {
        if condition {
            self.text(text);
        }
    }

    /// The name's text, or else `number`.
    #[inline]
    fn name(&mut self, sigil: &str, name: Name, number: Option<u32>) {
        self.text(sigil);
        match (name, number) {
            (Name::Text(text), _) => self.symbol(text),
            (_, Some(number)) | (Name::Number(number), None) => self.number(number.into()),
            (Name::Unnamed, None) => self.text("<badref>"),
        }
    }

    fn commas<T: Copy>(&mut self, items: &[T], item: fn(&mut Self, T)) {
        for (position, &each) in items.iter().enumerate() {
            self.text_if(position > 0, ", ");
            item(self, each);
        }
    }
}

/// Appends bytes as a string literal.
pub(crate) fn push_quoted(out: &mut String, bytes: &[u8]) {
    let digit = |nibble: u8| char::from(b"0123456789ABCDEF"[usize::from(nibble)]);
    out.push('"');
    for &byte in bytes {
        match byte {
            b'\\' => out.push_str("\\\\"),
            b' '..=b'~' if byte != b'"' => out.push(char::from(byte)),
            _ => out.extend(['\\', digit(byte >> 4), digit(byte & 15)]),
        }
    }
    out.push('"');
}
