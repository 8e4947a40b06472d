//! Looks for miscompiles: inputs on which an optimized module does what the original could not.
//!
//! Each function of both modules runs on the same inputs. This is testing, so finding nothing
//! proves nothing; but a difference is reported only if no reading of the original allows it.

mod compare;
mod inputs;
mod report;
mod selection;
mod survey;
mod trial;

use std::borrow::Cow;

pub use report::{Counterexample, Outcome, Report, Skipped};

use crate::ir::Module;
use survey::{Survey, survey};
use trial::Finding;

#[derive(Clone, Debug)]
pub struct Options {
    pub seed: u64,
    /// How many inputs each function gets, unless its arguments are narrow enough to try them all.
    pub inputs: u64,
    /// The most bits of arguments for which every value is tried.
    pub exhaustive_bits: u32,
    /// Roughly, how many instructions one run may take.
    pub fuel: u64,
    /// Runs internal functions on their own too. After an interprocedural pass, that can report
    /// inputs which no caller passes.
    pub include_internal: bool,
    /// The most threads to use. The report does not depend on it.
    pub threads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            seed: 0,
            inputs: 256,
            exhaustive_bits: 16,
            fuel: 20_000,
            include_internal: false,
            threads: 1,
        }
    }
}

/// Checks that each function of `after` refines the one of the same name in `before`. Both
/// modules must have passed the verifier.
pub fn check(before: &Module, after: &Module, options: &Options) -> Report {
    let before = with_layout_of(before, after);
    let Survey {
        mut findings,
        reached,
    } = survey(&before, after, options);
    findings.sort_by_key(|(position, ..)| *position);

    let mut report = Report::default();
    let mut internal = Vec::new();
    let mut counterexamples = Vec::new();
    for (_, function, finding) in findings {
        report.functions += 1;
        let name = before.global_name(function);
        let Some(finding) = finding else {
            internal.push((function, name));
            continue;
        };
        match finding {
            Finding::Agreed { inputs, exhaustive } => {
                report.run += 1;
                report.run_exhaustively += usize::from(exhaustive);
                report.inputs += inputs;
            }
            Finding::Differed {
                counterexample,
                functions_entered,
            } => {
                report.run += 1;
                counterexamples.push((functions_entered, counterexample));
            }
            Finding::Undecided(reason) => report.skipped.push(Skipped {
                function: name,
                reason,
            }),
        }
    }
    for (function, name) in internal {
        if reached.contains(&function) {
            report.run_through_callers += 1;
        } else {
            report.skipped.push(Skipped {
                function: name,
                reason: "is internal, and no run of a caller reached it".into(),
            });
        }
    }
    // A faulty function also shows in its callers. The one that called least is the likely cause.
    counterexamples.sort_by_key(|(functions_entered, _)| *functions_entered);
    report.counterexamples = counterexamples
        .into_iter()
        .map(|(_, counterexample)| counterexample)
        .collect();
    report
}

/// `opt` fills in and upgrades the data layout as it reads a module, before any pass sees it.
fn with_layout_of<'a>(before: &'a Module, after: &Module) -> Cow<'a, Module> {
    let mut before = Cow::Borrowed(before);
    if before.types.data_layout() != after.types.data_layout() {
        before
            .to_mut()
            .types
            .set_data_layout(after.types.data_layout().clone());
    }
    before
}
