//! Makes a test of the code blocks and files in a bug report. It runs nothing, and opens no file.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::command::portable_name;
use crate::corpus::shell::{self, Line, Redirect, Stage, Word};
use crate::corpus::{UNTRUSTED, comment_mark};
use crate::error::advise;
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

/// A file that is marked as untrusted.
pub struct Assembled {
    pub name: String,
    pub text: String,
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

/// `command` is the user's own, and wins over `RUN:` lines and over any that the pieces show.
pub fn assemble(
    pieces: &[Piece],
    name: Option<&str>,
    command: Option<&str>,
    has_default_command: bool,
) -> Result<Assembled> {
    // The first of the best.
    let candidates = pieces.iter().rev().filter(|piece| piece.may_be_input());
    let input = candidates.max_by_key(|piece| piece.likeness_to_source());
    let input = input.ok_or_else(|| {
        let next_step = "name a reproducer, link to an issue, or send a code block or a file; \
                         see `/bisect help`";
        advise("there is no input to bisect", next_step)
    })?;
    let others = pieces.iter().filter(|piece| !std::ptr::eq(*piece, input));
    let line = match command {
        Some(command) => Some(shell::parse(command).map_err(|error| {
            let cause = format!("cannot read the command: {}", error.message);
            advise(cause, "give one such as `opt -O2 {}`")
        })?),
        None if input.text.contains("RUN:") => None,
        None => match others
            .flat_map(Piece::commands)
            .min_by_key(|&(rank, _)| rank)
        {
            Some((_, line)) => Some(line),
            None if has_default_command => None,
            None => {
                let next_step = "give it a `RUN:` line, or write `/bisect -- opt -O2 {}`";
                return Err(advise("there is an input, but no command", next_step));
            }
        },
    };
    let words = line.iter().flat_map(Line::stages).flat_map(|s| &s.words);
    let named = words.map(|w| w.text.as_str()).find(|w| is_input_name(w));
    let extension = (name.and_then(extension_of).or(input.extension()))
        .or(named.and_then(extension_of))
        .unwrap_or_else(|| input.guess_extension());
    let mark = comment_mark(extension);
    let mut text = format!("{mark} {UNTRUSTED}\n");
    if let Some(line) = line {
        text += &format!("{mark} RUN: {}\n", on_our_input(line));
        // lit reads no directive past this.
        text.extend(
            input
                .text
                .contains("RUN:")
                .then(|| format!("{mark} END.\n")),
        );
    }
    text += input.text.trim_end_matches('\n');
    text.push('\n');

    let given = name.or((input.kind == Kind::File).then_some(&input.label));
    let stem = given.and_then(|name| name.rsplit('/').next()?.split('.').next());
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "-_".contains(*c);
    let stem: String = stem
        .unwrap_or_default()
        .chars()
        .filter(is_plain)
        .take(40)
        .collect();
    let stem = Some(stem.trim_start_matches('-')).filter(|stem| !stem.is_empty());
    let digest = &blake3::hash(text.as_bytes()).to_hex()[..8];
    let name = format!("{}-{digest}.{extension}", stem.unwrap_or("input"));
    Ok(Assembled { name, text })
}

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

    /// It is neither a log nor a command.
    pub fn may_be_input(&self) -> bool {
        let is_log = || Signature::from_log(self.text.as_bytes()).is_some();
        self.kind != Kind::Span
            && !self.text.trim().is_empty()
            && (self.likeness_to_source() > 0 || self.commands().next().is_none() && !is_log())
    }

    fn likeness_to_source(&self) -> u8 {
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

    fn extension(&self) -> Option<&'static str> {
        extension_of(&self.label).or(self.is_ir().then_some("ll"))
    }

    /// So that our own lines are comments to it.
    fn guess_extension(&self) -> &'static str {
        let line = self.text.lines().find(|line| line.contains("RUN:"));
        match line.and_then(|line| line.trim_start().chars().next()) {
            Some(';') => "ll",
            Some('#') => "test",
            _ => "c",
        }
    }

    /// The lines that give a compiler an input, each with its rank. What a person typed ranks
    /// first, since a stack dump shows the command of clang's inner process.
    fn commands(&self) -> impl Iterator<Item = (u8, Line)> {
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

fn extension_of(label: &str) -> Option<&'static str> {
    let label = label.rsplit('.').next()?;
    let known = EXTENSIONS
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(label));
    known.map(|&(_, extension)| extension)
}

fn is_input(word: &str) -> bool {
    let is_source = word.contains('.') && extension_of(word).is_some() || is_input_name(word);
    word == "{}" || word == "%s" || is_source && !word.starts_with('-')
}

