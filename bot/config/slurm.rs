//! The `[slurm]` table. With one, even an empty one, probes run on the cluster.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;

/// What is not given is left to the cluster's own defaults.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Slurm {
    /// A folder that has the same path here and on the nodes. The state folder, if not given.
    pub shared: Option<PathBuf>,
    pub partition: Option<String>,
    pub account: Option<String>,
    /// For each job.
    pub cpus: Option<NonZeroUsize>,
    pub memory: Option<ByteSize>,
    #[serde(with = "humantime_serde")]
    pub time_limit: Option<Duration>,
    /// The most jobs at once.
    pub slots: Option<NonZeroUsize>,
    /// The fewest tests that are worth a job of their own.
    pub shard: Option<NonZeroUsize>,
    /// Further environment variables for jobs.
    pub export: Vec<String>,
    /// Further arguments for `sbatch`.
    pub options: Vec<String>,
}

impl Slurm {
    pub fn cpus(&self) -> usize {
        self.cpus.map_or(1, usize::from)
    }

    pub fn shard(&self) -> usize {
        self.shard.map_or(100, usize::from)
    }
}
