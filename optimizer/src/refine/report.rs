//! What a check found, and how it reads.

use std::collections::BTreeMap;
use std::fmt;

/// How many counterexamples are shown in full, and how many functions are named for one reason.
const SHOWN: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// At most one for each function, the likeliest cause first.
    pub counterexamples: Vec<Counterexample>,
    pub skipped: Vec<Skipped>,
    /// How many functions the first module defines.
    pub functions: usize,
    /// How many were compared on at least one input, counting those with a counterexample.
    pub run: usize,
    /// How many of those were tried on every value of their arguments.
    pub run_exhaustively: usize,
    /// How many more are internal, and ran as part of such a comparison.
    pub run_through_callers: usize,
    /// The inputs on which functions with no counterexample agreed.
    pub inputs: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    NoDifference,
    Counterexample,
    NothingRun,
}

#[derive(Clone, Debug)]
pub struct Counterexample {
    /// Without the `@`.
    pub function: String,
    /// The arguments, then what was read from memory and returned by external calls.
    pub inputs: Vec<String>,
    /// What each version does, such as `returns i8 3`.
    pub before: String,
    pub after: String,
}

#[derive(Clone, Debug)]
pub struct Skipped {
    pub function: String,
    /// A phrase to follow the function's name, such as `runs out of fuel`.
    pub reason: String,
}

impl Report {
    pub fn outcome(&self) -> Outcome {
        if !self.counterexamples.is_empty() {
            Outcome::Counterexample
        } else if self.run == 0 {
            Outcome::NothingRun
        } else {
            Outcome::NoDifference
        }
    }

    fn write_skipped(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for Skipped { function, reason } in &self.skipped {
            by_reason.entry(reason).or_default().push(function);
        }
        for (reason, functions) in by_reason {
            writeln!(f, "not run: {reason}")?;
            write_names(f, &functions)?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (shown, rest) = self
            .counterexamples
            .split_at(self.counterexamples.len().min(SHOWN));
        for counterexample in shown {
            writeln!(f, "{counterexample}")?;
        }
        if !rest.is_empty() {
            writeln!(f, "these differ too:")?;
            write_names(
                f,
                &rest
                    .iter()
                    .map(|found| found.function.as_str())
                    .collect::<Vec<_>>(),
            )?;
        }
        self.write_skipped(f)?;
        match self.outcome() {
            Outcome::NoDifference => write!(f, "no difference found")?,
            Outcome::Counterexample => write!(f, "{} miscompiled", self.counterexamples.len())?,
            Outcome::NothingRun => write!(f, "nothing could be run")?,
        }
        let plural = if self.functions == 1 { "" } else { "s" };
        write!(
            f,
            ": ran {} of {} function{plural}",
            self.run + self.run_through_callers,
            self.functions
        )?;
        for (count, how) in [
            (self.run_exhaustively, "on every input"),
            (self.run_through_callers, "only through callers"),
        ] {
            if count > 0 {
                write!(f, ", {count} {how}")?;
            }
        }
        if self.inputs > 0 {
            write!(f, "; inputs that agreed: {}", self.inputs)?;
        }
        Ok(())
    }
}

fn write_names(f: &mut fmt::Formatter, functions: &[&str]) -> fmt::Result {
    for function in functions.iter().take(SHOWN) {
        writeln!(f, "  @{function}")?;
    }
    match functions.len().saturating_sub(SHOWN) {
        0 => Ok(()),
        more => writeln!(f, "  and {more} more"),
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "miscompile: @{}", self.function)?;
        for (index, input) in self.inputs.iter().enumerate() {
            writeln!(f, "  {:8}{input}", if index == 0 { "input:" } else { "" })?;
        }
        writeln!(f, "  before: {}\n  after:  {}", self.before, self.after)
    }
}
