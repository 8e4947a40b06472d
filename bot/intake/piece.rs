//! A code block, a code span or a file of a bug report, and whether it is source, a log or a command.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::command::portable_name;
use crate::corpus::shell::{self, Line, Redirect, Stage};
use crate::reduce::{is_input_name, unversioned};
use crate::signature::Signature;
use crate::text::{self, clipped};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    kind: Kind,
    /// A block's language, or a file's name.
    label: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Kind {
    Block,
    /// Code within a sentence.
    Span,
    File,
}

/// By the names that code blocks and files give their languages.
#[rustfmt::skip]
const EXTENSIONS: [(&str, &str); 15] = [
    ("ll", "ll"), ("llvm", "ll"), ("mir", "mir"), ("mlir", "mlir"), ("c", "c"), ("i", "i"),
    ("cpp", "cpp"), ("c++", "cpp"), ("cc", "cpp"), ("cxx", "cpp"), ("ii", "ii"), ("rs", "rs"),
    ("rust", "rs"), ("s", "s"), ("test", "test"),
];

/// These also take a source file, and are no compilers.
const VIEWERS: [&str; 7] = ["cat", "echo", "ls", "cp", "rm", "head", "wc"];

impl Piece {
    pub fn block(language: &str, text: &str) -> Self {
        Self::new(Kind::Block, language, text)
    }

    pub fn span(text: &str) -> Self {
        Self::new(Kind::Span, "", text)
    }

    /// GitHub takes few kinds of file, so people add `.txt`.
    pub fn file(name: &str, text: &str) -> Self {
        Self::new(Kind::File, name.trim_end_matches(".txt"), text)
    }

    fn new(kind: Kind, label: &str, text: &str) -> Self {
        Self {
            kind,
            label: clipped(label, 200),
            text: text.to_owned(),
        }
    }

    pub(super) fn file_name(&self) -> Option<&str> {
        (self.kind == Kind::File).then_some(&self.label)
    }

    /// It is neither a log nor a command.
    pub fn may_be_input(&self) -> bool {
        let is_log = || Signature::from_log(self.text.as_bytes()).is_some();
        self.kind != Kind::Span
            && !self.text.trim().is_empty()
            && (self.likeness_to_source() > 0 || self.commands().next().is_none() && !is_log())
    }

    pub(super) fn likeness_to_source(&self) -> u8 {
        // lit's logs quote `RUN:` lines, but not in a comment.
        static RUN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^[ \t]*(;|//|#)+ *RUN:").expect("it is valid"));
        let is_log = self.text.contains("Stack dump:") || self.text.starts_with("$ ");
        let signs = [
            (RUN.is_match(&self.text), 4),
            (self.is_ir() && !is_log, 2),
            (self.extension().is_some() && !is_log, 1),
        ];
        signs.iter().map(|&(holds, n)| u8::from(holds) * n).sum()
    }

    fn is_ir(&self) -> bool {
        static IR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^(define .*@|declare .*@|target (triple|datalayout) =)")
                .expect("it is valid")
        });
        IR.is_match(&self.text)
    }

    pub(super) fn extension(&self) -> Option<&'static str> {
        extension_of(&self.label).or(self.is_ir().then_some("ll"))
    }

    /// So that our own lines are comments to it.
    pub(super) fn guess_extension(&self) -> &'static str {
        let line = self.text.lines().find(|line| line.contains("RUN:"));
        match line.and_then(|line| line.trim_start().chars().next()) {
            Some(';') => "ll",
            Some('#') => "test",
            _ => "c",
        }
    }

    /// The lines that give a compiler an input, each with its rank. What a person typed ranks
    /// first, since a stack dump shows the command of clang's inner process.
    pub(super) fn commands(&self) -> impl Iterator<Item = (u8, Line)> {
        const MOST_LINES: usize = 500;
        let text = text::plain(self.text.as_bytes()).replace("\\\n", " ");
        let is_one_line = !text.trim().contains('\n');
        let command = |line: &str| {
            let dumped = line.split_once("Program arguments: ").map(|(_, rest)| rest);
            let prompted = ["$ ", "% ", "> "].iter().find_map(|p| line.strip_prefix(p));
            let typed = dumped.or(prompted).unwrap_or(line);
            // Compiler Explorer's name for the input. A dump does not quote `default<O2>`.
            let mut typed = typed.replace("<source>", "{}");
            if dumped.is_some() {
                typed = typed
                    .replace('<', "\\<")
                    .replace('>', "\\>")
                    .replace(';', "\\;");
            }
            let line = shell::parse(&typed).ok()?;
            let stage = line.stages().next()?;
            let program = unversioned(&stage.words[0].text);
            let has_flag = stage.words.iter().any(|word| word.text.starts_with('-'));
            let is_known = portable_name(program).is_some();
            let is_shown_as_one = dumped.is_some() || prompted.is_some() || is_one_line;
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "+-_".contains(c);
            let is_command = program.chars().all(is_plain)
                && !VIEWERS.contains(&program)
                && (is_known && has_flag || (is_known || is_shown_as_one) && names_input(stage));
            let rank = u8::from(dumped.is_some()) + 2 * u8::from(!names_input(stage));
            is_command.then_some((rank, line.clone()))
        };
        let lines = text.lines().take(MOST_LINES).map(str::trim);
        lines.filter_map(command).collect::<Vec<_>>().into_iter()
    }
}

pub fn extension_of(label: &str) -> Option<&'static str> {
    let label = label.rsplit('.').next()?;
    let known = EXTENSIONS
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(label));
    known.map(|&(_, extension)| extension)
}

pub fn is_input(word: &str) -> bool {
    let is_source = word.contains('.') && extension_of(word).is_some() || is_input_name(word);
    word == "{}" || word == "%s" || is_source && !word.starts_with('-')
}

fn names_input(stage: &Stage) -> bool {
    stage.words[1..].iter().any(|word| is_input(&word.text))
        || (stage.redirects.iter()).any(|redirect| matches!(redirect, Redirect::Read(_)))
}
