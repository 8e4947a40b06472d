//! One visit's use of the prober: nothing is built or run that the ledger already answers for.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::ledger::Ledger;
pub use super::round::Wanted;
use super::round::is_passing;
use super::{Event, Observer, Triage};
use crate::corpus::Reproducer;
use crate::error::advise;
use crate::probe::{
    Build, BuildFailure, Edit, Job, Lost, News, Order, Run, Source, Survey, Target, Test, Unbound,
};
use crate::repo::Origin;
use crate::search::{On, Runs};
use crate::text;

pub struct Bench<'a> {
    pub triage: &'a mut Triage,
    pub ledger: Ledger,
    pub observer: &'a Observer,
    /// How many builds this visit has made.
    pub builds_made: usize,
    /// Set once an incremental build has proved untrustworthy.
    pub builds_are_clean: bool,
    /// The keys of tests for which builds of earlier visits prove nothing.
    pub doubted: BTreeSet<String>,
    next_build_is_clean: bool,
}

impl<'a> Bench<'a> {
    pub async fn open(triage: &'a mut Triage, observer: &'a Observer) -> Result<Self> {
        let recipe = triage.prober.recipe().key();
        let mut ledger = Ledger::open(triage.db.clone(), recipe, &triage.config).await?;
        let note = |note| observer(Event::Note(note));
        while let Some(inherited) = triage.prober.resume(&note).await? {
            ledger.add_inherited(inherited).await?;
        }
        Ok(Self {
            ledger,
            triage,
            observer,
            builds_made: 0,
            builds_are_clean: false,
            doubted: BTreeSet::new(),
            next_build_is_clean: false,
        })
    }

    /// A build of `source` that can be run, or one that shows that it does not build.
    pub async fn obtain(&mut self, source: &Source, on: On) -> Result<Build> {
        self.probe(source, on, &[]).await
    }

    /// A build that makes a new one needless: one that can be run, or one that failed.
    pub(super) fn known_build<'s>(&'s self, source: &'s str, on: On) -> Option<&'s Build> {
        let suits = |build: &&Build| match on {
            On::Any => true,
            On::Existing(id) => build.id == id,
            On::Clean => build.clean,
            On::Rebuild => false,
        };
        let mut known: Vec<&Build> = self.ledger.builds_of(source).rev().filter(suits).collect();
        if on == On::Clean && !self.doubted.is_empty() {
            known.retain(|build| self.ledger.is_new(build));
        }
        let at_hand = known.iter().find(|build| self.triage.prober.has(build));
        let never_built = known.iter().all(|build| build.failure.is_some());
        at_hand.or(known.first().filter(|_| never_built)).copied()
    }

    /// Asked once for each new build.
    pub(super) fn is_to_be_clean(&mut self, on: On) -> bool {
        on == On::Clean || self.builds_are_clean || std::mem::take(&mut self.next_build_is_clean)
    }

    pub(super) async fn record_build(&mut self, build: Build) -> Result<()> {
        self.builds_made += 1;
        self.ledger.add_build(build).await
    }

    /// An entry for each slot that can be used now, with the key of the source that it holds.
    pub fn warm_sources(&self) -> Vec<Option<String>> {
        let prober = &self.triage.prober;
        let mut sources: Vec<_> = prober.vacancies().into_iter().map(|v| v.holds).collect();
        sources.sort_by_key(Option::is_none);
        sources.truncate(prober.room());
        sources
    }

    /// Of those, the one that was built last. [`Self::probe`] builds on top of it.
    pub fn warm_source(&self) -> Option<String> {
        let mut warm: Vec<String> = self.warm_sources().into_iter().flatten().collect();
        let mut newest_first = self.ledger.builds().iter().rev();
        let latest = newest_first.find(|record| warm.contains(&record.build.source));
        latest
            .map(|record| record.build.source.clone())
            .or(warm.pop())
    }

    /// Where the whole worktree that holds a build of the source lies right now, and the path at
    /// which it was built.
    pub fn built_tree(&self, source_key: &str) -> Option<(PathBuf, PathBuf)> {
        self.triage.prober.built_tree(source_key)
    }

    /// Like [`Self::obtain`], but a failure is believed only from a clean build.
    pub async fn obtain_surely(&mut self, source: &Source) -> Result<Build> {
        let build = self.obtain(source, On::Any).await?;
        if build.failure.is_none() || build.clean {
            return Ok(build);
        }
        let clean = self.obtain(source, On::Clean).await?;
        if clean.failure.is_none() {
            let is_stale = |other: &Build| other.source == clean.source && other.failure.is_some();
            self.ledger.forget_builds(is_stale).await?;
        }
        Ok(clean)
    }

    pub fn job(&self, test: &Test, runs: Runs) -> Job {
        Job {
            is_hang_expected: false,
            test: test.clone(),
            runs,
            limit: self.ledger.limit(test),
        }
    }

    /// Obtains a build, runs the jobs on it unless it failed, and records their runs.
    pub async fn probe(&mut self, source: &Source, on: On, jobs: &[Job]) -> Result<Build> {
        let wanted = Wanted {
            source: source.clone(),
            on,
            jobs: jobs.to_vec(),
            after: self.warm_source(),
        };
        let mut builds = self.play_round(vec![wanted], |_, _| true).await?;
        builds
            .pop()
            .flatten()
            .context("a probe ended with no build")
    }

