//! `firstbad status`

use std::fmt::Write;

use anstyle::AnsiColor;
use anyhow::Result;

use super::Printout;
use super::place::Place;
use crate::db::{Regression, Stage};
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
