//! Reduces the reproducers of a report that has already gone out, and sends it again.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::Event;
use super::bench::{Bench, name_of};
use super::bisect::Inquiry;
use crate::corpus::Form;
use crate::files;
use crate::probe::{Source, Test};
use crate::reduce::{self, Builds, Case, Compiler, Lab, Parent, Progress, Side, Sought};
use crate::report::{Failure, Reduced, Report, Role};
use crate::search::{Goal, On};

/// The most reproducers of one culprit that are reduced.
const MOST_REDUCED: usize = 5;

/// What is kept of a reduction, beside its file.
#[derive(Serialize, Deserialize)]
struct Stored {
    /// Missing if there was nothing to tell.
    reduced: Option<Reduced>,
    /// The setting under which the time ran out, if it did.
    ran_out_of: Option<Duration>,
}

impl Inquiry<'_> {
    /// A reduction that goes wrong costs the report nothing but a note on the way.
    pub async fn reduce(&mut self, report: &mut Report) -> Result<()> {
        let config = &self.bench.triage.config;
        let (mut budget, stores_builds) = (config.reduce_for, !config.artifacts.is_empty());
        let commit = report.culprit().map(|culprit| culprit.commit.clone());
        let Some(commit) = commit.filter(|_| self.goal == Goal::Break && !budget.is_zero()) else {
            return Ok(());
        };
        let Some(parent) = commit.parents.first() else {
            return Ok(());
        };
        let triage = &self.bench.triage;
        let sources = [
            triage.source(&commit.id).await?,
            triage.source(parent).await?,
        ];
        let mut reductions = Vec::new();
        for failure in self.worth_reducing(report) {
            let started = Instant::now();
            match self.reduce_failure(failure, &sources, budget).await {
                Ok(reduced) => reductions.extend(reduced),
                Err(error) => (self.bench).note(format!("{}: {error:#}", failure.reproducer)),
            }
            budget = budget.saturating_sub(started.elapsed());
            // Without stored builds, each reduction costs two builds.
            if budget.is_zero() || (!stores_builds && !reductions.is_empty()) {
                break;
            }
        }
        if reductions.is_empty() {
            return Ok(());
        }
        report.reductions = reductions;
        report.builds = self.bench.builds_made;
        let folder = self
            .bench
            .triage
            .report_folder(&commit.id, &self.tip.commit);
        if folder.exists() {
            fs::write(folder.join("report.md"), report.markdown())?;
        }
        (self.bench.observer)(Event::Report(Box::new(report.clone())));
        Ok(())
    }

    /// The first, which the report is written around, and then the largest.
    fn worth_reducing<'r>(&self, report: &'r Report) -> Vec<&'r Failure> {
        let is_steady = |failure: &&Failure| {
            let mut evidence = failure.evidence.iter();
            failure.signature.as_ref().is_some_and(reduce::is_reducible)
                && evidence.all(|(role, step)| *role != Role::Culprit || step.passes == 0)
        };
        let size = |failure: &Failure| match &self.tests[failure.position].reproducer.form {
            Form::Lit { path } => path.metadata().map_or(0, |found| found.len()),
            Form::Command { .. } => 0,
        };
        let mut failures: Vec<&Failure> = report.failures.iter().filter(is_steady).collect();
        if let Some(others) = failures.get_mut(1..) {
            others.sort_by_cached_key(|failure| Reverse(size(failure)));
        }
        failures.truncate(MOST_REDUCED);
        failures
    }

    async fn reduce_failure(
        &mut self,
        failure: &Failure,
        sources: &[Source; 2],
        budget: Duration,
    ) -> Result<Option<Reduced>> {
        let test = self.tests[failure.position].clone();
        let folder = self.reduction_folder(&test, sources);
        let setting = self.bench.triage.config.reduce_for;
        let stored = match read_stored(&folder, setting) {
            Some(stored) => stored,
            None => {
                let case = Case::of_test(&test)?.filter(|case| self.can_afford(case, sources));
                let Some((case, signature)) = case.zip(failure.signature.clone()) else {
                    return Ok(None);
                };
                self.bench.note(format!("Reducing {}", failure.reproducer));
                let sought = Sought::Failure(Box::new(signature));
                let reduction = self.run_reducer(case, sought, sources, budget).await?;
                fs::create_dir_all(&folder)?;
                let stored = Stored {
                    ran_out_of: (!reduction.is_finished).then_some(setting),
                    reduced: Reduced::save(&reduction, &folder)?,
                };
                files::replace(&folder.join(STORED), &serde_json::to_vec(&stored)?)?;
                stored
            }
        };
        Ok(stored.reduced.map(|reduced| Reduced {
            reproducer: failure.reproducer.clone(),
            ..reduced
        }))
    }

    /// Striking out the culprit's builds leads to another folder.
    fn reduction_folder(&self, test: &Test, [culprit, parent]: &[Source; 2]) -> PathBuf {
        let Bench { triage, ledger, .. } = &self.bench;
        let first_build = ledger.builds_of(&culprit.key()).next().map(|b| b.id);
        let key = files::key_of(&(first_build, parent.key(), &test.key));
        triage.config.state.join("reductions").join(key)
    }

    /// With both builds at hand it costs little to ask for the guilty pass, or for `llvm-reduce`.
    fn can_afford(&self, case: &Case, sources: &[Source; 2]) -> bool {
        let Bench { triage, ledger, .. } = &self.bench;
        let is_at_hand = |source: &Source| {
            (ledger.builds_of(&source.key())).any(|build| triage.prober.has(build))
        };
        (Compiler::of(case).is_some() && sources.iter().all(is_at_hand))
            || reduce::is_worth_a_build(case)
    }

    async fn run_reducer(
        &mut self,
        case: Case,
        sought: Sought,
        sources: &[Source; 2],
        budget: Duration,
    ) -> Result<reduce::Reduction> {
        let workers = self.bench.triage.config.jobs;
        let limit = self.bench.ledger.limit(&case.test);
        let mut builds = CulpritAndParent {
            bench: &mut self.bench,
            sources,
        };
        let mut lab = Lab::open(&mut builds, workers, limit)?;
        let reduction = reduce::reduce(&mut lab, case, sought, Some(budget), &ignore).await?;
        if let Some(obstacle) = &reduction.obstacle {
            self.bench.note(format!("{obstacle:#}"));
        }
        Ok(reduction)
    }
}

