//! Reads lit's directives (`RUN:`, `XFAIL:`, `REQUIRES:` and so on) from a test file.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::condition::Conditions;
use super::shell::{self, Line};
use super::substitution::Substitutions;
use crate::process::sandbox::Sandbox;

/// What a project's lit configuration would supply.
#[derive(Clone, Debug, Default)]
pub struct Dialect {
    /// Names that `REQUIRES:` finds true, beside the host's.
    pub features: Vec<String>,
    /// Text to replace in `RUN:` lines, such as `%cc`.
    pub substitutions: BTreeMap<String, String>,
    /// The `RUN:` line of files that have none.
    pub default_run: Option<String>,
    /// What untrusted files are held to.
    pub sandbox: Sandbox,
}

#[derive(Debug, Default)]
pub struct Directives {
    pub lines: Vec<Line>,
    pub expects_failure: bool,
    /// The directive that rules this test out here.
    pub unsupported: Option<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct Error {
    line: usize,
    column: usize,
    message: String,
}

/// In one file.
const MOST_DIRECTIVES: usize = 20_000;

/// A directive with its continuations joined.
struct Directive<'a> {
    keyword: &'a str,
    text: String,
    line: usize,
    column: usize,
}

pub fn parse(source: &str, dialect: &Dialect) -> Result<Directives, Error> {
    let mut found = directives(source)?;
    if let Some(run) = &dialect.default_run
        && !found.iter().any(|directive| directive.keyword == "RUN")
    {
        found.push(Directive {
            keyword: "RUN",
            text: run.clone(),
            line: 1,
            column: 1,
        });
    }
    let mut substitutions = Substitutions::new(&dialect.substitutions);
    let mut conditions = Conditions::new(&dialect.features);
    let mut parsed = Directives::default();
    for directive in found {
        let text = directive.text.as_str();
        let mut holds = || {
            let values = conditions.evaluate_list(text);
            values.map_err(|message| directive.error(0, message))
        };
        match directive.keyword {
            "RUN" => parsed.lines.push(directive.command(&mut substitutions)?),
            "XFAIL" => parsed.expects_failure |= holds()?.contains(&true),
            "REQUIRES" | "UNSUPPORTED" => {
                if holds()?.contains(&(directive.keyword == "UNSUPPORTED")) {
                    parsed.unsupported = Some(format!("{}: {text}", directive.keyword));
                }
            }
            _ => {
                let (name, value) = (text.split_once('='))
                    .filter(|(name, _)| !name.trim().is_empty())
                    .ok_or_else(|| directive.error(0, "expected `%{name} = value`"))?;
                substitutions.define(name.trim(), value.trim());
            }
        }
    }
    parsed.lines.retain(|line| !line.0.is_empty());
    Ok(parsed)
}

fn directives(source: &str) -> Result<Vec<Directive<'_>>, Error> {
    static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
        let keywords = r"(RUN|XFAIL|REQUIRES|UNSUPPORTED|DEFINE|REDEFINE):|END\.[ \t]*$";
        Regex::new(&format!(r"(?m)(?-u:\b)(?:{keywords})[ \t]*(.*)")).expect("it is valid")
    });
    let mut found: Vec<Directive> = Vec::new();
    let (mut line, mut counted_to, mut continues) = (1, 0, false);
    for captures in KEYWORD.captures_iter(source) {
        let (Some(keyword), Some(value)) = (captures.get(1), captures.get(2)) else {
            break;
        };
        line += source[counted_to..keyword.start()].matches('\n').count();
        counted_to = keyword.start();
        let text = with_line_numbers(value.as_str().trim_end(), line);
        let body = text.strip_suffix('\\').unwrap_or(&text);
        match found.last_mut() {
            Some(last) if continues && last.keyword == keyword.as_str() => last.text += body,
            Some(_) if continues => break,
            _ => found.push(Directive {
                keyword: keyword.as_str(),
                text: body.to_owned(),
                line,
                column: source[..value.start()]
                    .chars()
                    .rev()
                    .take_while(|&c| c != '\n')
                    .count()
                    + 1,
            }),
        }
        continues = text.ends_with('\\');
        if let Some(extra) = found.get(MOST_DIRECTIVES) {
            let message = format!("a file may have {MOST_DIRECTIVES} directives; split it");
            return Err(extra.error(0, message));
        }
    }
    match found.last() {
        Some(last) if continues => {
            Err(last.error(0, "this ends in `\\`, but no line continues it"))
        }
        _ => Ok(found),
    }
}

fn with_line_numbers(text: &str, line: usize) -> String {
    static LINE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"%\(line *([+-]? *[0-9]*)\)").expect("it is valid"));
    if !text.contains("%(line") {
        return text.to_owned();
    }
    let number = |found: &Captures| {
        let offset = found[1].replace(' ', "").parse().unwrap_or(0);
        line.saturating_add_signed(offset).to_string()
    };
    LINE.replace_all(text, number).into_owned()
}