fn names_input(stage: &Stage) -> bool {
    stage.words[1..].iter().any(|word| is_input(&word.text))
        || (stage.redirects.iter()).any(|redirect| matches!(redirect, Redirect::Read(_)))
}

/// The command with the build's programs for the reporter's, and `%s` and `%t` for their files.
fn on_our_input(mut line: Line) -> Line {
    let stages = line.0.iter_mut().flat_map(|pipeline| &mut pipeline.stages);
    let mut outputs: Vec<String> = Vec::new();
    for (index, stage) in stages.enumerate() {
        let mut has_input = index > 0;
        for at in 1..stage.words.len() {
            let (flag, word) = (stage.words[at - 1].text.clone(), &mut stage.words[at].text);
            if flag == "-o" && word != "-" && word != "/dev/null" && !word.starts_with("%t") {
                outputs.push(word.clone());
            }
            if let Some(number) = outputs.iter().position(|output| output == word) {
                *word = format!("%t.{number}");
            } else if is_input(word) && !word.starts_with("%t") && flag != "-main-file-name" {
                (*word, has_input) = ("%s".to_owned(), true);
            }
        }
        for redirect in &mut stage.redirects {
            if let (Redirect::Read(path), 0) = (redirect, index) {
                (*path, has_input) = ("%s".to_owned(), true);
            }
        }
        stage.words[0].text = unversioned(&stage.words[0].text).to_owned();
        stage.words.extend((!has_input).then(|| Word {
            text: "%s".to_owned(),
            is_glob: false,
        }));
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    const IR: &str = "define void @f() {\n  ret void\n}\n";
    const DUMP: &str = "opt: a.cpp:1: void g(): Assertion `x' failed.\nStack dump:\n0.\t\
        Program arguments: /x/bin/opt-19 -o /app/out.s -passes=default<O2> <source>\n";

    fn made(pieces: &[Piece], command: Option<&str>) -> (String, String) {
        let Assembled { name, text } = assemble(pieces, None, command, false).unwrap();
        let mut lines = text.lines();
        assert!(lines.next().unwrap().ends_with(UNTRUSTED));
        let extension = name.rsplit('.').next().unwrap().to_owned();
        (extension, lines.next().unwrap().to_owned())
    }

    #[test]
    fn finds_the_input_and_the_command_in_a_report() {
        let (block, ir) = (|text| Piece::block("", text), Piece::block("", IR));
        let c = Piece::block("C++", "int main() {}\n");
        let script = "# Crash reproducer for clang\n \"/b/clang-19\" \"-cc1\" \"-main-file-name\" \
                      \"a.c\" \"-x\" \"c\" \"a-1f.c\"\n";
        for (pieces, command, extension, run) in [
            (
                vec![block(DUMP), ir.clone()],
                None,
                "ll",
                "; RUN: opt -o %t.0 '-passes=default<O2>' %s",
            ),
            (
                vec![block(DUMP), ir.clone(), Piece::span("llc -O1 < a.ll")],
                None,
                "ll",
                "; RUN: llc -O1 < %s",
            ),
            (
                vec![Piece::span("f.c"), Piece::span("clang++ -O3"), c],
                None,
                "cpp",
                "// RUN: clang++ -O3 %s",
            ),
            (
                vec![block("$ cat a.c\n$ ./tcc -c a.c\n"), block("int a;\n")],
                None,
                "c",
                "// RUN: tcc -c %s",
            ),
            (
                vec![block("# RUN: cc %s\n"), ir.clone()],
                None,
                "test",
                "# RUN: cc %s",
            ),
            (
                vec![block(DUMP), ir],
                Some("opt -O1 {} | llc"),
                "ll",
                "; RUN: opt -O1 %s | llc",
            ),
            (
                vec![
                    Piece::file("a.sh.txt", script),
                    Piece::file("a.c.txt", "int a;"),
                ],
                None,
                "c",
                "// RUN: clang -cc1 -main-file-name a.c -x c %s",
            ),
        ] {
            assert_eq!(
                made(&pieces, command),
                (extension.to_owned(), run.to_owned())
            );
        }
    }

    #[test]
    fn says_which_of_the_two_is_missing() {
        let error = |piece| {
            assemble(&[piece], None, None, false)
                .err()
                .unwrap()
                .to_string()
        };
        assert_eq!(error(Piece::block("", DUMP)), "there is no input to bisect");
        assert_eq!(
            error(Piece::block("", IR)),
            "there is an input, but no command"
        );
    }
}
