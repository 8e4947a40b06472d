//! `firstbad check-ir`

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use firstbad_optimizer::ir::Module;
use firstbad_optimizer::parse::parse_bytes;
use firstbad_optimizer::refine::{self, Options, Outcome};
use firstbad_optimizer::verify::verify;
use serde_json::json;

use super::Printout;
use crate::files::read_input;

/// Look for a miscompile: an input on which AFTER does something that BEFORE could not
///
/// Exits with 0 if it finds no difference, 1 with a counterexample, and 125 if it can run nothing.
#[derive(clap::Args)]
#[command(
    after_help = "In a reproducer:\n  ; RUN: opt -passes=instcombine -S %s | firstbad check-ir %s -"
)]
pub struct Args {
    /// A module of LLVM IR, as text
    before: PathBuf,

    /// The same module after optimization; `-` for standard input
    after: PathBuf,

    /// How many inputs each function gets, unless it is narrow enough to try them all
    #[arg(long, value_name = "N", default_value_t = Options::default().inputs)]
    inputs: u64,

    /// Roughly how many instructions one run may take
    #[arg(long, value_name = "N", default_value_t = Options::default().fuel)]
    fuel: u64,

    /// Chooses the inputs
    #[arg(long, value_name = "N", default_value_t = Options::default().seed)]
    seed: u64,
}

pub fn run(args: &Args) -> Result<Printout> {
    let options = Options {
        seed: args.seed,
        inputs: args.inputs,
        fuel: args.fuel,
        threads: std::thread::available_parallelism().map_or(1, usize::from),
        ..Options::default()
    };
    let report = refine::check(
        &read_module(&args.before)?,
        &read_module(&args.after)?,
        &options,
    );
    let (outcome, status) = match report.outcome() {
        Outcome::NoDifference => ("no-difference", 0),
        Outcome::Counterexample => ("counterexample", 1),
        Outcome::NothingRun => ("nothing-run", 125),
    };
    let counterexamples = report.counterexamples.iter().map(|found| {
        json!({ "function": found.function, "inputs": found.inputs, "before": found.before, "after": found.after })
    });
    let skipped = (report.skipped.iter())
        .map(|left| json!({ "function": left.function, "reason": left.reason }));
    Ok(Printout {
        text: format!("{}\n", report.to_string().trim_end()),
        json: json!({
            "outcome": outcome,
            "functions": report.functions,
            "run": report.run + report.run_through_callers,
            "counterexamples": counterexamples.collect::<Vec<_>>(),
            "skipped": skipped.collect::<Vec<_>>(),
        }),
        status,
    })
}

fn read_module(path: &Path) -> Result<Module> {
    let name = path.display();
    let module = parse_bytes(&read_input(path)?)
        .map_err(|error| anyhow!("{name}:{}", error.to_string().replacen(" error:", "", 1)))?;
    verify(&module).map_err(|broken| anyhow!("{name} is not valid IR:\n{broken}"))?;
    Ok(module)
}