    /// One run that is not recorded. `None` if the build or the job went missing.
    pub async fn try_out(&mut self, build: &Build, test: &Test) -> Result<Option<Run>> {
        let order = Order {
            slot: build.slot,
            target: Target::Made(build.clone()),
            jobs: vec![self.job(test, Runs::ONCE)],
            visit: self.ledger.visit,
        };
        let (sender, mut news) = tokio::sync::mpsc::unbounded_channel();
        let listener = Box::new(move |news| _ = sender.send(news));
        let _cancels_on_drop = self.triage.prober.start(order, listener);
        let mut run = None;
        while let Some(news) = news.recv().await {
            match news {
                News::Ran(mut tasks) => run = tasks.pop().and_then(|mut task| task.runs.pop()),
                News::Note(note) => self.note(note),
                News::Ended(Err(error)) if !is_passing(&error) => return Err(error),
                News::Built(_) | News::Ended(_) => {}
            }
        }
        Ok(run)
    }

    /// Runs once each of `tests` that has no verdict on `source` yet.
    pub async fn fill_in(&mut self, source: &Source, tests: &[Test]) -> Result<()> {
        let (key, mut seen) = (source.key(), BTreeSet::new());
        let jobs: Vec<Job> = (tests.iter())
            .filter(|test| self.ledger.verdicts(test, &key).is_empty() && seen.insert(&test.key))
            .map(|test| self.job(test, Runs::ONCE))
            .collect();
        if !jobs.is_empty() {
            self.probe(source, On::Any, &jobs).await?;
        }
        Ok(())
    }

    /// Ties reproducers to the build of `source`, which must build.
    pub async fn bind(
        &mut self,
        source: &Source,
        reproducers: Vec<Reproducer>,
    ) -> Result<Vec<Test>> {
        let tests = self.bind_each(source, reproducers).await?;
        tests.into_iter().collect()
    }

    /// Like [`Self::bind`], with an error of its own for each that cannot be tied.
    pub async fn bind_each(
        &mut self,
        source: &Source,
        reproducers: Vec<Reproducer>,
    ) -> Result<Vec<Result<Test>>> {
        let config = &self.triage.config;
        let unbound: Vec<Unbound> = (reproducers.into_iter())
            .map(|reproducer| Unbound::new(reproducer, config.bin.as_deref(), &config.artifacts))
            .collect();
        let checkout = match &config.origin {
            Origin::Local(top) => Some(top.clone()),
            Origin::Url(_) => None,
        };
        let paths = unbound
            .iter()
            .flat_map(|unbound| unbound.paths_to_survey(checkout.as_deref()))
            .collect();
        let survey = self.survey(source, paths).await?;
        let tests = unbound
            .iter()
            .map(|unbound| unbound.bind(&survey, checkout.as_deref()));
        let tests: Vec<Result<Test>> = tests.collect();
        self.ledger.load_runs(tests.iter().flatten()).await?;
        Ok(tests)
    }

    async fn survey(&mut self, source: &Source, mut paths: BTreeSet<String>) -> Result<Survey> {
        let (recipe, key) = (self.triage.prober.recipe().key().to_owned(), source.key());
        let mut survey = self.triage.db.survey(&recipe, &key).await?;
        paths.retain(|path| !survey.contains_key(path));
        if paths.is_empty()
            && self
                .ledger
                .builds_of(&key)
                .any(|build| build.failure.is_none())
        {
            return Ok(survey);
        }
        let mut found = self.look_inside(source, &paths).await;
        if found.as_ref().is_err_and(|error| error.is::<Lost>()) {
            found = self.look_inside(source, &paths).await;
        }
        survey.extend(found?);
        self.triage.db.set_survey(&recipe, &key, &survey).await?;
        Ok(survey)
    }

    async fn look_inside(&mut self, source: &Source, paths: &BTreeSet<String>) -> Result<Survey> {
        let build = self.obtain_surely(source).await?;
        match &build.failure {
            Some(failure) => Err(self.give_up_on(source, failure).await),
            None => self.triage.prober.survey(&build, paths).await,
        }
    }

    /// The error for a commit that has to build and does not. The cause is often on the machine,
    /// so the failure is forgotten, and tried afresh once the user has mended it.
    pub async fn give_up_on(&mut self, source: &Source, failure: &BuildFailure) -> anyhow::Error {
        if let Err(error) = self
            .ledger
            .forget_builds(|build| build.source == source.key())
            .await
        {
            return error;
        }
        let log = text::last_lines(&failure.log, 15);
        advise(
            format!(
                "{} does not build: {}\n{log}",
                name_of(source),
                failure.reason
            )
            .trim_end(),
            "check --build; to bisect a broken build, give the build as the command after `--`",
        )
    }

    /// Forgets all that is known of `source`, or of everything, and starts afresh.
    pub async fn strike_out(&mut self, source: Option<&Source>) -> Result<()> {
        let key = source.map(Source::key);
        self.next_build_is_clean = true;
        self.ledger
            .forget_builds(|build| key.as_ref().is_none_or(|key| *key == build.source))
            .await
    }

    /// How often to run tests that should fail before believing that they pass: enough to see a
    /// failure in one run of ten, as far as a minute allows.
    pub fn patience<'t>(&self, tests: impl Iterator<Item = &'t Test>) -> u32 {
        let wanted = (1.0 - self.triage.config.confidence).ln() / 0.9_f64.ln();
        let one_round: Duration = tests
            .filter_map(|test| self.ledger.passing_time(test))
            .sum();
        (60.0 / one_round.as_secs_f64()).clamp(3.0, wanted.ceil()) as u32
    }

    pub fn note(&self, note: impl Into<String>) {
        (self.observer)(Event::Note(note.into()));
    }
}

pub fn name_of(source: &Source) -> String {
    match &source.edit {
        None => source.commit.short().to_owned(),
        Some(Edit::Revert(commit)) => {
            format!("{} without {}", source.commit.short(), commit.short())
        }
        Some(Edit::Pin { path, commit }) => format!("{} at {}", path.display(), commit.short()),
    }
}
