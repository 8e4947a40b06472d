//! `firstbad demo`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::progress::Progress;
use super::serve::Server;
use super::{Printout, print};
use crate::config::{Config, Options, ServeOptions};
use crate::corpus;
use crate::demo::{self, Demo, Planted};
use crate::report::{Outcome, Report, RevertStatus};
use crate::service::Service;
use crate::text::{counted, quoted};
use crate::triage::{Bisection, Event, Observer, Triage};

/// Make a history of the embedded optimizer with real bugs in it, and triage it
///
/// At a terminal it shows its work on the dashboard, until you press Ctrl-C. Otherwise it ends by
/// itself, and exits with 0 if every planted commit is found and its revert verified.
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

    /// Show no dashboard, and end when the reports are printed
    #[arg(long)]
    no_serve: bool,

    /// The address of the dashboard; port 0 takes any that is free
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: String,
}

impl Args {
    /// Only for a person at a terminal. A script gets a command that ends by itself.
    pub fn serves(&self, json: bool) -> bool {
        !self.no_serve && !json && std::io::stdout().is_terminal()
    }
}

/// Makes the repository, its corpus and its settings.
async fn create(args: &Args, observer: &Observer) -> Result<(Demo, Config)> {
    let folder = match &args.dir {
        Some(folder) => std::path::absolute(folder)?,
        None => tempfile::Builder::new()
            .prefix("firstbad-demo-")
            .tempdir()?
            .keep(),
    };
    let demo = demo::create(&folder, &args.faults).await?;
    let mut config = Options {
        config: Some(demo.settings.clone()),
        ..Options::default()
    }
    .resolve()?;
    config.corpus.extend(args.corpus.iter().cloned());
    let (commits, faults) = (
        counted(demo.commits, "commit"),
        counted(demo.planted.len(), "fault"),
    );
    observer(Event::Note(format!(
        "Made {commits} of the optimizer, with {faults} planted, in {}.",
        folder.display()
    )));
    Ok((demo, config))
}

/// The real service does the triage, and is left running.
pub async fn serve(args: Args) -> Result<Printout> {
    let progress = Progress::start();
    let observer = progress.observer();
    let (demo, config) = create(&args, &observer).await?;
    let options = ServeOptions {
        listen: Some(args.listen),
        since: Some(demo.first.clone()),
        ..ServeOptions::default()
    };
    let settings = options.resolve_over(ServeOptions::default())?;
    // Whatever follows the reports is for the dashboard alone.
    let progress = Arc::new(Mutex::new(Some(progress)));
    let shown = Arc::clone(&progress);
    let until_done: Observer = Arc::new(move |event| {
        if shown.lock().is_ok_and(|progress| progress.is_some()) {
            observer(event);
        }
    });
    let server = Server::start(config, settings, Arc::clone(&until_done)).await?;
    let (service, link) = (Arc::clone(&server.service), server.app.sign_in_link());
    until_done(Event::Note(format!(
        "\nWatch it on the dashboard: {link}\n"
    )));
    let summarize = async {
        let reports = reports_when_ready(&service).await?;
        drop(progress.lock().map(|mut progress| progress.take()));
        for report in &reports {
            print(&format!("{}\n", report.text()))?;
        }
        print(&marks(&demo, &reports).text)?;
        print(&format!(
            "\nThe dashboard stays up until you press Ctrl-C: {link}\n"
        ))?;
        std::future::pending().await
    };
    tokio::select! {
        ended = server.run() => match ended? {},
        ended = summarize => ended,
    }
}

async fn reports_when_ready(service: &Service) -> Result<Vec<Report>> {
    loop {
        tokio::time::sleep(Duration::from_millis(300)).await;
        let mut tx = service.db.read().await?;
        let tip = tx.tip().await?.context("the demo has no commits")?;
        if let Some(trouble) = tip.trouble {
            bail!(trouble);
        }
        let jobs = tx.unfinished_jobs().await?;
        if tip.tested.is_some() && jobs.iter().all(|job| job.kind != "bisect") {
            let mut reports = Vec::new();
            for regression in tx.live_regressions().await? {
                reports.extend(tx.report_on(&regression).await?.map(|stored| stored.report));
            }
            return Ok(reports);
        }
    }
}

pub async fn run(args: Args, json: bool) -> Result<Printout> {
    let progress = Progress::start();
    let observer = printing_reports(progress.observer(), json);
    let say = |note: String| observer(Event::Note(note));
    let (demo, config) = create(&args, &observer).await?;
    let reproducers = corpus::load(&config.corpus, &config.dialect)?;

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
    Ok(marks(&demo, &reports))
}

/// Marks the reports against what was planted.
fn marks(demo: &Demo, reports: &[Report]) -> Printout {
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
    let folder = demo.settings.parent().unwrap_or(&demo.settings);
    let (place, first) = (quoted(&folder.to_string_lossy()), &demo.first[..12]);
    text += &format!(
        "\nTry it yourself; the builds are stored:\n  cd {place} && firstbad bisect --good {first}\n"
    );
    let results: Vec<_> = reports.iter().map(|report| result(report, demo)).collect();
    Printout {
        text,
        json: json!({ "regressions": results }),
        status: u8::from(!is_right),
    }
}

/// Prints each report as soon as it is written.
fn printing_reports(progress: Observer, json: bool) -> Observer {
    Arc::new(move |event| {
        let text = match &event {
            Event::Report(report) if !json && !matches!(report.outcome, Outcome::Passes) => {
                match report.reductions.is_empty() {
                    true => report.text(),
                    false => report.reductions_text(),
                }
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
