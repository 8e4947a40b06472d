//! Runs an untrusted test: vets its commands, and hands it to a copy of firstbad in the sandbox.
//!
//! Redirects, globs and `cd` are done by our own shell rather than by a child, so it is the shell
//! that has to be on the inside. That also keeps a signal from being turned into an exit status.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::execute::run_lines;
use super::shell::Ended;
use super::{Test, inventory, vetting};
use crate::corpus::{Form, is_executable};
use crate::error::advise;
use crate::process::sandbox::{self, Sandbox};
use crate::process::{self, Output};
use crate::signature::Ending;
use crate::text;

/// For starting and ending the sandbox, on top of the test's own limit.
const GRACE: Duration = Duration::from_secs(60);

/// The standard input of the inner firstbad.
#[derive(Serialize, Deserialize)]
struct Task {
    test: Test,
    sandbox: Sandbox,
    root: PathBuf,
    limit: Duration,
}

/// The first line of its standard output. The rest of both streams is the test's.
#[derive(Serialize, Deserialize)]
struct Summary {
    ending: Ending,
    is_unexpected_success: bool,
    duration: Duration,
}

/// The inner error says why it was not run. It is never run in any other way.
pub(super) async fn run(
    test: &Test,
    sandbox: &Sandbox,
    root: &Path,
    limit: Duration,
) -> Result<Result<Ended, String>> {
    let Form::Lit { path } = &test.reproducer.form else {
        return Ok(Err("an untrusted reproducer needs a `RUN:` line".into()));
    };
    // `firstbad reduce` has no build, but a folder of programs. Its root is wherever it was started.
    let bins = test.bins.iter().map(Path::new);
    let (own, in_build): (Vec<&Path>, Vec<&Path>) = bins.partition(|bin| bin.is_absolute());
    let is_built = |tool: &str| {
        test.tools.contains(tool) || own.iter().any(|bin| is_executable(&bin.join(tool)))
    };
    if let Err(why) = vetting::check(&test.reproducer.lines, sandbox, is_built) {
        return Ok(Err(why));
    }
    let task = Task {
        test: test.clone(),
        sandbox: sandbox.clone(),
        root: root.to_owned(),
        limit: limit.min(sandbox.time),
    };
    let mut input = tempfile::tempfile()?;
    input.write_all(&serde_json::to_vec(&task)?)?;
    input.rewind()?;
    let build = match in_build.is_empty() {
        true => None,
        false => Some(inventory::view(root).await?),
    };
    let as_they_are = own.into_iter().chain([path.as_path()]).map(|at| (at, at));
    let shown: Vec<_> = (build.iter().map(|view| (view.path(), root)))
        .chain(as_they_are)
        .collect();
    let mut command = sandbox::command(sandbox, &shown)?;
    command.arg("confined").stdin(input);
    Ok(match process::run(command, task.limit + GRACE).await {
        Ok(output) => unpack(output),
        Err(error) => Err(format!("the sandbox needs bubblewrap: {error}")),
    })
}

fn unpack(mut output: Output) -> Result<Ended, String> {
    let start = memchr::memchr(b'\n', &output.stdout).map_or(0, |end| end + 1);
    let Ok(summary) = serde_json::from_slice::<Summary>(&output.stdout[..start]) else {
        let complaint = text::plain(&output.stderr);
        let complaint = text::last_lines(&complaint, 3);
        return Err(format!("the sandbox does not work: {complaint}"));
    };
    output.stdout.drain(..start);
    (output.ending, output.duration) = (summary.ending, summary.duration);
    Ok(Ended {
        output,
        is_unexpected_success: summary.is_unexpected_success,
    })
}

/// What the inner firstbad does. All that the test started dies when this process ends.
pub async fn run_inside() -> Result<()> {
    let task: Task = serde_json::from_reader(std::io::stdin().lock())?;
    let overstepped = sandbox::enforce(&task.sandbox)?;
    let scratch = Path::new(sandbox::SCRATCH);
    let Ended {
        output,
        is_unexpected_success,
    } = tokio::select! {
        ended = run_lines(&task.test, &task.root, scratch, task.limit) => ended?,
        why = overstepped => Ended {
            output: Output {
                ending: Ending::Exit(125),
                stdout: Vec::new(),
                stderr: format!("The sandbox stopped it: {why}.\n").into(),
                duration: Duration::ZERO,
            },
            is_unexpected_success: false,
        },
    };
    let summary = serde_json::to_vec(&Summary {
        ending: output.ending,
        is_unexpected_success,
        duration: output.duration,
    })?;
    std::io::stderr().write_all(&output.stderr)?;
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(&[&summary[..], b"\n", &output.stdout].concat())?;
    Ok(stdout.flush()?)
}

/// Starts the sandbox once, since many hosts and containers forbid the namespaces that it needs.
pub async fn check_sandbox(sandbox: &Sandbox) -> Result<()> {
    let mut command = sandbox::command(sandbox, &[])?;
    command.arg("--version");
    let complaint = match process::run(command, GRACE).await {
        Ok(output) if output.succeeded() => return Ok(()),
        Ok(output) => text::last_lines(&text::plain(&output.stderr), 1).to_owned(),
        Err(error) => format!("cannot run bwrap: {error}"),
    };
    Err(advise(
        format!("the sandbox does not work: {complaint}"),
        "install bubblewrap 0.8 or later, and let it create user namespaces",
    ))
}
