//! The bubblewrap sandbox: no network, none of the bot's files, and limits on all that is used.
//!
//! [`command`] starts firstbad itself inside it. That copy calls [`enforce`], and then does on the
//! inside whatever the bot would otherwise do on a stranger's behalf.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

/// The only place that can be written. It is in memory, and ends with the run.
pub const SCRATCH: &str = "/scratch";

const OURSELVES: &str = "/firstbad";

/// Not all of `/usr`, since container images keep applications and their settings there.
#[rustfmt::skip]
const SYSTEM: [&str; 16] = [
    "/bin", "/lib", "/lib32", "/lib64", "/usr/bin", "/usr/include", "/usr/lib", "/usr/lib32",
    "/usr/lib64", "/usr/libexec", "/usr/local/bin", "/usr/local/include", "/usr/local/lib",
    "/etc/alternatives", "/etc/ld.so.cache", "/nix/store",
];

/// The kernel's own limit counts threads too, and only has to hold between two looks at `/proc`.
const MOST_THREADS: u64 = 4096;

const GLANCE: Duration = Duration::from_millis(20);

/// The `[sandbox]` table of `firstbad.toml`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Sandbox {
    /// The programs that may be run. If not given, the build's own and a few that check output.
    pub tools: Option<Vec<String>>,
    /// Folders to show beside the system's programs and libraries.
    pub readable: Vec<PathBuf>,
    /// Resident, over all its processes.
    pub memory: ByteSize,
    /// For each file, and for all of them together.
    pub disk: ByteSize,
    pub processes: usize,
    /// No run gets longer, whatever the reproducer's own limit.
    #[serde(with = "humantime_serde")]
    pub time: Duration,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            tools: None,
            readable: Vec::new(),
            memory: ByteSize::gb(4),
            disk: ByteSize::mb(256),
            processes: 64,
            time: Duration::from_secs(300),
        }
    }
}

impl Sandbox {
    /// Whether a file or folder of this machine could be read from the inside.
    pub fn shows(&self, path: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path));
        let mut shown = self.shown().flat_map(real);
        real(path).is_ok_and(|path| shown.any(|folder| path.starts_with(folder)))
    }

    fn shown(&self) -> impl Iterator<Item = &Path> {
        (SYSTEM.iter().map(Path::new)).chain(self.readable.iter().map(PathBuf::as_path))
    }
}

/// `firstbad` in a sandbox that also shows the first path of each input at the second, read-only.
pub fn command(sandbox: &Sandbox, inputs: &[(&Path, &Path)]) -> io::Result<Command> {
    let mut command = super::command("bwrap");
    // Not `--clearenv`: bubblewrap's own environment can be read from the inside.
    command.env_clear();
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.args(["--unshare-all", "--unshare-user", "--disable-userns"]);
    command.args(["--cap-drop", "ALL", "--new-session", "--die-with-parent"]);
    command.args(["--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]);
    let disk = sandbox.disk.as_u64().to_string();
    command.args(["--size", &disk, "--tmpfs", SCRATCH]);
    for folder in sandbox.shown() {
        command.arg("--ro-bind-try").args([folder, folder]);
    }
    for (input, place) in inputs {
        command.arg("--ro-bind").args([input, place]);
    }
    command.arg("--ro-bind").arg(std::env::current_exe()?);
    command.args([OURSELVES, "--remount-ro", "/dev", "--remount-ro", "/"]);
    command.args(["--setenv", "HOME", SCRATCH, "--chdir", SCRATCH, OURSELVES]);
    Ok(command)
}

/// On the inside: sets the kernel's limits, and gives a future that ends, with the reason, when one
/// of the others is passed. A limit on address space would stop every sanitized compiler, and root
/// is exempt from the one on processes.
pub fn enforce(sandbox: &Sandbox) -> io::Result<impl Future<Output = String>> {
    for (resource, most) in [
        (Resource::Fsize, sandbox.disk.as_u64()),
        (Resource::Nproc, MOST_THREADS),
        (Resource::Core, 0),
    ] {
        let most = Some(most.min(getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        let (current, maximum) = (most, most);
        setrlimit(resource, Rlimit { current, maximum })?;
    }
    Ok(async move {
        loop {
            tokio::time::sleep(GLANCE).await;
            let sizes = resident_sizes();
            if sizes.len() > sandbox.processes {
                return format!("it ran more than {} processes", sandbox.processes);
            }
            if sizes.iter().sum::<u64>() > sandbox.memory.as_u64() {
                let most = sandbox.memory.display().si();
                return format!("it used more than {most} of memory");
            }
        }
    })
}

/// In bytes, for each process of the sandbox but this one.
fn resident_sizes() -> Vec<u64> {
    let size = |entry: std::fs::DirEntry| {
        let id: u32 = entry.file_name().to_str()?.parse().ok()?;
        let status = std::fs::read(entry.path().join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let kilobytes = line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok());
        (id != std::process::id()).then(|| kilobytes.unwrap_or(0) << 10)
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(size).collect()
}
