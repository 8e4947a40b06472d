//! `firstbad replay`

use std::path::PathBuf;

use anyhow::Result;

use super::progress::Progress;
use super::{Printout, hand_over};
use crate::config::Options;
use crate::corpus;
use crate::error::advise;

/// Build one commit and run reproducers on it, in parallel
///
/// Exits with 0 if none fails, 1 if any does, and 2 for a mistake in the set-up.
#[derive(clap::Args)]
pub struct Args {
    /// Files with RUN lines, scripts, or folders of them [default: the corpus]
    #[arg(value_name = "REPRODUCER")]
    reproducers: Vec<PathBuf>,

    /// The commit to test
    #[arg(
        long,
        visible_alias = "commit",
        value_name = "REV",
        default_value = "HEAD"
    )]
    rev: String,

    #[command(flatten)]
    options: Options,
}

pub async fn run(args: Args) -> Result<Printout> {
    let config = args.options.resolve()?;
    let paths = if args.reproducers.is_empty() {
        &config.corpus
    } else {
        &args.reproducers
    };
    let reproducers = corpus::load(paths, &config.dialect)?;
    if reproducers.is_empty() {
        return Err(advise(
            "there is nothing to replay",
            "name reproducer files, or a folder of them",
        ));
    }
    let progress = Progress::start();
    let observer = progress.observer();
    let replay = hand_over::replay(config, args.rev, reproducers, &observer).await?;
    Ok(Printout {
        text: replay.text(),
        json: replay.json(),
        status: u8::from(!replay.groups().is_empty()),
    })
}
