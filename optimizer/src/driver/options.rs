//! `opt`'s command line. Every flag takes one dash or two, and its value after `=` or a space.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::ir::DataLayout;
use crate::passes::{PASSES, Step, parse_pipeline};

pub(super) enum Request {
    Optimize(Box<Options>),
    Print(String),
}

#[derive(Default)]
pub(super) struct Options {
    /// Standard input if absent.
    pub input: Option<PathBuf>,
    /// Standard output if absent.
    pub output: Option<PathBuf>,
    pub disable_output: bool,
    pub steps: Vec<Step>,
    pub triple: Option<String>,
    pub data_layout: Option<DataLayout>,
    pub disable_verify: bool,
    pub verify_each: bool,
    /// Negative to number the passes without skipping any.
    pub bisect_limit: Option<i64>,
}

const USAGE: &str = "\
OVERVIEW: the cast and promotion part of an LLVM IR optimizer

USAGE: opt [options] [FILE]

Reads IR as text from FILE or standard input, and always writes text.

OPTIONS:
  -passes=A,B          Passes to run, in order; -A -B does the same
  -mtriple=TRIPLE      Override the module's target triple
  -data-layout=TEXT    Override the module's data layout
  -o FILE              Write to FILE instead of standard output
  -S                   Write text (the default)
  -disable-output      Write nothing
  -verify-each         Verify after every pass, to name the one that breaks the IR
  -disable-verify      Do not verify the input and the result
  -opt-bisect-limit=N  Number each run of a pass, and skip those after N (-1: skip none)
  -help, -version

PASSES:
  verify               Check that the IR is well formed
";

/// Reads the arguments that follow the program's name.
pub(super) fn parse(arguments: &[OsString]) -> Result<Request, String> {
    let mut options = Options::default();
    let mut files = Vec::new();
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy();
        let Some(flag) = text
            .strip_prefix("--")
            .or_else(|| text.strip_prefix('-'))
            .filter(|flag| !flag.is_empty())
        else {
            files.push(argument.clone());
            continue;
        };
        let (name, attached) = flag
            .split_once('=')
            .map_or((flag, None), |(name, value)| (name, Some(value)));
        let mut raw_value = || {
            attached
                .map(OsString::from)
                .or_else(|| arguments.next().cloned())
                .ok_or_else(|| format!("-{name} requires a value"))
        };
        let mut value = || raw_value().map(|value| value.to_string_lossy().into_owned());
        let is_on = !matches!(attached, Some("0" | "false"));
        match name {
            "h" | "help" => return Ok(Request::Print(help())),
            "version" => {
                return Ok(Request::Print(format!(
                    "firstbad optimizer {}\n",
                    env!("CARGO_PKG_VERSION")
                )));
            }
            "passes" | "p" => options.steps.extend(parse_pipeline(&value()?)?),
            "mtriple" => options.triple = Some(triple(value()?)?),
            "data-layout" => options.data_layout = Some(DataLayout::parse(&value()?)?),
            "o" => options.output = named_file(raw_value()?),
            "S" | "f" => {}
            "disable-output" => options.disable_output = is_on,
            "disable-verify" => options.disable_verify = is_on,
            "verify-each" => options.verify_each = is_on,
            // LLVM's tests for type promotion carry this.
            "disable-type-promotion" if !is_on => {}
            "opt-bisect-limit" => {
                let limit = value()?;
                options.bisect_limit = Some(
                    limit
                        .parse()
                        .map_err(|_| format!("-{name} takes an integer, not '{limit}'"))?,
                );
            }
            _ => options.steps.push(Step::named(flag).ok_or_else(|| {
                format!("Unknown command line argument '{text}'.  Try: 'opt --help'")
            })?),
        }
    }
    if files.len() > 1 {
        return Err("Too many positional arguments specified! Give one input file.".to_owned());
    }
    options.input = files.pop().and_then(named_file);
    Ok(Request::Optimize(Box::new(options)))
}

fn triple(text: String) -> Result<String, String> {
    if text.contains(['"', '\\']) {
        Err(format!("invalid target triple '{text}'"))
    } else {
        Ok(text)
    }
}

/// `-` stands for a standard stream.
fn named_file(argument: OsString) -> Option<PathBuf> {
    (argument != "-").then(|| argument.into())
}

fn help() -> String {
    PASSES.iter().fold(USAGE.to_owned(), |text, pass| {
        text + &format!("  {:20} {}\n", pass.name, pass.summary)
    })
}
