//! The command line: a file for each subcommand.

mod add;
mod bisect;
mod check_ir;
mod completions;
mod demo;
mod doctor;
mod hand_over;
mod init;
mod job;
mod outbox;
mod place;
mod progress;
mod reduce;
mod replay;
mod report;
mod serve;
mod shrinking;
mod signature;
mod spinner;
mod status;
mod suspects;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anstyle::AnsiColor;
use anyhow::Result;
use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use crate::error::Advice;

/// Finds the commit that broke a compiler, verifies its revert and drafts the report.
#[derive(Parser)]
#[command(name = "firstbad", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print the result as one JSON document
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Bisect(Box<bisect::Args>),
    Suspects(suspects::Args),
    Replay(Box<replay::Args>),
    Serve(Box<serve::Args>),
    Status(status::Args),
    Report(report::Args),
    Outbox(outbox::Args),
    Doctor(Box<doctor::Args>),
    Init(init::Args),
    Add(add::Args),
    Reduce(reduce::Args),
    #[command(hide = true)]
    Interesting(reduce::InterestingArgs),
    /// Runs an untrusted test, inside the sandbox
    #[command(hide = true)]
    Confined,
    #[command(hide = true)]
    Trace(crate::trace::Args),
    #[command(hide = true)]
    Job(job::Args),
    Signature(signature::Args),
    CheckIr(check_ir::Args),
    Completions(completions::Args),
}

/// What a subcommand has to show for itself.
#[derive(Default)]
struct Printout {
    text: String,
    json: serde_json::Value,
    status: u8,
}

const USAGE_ERROR: u8 = 2;
const INTERRUPTED: u8 = 130;

pub fn main() -> ExitCode {
    let Cli { command, json } = Cli::parse();
    let printed = run(command, json).and_then(|printout| {
        print(&if json {
            format!("{:#}\n", printout.json)
        } else {
            printout.text
        })?;
        Ok(printout.status)
    });
    ExitCode::from(printed.unwrap_or_else(|error| complain(&error, json)))
}

fn run(command: Command, json: bool) -> Result<Printout> {
    match command {
        Command::Demo(args) if args.serves(json) => {
            until_interrupted(demo::serve(args)).or_else(stopped)
        }
        Command::Demo(args) => until_interrupted(demo::run(args, json)),
        Command::Bisect(args) => until_interrupted(bisect::run(*args)),
        Command::Suspects(args) => until_interrupted(suspects::run(args)),
        Command::Replay(args) => until_interrupted(replay::run(*args)),
        Command::Serve(args) => until_interrupted(serve::run(*args, json)).or_else(stopped),
        Command::Report(args) => until_interrupted(report::run(args)),
        Command::Outbox(args) => until_interrupted(outbox::run(args)),
        Command::Doctor(args) => until_interrupted(doctor::run(*args)),
        Command::Init(args) => init::run(&args),
        Command::Status(args) => until_interrupted(status::run(args)),
        Command::Add(args) => until_interrupted(add::run(args)),
        Command::Reduce(args) => reduce::run(&args),
        Command::Interesting(args) => until_interrupted(reduce::interesting(args)),
        Command::Confined => until_interrupted(confined()),
        Command::Trace(args) => crate::trace::run(&args),
        Command::Job(args) => job::run(&args),
        Command::Signature(args) => signature::run(&args),
        Command::CheckIr(args) => check_ir::run(&args),
        Command::Completions(args) => completions::run(&args),
    }
}

async fn confined() -> Result<Printout> {
    crate::probe::run_inside().await?;
    Ok(Printout::default())
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted; finished work is kept, and the same command goes on from here")]
struct Interrupted;

/// A signal is how a service is meant to end.
fn stopped(error: anyhow::Error) -> Result<Printout> {
    error.downcast::<Interrupted>()?;
    tracing::info!("Stopped; unfinished jobs go on at the next start");
    Ok(Printout {
        text: String::new(),
        json: serde_json::json!({ "stopped": true }),
        status: 0,
    })
}

/// On a signal the work is dropped, which kills its child processes.
fn until_interrupted(work: impl Future<Output = Result<Printout>>) -> Result<Printout> {
    crate::process::disable_core_dumps()?;
    // SAFETY: the threads that use git are those of the runtime below.
    unsafe { crate::repo::trust_object_ids() };
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(async {
        let (mut interrupt, mut terminate) = (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        );
        tokio::select! {
            result = work => result,
            _ = interrupt.recv() => Err(Interrupted.into()),
            _ = terminate.recv() => Err(Interrupted.into()),
        }
    });
    runtime.shutdown_background();
    result
}

/// A reader that has gone away, as `head` does, is no error.
fn print(text: &str) -> Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn complain(error: &anyhow::Error, json: bool) -> u8 {
    let (red, cyan) = (
        AnsiColor::Red.on_default().bold(),
        AnsiColor::Cyan.on_default().bold(),
    );
    let hint = error
        .downcast_ref::<Advice>()
        .map(|advice| &advice.next_step);
    let mut text = format!("{red}error:{red:#} {error:#}\n");
    text.extend(hint.map(|hint| format!("{cyan}hint:{cyan:#} {hint}\n")));
    // There is nowhere left to report a failure to report.
    let _ = anstream::stderr().write_all(text.as_bytes());
    if json {
        let _ = print(&format!(
            "{:#}\n",
            serde_json::json!({ "error": format!("{error:#}"), "hint": hint })
        ));
    }
    if error.is::<Interrupted>() {
        INTERRUPTED
    } else {
        USAGE_ERROR
    }
}
