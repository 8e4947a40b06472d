//! Makes sure that children die: with their job, and with firstbad even under `kill -9`.
//!
//! Each child leads a process group. One that leaves its group is still found, on Linux, in `/proc`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};
use tokio::process::{Child, Command};

/// The variable by which the descendants of a job are known.
pub const MARK: &str = "FIRSTBAD_JOB";

/// Reads the list of live groups until our end of its input closes, however we end. The shell's own
/// `read` would take a system call for each byte.
const GUARDIAN: &str = r#"
trap '' HUP INT TERM
PATH=$PATH:/usr/bin:/bin
live=$(tail -n 1)
[ -n "$live" ] || exit 0
for group in $live; do kill -s KILL -- "-$group"; done
for file in $(grep -lF "$0" /proc/[0-9]*/environ); do
    pid=${file#/proc/}
    kill -s KILL "${pid%/environ}"
done
"#;

/// Of `/proc`, for processes that were forked during the last.
const MOST_SWEEPS: usize = 20;

/// Begins the mark of every job of this process, and of no other.
static OUR_MARK: LazyLock<String> = LazyLock::new(|| {
    let started = jiff::Timestamp::now().as_nanosecond();
    format!("{}.{started}.", std::process::id())
});

static WATCHED: Mutex<Watched> = Mutex::new(Watched {
    groups: BTreeSet::new(),
    guardian: None,
});

struct Watched {
    groups: BTreeSet<i32>,
    guardian: Option<ChildStdin>,
}

/// The processes of one job.
pub struct Family {
    pub kin: Kin,
    groups: Vec<Pid>,
    kills_strays: bool,
}

/// What tells a job's processes from all others, whatever group they are in.
#[derive(Clone)]
pub struct Kin {
    mark: String,
    /// The device and inode of each pipe that captures their output.
    pipes: [(u64, u64); 2],
}

impl Family {
    pub fn new(pipes: [(u64, u64); 2]) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let mark = format!("{}{}.", *OUR_MARK, NEXT.fetch_add(1, Ordering::Relaxed));
        Self {
            kin: Kin { mark, pipes },
            groups: Vec::new(),
            kills_strays: true,
        }
    }

    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
        let child = command.env(MARK, &self.kin.mark).process_group(0).spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let group = group.expect("a child has an id until it is waited for");
        self.groups.push(group);
        watch(|groups| groups.extend([group.as_raw_pid()]))?;
        Ok(child)
    }

    pub fn kill_groups(&mut self, is_chosen: impl Fn(u32) -> bool) {
        for group in self
            .groups
            .extract_if(.., |group| is_chosen(group.as_raw_pid().cast_unsigned()))
        {
            // Both fail only when what they address is already gone.
            let _ = kill_process_group(group, Signal::KILL);
            let _ = watch(|groups| _ = groups.remove(&group.as_raw_pid()));
        }
    }

    pub fn spare_strays(&mut self) {
        self.kills_strays = false;
    }

    /// Kills those that left their group too. All are stopped first, so that they can neither
    /// fork nor lose the parent that gives them away while they are looked for.
    pub fn kill_strays(&self) {
        let mut doomed = BTreeSet::new();
        for &group in &self.groups {
            let _ = kill_process_group(group, Signal::STOP);
            doomed.insert(group.as_raw_pid());
        }
        for _ in 0..MOST_SWEEPS {
            let before = doomed.len();
            for pid in self.kin.beside(doomed.clone()) {
                let _ = kill_process(pid, Signal::STOP);
                doomed.insert(pid.as_raw_pid());
            }
            if doomed.len() == before {
                break;
            }
        }
        for pid in doomed.into_iter().filter_map(Pid::from_raw) {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

impl Kin {
    pub fn are_more_than(&self, most: usize) -> bool {
        self.beside(BTreeSet::new()).nth(most).is_some()
    }

    /// Those not yet `known`: told by the mark, by a parent of ours, or by writing to our pipes.
    fn beside(&self, mut known: BTreeSet<i32>) -> impl Iterator<Item = Pid> {
        let entry = format!("{MARK}={}", self.mark);
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut pids: Vec<i32> = processes
            .filter_map(|p| p.file_name().to_str()?.parse().ok())
            .collect();
        pids.sort_unstable();
        let is_new_kin = move |&pid: &i32| {
            let read = |name| std::fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default();
            let parent = || {
                let status = String::from_utf8_lossy(&read("stat")).into_owned();
                status.rsplit(") ").next()?.split(' ').nth(1)?.parse().ok()
            };
            let writes_to_us = |stream| {
                std::fs::metadata(format!("/proc/{pid}/fd/{stream}")).is_ok_and(|found| {
                    found.file_type().is_fifo() && self.pipes.contains(&(found.dev(), found.ino()))
                })
            };
            !known.contains(&pid)
                && (parent().is_some_and(|parent| known.contains(&parent))
                    || [1, 2].into_iter().any(writes_to_us)
                    || (read("environ").split(|&byte| byte == 0))
                        .any(|found| found == entry.as_bytes()))
                && known.insert(pid)
        };
        (pids.into_iter().filter(is_new_kin)).filter_map(Pid::from_raw)
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if self.kills_strays {
            self.kill_strays();
        }
        self.kill_groups(|_| true);
    }
}

/// Asks a child and its group to end, and waits until all of them have.
pub async fn terminate(mut child: Child) {
    let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) else {
        return;
    };
    let _ = kill_process_group(group, Signal::TERM);
    let _ = child.wait().await;
    while test_kill_process_group(group).is_ok() {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
}

/// Changes the set of live groups, and tells the guardian.
fn watch(change: impl FnOnce(&mut BTreeSet<i32>)) -> io::Result<()> {
    let mut watched = WATCHED.lock().unwrap_or_else(PoisonError::into_inner);
    change(&mut watched.groups);
    let mut line: String = watched.groups.iter().map(|id| format!("{id} ")).collect();
    line.push('\n');
    let mut guardian = match watched.guardian.take() {
        Some(guardian) => guardian,
        None => start_guardian()?,
    };
    guardian.write_all(line.as_bytes())?;
    watched.guardian = Some(guardian);
    Ok(())
}

fn start_guardian() -> io::Result<ChildStdin> {
    let mut guardian = std::process::Command::new("/bin/sh")
        .args(["-c", GUARDIAN, &format!("{MARK}={}", *OUR_MARK)])
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(guardian.stdin.take().expect("its input is piped"))
}
