//! `firstbad status`

use std::fmt::Write;
use std::path::PathBuf;

use anstyle::AnsiColor;
use anyhow::Result;

use super::Printout;
use crate::config::Options;
use crate::db::{Regression, Stage, Tx};
use crate::error::advise;
use crate::service::presence::Presence;
use crate::service::status::{Counts, Status};
use crate::text::{ago, counted};

/// Show the service's open regressions, and when it last tested the tip
#[derive(clap::Args)]
pub struct Args {
    /// Exit with 1 if a regression is open or the service has stalled
    #[arg(long)]
    check: bool,

    #[command(flatten)]
    place: Place,
}

/// Which service is meant.
#[derive(clap::Args)]
pub struct Place {
    /// The service's state folder [default: that of the settings file, or of the repository]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,

    /// The settings file [default: ./firstbad.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// The compiler's repository [default: the current one]
    #[arg(long, value_name = "DIR|URL")]
    repo: Option<String>,
}

impl Place {
    pub async fn read(self) -> Result<(Tx, Status)> {
        let Self {
            state,
            config,
            repo,
        } = self;
        let state = match state {
            Some(state) => state,
            None => {
                Options {
                    config,
                    repo,
                    ..Options::default()
                }
                .resolve()?
                .state
            }
        };
        let never_served = || {
            let cause = format!("no service has run on {}", state.display());
            advise(
                cause,
                "start one with `firstbad serve`, or name its folder with --state",
            )
        };
        let mut tx = Presence::database(&state)
            .await?
            .ok_or_else(never_served)?
            .read()
            .await?;
        let status = Status::read(&mut tx, Presence::is_claimed(&state)).await?;
        Ok((tx, status.ok_or_else(never_served)?))
    }
}

pub async fn run(args: Args) -> Result<Printout> {
    let (mut tx, status) = args.place.read().await?;
    let is_well = status.alarms.is_empty() && status.alarming().next().is_none();
    Ok(Printout {
        text: text(&status)?,
        json: status.json(&mut tx).await?,
        status: u8::from(args.check && !is_well),
    })
}

fn text(status: &Status) -> Result<String> {
    let red = AnsiColor::Red.on_default().bold();
    let heartbeat = &status.heartbeat;
    let mut text = format!("{} of {}\n", heartbeat.branch, heartbeat.repository);
    for alarm in &status.alarms {
        writeln!(text, "{red}STALLED:{red:#} {alarm}")?;
    }
    match (&status.last_tested, &status.tip) {
        (Some(last), Some(tip)) => {
            let which = match tip.position - last.position {
                0 => "the tip".to_owned(),
                behind => format!("{} behind the tip", counted(behind as usize, "commit")),
            };
            let when = ago(last.tested.unwrap_or_default());
            writeln!(text, "Last tested {when}: {}, {which}", last.id.short())?;
        }
        _ => writeln!(text, "No commit has been tested yet.")?,
    }
    let Counts {
        passes,
        fails,
        flaky,
        untestable,
    } = status.counts;
    writeln!(
        text,
        "{passes} pass, {fails} fail, {flaky} flaky, {untestable} cannot be tested"
    )?;
    if let Some(job) = status.running_job() {
        let activity = job.activity.as_deref().unwrap_or("starting");
        writeln!(
            text,
            "Now: {} ({activity}), with {} more queued",
            job.title,
            status.jobs.len() - 1
        )?;
    }
    if status.is_running {
        writeln!(text, "Dashboard: {}", heartbeat.url)?;
    }
    writeln!(
        text,
        "\n{}",
        counted(status.alarming().count(), "open regression")
    )?;
    for regression in &status.regressions {
        let Regression {
            id, title, opened, ..
        } = regression;
        let state = match regression.state {
            _ if regression.is_snoozed() => "snoozed",
            Stage::Flaky => "flaky",
            Stage::Accepted => "accepted",
            _ => "open",
        };
        writeln!(text, "  #{id} [{state}, {}] {title}", ago(*opened))?;
        let headline = regression
            .finding
            .as_ref()
            .map(|found| found.headline.as_str());
        writeln!(text, "     {}", headline.unwrap_or("Not bisected yet"))?;
    }
    Ok(text)
}
