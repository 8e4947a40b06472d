//! `firstbad suspects`

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde_json::json;

use super::Printout;
use crate::config::Options;
use crate::error::advise;
use crate::files::read_input;
use crate::process;
use crate::rank::{self, Clues, Suspect};
use crate::repo::{Id, Origin, Repo};
use crate::signature::{Ending, Signature};
use crate::text::{self, counted};
use crate::trace::Recording;

/// Rank the commits of a range by how likely each is to have caused the failure in a log
///
/// Nothing is built, so the result is a guess: `firstbad bisect` proves it.
#[derive(clap::Args)]
pub struct Args {
    /// The compiler's repository [default: that of the settings file, or the current one]
    #[arg(long, value_name = "DIR|URL")]
    repo: Option<String>,

    /// A commit without the failure
    #[arg(long, value_name = "REV")]
    good: String,

    /// A commit with the failure
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    bad: String,

    /// A compiler's output or a whole CI log; `-` for standard input
    #[arg(long, value_name = "FILE", required_unless_present = "command")]
    log: Option<PathBuf>,

    /// A commit to leave out
    #[arg(long, value_name = "REV")]
    exclude: Vec<String>,

    /// The folder that holds your build of the bad commit, for COMMAND
    #[arg(long, value_name = "DIR", default_value = ".", requires = "command")]
    built: PathBuf,

    /// The time limit of COMMAND
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,

    /// A command that shows the failure. It is run once, here, to see which functions it executes
    #[arg(last = true)]
    command: Vec<String>,
}

/// In text, the commits after these get no reasons.
const MOST_EXPLAINED: usize = 10;

pub async fn run(args: Args) -> Result<Printout> {
    let options = Options {
        repo: args.repo.clone(),
        ..Options::default()
    };
    let config = options.resolve()?;
    // Only a clone is worth keeping, and apart from the one that a search may be using.
    let scratch = tempfile::tempdir()?;
    let folder = match config.origin {
        Origin::Local(_) => scratch.path().to_owned(),
        Origin::Url(_) => config.state.join("suspects"),
    };
    let repo = Repo::open(config.origin, &folder).await?;
    let commits = args.commits(&repo).await?;
    let clues = args.clues().await?;
    let mut suspects = rank::rank(&repo, &commits, &clues).await?;
    suspects.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    Ok(Printout {
        text: as_text(&suspects, &clues)?,
        json: json!({ "suspects": suspects }),
        status: 0,
    })
}

impl Args {
    async fn clues(&self) -> Result<Clues> {
        let log = self.log.as_deref().map(read_input).transpose()?;
        let logged = log.map(|log| Clues::from_log(&log));
        if self.command.is_empty() {
            return Ok(logged.unwrap_or_default());
        }
        let recording = Recording::start(&self.built)?;
        let mut traced = process::command(std::env::current_exe()?);
        traced.args(recording.arguments()).args(&self.command);
        let output = process::run(traced, self.timeout).await?;
        if let Ending::Exit(126 | 127) = output.ending {
            let complaint = text::plain(&output.stderr);
            return Err(advise(
                format!(
                    "the command cannot be run: {}",
                    text::last_lines(&complaint, 3)
                ),
                "check its spelling; it runs in the current folder",
            ));
        }
        let mut clues = logged.unwrap_or_else(|| {
            let signature = (!output.succeeded())
                .then(|| Signature::of_streams(output.ending, &output.stderr, &output.stdout));
            Clues::of_failure(signature, &output.log())
        });
        clues.reproducer = vec![self.command.join(" ")];
        clues.executed = recording.finish()?.map(Arc::new);
        if clues.executed.is_none() {
            let built = self.built.display();
            eprintln!(
                "No function of a program under `{built}` was seen to run: check --built, and that the programs are not stripped."
            );
        }
        Ok(clues)
    }

    /// Newest first.
    async fn commits(&self, repo: &Repo) -> Result<Vec<Id>> {
        let (good, bad) = (
            repo.resolve(&self.good).await?,
            repo.resolve(&self.bad).await?,
        );
        let (good_name, bad_name) = (good.short(), bad.short());
        let cause = match repo.merge_base(&good, &bad).await? {
            None => Some(format!("{good_name} and {bad_name} share no history")),
            _ if good == bad => Some(format!("--good and --bad are both {bad_name}")),
            Some(base) if base == bad => Some(format!(
                "the ends are swapped: --good {good_name} is newer than --bad {bad_name}"
            )),
            Some(_) => None,
        };
        if let Some(cause) = cause {
            return Err(advise(
                cause,
                "give a --good commit that --bad descends from",
            ));
        }
        let mut excluded = Vec::new();
        for revision in &self.exclude {
            excluded.push(repo.resolve(revision).await?);
        }
        let window = repo.window(&good, &bad).await?.commits.into_iter().rev();
        let inside = window.filter(|commit| !commit.parents.is_empty());
        Ok(inside
            .map(|commit| commit.id)
            .filter(|id| !excluded.contains(id))
            .collect())
    }
}

fn as_text(suspects: &[Suspect], clues: &Clues) -> Result<String> {
    let (yellow, dim) = (AnsiColor::Yellow.on_default(), Style::new().dimmed());
    let mut text = match &clues.signature {
        Some(signature) => format!("{}\n", signature.title),
        None => "The log shows no known kind of failure.\n".to_owned(),
    };
    writeln!(
        text,
        "{}, likeliest first:\n",
        counted(suspects.len(), "commit")
    )?;
    for (place, suspect) in suspects.iter().enumerate() {
        let (percent, commit) = (100.0 * suspect.probability, suspect.commit.short());
        let percent = if percent < 0.05 {
            "<0.1".to_owned()
        } else {
            format!("{percent:.1}")
        };
        writeln!(
            text,
            "{percent:>5}%  {yellow}{commit}{yellow:#}  {:.100}",
            suspect.subject
        )?;
        for reason in suspect.why.iter().filter(|_| place < MOST_EXPLAINED) {
            writeln!(text, "        {dim}{reason}{dim:#}")?;
        }
    }
    Ok(text)
}