fn ignore(_: Progress) {}

const STORED: &str = "reduction.json";

/// One that ran out of time is done again once more time is allowed.
fn read_stored(folder: &Path, setting: Duration) -> Option<Stored> {
    let stored: Stored = serde_json::from_slice(&fs::read(folder.join(STORED)).ok()?).ok()?;
    let is_current = stored.ran_out_of.is_none_or(|then| then >= setting);
    let is_whole = (stored.reduced.iter()).all(|reduced| reduced.path.is_file());
    (is_current && is_whole).then_some(stored)
}

struct CulpritAndParent<'a, 'b> {
    bench: &'a mut Bench<'b>,
    sources: &'a [Source; 2],
}

impl Builds for CulpritAndParent<'_, '_> {
    fn enter(&mut self, side: Side) -> BoxFuture<'_, Result<PathBuf>> {
        let source = &self.sources[usize::from(side == Side::Parent)];
        Box::pin(async move {
            let build = self.bench.obtain(source, On::Any).await?;
            if let Some(failure) = &build.failure {
                bail!("{} no longer builds: {}", name_of(source), failure.reason);
            }
            self.bench.triage.prober.enter(&build).await
        })
    }

    fn parent(&self) -> Parent {
        match self.bench.triage.config.artifacts.is_empty() {
            true => Parent::ToBuild,
            false => Parent::Stored,
        }
    }
}
