//! Reads the text form of LLVM IR, as LLVM 13 to 22 write it.
//!
//! One recursive-descent pass. A name used before its definition gets its id at once, with the
//! type that the use gives it, so nothing is patched afterwards.

mod attributes;
mod calls;
mod constants;
mod cursor;
mod error;
mod function;
mod globals;
mod instructions;
mod lexer;
mod memory;
mod metadata;
mod names;
mod numbers;
mod top_level;
mod types;

use std::borrow::Cow;
use std::fmt::Write;

use crate::ir::{BlockId, Body, GlobalId, Module, Name, Type, Value};
use error::Failure;
pub use error::ParseError;
use lexer::Token;
use names::Scope;

/// How deep types and constants may nest. Compilers stay below 20 or so.
pub const MAX_NESTING: usize = 128;

/// Ids are 32 bits wide, and each needs a few bytes of text.
pub const MAX_INPUT_BYTES: usize = u32::MAX as usize;

/// Parses a module and checks each instruction's types. The verifier checks the rest.
pub fn parse(source: &str) -> Result<Module, ParseError> {
    let source = tidy(source);
    let mut pointers = Pointers::Undecided;
    loop {
        let mut parser = Parser::new(&source, pointers);
        match parser.module() {
            Ok(()) => return Ok(parser.module),
            Err(failure) => match *failure {
                Failure::StartOver(better) => pointers = better,
                Failure::Error { at, message } => {
                    return Err(ParseError::new(&source, at, message));
                }
            },
        }
    }
}

/// Parses the contents of a file, whose strings and comments need not be UTF-8.
pub fn parse_bytes(bytes: &[u8]) -> Result<Module, ParseError> {
    let refusal = match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            "this is bitcode; turn it into text with llvm-dis"
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "this is UTF-16; save it as UTF-8",
        _ if bytes.len() > MAX_INPUT_BYTES => "the input is over 4 GiB; split it with llvm-extract",
        _ => return str::from_utf8(bytes).map_or_else(|_| parse(&escape_invalid(bytes)), parse),
    };
    Err(ParseError::new("", 0, refusal.to_owned()))
}

/// Undoes what editors and terminals add: a byte-order mark, other line endings, colour codes.
fn tidy(source: &str) -> Cow<'_, str> {
    let mut source = Cow::Borrowed(source.strip_prefix('\u{feff}').unwrap_or(source));
    if source.contains('\r') {
        let ending = if source.contains('\n') { "\r\n" } else { "\r" };
        source = source.replace(ending, "\n").into();
    }
    if source.contains('\x1b') {
        let mut pieces = source.split("\x1b[");
        let first = pieces.next().unwrap_or_default().to_owned();
        let texts = pieces.map(|piece| {
            piece
                .split_once(|c: char| c.is_ascii_alphabetic())
                .map_or("", |(_, text)| text)
        });
        source = texts.fold(first, |all, text| all + text).into();
    }
    source
}

/// Spells stray bytes as `\XX`, which means the same inside a string.
fn escape_invalid(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\{byte:02X}");
        }
    }
    text
}

/// Which pointers the module has. The types of globals depend on it, and may come before the
/// first pointer is spelt out, so a wrong guess starts the parse over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pointers {
    /// Opaque, until a `*` says otherwise.
    Undecided,
    Typed,
    /// There is a `ptr`, so as in LLVM any `i8*` means `ptr` too.
    Opaque,
}

struct Parser<'a> {
    source: &'a str,
    token: Token<'a>,
    previous_end: usize,
    depth: usize,
    pointers: Pointers,
    module: Module,
    globals: Scope<GlobalId>,
    /// The functions that were called before any declaration.
    early_callees: Vec<GlobalId>,
    struct_names: Scope<Type>,
    /// Where each identified struct is defined.
    struct_definitions: Vec<usize>,
    metadata_nodes: metadata::Nodes,
    /// To check at the end, with where each stands.
    block_addresses: Vec<(GlobalId, Name, usize)>,
    /// The function being read, and its names.
    body: Body,
    locals: Scope<Local>,
}

/// Values and blocks share a function's names.
#[derive(Clone, Copy)]
enum Local {
    Value(Value),
    Block(BlockId),
}

impl<'a> Parser<'a> {
    fn new(source: &'a str, pointers: Pointers) -> Self {
        let mut module = Module::default();
        module.dialect.typed_pointers = pointers == Pointers::Typed;
        Self {
            source,
            token: lexer::token_at(source, 0),
            previous_end: 0,
            depth: 0,
            pointers,
            module,
            globals: Scope::default(),
            early_callees: Vec::new(),
            struct_names: Scope::default(),
            struct_definitions: Vec::new(),
            metadata_nodes: metadata::Nodes::default(),
            block_addresses: Vec::new(),
            body: Body::default(),
            locals: Scope::default(),
        }
    }
}
