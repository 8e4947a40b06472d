//! Learns which functions of a build a command executes, with no special build.
//!
//! The hidden subcommand `firstbad trace` wraps the command. Its `tracer` puts a breakpoint on each
//! function in the `symbols` of the build's own programs and libraries, takes it away when it is
//! hit, and writes the hit to a `journal` at once, so that a run that is killed has told all it can.

mod journal;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod ptrace;
mod symbols;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod tracer;

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use journal::Journal;
use symbols::Symbols;

/// The functions of the programs that a run started from the build, and which of them it executed.
#[derive(Clone, Debug, Default)]
pub struct Executed {
    /// By the last part of their names.
    functions: HashMap<String, Vec<Function>>,
    /// One of the programs is stripped, so a function that is not here may still have run.
    pub is_partial: bool,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// The part of its name before the last, or nothing.
    pub owner: String,
    pub bytes: u64,
    pub ran: bool,
}

/// Collects what any number of commands execute.
pub struct Recording {
    build: PathBuf,
    folder: TempDir,
}

/// Run a command, and record which functions of a build it executes
#[derive(clap::Args)]
pub struct Args {
    build: PathBuf,
    folder: PathBuf,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Recording {
    /// Only the programs that are in the folder `build` by now are traced: later ones are the
    /// compiler's output.
    pub fn start(build: &Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        Journal::create(folder.path())?;
        let build =
            (build.canonicalize()).with_context(|| format!("cannot read {}", build.display()))?;
        Ok(Self { build, folder })
    }

    /// The arguments of `firstbad` that make it run, and record, the command that follows them.
    pub fn arguments(&self) -> [String; 4] {
        let [build, folder] = [&self.build, self.folder.path()].map(|p| p.display().to_string());
        ["trace".to_owned(), build, folder, "--".to_owned()]
    }

    /// Returns once functions have run, and then no new one for `pause`: all that a hang will show.
    pub async fn until_quiet(&self, pause: Duration) {
        let (mut before, mut quiet) = (0, 0);
        loop {
            tokio::time::sleep(pause / 4).await;
            let now = Journal::size(self.folder.path());
            quiet = if now == before && now > 0 {
                quiet + 1
            } else {
                0
            };
            if quiet == 4 {
                return;
            }
            before = now;
        }
    }

    /// `None` if no function was seen to run: the compiler is a script, or tracing is not allowed.
    pub fn finish(self) -> Result<Option<Executed>> {
        let mut executed = Executed::default();
        for (program, hits) in Journal::read(self.folder.path())? {
            let symbols = Symbols::read(&program)?;
            executed.is_partial |= symbols.is_stripped;
            for symbol in &symbols.functions {
                executed.add(&symbol.name(), symbol.bytes, hits.contains(&symbol.offset));
            }
        }
        let any_ran = (executed.functions.values().flatten()).any(|function| function.ran);
        Ok(any_ran.then_some(executed))
    }
}

impl Executed {
    /// `name` is qualified, as in `llvm::Folder::fold`.
    pub fn add(&mut self, name: &str, bytes: u64, ran: bool) {
        let mut parts = name.rsplit("::").map(str::to_owned);
        let named = self.functions.entry(parts.next().unwrap_or_default());
        let owner = parts.next().unwrap_or_default();
        named.or_default().push(Function { owner, bytes, ran });
    }

    /// The overloads, instances and namesakes that are called `name`.
    pub fn named(&self, name: &str) -> &[Function] {
        self.functions.get(name).map_or(&[], Vec::as_slice)
    }
}

/// Ends this process in the way that the command ends.
pub fn run(args: &Args) -> ! {
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    let status = cfg_select! {
        all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
            tracer::run(command, &args.build, &args.folder)
        }
        _ => command.status(),
    };
    let status = status.unwrap_or_else(|error| {
        eprintln!("{}: {error}", args.command[0].display());
        std::process::exit(127)
    });
    if let Some(signal) = status.signal() {
        // SAFETY: neither call takes a pointer, and nothing runs afterwards that needs a handler.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(1))
}
