//! The routine test of a commit: build it, replay a suite, and record what changed.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};

use super::corpus::{self, BUILD, MAIN};
use super::{Service, regressions};
use crate::db::{Mark, Observed, Position, Priority, Replayed, Standing, State, Tx, Watched};
use crate::files;
use crate::probe::Build;
use crate::repo::Id;
use crate::signature::{Ending, Signature};
use crate::triage::{Observer, Triage};
use crate::verdict::Verdict;

/// A change of verdict is believed when this many runs agree on it.
const RUNS_TO_CONFIRM: usize = 3;

/// A flaky reproducer is believed to have settled when this many runs agree.
const RUNS_TO_SETTLE: usize = 30;

/// A suite's marks on one commit.
struct Results {
    observed: Vec<Observed>,
    fingerprint: Option<String>,
    was_spared: bool,
}

/// The very first test is of the oldest commit instead, so that there is a past to compare with.
pub async fn test_tip(service: &Service, triage: &mut Triage, observer: &Observer) -> Result<()> {
    let mut tx = service.db.read().await?;
    let (tip, oldest) = (tx.tip().await?, tx.commit_at(1).await?);
    let is_first = tx.newest_tested().await?.is_none();
    drop(tx);
    let mut commits = Vec::from_iter(oldest.filter(|_| is_first).into_iter().chain(tip));
    commits.dedup_by_key(|commit| commit.position);
    for commit in commits {
        test(service, triage, &commit.id, MAIN, observer).await?;
    }
    Ok(())
}

pub async fn run_suite(
    service: &Service,
    triage: &mut Triage,
    suite: &str,
    observer: &Observer,
) -> Result<()> {
    let needs_tip = service.db.read().await?.newest_tested().await?.is_none();
    if needs_tip {
        test_tip(service, triage, observer).await?;
    }
    let mut tx = service.db.read().await?;
    let (tip, head) = (tx.tip().await?, tx.head_of(MAIN).await?);
    drop(tx);
    let commit = match tip.filter(|tip| tip.tested.is_none()) {
        Some(tip) => {
            test(service, triage, &tip.id, MAIN, observer).await?;
            service.db.read().await?.head_of(MAIN).await?
        }
        None => head,
    };
    let commit = commit.context("no commit has built yet")?;
    test(service, triage, &commit.id, suite, observer).await
}

pub async fn test(
    service: &Service,
    triage: &mut Triage,
    commit: &Id,
    suite: &str,
    observer: &Observer,
) -> Result<()> {
    let Some(commit) = service.db.read().await?.watched(commit).await? else {
        return Ok(());
    };
    let build = triage.build(&commit.id, observer).await?;
    let results = match &build.failure {
        Some(failure) if build.was_never_begun() => bail!("{}", failure.reason),
        Some(_) => None,
        None => Some(replay(service, triage, &commit, &build, suite, observer).await?),
    };

    let mut tx = service.db.write().await?;
    // A force-push may have taken it away meanwhile.
    let Some(commit) = tx.watched(&commit.id).await? else {
        return Ok(());
    };
    record(&mut tx, &commit, BUILD, of_build(&build)).await?;
    if let Some(results) = results {
        record(&mut tx, &commit, suite, results).await?;
    }
    tx.mark_tested(commit.position).await?;
    let jobs = tx.unfinished_jobs().await?;
    if !jobs
        .iter()
        .any(|job| job.kind == "bisect" && job.started.is_some())
    {
        tx.forget_routine_runs(&build.source).await?;
    }
    tx.commit().await
}

async fn record(tx: &mut Tx, commit: &Watched, suite: &str, results: Results) -> Result<()> {
    let position = commit.position;
    tx.record(suite, position, &results.observed).await?;
    let earlier = tx.replay_up_to(suite, position).await?;
    let is_repeat = earlier.as_ref().filter(|earlier| {
        earlier.position == position && earlier.fingerprint == results.fingerprint
    });
    let failing = (results.observed.iter()).filter(|one| one.mark.state == State::Fails);
    tx.add_replay(&Replayed {
        suite: suite.to_owned(),
        position,
        was_spared: results.was_spared && is_repeat.is_none_or(|earlier| earlier.was_spared),
        fingerprint: results.fingerprint,
        failing: failing.count() as u32,
    })
    .await?;
    if tx.replay_after(suite, position).await?.is_none() {
        for order in regressions::update(tx, suite, commit).await? {
            order.queue(tx, Priority::Regression).await?;
        }
    }
    Ok(())
}

