//! Child processes: a time limit, capped output, and nothing left running afterwards.

mod capture;
mod reaper;
pub mod sandbox;

use std::io::{self, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tokio::process::{Child, Command};

use crate::signature::Ending;
use capture::Capture;
use reaper::Family;
pub use reaper::{Kin, MARK};

/// Variables that would point a child at the repository, or the build folder, that we were started
/// in rather than at its own.
const MISLEADING: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
];

/// How long a command has between being asked to end and being killed.
const TIME_TO_END: Duration = Duration::from_secs(2);

pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub duration: Duration,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        matches!(self.ending, Ending::Exit(0))
    }

    /// Standard error, then standard output.
    pub fn log(&self) -> Vec<u8> {
        [self.stderr.as_slice(), &self.stdout].concat()
    }
}

/// Runs one command to its end or its time limit.
pub async fn run(command: Command, limit: Duration) -> io::Result<Output> {
    let mut job = Job::start()?;
    let process = job.spawn(command).await?;
    let ending = tokio::time::timeout(limit, job.wait(process)).await;
    let ending = ending.unwrap_or(Ok(Ending::TimedOut))?;
    job.finish(ending).await
}

/// Like [`run`], but `None` if `stop` comes first. The command is then asked to end before it is
/// killed, so that a build tool can remove what it has half written.
pub async fn run_until(
    command: Command,
    limit: Duration,
    stop: impl Future<Output = ()>,
) -> io::Result<Option<Output>> {
    let mut job = Job::start()?;
    let mut process = job.spawn(command).await?;
    let ending = tokio::select! {
        biased;
        () = stop => None,
        ending = tokio::time::timeout(limit, job.wait_on(&mut process.0)) => Some(ending),
    };
    let Some(ending) = ending else {
        let _ = tokio::time::timeout(TIME_TO_END, reaper::terminate(process.0)).await;
        return Ok(None);
    };
    let ending = ending.unwrap_or(Ok(Ending::TimedOut))?;
    job.finish(ending).await.map(Some)
}

/// A command with no input and a safe environment.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if MISLEADING.contains(&text.as_ref()) || is_our_secret(&text) {
            command.env_remove(&name);
        }
    }
    command
}

pub fn is_our_secret(variable: &str) -> bool {
    let is_ours = ["FIRSTBAD_", "GITHUB_", "GH_"]
        .iter()
        .any(|p| variable.starts_with(p));
    is_ours
        && ["SECRET", "TOKEN", "KEY"]
            .iter()
            .any(|word| variable.contains(word))
}

/// Processes that share one captured output, and all die when the job is finished or dropped.
pub struct Job {
    family: Family,
    stdout: Capture,
    stderr: Capture,
    started: Instant,
}

pub struct Process(Child);

impl Job {
    pub fn start() -> io::Result<Self> {
        let (stdout, stderr) = (Capture::start()?, Capture::start()?);
        Ok(Self {
            family: Family::new([stdout.identity()?, stderr.identity()?]),
            stdout,
            stderr,
            started: Instant::now(),
        })
    }

    pub fn kin(&self) -> Kin {
        self.family.kin.clone()
    }

    pub fn stdout(&self) -> io::Result<PipeWriter> {
        self.stdout.writer()
    }

    pub fn stderr(&self) -> io::Result<PipeWriter> {
        self.stderr.writer()
    }

    async fn spawn(&mut self, mut command: Command) -> io::Result<Process> {
        command.stdout(self.stdout()?).stderr(self.stderr()?);
        self.spawn_redirected(command).await
    }

    /// Starts a command whose streams the caller has set.
    pub async fn spawn_redirected(&mut self, mut command: Command) -> io::Result<Process> {
        // A program that we have just written is "busy" for as long as a child that another
        // thread is starting holds a copy of our handle on it.
        for _ in 0..100 {
            match self.family.spawn(&mut command) {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                spawned => return spawned.map(Process),
            }
        }
        self.family.spawn(&mut command).map(Process)
    }

    /// What the process leaves running in its group dies with it.
    pub async fn wait(&mut self, Process(mut child): Process) -> io::Result<Ending> {
        self.wait_on(&mut child).await
    }

    async fn wait_on(&mut self, child: &mut Child) -> io::Result<Ending> {
        let id = child.id();
        let status = child.wait().await?;
        // At once, since its id may soon be another process's.
        self.family.kill_groups(|group| Some(group) == id);
        Ok(ending_of(status))
    }

    pub async fn finish(mut self, ending: Ending) -> io::Result<Output> {
        let duration = self.started.elapsed();
        if matches!(ending, Ending::TimedOut) {
            // First, while they can still be told by their parents.
            self.family.kill_strays();
        }
        self.family.kill_groups(|_| true);
        let (stdout, stderr) = tokio::join!(self.stdout.finish(), self.stderr.finish());
        let (stdout, stderr) = (stdout?, stderr?);
        // A daemon that let go of our pipes, such as a compiler cache, is meant to stay.
        if !matches!(ending, Ending::TimedOut) && stdout.was_closed && stderr.was_closed {
            self.family.spare_strays();
        }
        Ok(Output {
            ending,
            stdout: stdout.bytes,
            stderr: stderr.bytes,
            duration,
        })
    }
}

fn ending_of(status: ExitStatus) -> Ending {
    match status.code() {
        Some(code) => Ending::Exit(code),
        None => Ending::Signal(status.signal().unwrap_or_default()),
    }
}

/// Crashes are routine here, and their core files would fill the disk.
pub fn disable_core_dumps() -> io::Result<()> {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Core);
    limit.current = Some(0);
    Ok(setrlimit(Resource::Core, limit)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn keeps_both_ends_of_a_flood() {
        let mut flood = command("sh");
        flood.args(["-c", "echo first; head -c 100000000 /dev/zero; echo last"]);
        let kept = run(flood, Duration::from_secs(600)).await.unwrap().stdout;
        assert!(kept.starts_with(b"first\n") && kept.ends_with(b"last\n"));
        assert!(kept.len() < 9 << 20);
    }
}
