//! Slurm's own commands. A job is addressed by its name, which is known before it is submitted, so
//! none is ever lost track of.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::process::Command;

use super::environment;
use crate::config::Slurm;
use crate::error::{Advice, advise};
use crate::{process, text};

/// Far above Slurm's own time for an answer.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Parts of the reasons for which a job waits for ever.
#[rustfmt::skip]
const HOPELESS: [&str; 10] = [
    "PartitionConfig", "PartitionNodeLimit", "PartitionTimeLimit", "BadConstraints",
    "InvalidAccount", "InvalidQOS", "NotAllowed", "PerJob", "PerNode", "MemPerLimit",
];

pub struct Status {
    pub id: String,
    /// Such as `RUNNING`.
    pub state: String,
    pub node: String,
    /// Why it waits.
    pub reason: String,
}

pub struct Node {
    pub name: String,
    /// The default one has a `*` at its end.
    partition: String,
    state: String,
    idle_cpus: usize,
}

impl Status {
    /// A state that is new to us is waited out.
    pub fn has_ended(&self) -> bool {
        #[rustfmt::skip]
        const ENDED: [&str; 10] = [
            "COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "BOOT_FAIL", "PREEMPTED",
            "OUT_OF_MEMORY", "DEADLINE", "REVOKED",
        ];
        ENDED.contains(&self.state.as_str())
    }

    pub fn is_queued(&self) -> bool {
        ["PENDING", "REQUEUE_HOLD", "SPECIAL_EXIT"].contains(&self.state.as_str())
    }

    pub fn is_hopeless(&self) -> bool {
        self.is_queued() && HOPELESS.iter().any(|part| self.reason.contains(part))
    }
}

impl Node {
    /// Whether Slurm is in touch with it, and so has ended what it says it has.
    pub fn is_reachable(&self) -> bool {
        let unknown = ["down", "fail", "unk"];
        !self.state.contains('*') && !unknown.iter().any(|start| self.state.starts_with(start))
    }

    /// Whether it has also finished ending jobs.
    pub fn is_in_hand(&self) -> bool {
        self.is_reachable() && !self.state.starts_with("completing")
    }

    /// `wanted` may be a list.
    pub fn is_in(&self, wanted: Option<&str>) -> bool {
        let own = self.partition.trim_end_matches('*');
        let is_default = own != self.partition;
        wanted.map_or(is_default, |list| list.split(',').any(|name| name == own))
    }

    pub fn room_for(&self, cpus: usize) -> usize {
        self.idle_cpus / cpus
    }
}

/// An `sbatch` that asks for what the settings say, to run a line of shell.
pub fn sbatch(settings: &Slurm, variables: &BTreeSet<String>, script: &str) -> Command {
    let mut command = command("sbatch");
    // All of an environment that holds only what is needed. With any other `--export`, the node
    // logs in as the user and adds what it finds there.
    command.envs(environment::for_job(settings, variables));
    command.args(["--export=ALL", "--nodes=1", "--ntasks=1"]);
    command.args(["--chdir=/", "--output=/dev/null"]);
    let megabytes = |size: bytesize::ByteSize| format!("{}M", size.as_u64().div_ceil(1 << 20));
    let minutes = |time: Duration| time.as_secs().div_ceil(60).max(1).to_string();
    for (option, value) in [
        ("partition", settings.partition.clone()),
        ("account", settings.account.clone()),
        ("cpus-per-task", Some(settings.cpus().to_string())),
        ("mem", settings.memory.map(megabytes)),
        ("time", settings.time_limit.map(minutes)),
    ] {
        command.args(value.map(|value| format!("--{option}={value}")));
    }
    command.args(&settings.options).args(["--wrap", script]);
    command
}

/// `None` if Slurm does not know the job, as happens some minutes after its end.
pub async fn status(name: &str) -> Result<Option<Status>> {
    let mut squeue = command("squeue");
    squeue.args([
        "--noheader",
        "--me",
        "--all",
        "--states=all",
        "--name",
        name,
    ]);
    squeue.arg("--format=%i|%T|%N|%r");
    let status = |[id, state, node, reason]: [String; 4]| Status {
        id,
        state,
        node,
        reason,
    };
    Ok(rows(&run(squeue).await?).next().map(status))
}

pub async fn cancel(name: &str) -> Result<()> {
    let mut scancel = command("scancel");
    scancel.args(["--quiet", "--name", name]);
    run(scancel).await.map(drop)
}

/// An entry for each node in each of its partitions.
pub async fn nodes() -> Result<Vec<Node>> {
    let mut sinfo = command("sinfo");
    sinfo.args(["--noheader", "--all", "--Node", "--format=%N|%P|%T|%C"]);
    let node = |[name, partition, state, cpus]: [String; 4]| Node {
        name,
        partition,
        state,
        // Allocated, idle, other and all.
        idle_cpus: (cpus.split('/').nth(1).and_then(|idle| idle.parse().ok())).unwrap_or(0),
    };
    Ok(rows(&run(sinfo).await?).map(node).collect())
}

fn rows(output: &str) -> impl Iterator<Item = [String; 4]> {
    output.lines().filter_map(|line| {
        let cells = line.splitn(4, '|').map(|cell| cell.trim().to_owned());
        Vec::from_iter(cells).try_into().ok()
    })
}

fn command(program: &str) -> Command {
    let mut command = process::command(program);
    command.env_clear().envs(environment::for_client());
    command
}

pub async fn run(command: Command) -> Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let output = process::run(command, TIME_LIMIT).await.map_err(|error| {
        advise(
            format!("cannot run {program}: {error}"),
            "put Slurm's commands on PATH, or remove the [slurm] table to build here",
        )
    })?;
    match output.ending {
        _ if output.succeeded() => Ok(text::decode(&output.stdout)),
        crate::signature::Ending::TimedOut => bail!("{program} timed out"),
        _ => bail!("{}", text::last_lines(&text::plain(&output.stderr), 3)),
    }
}

/// Whether a failure of one of these commands is the controller's absence rather than its answer.
pub fn is_outage(error: &anyhow::Error) -> bool {
    let complaint = error.to_string().to_lowercase();
    let signs = [
        "unable to contact",
        "timed out",
        "temporarily",
        "zero bytes",
    ];
    signs.iter().any(|sign| complaint.contains(sign))
}

/// The error for an `sbatch` that failed.
pub fn explain_refusal(error: anyhow::Error) -> anyhow::Error {
    match error.is::<Advice>() {
        true => error,
        false if is_outage(&error) => {
            advise(error.to_string(), "check the cluster with `scontrol ping`")
        }
        false => hopeless(&error.to_string()),
    }
}

pub fn hopeless(reason: &str) -> anyhow::Error {
    advise(
        format!("Slurm can never run these jobs: {reason}"),
        "compare partition, account, cpus, memory and time-limit under [slurm] with `sinfo -Nl`",
    )
}