async fn replay(
    service: &Service,
    triage: &mut Triage,
    commit: &Watched,
    build: &Build,
    suite: &str,
    observer: &Observer,
) -> Result<Results> {
    let stamp = corpus::stamp(service, suite).await?;
    let fingerprint = (build.artifacts.as_ref()).map(|digest| files::key_of(&(digest, stamp)));
    let mut tx = service.db.read().await?;
    let twin = twin(&mut tx, suite, commit.position, fingerprint.as_deref()).await?;
    let expected = tx.standings(suite, twin.unwrap_or(commit.position)).await?;
    let later = match tx.replay_after(suite, commit.position).await? {
        Some(next) if twin.is_none() => tx.standings(suite, next.position).await?,
        _ => HashMap::new(),
    };
    drop(tx);
    let observed = match twin {
        Some(_) => expected
            .into_values()
            .map(Standing::into_observed)
            .collect(),
        None => {
            run(
                service,
                triage,
                &commit.id,
                suite,
                [&expected, &later],
                observer,
            )
            .await?
        }
    };
    Ok(Results {
        observed,
        fingerprint,
        was_spared: twin.is_some(),
    })
}

/// The tested commit next to `position` that has the same artifacts and reproducers, if one does.
async fn twin(
    tx: &mut Tx,
    suite: &str,
    position: Position,
    fingerprint: Option<&str>,
) -> Result<Option<Position>> {
    let before = tx.replay_up_to(suite, position).await?;
    let after = tx.replay_after(suite, position).await?;
    let mut neighbours = before.into_iter().chain(after);
    let twin =
        neighbours.find(|r| fingerprint.is_some() && r.fingerprint.as_deref() == fingerprint);
    Ok(twin.map(|twin| twin.position))
}

/// `earlier` and `later` are the marks of its tested neighbours, which need no confirming.
async fn run(
    service: &Service,
    triage: &mut Triage,
    commit: &Id,
    suite: &str,
    [earlier, later]: [&HashMap<String, Standing>; 2],
    observer: &Observer,
) -> Result<Vec<Observed>> {
    let (mut observed, mut reproducers, mut paths) = (Vec::new(), Vec::new(), HashMap::new());
    for entry in corpus::load(service, suite).await? {
        let path = entry.path.display().to_string();
        match entry.reproducer {
            Ok(reproducer) => {
                reproducers.push(reproducer);
                paths.insert(entry.name, path);
            }
            Err(why) => observed.push(Observed {
                name: entry.name,
                path: Some(path),
                version: String::new(),
                mark: mark_of(&[Verdict::CannotRun(why)]),
            }),
        }
    }
    let runs_wanted = |name: &str, verdict: &Verdict| {
        let [before, after] = [earlier, later].map(|marks| Some(&marks.get(name)?.mark));
        let now = mark_of(std::slice::from_ref(verdict));
        match (before.map(|mark| mark.state), now.state) {
            (_, State::Untestable) | (None, State::Passes) => 1,
            (Some(State::Flaky), _) => RUNS_TO_SETTLE,
            _ if before.iter().chain(&after).any(|mark| mark.is_like(&now)) => 1,
            _ => RUNS_TO_CONFIRM,
        }
    };
    let swept = triage
        .sweep(commit, reproducers, runs_wanted, observer)
        .await?;
    observed.extend(swept.into_iter().map(|swept| Observed {
        path: paths.remove(&swept.name),
        mark: mark_of(&swept.verdicts),
        name: swept.name,
        version: swept.version,
    }));
    Ok(observed)
}

fn mark_of(verdicts: &[Verdict]) -> Mark {
    let passes = verdicts.contains(&Verdict::Passes);
    let signature = verdicts.iter().find_map(Verdict::signature);
    let (state, title) = match (signature, verdicts.last()) {
        (Some(found), _) if passes => (State::Flaky, found.title.as_str()),
        (Some(found), _) => (State::Fails, found.title.as_str()),
        (None, Some(Verdict::Untestable(why) | Verdict::CannotRun(why))) if !passes => {
            (State::Untestable, why.as_str())
        }
        _ => (State::Passes, ""),
    };
    Mark {
        state,
        title: title.to_owned(),
        signature: signature.cloned(),
    }
}

/// The build as a reproducer. All its failures are one regression, which only a build ends.
fn of_build(build: &Build) -> Results {
    let verdict = build.failure.as_ref().map_or(Verdict::Passes, |failure| {
        let found = Signature::from_log(failure.log.as_bytes());
        let what = found.map_or(failure.reason.clone(), |found| found.title);
        Verdict::Fails(Box::new(Signature {
            title: format!("The build fails: {what}"),
            excerpt: failure.log.clone(),
            ..Signature::of_run(Ending::Exit(1), b"")
        }))
    });
    Results {
        observed: vec![Observed {
            name: BUILD.to_owned(),
            path: None,
            version: String::new(),
            mark: mark_of(&[verdict]),
        }],
        fingerprint: None,
        was_spared: false,
    }
}
