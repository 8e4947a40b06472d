//! Failure signatures: what makes two failures the same across commits.
//!
//! A log is cleaned (`log`) and searched (`scan`) for a line that announces a failure (`rules`),
//! or else for one that looks like an error (`complaint`). The lines around it (`details`) and
//! its stack (`stack`) fill in a `finding`, which becomes a [`Signature`] with a title and a `key`.
//! `matching` decides whether two signatures show one bug.

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::signature::compile($source));
        &PATTERN
    }};
}

mod complaint;
mod details;
mod finding;
mod frames;
mod key;
mod log;
mod matching;
mod normalize;
mod rules;
mod scan;
mod signal;
mod stack;
#[cfg(test)]
mod tests;
mod wording;

use std::fmt;

use serde::{Deserialize, Serialize};

use finding::Finding;
pub use frames::function_name;
use log::Log;

/// One failure, free of the addresses, line numbers, paths and value names that vary between runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub kind: Kind,
    /// One line for people.
    pub title: String,
    /// Equal for the same failure. [`Signature::matches`] also follows one whose wording drifts.
    pub key: String,
    /// The pass that was running, as the log spells it. A verifier may be named here though an
    /// earlier pass did the damage.
    pub pass: Option<String>,
    /// The function of the input that was being compiled, without its `@` and still mangled.
    pub function: Option<String>,
    /// The few plain-text lines that show the failure.
    pub excerpt: String,
    /// What the failure said, normalised. Empty if it said nothing.
    pub message: String,
    /// The compiler's source file that raised the failure, as the log spells it.
    pub source_file: Option<String>,
    /// The compiler's function that raised the failure.
    pub source_function: Option<String>,
    /// The compiler's named stack frames, innermost first, without crash handlers and pass managers.
    pub frames: Vec<String>,
    /// The signal that ended a [`Kind::Crash`] or [`Kind::StackOverflow`], if known.
    pub signal: Option<i32>,
    /// The test or check file that failed, if the log names one.
    pub test: Option<String>,
}

/// The sort of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Assertion,
    /// The IR or machine verifier refused what a pass produced.
    Verifier,
    /// Instruction selection has no pattern for a node.
    CannotSelect,
    Unreachable,
    /// Any other `LLVM ERROR`, or an uncaught C++ exception.
    Fatal,
    /// An "internal compiler error" of gcc or rustc.
    InternalError,
    Panic,
    Sanitizer,
    /// Death by signal, with or without a stack dump.
    Crash,
    StackOverflow,
    OutOfMemory,
    Hang,
    /// A FileCheck directive did not hold.
    CheckMismatch,
    WrongOutput,
    /// A command that was meant to fail succeeded.
    UnexpectedPass,
    /// The compiler's ordinary refusal of the input or of a flag.
    Rejected,
    /// A test runner names a failed test and shows no cause.
    TestFailed,
    /// Known only by an error-looking line or by its exit status.
    Other,
}

/// How a failed run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    TimedOut,
}

/// The exit status with which coreutils' `timeout` reports that time ran out.
const TIMEOUT_STATUS: i32 = 124;

impl Signature {
    /// The failure that a pasted log shows, if any.
    pub fn from_log(log: &[u8]) -> Option<Signature> {
        let log = Log::clean(log);
        let finding = scan::crash(&log, None)
            .or_else(|| scan::orderly_failure(&log))
            .or_else(|| complaint::unmistakable(&log))?;
        Some(finding.into_signature())
    }

    /// The failure of a run that is known to have failed. `log` is its stderr, then its stdout.
    pub fn of_run(ending: Ending, log: &[u8]) -> Signature {
        Signature::of_streams(ending, b"", log)
    }

    /// The same, where it is known which part of the log is standard error.
    pub fn of_streams(ending: Ending, stderr: &[u8], stdout: &[u8]) -> Signature {
        let log = &[stderr, stdout].concat();
        let (status, signal) = match ending {
            Ending::TimedOut => return Finding::new(Kind::Hang, "").into_signature(),
            Ending::Signal(signal) => (128_i32.saturating_add(signal), Some(signal)),
            Ending::Exit(status) => (status, signal::from_exit_status(status)),
        };
        if signal == Some(signal::CPU_LIMIT) {
            return Signature::of_run(Ending::TimedOut, log);
        }
        let log = Log::clean(log);
        // A broken pipe only says that the next command left early, and that one says why.
        scan::crash(&log, signal.filter(|&signal| signal != signal::BROKEN_PIPE))
            .or_else(|| (status == TIMEOUT_STATUS).then(|| Finding::new(Kind::Hang, "")))
            .or_else(|| scan::orderly_failure(&log))
            .or_else(|| complaint::likeliest(&log, stderr))
            .unwrap_or_else(|| Finding::exit_status(status, &log))
            .into_signature()
    }

    /// A run that succeeded but did not print what it should.
    pub fn wrong_output(expected: &str, actual: &str) -> Signature {
        Finding::wrong_output(expected, actual).into_signature()
    }

    /// A command under `XFAIL` or `not` that succeeded.
    pub fn unexpected_pass() -> Signature {
        Finding::new(Kind::UnexpectedPass, "").into_signature()
    }

    /// Whether both show the same bug. Symmetric but not transitive: compare each failure with
    /// the one sought. Equal keys match, unless one message stands over clearly different stacks.
    pub fn matches(&self, other: &Signature) -> bool {
        matching::same_bug(self, other)
    }

    /// The pass, unless it is a verifier, which only finds the damage that another one did.
    pub fn suspect_pass(&self) -> Option<&str> {
        self.pass
            .as_deref()
            .filter(|pass| !pass.to_lowercase().contains("verif"))
    }

    /// The frames that locate the bug, less the function that the message already names.
    fn callers(&self) -> Vec<&str> {
        let site = self.source_function.as_deref().map(frames::unqualified);
        let mut callers = frames::telling(&self.frames);
        callers.retain(|frame| Some(frames::unqualified(frame)) != site);
        callers
    }

    /// Everyone calls a header's assertions, so only the caller tells their failures apart.
    fn is_from_header(&self) -> bool {
        self.source_file
            .as_ref()
            .is_some_and(|file| file.ends_with(".h") || file.ends_with(".hpp"))
    }
}

/// The lines of a log that are not blank, without colours or the prefixes that CI systems add.
pub fn plain_lines(log: &[u8]) -> Vec<String> {
    let log = Log::clean(log);
    log.lines().map(|line| line.text.to_owned()).collect()
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Compiles one of our patterns with ASCII classes, since Unicode ones are slow to build.
fn compile(source: &str) -> regex::Regex {
    let source = source
        .replace(r"\w", "[0-9A-Za-z_]")
        .replace(r"\d", "[0-9]")
        .replace(r"\b", r"(?-u:\b)");
    regex::Regex::new(&source).expect("patterns are constants, and a test compiles each rule")
}
