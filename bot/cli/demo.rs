//! `firstbad demo`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::progress::Progress;
use super::{Printout, print};
use crate::config::Options;
use crate::corpus;
use crate::demo::{self, Demo, Planted};
use crate::report::{Outcome, Report, RevertStatus};
use crate::text::{counted, quoted};
use crate::triage::{Bisection, Event, Observer, Triage};

/// Make a history of the embedded optimizer with real bugs in it, and triage it
///
/// Exits with 0 if every planted commit is found and its revert verified.
#[derive(clap::Args)]
pub struct Args {
    /// Where to make the repository and its state [default: a new temporary folder]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,

    /// More reproducers to replay, such as corpus/full
    #[arg(long, value_name = "DIR")]
    corpus: Vec<PathBuf>,

    /// Plant only this fault [default: all]
    #[arg(long = "fault", value_name = "NAME", value_parser = PossibleValuesParser::new(demo::faults()))]
    faults: Vec<String>,

    /// End when the reports are printed
    #[arg(long)]
    no_serve: bool,
}

pub async fn run(args: Args, json: bool) -> Result<Printout> {
    let folder = match args.dir {
        Some(folder) => std::path::absolute(folder)?,
        None => tempfile::Builder::new()
            .prefix("firstbad-demo-")
            .tempdir()?
            .keep(),
    };
    let progress = Progress::start();
    let observer = printing_reports(progress.observer(), json);
    let say = |note: String| observer(Event::Note(note));

    let demo = demo::create(&folder, &args.faults).await?;
    let config = Options {
        config: Some(demo.settings.clone()),
        ..Options::default()
    }
    .resolve()?;
    let reproducers = corpus::load(
        &[config.corpus.clone(), args.corpus].concat(),
        &config.dialect,
    )?;
    let (commits, faults) = (
        counted(demo.commits, "commit"),
        counted(demo.planted.len(), "fault"),
    );
    say(format!(
        "Made {commits} of the optimizer, with {faults} planted, in {}.",
        folder.display()
    ));

    let mut triage = Triage::open(config, &observer).await?;
    let before = triage
        .replay(&demo.first, reproducers.clone(), &observer)
        .await?;
    let failing: usize = before.groups().iter().map(|(_, names)| names.len()).sum();
    say(format!(
        "At the first commit, {failing} of {} fail.\n",
        counted(reproducers.len(), "reproducer")
    ));
    let request = Bisection {
        good: Some(demo.first.clone()),
        reproducers,
        ..Bisection::default()
    };
    let mut reports = triage.bisect(request, &observer).await?;
    reports.retain(|report| !matches!(report.outcome, Outcome::Passes));

    let marked: Vec<_> = (demo.planted.iter())
        .map(|planted| {
            (
                planted,
                reports.iter().find(|report| blames(report, planted)),
            )
        })
        .collect();
    let is_verified = |report: &Report| {
        report
            .culprit()
            .is_some_and(|c| c.revert.status == RevertStatus::Verified)
    };
    let is_right = marked.len() == reports.len()
        && marked
            .iter()
            .all(|(_, report)| report.is_some_and(is_verified));
    let mut text = String::new();
    for (planted, report) in marked {
        let result = match report {
            Some(report) if is_verified(report) => "found, and its revert verified",
            Some(_) => "found, but its revert is NOT verified",
            None => "NOT FOUND",
        };
        text += &format!("{} {}: {result}\n", planted.commit.short(), planted.fault);
    }
    let (place, first) = (quoted(&folder.to_string_lossy()), &demo.first[..12]);
    text += &format!(
        "\nTry it yourself; the builds are stored:\n  cd {place} && firstbad bisect --good {first}\n"
    );
    let results: Vec<_> = reports.iter().map(|report| result(report, &demo)).collect();
    Ok(Printout {
        text,
        json: json!({ "regressions": results }),
        status: u8::from(!is_right),
    })
}

/// Prints each report as soon as it is written.
fn printing_reports(progress: Observer, json: bool) -> Observer {
    Arc::new(move |event| {
        let text = match &event {
            Event::Report(report) if !json && !matches!(report.outcome, Outcome::Passes) => {
                report.text()
            }
            _ => return progress(event),
        };
        progress(event);
        // An error here will show again when the summary is printed.
        let _ = print(&format!("{text}\n"));
    })
}

fn blames(report: &Report, planted: &Planted) -> bool {
    report
        .culprit()
        .is_some_and(|culprit| culprit.commit.id == planted.commit)
}

/// `planted` goes by which fault the reproducer is for, and never by what the search said.
fn result(report: &Report, demo: &Demo) -> serde_json::Value {
    let planted = demo.planted.iter().find(|planted| {
        (report.failures.iter()).any(|failure| failure.reproducer.ends_with(planted.reproducer))
    });
    let mut result = report.json(&report.failures[0]);
    result["planted"] = json!(planted.map(|planted| &planted.commit));
    result["fault"] = json!(planted.map(|planted| planted.fault));
    result
}
