//! Finds the functions of a C, C++ or Rust file, and the one that each changed line is in.
//!
//! It goes by indentation, since `#if` leaves braces unbalanced. A wrong answer only costs time.

use std::collections::BTreeMap;

use super::words;
use crate::repo::Version;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    C,
    /// What it defines is compiled wherever it is included.
    Header,
    Rust,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Function<'a> {
    /// The class or namespace that its definition names, as in `Folder::fold`.
    pub owner: Option<&'a str>,
    pub name: &'a str,
}

#[derive(Default)]
pub struct Outline<'a> {
    /// Those with a body.
    pub functions: Vec<Function<'a>>,
    /// How many lines of code changed in each function, and under `None` outside all.
    pub changed: BTreeMap<Option<Function<'a>>, usize>,
}

/// The function that is being read.
struct Open<'a> {
    function: Function<'a>,
    indent: usize,
    has_body: bool,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "c" | "cc" | "cpp" | "cxx" | "C" => Some(Self::C),
            "h" | "hh" | "hpp" | "hxx" | "inc" | "def" => Some(Self::Header),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }
}

impl<'a> Outline<'a> {
    pub fn of(version: &'a Version, language: Language) -> Self {
        let mut outline = Self::default();
        let mut changed = version.changed.iter().peekable();
        let mut open: Option<Open> = None;
        let mut reader = Reader::default();
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &version.text).chain([version.text.len()]) {
            let line = &version.text[start..end];
            let is_changed = changed.next_if(|range| range.start <= start).is_some();
            start = end + 1;
            let code = line.trim_ascii();
            let role = reader.role_of(code);
            if role == Role::Code {
                let indent = indent_of(line);
                if open
                    .as_ref()
                    .is_none_or(|open| open.ends_before(code, indent))
                {
                    open = declared(code, indent, language).map(|function| Open {
                        function,
                        indent,
                        has_body: false,
                    });
                }
                if let Some(open) = open.as_mut().filter(|open| !open.has_body) {
                    open.has_body = code.contains(&b'{');
                    outline
                        .functions
                        .extend(open.has_body.then_some(open.function));
                }
            }
            if is_changed && role != Role::Remark {
                let function = open.as_ref().map(|open| open.function);
                *outline.changed.entry(function).or_default() += 1;
            }
            if role == Role::Code {
                open.take_if(|open| open.ends_with(code, indent_of(line)));
            }
        }
        outline
    }
}

impl Open<'_> {
    fn ends_before(&self, code: &[u8], indent: usize) -> bool {
        let goes_on = b"{})>:".contains(&code[0]) || code.starts_with(b"where");
        indent < self.indent || (indent == self.indent && !goes_on)
    }

    fn ends_with(&self, code: &[u8], indent: usize) -> bool {
        match self.has_body {
            true => indent == self.indent && (code[0] == b'}' || code.ends_with(b"}")),
            false => code.ends_with(b";"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Code,
    /// A directive or a label, whose indentation says nothing.
    Aside,
    /// A comment or a blank line.
    Remark,
}

#[derive(Default)]
struct Reader {
    is_in_comment: bool,
    is_in_directive: bool,
}

impl Reader {
    fn role_of(&mut self, code: &[u8]) -> Role {
        if self.is_in_directive || (code.starts_with(b"#") && !self.is_in_comment) {
            self.is_in_directive = code.ends_with(b"\\");
            return Role::Aside;
        }
        if self.is_in_comment || code.starts_with(b"/*") {
            self.is_in_comment = !code.array_windows().any(|pair| pair == b"*/");
            let is_all = self.is_in_comment || code.ends_with(b"*/");
            return if is_all { Role::Remark } else { Role::Aside };
        }
        match code {
            [] | [b'/', b'/', ..] => Role::Remark,
            [label @ .., b':'] if label.iter().all(is_of_a_name) => Role::Aside,
            _ => Role::Code,
        }
    }
}

fn is_of_a_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn indent_of(line: &[u8]) -> usize {
    let blanks = line.iter().take_while(|byte| byte.is_ascii_whitespace());
    blanks.map(|&byte| if byte == b'\t' { 8 } else { 1 }).sum()
}

/// The function whose declaration starts on this line, which is outside any other function.
fn declared(code: &[u8], indent: usize, language: Language) -> Option<Function<'_>> {
    if language == Language::Rust {
        let mut names = words::names(code);
        let qualifiers = [
            "pub", "crate", "super", "const", "async", "unsafe", "extern", "C",
        ];
        names
            .find(|name| !qualifiers.contains(name))
            .filter(|name| *name == "fn")?;
        let name = names.next()?;
        return Some(Function { owner: None, name });
    }
    let head = code[..memchr::memchr(b'(', code)?].trim_ascii_end();
    if head.iter().any(|byte| b"={\"".contains(byte)) {
        return None;
    }
    let (head, name) = split_last_name(head);
    // Names in capitals are macros.
    if !name.bytes().any(|byte| byte.is_ascii_lowercase()) || name == "operator" {
        return None;
    }
    // That is a call in a table.
    if head.is_empty() && indent > 0 {
        return None;
    }
    let owner = head.strip_suffix(b"::").map(|head| split_last_name(head).1);
    let owner = owner.filter(|owner| !owner.is_empty());
    Some(Function { owner, name })
}

fn split_last_name(text: &[u8]) -> (&[u8], &str) {
    let length = text
        .iter()
        .rev()
        .take_while(|byte| is_of_a_name(byte))
        .count();
    let (head, name) = text.split_at(text.len() - length);
    (head, str::from_utf8(name).unwrap_or_default())
}