impl Directive<'_> {
    fn command(&self, substitutions: &mut Substitutions) -> Result<Line, Error> {
        let text = (substitutions.expand(&self.text)).map_err(|why| self.error(0, why))?;
        if let Some(offset) = text.find("%if ") {
            return Err(self.error(
                offset,
                "`%if` is not supported; keep the branch that applies",
            ));
        }
        let line = shell::parse(&text).map_err(|error| self.error(error.offset, error.message))?;
        for program in line.stages().map(|stage| &stage.words[0].text) {
            if program.starts_with('%') && Places::is_unknown(program) {
                let message = format!(
                    "unknown substitution `{program}`; define it under `[substitutions]` in firstbad.toml"
                );
                return Err(self.error(text.find(program).unwrap_or(0), message));
            }
        }
        Ok(line)
    }

    fn error(&self, offset: usize, message: impl Into<String>) -> Error {
        Error {
            line: self.line,
            column: self.column + offset,
            message: message.into(),
        }
    }
}

/// What `%s`, `%t` and their kin stand for. They are filled in after a line is split into
/// arguments, so a path with spaces stays one argument.
pub struct Places<'a> {
    pub source: &'a Path,
    pub scratch: &'a Path,
}

static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"%(?:/?([sSptT])|(%|basename_t|\{pathsep\}))").expect("it is valid")
});

impl Places<'_> {
    pub fn fill(&self, word: &str) -> String {
        let name = self.source.file_name().unwrap_or_default().display();
        let value = |found: &Captures| match found.get(1).or(found.get(2)).map(|m| m.as_str()) {
            Some("s") => self.source.display().to_string(),
            Some("S" | "p") => self
                .source
                .parent()
                .unwrap_or(self.source)
                .display()
                .to_string(),
            Some("t") => format!("{}/{name}.tmp", self.scratch.display()),
            Some("T") => self.scratch.display().to_string(),
            Some("basename_t") => name.to_string(),
            Some("{pathsep}") => ":".to_owned(),
            _ => "%".to_owned(),
        };
        PLACE.replace_all(word, value).into_owned()
    }

    /// `%tcc` is a project's own name, not `%t` followed by `cc`.
    fn is_unknown(word: &str) -> bool {
        let place = PLACE.find(word).filter(|found| found.start() == 0);
        place.is_none_or(|found| word[found.end()..].starts_with(char::is_alphabetic))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(source: &str) -> Vec<String> {
        let lines = parse(source, &Dialect::default()).unwrap().lines;
        lines.iter().map(Line::to_string).collect()
    }

    #[test]
    fn joins_continuations_and_stops_at_end() {
        let source = "; RUN: a \\\n; text\n; RUN:  -b %(line-1)\n// RUN: c\n; END.\n; RUN: d";
        assert_eq!(commands(source), ["a -b 2", "c"]);
    }

    #[test]
    fn definitions_apply_from_where_they_stand() {
        let source = "DEFINE: %{f} = -O1\nDEFINE: %{cc} = %clangxx %{f}\nRUN: %{cc}\n\
                      REDEFINE: %{f} = -O2\nRUN: %{cc}";
        let driver = "clang --driver-mode=g++";
        assert_eq!(
            commands(source),
            [format!("{driver} -O1"), format!("{driver} -O2")]
        );
    }

    #[test]
    fn errors_have_a_line_and_column() {
        for (source, start) in [
            ("\n; RUN: a 'b", "2:10: this quotation"),
            ("; RUN: a \\\n", "1:8: this ends in"),
            ("; RUN: %tcc %s", "1:8: unknown substitution `%tcc`"),
            ("; REQUIRES: a &&", "1:13: "),
            (
                "DEFINE: %{a} = %{a}%{a}\nRUN: %{a}",
                "2:6: its substitutions",
            ),
        ] {
            let error = parse(source, &Dialect::default()).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }

    #[test]
    fn a_small_file_cannot_ask_for_much() {
        let wide = format!("DEFINE: %{{a}} = {}\n", "x".repeat(1 << 20));
        let nested = "DEFINE: %{c} = ".to_owned() + &"%{b}".repeat(500) + "\n";
        let nested = nested + "DEFINE: %{b} = " + &"%{a}".repeat(500) + "\n";
        let patterns = "REQUIRES: {{a.*}}\n";
        for (source, part) in [
            (format!("{wide}{nested}RUN: %{{c}}"), "4 MiB of commands"),
            (wide + &"RUN: %{a}\n".repeat(9000), "4 MiB of commands"),
            ("DEFINE: = a\nRUN: b".to_owned(), "expected `%{name}"),
            ("RUN: a\n".repeat(20_001), "20000 directives"),
            (patterns.repeat(65), "64 patterns"),
        ] {
            let error = parse(&source, &Dialect::default()).unwrap_err().to_string();
            assert!(error.contains(part), "{error}");
        }
    }

    #[test]
    fn fills_in_places() {
        let places = Places {
            source: Path::new("/my tests/a.c"),
            scratch: Path::new("/scratch"),
        };
        let filled = places.fill("%s,%S/x,%t.o,%%s,%d");
        assert_eq!(filled, "/my tests/a.c,/my tests/x,/scratch/a.c.tmp.o,%s,%d");
    }
}
