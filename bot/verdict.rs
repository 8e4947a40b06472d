//! What one run of a reproducer says about a compiler.

use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::corpus::Reproducer;
use crate::process::Output;
use crate::signature::{Ending, Kind, Signature};
use crate::{files, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passes,
    Fails(Box<Signature>),
    Untestable(String),
    /// The command itself could not be started. That is usually a mistake in the set-up, so it is
    /// never stored.
    CannotRun(String),
}

/// Trouble with our own machinery, such as a full disk. It says nothing about a commit.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Trouble(pub String);

impl Trouble {
    /// What ends on a full disk is not believed, whatever it says.
    pub fn check_disk(folder: &Path) -> Result<(), Self> {
        match files::is_disk_full(folder) {
            true => Err(Self(format!("no space left for {}", folder.display()))),
            false => Ok(()),
        }
    }

    /// Whether an error tells of a full disk.
    pub fn is_in(error: &anyhow::Error) -> bool {
        Self::check(format!("{error:#}").as_bytes()).is_err()
    }

    /// Looks for trouble in the log of something that failed.
    pub fn check(log: &[u8]) -> Result<(), Self> {
        const SIGNS: [&str; 6] = [
            "no space left",
            "disk quota exceeded",
            "enospc",
            "disk full",
            "disk is full",
            "out of disk space",
        ];
        let log = text::plain(log).to_lowercase();
        match SIGNS.iter().find(|sign| log.contains(*sign)) {
            Some(sign) => Err(Self((*sign).to_owned())),
            None => Ok(()),
        }
    }
}

impl Verdict {
    /// `unexpected_success` says that the run failed because a command under `not` succeeded.
    pub fn of(
        reproducer: &Reproducer,
        output: &Output,
        unexpected_success: bool,
    ) -> Result<Self, Trouble> {
        let log = output.log();
        let last_words = || text::last_lines(&text::plain(&log), 5).to_owned();
        let failure = match output.ending {
            Ending::Exit(125) => {
                return Ok(Self::Untestable(
                    format!("exit status 125\n{}", last_words()).trim().into(),
                ));
            }
            Ending::Exit(code @ (126 | 127)) => {
                return Ok(Self::CannotRun(
                    format!("exit status {code}\n{}", last_words())
                        .trim()
                        .into(),
                ));
            }
            Ending::Exit(code @ 1..=2) if script_is_missing(&output.stderr) => {
                return Ok(Self::CannotRun(format!(
                    "exit status {code}\n{}",
                    last_words()
                )));
            }
            _ if unexpected_success => Some(Signature::unexpected_pass()),
            Ending::Exit(0) => reproducer.expected_output.as_deref().and_then(|expected| {
                let actual = text::decode(&output.stdout);
                let differs = !meaningful_lines(expected).eq(meaningful_lines(&actual));
                differs.then(|| Signature::wrong_output(expected, &actual))
            }),
            ending => {
                Trouble::check(&log)?;
                Some(Signature::of_streams(
                    ending,
                    &output.stderr,
                    &output.stdout,
                ))
            }
        };
        Ok(match (failure, reproducer.expects_failure) {
            (None, false) => Self::Passes,
            (None, true) => Self::Fails(Box::new(Signature::unexpected_pass())),
            (Some(signature), true) if signature.kind != Kind::Hang => Self::Passes,
            (Some(signature), _) => Self::Fails(Box::new(signature)),
        })
    }

    pub fn signature(&self) -> Option<&Signature> {
        match self {
            Self::Fails(signature) => Some(signature),
            _ => None,
        }
    }

    pub fn is_hang(&self) -> bool {
        self.signature()
            .is_some_and(|found| found.kind == Kind::Hang)
    }
}

/// Whether an interpreter says that it cannot find the script that it was given.
fn script_is_missing(stderr: &[u8]) -> bool {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        let shell = r"[^\n]*: (?:0|\.): cannot open ";
        let others = r"[^ \n]*python[0-9.]*: can't open file |Can't open perl script ";
        Regex::new(&format!("(?m-u)^(?:{shell}|{others})")).expect("it is valid")
    });
    stderr.len() < 1000 && COMPLAINT.is_match(stderr)
}

/// Editors add and strip spaces at the ends of lines, and blank lines at the end of a file.
fn meaningful_lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_end().lines().map(str::trim_end)
}
