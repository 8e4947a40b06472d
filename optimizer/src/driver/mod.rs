//! The `opt` command: reads a module, runs passes on it and writes it out.

mod crash;
mod options;
mod schedule;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::process::ExitCode;

use crate::ir::Module;
use crate::parse::parse_bytes;
use crate::verify::verify;
use options::{Options, Request};

/// Runs `opt` as this process, which a crash aborts.
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    crash::install_panic_hook(program_name(&arguments), arguments.clone());
    let streams = Streams {
        input: &mut io::stdin(),
        output: &mut io::stdout().lock(),
        errors: &mut io::stderr(),
    };
    // Freeing a large module piece by piece would take a tenth of the run.
    let mut module = ManuallyDrop::new(Module::default());
    match run_into(&mut module, &arguments, streams) {
        Outcome::Succeeded => ExitCode::SUCCESS,
        Outcome::Rejected => ExitCode::FAILURE,
        Outcome::Crashed => std::process::abort(),
    }
}

pub struct Streams<'a> {
    pub input: &'a mut dyn Read,
    pub output: &'a mut dyn Write,
    pub errors: &'a mut dyn Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    /// The flags or the input were wrong, or a file could not be read or written.
    Rejected,
    /// A pass broke the IR.
    Crashed,
}

enum Failure {
    /// `details` come before the line that names the program.
    Rejected {
        details: String,
        message: String,
    },
    Crashed(String),
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Failure::Rejected {
            details: String::new(),
            message,
        }
    }
}

/// Runs `opt` with a whole command line, the program's name included.
pub fn run(arguments: &[OsString], streams: Streams) -> Outcome {
    run_into(&mut Module::default(), arguments, streams)
}

fn run_into(module: &mut Module, arguments: &[OsString], mut streams: Streams) -> Outcome {
    let (report, outcome) =
        match serve(module, arguments.get(1..).unwrap_or_default(), &mut streams) {
            Ok(()) => return Outcome::Succeeded,
            Err(Failure::Rejected { details, message }) => (
                format!("{details}{}: {message}\n", program_name(arguments)),
                Outcome::Rejected,
            ),
            Err(Failure::Crashed(report)) => (
                format!("{report}\n{}", crash::stack_dump(arguments)),
                Outcome::Crashed,
            ),
        };
    let _ = streams.errors.write_all(report.as_bytes());
    outcome
}

fn serve(
    module: &mut Module,
    arguments: &[OsString],
    streams: &mut Streams,
) -> Result<(), Failure> {
    let options = match options::parse(arguments)? {
        Request::Optimize(options) => options,
        Request::Print(text) => {
            return written("<stdout>", streams.output.write_all(text.as_bytes()));
        }
    };
    *module = read_module(&options, streams.input)?;
    schedule::run_passes(module, &options, streams.errors).map_err(Failure::Crashed)?;
    match &options.output {
        _ if options.disable_output => Ok(()),
        Some(path) => written(
            &path.to_string_lossy(),
            File::create(path).and_then(|mut file| module.write_to(&mut file)),
        ),
        None => written(
            "<stdout>",
            module
                .write_to(streams.output)
                .and_then(|()| streams.output.flush()),
        ),
    }
}

fn read_module(options: &Options, stdin: &mut dyn Read) -> Result<Module, Failure> {
    let mut piped = Vec::new();
    let (name, bytes) = match &options.input {
        Some(path) => (path.to_string_lossy(), fs::read(path)),
        None => (
            "<stdin>".into(),
            stdin.read_to_end(&mut piped).map(|_| piped),
        ),
    };
    let bytes =
        bytes.map_err(|error| format!("{name}: error: Could not open input file: {error}"))?;
    let mut module = parse_bytes(&bytes).map_err(|error| format!("{name}:{error}"))?;
    drop(bytes);
    if let Some(triple) = &options.triple {
        module.triple = Some(triple.clone());
    }
    if let Some(layout) = &options.data_layout {
        module.types.set_data_layout(layout.clone());
    }
    module.state_alignments();
    if !options.disable_verify {
        verify(&module).map_err(|broken| Failure::Rejected {
            details: format!("{broken}\n"),
            message: format!("{name}: error: input module is broken!"),
        })?;
    }
    Ok(module)
}

/// A reader that stops listening, as `head` does, is no error.
fn written(name: &str, result: io::Result<()>) -> Result<(), Failure> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("{name}: error: Could not write output: {error}").into())
        }
        _ => Ok(()),
    }
}

fn program_name(arguments: &[OsString]) -> String {
    let name = arguments
        .first()
        .and_then(|path| Path::new(path).file_stem());
    name.map_or("opt".into(), |name| name.to_string_lossy())
        .into_owned()
}
