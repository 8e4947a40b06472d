//! `firstbad bisect`

use std::path::PathBuf;

use anyhow::Result;

use super::progress::Progress;
use super::{Printout, hand_over};
use crate::config::{Config, Options};
use crate::corpus::{self, Reproducer};
use crate::error::advise;
use crate::report::Report;
use crate::search::Goal;
use crate::text;
use crate::triage::Bisection;

/// Find the commit that broke a reproducer, and verify its revert
///
/// Exits with 0 if a culprit is found, 1 if none is, and 2 for a mistake in the set-up.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstbad bisect --build 'ninja -C build opt' --artifact build/bin crash.ll
  firstbad bisect --good v1.2 --build make -- ./cc -c bug.c")]
pub struct Args {
    /// Files with RUN lines, scripts, or folders of them
    #[arg(value_name = "REPRODUCER")]
    reproducers: Vec<PathBuf>,

    /// A command as for `git bisect run`: 0 passes, 125 cannot test, anything else fails
    #[arg(last = true, conflicts_with = "reproducers")]
    command: Vec<String>,

    /// A commit that passes [default: search backwards for one]
    #[arg(long, value_name = "REV")]
    good: Option<String>,

    /// A commit that fails [default: HEAD]
    #[arg(long, value_name = "REV")]
    bad: Option<String>,

    /// Find the commit that cured the failure; the ends may be given either way round
    #[arg(long)]
    find_fix: bool,

    /// A file with the output that the command must print
    #[arg(long, value_name = "FILE", requires = "command")]
    expect: Option<PathBuf>,

    /// Stop after testing this many commits or trials between the ends; run again to go on
    #[arg(long, value_name = "N")]
    max_probes: Option<usize>,

    /// Strike out the builds and verdicts of a commit, or of `all`, and redo them
    #[arg(long, value_name = "REV")]
    redo: Vec<String>,

    /// Print the report as Markdown
    #[arg(long, conflicts_with = "json", help_heading = "Output")]
    markdown: bool,

    #[command(flatten)]
    options: Options,
}

pub async fn run(args: Args) -> Result<Printout> {
    let config = args.options.clone().resolve()?;
    let (reproducers, bystanders) = reproducers(&args, &config)?;
    let is_single = reproducers.len() == 1;
    let request = Bisection {
        goal: if args.find_fix {
            Goal::Fix
        } else {
            Goal::Break
        },
        good: args.good,
        bad: args.bad,
        reproducers,
        bystanders,
        most_probes: args.max_probes,
        redo: args.redo,
    };
    let progress = Progress::start();
    let observer = progress.observer();
    let reports = hand_over::bisect(config, request, &observer).await?;

    let mut results: Vec<_> = (reports.iter())
        .flat_map(|report| {
            report
                .failures
                .iter()
                .map(|failure| (failure.position, report.json(failure)))
        })
        .collect();
    results.sort_by_key(|&(position, _)| position);
    let mut results: Vec<_> = results.into_iter().map(|(_, result)| result).collect();
    let render = if args.markdown {
        Report::markdown
    } else {
        Report::text
    };
    Ok(Printout {
        text: reports.iter().map(render).collect::<Vec<_>>().join("\n"),
        json: if is_single {
            results.remove(0)
        } else {
            results.into()
        },
        status: u8::from(reports.iter().all(|report| report.culprit().is_none())),
    })
}

/// The reproducers asked about, and the rest of the configured corpus.
fn reproducers(args: &Args, config: &Config) -> Result<(Vec<Reproducer>, Vec<Reproducer>)> {
    // The folder that `init` makes starts empty.
    let is_empty = |path: &PathBuf| {
        path.is_dir() && corpus::files_in(path).is_ok_and(|files| files.is_empty())
    };
    let mut folders = config.corpus.clone();
    folders.retain(|path| !is_empty(path));
    let mut corpus = corpus::load(&folders, &config.dialect)?;
    let mut asked = corpus::load(&args.reproducers, &config.dialect)?;
    if !args.command.is_empty() {
        asked.push(Reproducer {
            expected_output: args.expect.as_deref().map(text::read).transpose()?,
            ..Reproducer::of_command(&args.command, &std::env::current_dir()?)
        });
    }
    if asked.is_empty() {
        asked = std::mem::take(&mut corpus);
    }
    if asked.is_empty() {
        return Err(advise(
            "there is nothing to bisect",
            "name a reproducer file, or give a command after `--`",
        ));
    }
    Ok((asked, corpus))
}
