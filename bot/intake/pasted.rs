//! Makes a test of the code blocks and files in a bug report. It runs nothing, and opens no file.

use anyhow::Result;

use super::piece::{Piece, extension_of, is_input};
use crate::corpus::shell::{self, Line, Redirect, Word};
use crate::corpus::{UNTRUSTED, comment_mark};
use crate::error::advise;
use crate::reduce::{is_input_name, unversioned};

/// A file that is marked as untrusted.
pub struct Assembled {
    pub name: String,
    pub text: String,
}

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

    let given = name.or(input.file_name());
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
