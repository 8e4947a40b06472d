//! Turns what a user has in hand into a reproducer that stands alone and can be bisected.
//!
//! `log` and `recorded` find the `command` that failed. `capture` makes a case of it that needs
//! nothing from this machine but the compiler (`toolchain`), and `lower` takes a clang crash down
//! to IR. `pasted` and `piece` are apart, for input that is not trusted. `docs/intake.md` describes
//! the whole.

mod capture;
mod command;
mod log;
mod lower;
mod pasted;
mod piece;
mod recorded;
mod toolchain;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::corpus::{Dialect, Reproducer};
use crate::error::advise;
use crate::reduce::{self, Case, Lab, Side};
use crate::signature::Signature;
use crate::verdict::Verdict;
use command::Command;
pub use pasted::{Assembled, assemble};
pub use piece::Piece;
use toolchain::Toolchain;

pub struct Request {
    pub input: PathBuf,
    /// The command for an input that states none, with `{}` for the file.
    pub command: Vec<String>,
    /// Which entry of a compilation database.
    pub file: Option<PathBuf>,
    /// Where the build ran, or where its sources are now.
    pub directory: Option<PathBuf>,
    /// Absolute. Holds the compiler to use instead of the one that the command names.
    pub bin: Option<PathBuf>,
    pub dialect: Dialect,
}

/// A case that was seen to fail, with the programs of its own `bins`.
pub struct Intake {
    pub case: Case,
    pub signature: Signature,
    /// Whole sentences: what was done to it.
    pub notes: Vec<String>,
}

pub async fn take(lab: &mut Lab<'_>, request: &Request) -> Result<Intake> {
    let mut notes = Vec::new();
    let (case, expected) = match read(request)? {
        Given::Lit(reproducer) => (capture::of_lit(lab, reproducer, request)?, None),
        Given::Command(command, expected) => {
            let (program, bin) = (&command.program, request.bin.as_deref());
            let toolchain = Toolchain::find(program, &command.directory, bin, lab.folder())?;
            notes.push(format!("The compiler is {}.", toolchain.program.display()));
            let case = capture::of_command(lab, &command, &toolchain, &mut notes).await?;
            (case, expected)
        }
    };
    let case = reduce::as_text(lab, case).await?;
    let signature = check_failure(lab, &case, expected.as_deref()).await?;
    let (case, signature) = match lower::lower(lab, &case, &signature).await? {
        Some((lowered, signature)) => {
            notes.push(format!(
                "It fails as IR too, with `{}`.",
                lowered.commands()[0]
            ));
            (lowered, signature)
        }
        None => (case, signature),
    };
    Ok(Intake {
        case,
        signature,
        notes,
    })
}

enum Given {
    Lit(Reproducer),
    /// With the failure that it is said to show.
    Command(Command, Option<Box<Signature>>),
}

fn read(request: &Request) -> Result<Given> {
    let input = &request.input;
    let extension = input.extension().unwrap_or_default().to_string_lossy();
    let command = if !request.command.is_empty() {
        recorded::typed(input, &request.command)?
    } else if extension == "json" {
        recorded::database_entry(input, request.file.as_deref())?
    } else if let Some(command) = recorded::crash_pair(input)? {
        command
    } else if let Some(reproducer) = as_lit_test(input, &request.dialect)? {
        return Ok(Given::Lit(reproducer));
    } else {
        let (command, signature) = log::failed_command(input, request.directory.as_deref())?;
        return Ok(Given::Command(command, signature.map(Box::new)));
    };
    Ok(Given::Command(command, None))
}

/// lit's logs quote `RUN:` lines, so only the name tells a test from a log.
fn as_lit_test(input: &Path, dialect: &Dialect) -> Result<Option<Reproducer>> {
    let name = input.to_string_lossy();
    let is_other_test = [".mir", ".mlir", ".s", ".test"]
        .iter()
        .any(|e| name.ends_with(e));
    if !reduce::is_input_name(&name) && !is_other_test {
        return Ok(None);
    }
    let found = Reproducer::of_file(input, dialect)?.ok_or_else(|| {
        advise(
            format!("{name} has no `RUN:` line, and no crash script lies beside it"),
            "give the failing command after `--`, with {} for the file",
        )
    });
    found.map(Some)
}

async fn check_failure(
    lab: &mut Lab<'_>,
    case: &Case,
    expected: Option<&Signature>,
) -> Result<Signature> {
    let command = case.commands().join("; ");
    let other_compiler = "if the failure needs another compiler, name its folder with --bin";
    match lab.verdict(Side::Failing, case).await? {
        Verdict::Fails(found) => match expected.filter(|expected| !expected.matches(&found)) {
            Some(expected) => Err(advise(
                format!(
                    "the log shows `{}`, but here `{command}` gives `{}`",
                    expected.title, found.title
                ),
                other_compiler,
            )),
            None => Ok(*found),
        },
        Verdict::Passes => Err(advise(
            format!("the failure does not show here: `{command}` passes"),
            other_compiler,
        )),
        Verdict::Untestable(why) | Verdict::CannotRun(why) => Err(advise(
            format!("`{command}` cannot be run: {why}"),
            "install its programs, or name their folder with --bin",
        )),
    }
}

impl Intake {
    /// The first reproducer that fails in the same way with the same compiler.
    pub async fn duplicate_in(
        &self,
        lab: &mut Lab<'_>,
        corpus: Vec<Reproducer>,
    ) -> Result<Option<String>> {
        for batch in corpus.chunks(lab.workers) {
            let mut cases = Vec::new();
            for reproducer in batch {
                let bins = self.case.test.bins.clone();
                cases.extend(Case::of_reproducer(reproducer.clone(), bins)?);
            }
            let verdicts = lab.verdicts(Side::Failing, &cases, lab.limit).await?;
            let is_same = |verdict: &Verdict| {
                (verdict.signature()).is_some_and(|found| found.matches(&self.signature))
            };
            if let Some(at) = verdicts.iter().position(is_same) {
                return Ok(Some(cases[at].test.reproducer.name.clone()));
            }
        }
        Ok(None)
    }
}
