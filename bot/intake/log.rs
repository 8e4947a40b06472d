//! Finds the command that failed in a build's log, and its sources on this machine.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::command::Command;
use super::recorded::{crash_pair, folder_of};
use crate::error::advise;
use crate::files::read_input;
use crate::reduce::is_reducible;
use crate::signature::{Signature, plain_lines};

/// With the failure that the log shows for it. `directory` is the user's word on where to look.
pub fn failed_command(
    path: &Path,
    directory: Option<&Path>,
) -> Result<(Command, Option<Signature>)> {
    let lines = plain_lines(&read_input(path)?);
    let failures = failures_in(&lines);
    // Ordinary errors often follow a crash, or come before it in a build that keeps going.
    let is_a_bug = |failure: &&Failure| failure.signature.as_ref().is_some_and(is_reducible);
    let failure = failures.iter().find(is_a_bug).or(failures.first());
    let failure = failure.ok_or_else(|| {
        advise(
            format!(
                "found no failed command of a compiler in {}",
                path.display()
            ),
            "build with commands shown (`make V=1`), or give compile_commands.json with --file",
        )
    })?;
    let beside_log = folder_of(path)?;
    let folders = match directory {
        Some(directory) => vec![std::path::absolute(directory)?],
        None => vec![std::env::current_dir()?, beside_log.clone()],
    };
    let without_directory = Command {
        directory: PathBuf::new(),
        ..failure.command.clone()
    };
    let mut command = (failure.command.located(&folders)).or(without_directory.located(&folders));
    for script in &failure.crash_scripts {
        let moved = beside_log.join(script.file_name().unwrap_or_default());
        for script in [script, &moved] {
            if command.is_none() {
                command = crash_pair(script)?;
            }
        }
    }
    let command = command.ok_or_else(|| failure.what_is_missing())?;
    Ok((command, failure.signature.clone()))
}

struct Failure {
    command: Command,
    signature: Option<Signature>,
    /// Where clang says that it left its crash scripts.
    crash_scripts: Vec<PathBuf>,
}

impl Failure {
    fn what_is_missing(&self) -> anyhow::Error {
        let (program, input) = (&self.command.program, self.command.input_path());
        let mut next_step = "name the folder of the build or its sources with --directory".into();
        if let Some(script) = self.crash_scripts.first() {
            let files = script.with_extension("*");
            next_step = format!("{next_step}, or copy {} to beside the log", files.display());
        }
        let cause = format!("{program} failed on {}, which is not here", input.display());
        advise(cause, next_step)
    }
}

/// By the surest sign that the log has: ninja's, else LLVM's own, else make's.
fn failures_in(lines: &[String]) -> Vec<Failure> {
    let signs: [Sign; 3] = [after_ninjas_mark, in_stack_dump, before_makes_error];
    for sign in signs {
        let found: Vec<_> = (0..lines.len()).filter_map(|at| sign(lines, at)).collect();
        let ends = found.iter().skip(1).map(|next| next.0).chain([lines.len()]);
        let failure = |((start, command), end): (&(usize, Command), usize)| {
            let said = &lines[*start..end.max(*start)];
            Failure {
                command: Command {
                    directory: directory_at(&lines[..*start]).join(&command.directory),
                    ..command.clone()
                },
                signature: Signature::from_log(said.join("\n").as_bytes()),
                crash_scripts: said.iter().filter_map(|line| crash_script(line)).collect(),
            }
        };
        let failures: Vec<Failure> = found
            .iter()
            .zip(ends)
            .take(MOST_FAILURES)
            .map(failure)
            .collect();
        if !failures.is_empty() {
            return failures;
        }
    }
    Vec::new()
}

/// Of a build that kept going, only the first failures are looked at.
const MOST_FAILURES: usize = 100;

/// Looks at one line. Gives the line at which a failure's output starts, and its command.
type Sign = fn(&[String], usize) -> Option<(usize, Command)>;

fn after_ninjas_mark(lines: &[String], at: usize) -> Option<(usize, Command)> {
    let next = lines
        .get(at + 1)
        .filter(|_| lines[at].starts_with("FAILED: "))?;
    Some((at, Command::in_line(next)?))
}

fn in_stack_dump(lines: &[String], at: usize) -> Option<(usize, Command)> {
    /// An assertion or a verifier's complaint comes just before the dump.
    const LEAD_IN: usize = 30;
    // The arguments are not quoted.
    let words = lines[at].split_once("Program arguments: ")?.1.split(' ');
    let command = Command::of_words(&words.map(str::to_owned).collect::<Vec<_>>())?;
    let is_earlier_dump = |line: &String| line.contains("Program arguments: ");
    let from = at.saturating_sub(LEAD_IN);
    let start = lines[from..at].iter().rposition(is_earlier_dump);
    Some((start.map_or(from, |dump| from + dump + 1), command))
}

/// `make: *** [Makefile:3: a.o] Error 1` follows the command that has `a.o` or `a.c` in it.
fn before_makes_error(lines: &[String], at: usize) -> Option<(usize, Command)> {
    /// In a parallel build, other commands come in between.
    const MOST_LINES_BETWEEN: usize = 2000;
    let rule = lines[at].split_once(": *** [")?.1.split_once("] Error")?.0;
    let target = Path::new(rule.rsplit(' ').next()?);
    let stem = target.file_stem()?.to_str()?;
    let earlier = (at.saturating_sub(MOST_LINES_BETWEEN)..at).rev();
    earlier
        .filter(|&at| lines[at].contains(stem))
        .find_map(|at| {
            let command = Command::in_line(&lines[at])?;
            let makes_it = command
                .arguments
                .iter()
                .any(|word| Path::new(word) == target)
                || command.input_path().file_stem() == target.file_stem();
            makes_it.then_some((at, command))
        })
}

/// The last folder that make or ninja said it entered, and has not left.
fn directory_at(lines: &[String]) -> PathBuf {
    let mut entered = Vec::new();
    for line in lines {
        if let Some((_, quoted)) = line.split_once(": Entering directory ") {
            entered.push(quoted.trim_matches(['`', '\'', '‘', '’']));
        } else if line.contains(": Leaving directory ") {
            entered.pop();
        }
    }
    entered.pop().unwrap_or_default().into()
}

fn crash_script(line: &str) -> Option<PathBuf> {
    let path = line.split_once("diagnostic msg: ")?.1;
    path.ends_with(".sh").then(|| path.into())
}
