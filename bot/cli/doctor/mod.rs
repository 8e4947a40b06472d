//! `firstbad doctor`

mod services;

use std::fmt::Write;

use anstyle::AnsiColor;
use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use super::Printout;
use crate::config::{Config, Options, ServeOptions};
use crate::corpus::{self, Reproducer};
use crate::delivery::check_credentials;
use crate::error::{Advice, advise};
use crate::probe;
use crate::remote::Remotes;
use crate::repo::{self, Origin};
use crate::service::presence::Presence;
use crate::text::{self, counted};

/// Check the settings, the tools, the sandbox and the credentials
///
/// It builds nothing and posts nothing. Exits with 1 if a check fails.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    detail: String,
    hint: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Status {
    Ok,
    /// Something is missing that only some features need.
    Warning,
    Failed,
}

#[derive(Default)]
struct Checks(Vec<Check>);

pub async fn run(args: Args) -> Result<Printout> {
    let mut checks = Checks::default();
    checks.need("git", git().await);
    let settings = args.options.resolve().and_then(|config| {
        ServeOptions::default().resolve_over(config.serve.clone())?;
        Ok(config)
    });
    match settings {
        Ok(config) => examine(&config, &mut checks).await,
        Err(error) => checks.need("settings", Err(error)),
    }
    let mut text = String::new();
    for check in &checks.0 {
        let (word, colour) = match check.status {
            Status::Ok => ("ok", AnsiColor::Green),
            Status::Warning => ("warning", AnsiColor::Yellow),
            Status::Failed => ("FAILED", AnsiColor::Red),
        };
        let (style, Check { name, detail, .. }) = (colour.on_default(), check);
        writeln!(text, "{style}{word:8}{style:#}{name:12}{detail}")?;
        text.extend(check.hint.iter().map(|hint| format!("{:20}{hint}\n", "")));
    }
    let is_ok = checks.0.iter().all(|check| check.status != Status::Failed);
    Ok(Printout {
        text,
        json: json!({ "ok": is_ok, "checks": checks.0 }),
        status: u8::from(!is_ok),
    })
}

async fn examine(config: &Config, checks: &mut Checks) {
    let state = config.state.display();
    checks.need("settings", Ok(format!("valid; the state is in {state}")));
    checks.need("repository", repository(config).await);
    checks.want("build", build(config));
    let reproducers = reproducers(config);
    let has_untrusted = reproducers.iter().flatten().any(Reproducer::is_untrusted);
    match reproducers.map(|all| all.len()) {
        Ok(0) => {
            let next_step = "put files with a `RUN:` line in a `corpus` folder";
            checks.want(
                "corpus",
                Err(advise("there are no reproducers to replay", next_step)),
            );
        }
        count => checks.need("corpus", count.map(|count| counted(count, "reproducer"))),
    }
    checks.want("tools", tools());
    if let Some(settings) = &config.slurm {
        let taken = probe::slurm::check(settings).await;
        checks.need(
            "slurm",
            taken.map(|()| "it would run these jobs".to_owned()),
        );
    }

    let delivery = &config.delivery;
    let takes_commands = delivery.github.is_some()
        || !(delivery.slack.allow.is_empty() && delivery.discord.allow.is_empty());
    let sandbox = probe::check_sandbox(&config.dialect.sandbox).await;
    let sandbox = sandbox.map(|()| "bubblewrap works".to_owned());
    match takes_commands || has_untrusted {
        true => checks.need("sandbox", sandbox),
        false => checks.want("sandbox", sandbox),
    }
    match Remotes::open(config).and_then(|r| check_credentials(config, &r).map(|()| r)) {
        Ok(remotes) => services::examine(config, &remotes, checks).await,
        Err(error) => checks.need("credentials", Err(error)),
    }
    checks.want("outbox", outbox(config).await);
}

impl Checks {
    fn need(&mut self, name: &'static str, result: Result<String>) {
        self.add(name, result, Status::Failed);
    }

    fn want(&mut self, name: &'static str, result: Result<String>) {
        self.add(name, result, Status::Warning);
    }

    fn add(&mut self, name: &'static str, result: Result<String>, otherwise: Status) {
        let advice = result
            .as_ref()
            .err()
            .and_then(|e| e.downcast_ref::<Advice>());
        self.0.push(Check {
            name,
            hint: advice.map(|advice| advice.next_step.clone()),
            status: if result.is_ok() {
                Status::Ok
            } else {
                otherwise
            },
            detail: result.unwrap_or_else(|error| format!("{error:#}")),
        });
    }
}

async fn git() -> Result<String> {
    let version = repo::run_git(repo::git("/".as_ref(), &["--version"])).await?;
    Ok(text::plain(&version.stdout).trim().to_owned())
}

async fn repository(config: &Config) -> Result<String> {
    let place = match &config.origin {
        Origin::Local(path) => path.display().to_string(),
        Origin::Url(url) => url.clone(),
    };
    let branch = config.serve.branch.as_deref().unwrap_or("HEAD");
    let list = repo::git("/".as_ref(), &["ls-remote", "--", &place, branch]);
    if repo::run_git(list).await?.stdout.is_empty() {
        let cause = format!("{} has no {branch}", config.origin);
        return Err(advise(cause, "check `branch` under [serve]"));
    }
    Ok(format!("{branch} of {} can be read", config.origin))
}

fn build(config: &Config) -> Result<String> {
    match (&config.build, config.artifacts.len()) {
        (None, _) => Err(advise(
            "no build command is set",
            "set `build`, or run `firstbad init`",
        )),
        (Some(_), 0) => Err(advise(
            "no build is stored, so each search builds afresh",
            "name the compiler's files in `artifacts`",
        )),
        (Some(_), count) => Ok(format!("{} kept from each", counted(count, "artifact"))),
    }
}

fn reproducers(config: &Config) -> Result<Vec<Reproducer>> {
    let suites = config.serve.suites.values().flat_map(|suite| &suite.corpus);
    let mut all = Vec::new();
    for folder in config.corpus.iter().chain(suites) {
        let found = corpus::all_in(folder, &config.dialect);
        all.extend(found.with_context(|| format!("cannot read {}", folder.display()))?);
    }
    Ok(all)
}

fn tools() -> Result<String> {
    const OPTIONAL: [&str; 3] = ["FileCheck", "llvm-reduce", "cvise"];
    let missing: Vec<&str> = (OPTIONAL.into_iter().filter(|t| which::which(t).is_err())).collect();
    match missing.as_slice() {
        [] => Ok(format!("found {}", OPTIONAL.join(", "))),
        _ => Err(advise(
            format!("not on PATH: {}", missing.join(", ")),
            "only reproducers that use FileCheck, and some reductions, need these; the build's own will do",
        )),
    }
}

async fn outbox(config: &Config) -> Result<String> {
    let letters = match Presence::database(&config.state).await? {
        Some(db) => db.read().await?.latest_letters(100).await?,
        None => Vec::new(),
    };
    let errors: Vec<String> = letters.into_iter().filter_map(|l| l.error).collect();
    match errors.last() {
        None => Ok("no post has failed".to_owned()),
        Some(last) => Err(advise(
            format!(
                "{} undelivered; the last: {last}",
                counted(errors.len(), "post")
            ),
            "`firstbad outbox` shows them",
        )),
    }
}
