//! Reports crashes as LLVM's tools do, so that whatever reads their logs can read ours.

use std::backtrace::Backtrace;
use std::cell::RefCell;
use std::ffi::OsString;
use std::fmt::Write;
use std::panic::PanicHookInfo;

thread_local! {
    /// The pass at work, and the function it is working on.
    static RUNNING: RefCell<Option<(&'static str, String)>> = const { RefCell::new(None) };
}

pub(super) fn set_running(running: Option<(&'static str, String)>) {
    RUNNING.set(running);
}

/// Turns every panic into a failed assertion, followed by an abort.
pub(super) fn install_panic_hook(program: String, arguments: Vec<OsString>) {
    std::panic::set_hook(Box::new(move |panic| {
        let frames = own_frames();
        let function = frames.first().map_or("main", |(_, name)| name);
        eprintln!("{program}: {}", assertion(panic, function));
        eprint!("{}", stack_dump(&arguments));
        for (number, (address, name)) in frames.iter().enumerate() {
            eprintln!("#{number} {address} {name}");
        }
        std::process::abort();
    }));
}

/// In the form of glibc's `assert`.
fn assertion(panic: &PanicHookInfo, function: &str) -> String {
    let (file, line) = panic
        .location()
        .map_or(("<unknown>", 0), |at| (at.file(), at.line()));
    let message = panic.payload_as_str().unwrap_or("false").replace('\n', " ");
    format!("{file}:{line}: {function}: Assertion `{message}' failed.")
}

/// The address and name of each frame that belongs to the optimizer, innermost first.
fn own_frames() -> Vec<(String, String)> {
    let trace = format!("{:#}", Backtrace::force_capture());
    let frames = trace.lines().filter_map(|line| {
        let (address, name) = line.split_once(':')?.1.split_once(" - ")?;
        let name = name
            .rsplit_once("::h")
            .filter(|(_, hash)| hash.len() == 16)
            .map_or(name, |(name, _)| name);
        let is_own =
            name.starts_with(env!("CARGO_CRATE_NAME")) && !name.starts_with(module_path!());
        // `module::<impl Type>::method` reads better, and as one word, without the type.
        let name = name
            .split_once("::<impl ")
            .zip(name.rsplit_once(">::"))
            .map_or(name.to_owned(), |((module, _), (_, method))| {
                format!("{module}::{method}")
            });
        is_own.then(|| (address.trim().to_owned(), name))
    });
    frames.collect()
}

pub(super) fn stack_dump(arguments: &[OsString]) -> String {
    let command = arguments.join(" ".as_ref());
    let mut dump = format!(
        "Stack dump:\n0.\tProgram arguments: {}\n",
        command.display()
    );
    if let Some((pass, function)) = RUNNING.take() {
        let _ = writeln!(dump, "1.\tRunning pass '{pass}' on function '@{function}'");
    }
    dump
}
