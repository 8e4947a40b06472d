//! `firstbad job`

use std::path::PathBuf;

use anyhow::Result;

use super::Printout;
use crate::probe::slurm::node;

/// Carry out a probe on a cluster's node; firstbad has Slurm run this
#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
}

/// It sees to signals itself, so that a cancelled build has time to end.
pub fn run(args: &Args) -> Result<Printout> {
    crate::process::disable_core_dumps()?;
    tokio::runtime::Runtime::new()?.block_on(node::work_on(&args.folder))?;
    Ok(Printout::default())
}
