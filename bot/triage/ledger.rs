//! The builds and runs that one visit knows of: the stored ones, and its own.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;

use crate::config::{Config, USUAL_TIMEOUT};
use crate::db::{BuildRecord, Db, RunRecord};
use crate::probe::slurm::Inherited;
use crate::probe::{Build, Task, Test};
use crate::search::{BuildId, Visit};
use crate::verdict::Verdict;

/// The time limit when none is set: this many times a passing run.
const SLOWDOWN_ALLOWED: u32 = 10;

pub struct Ledger {
    db: Db,
    recipe: String,
    timeout: Option<Duration>,
    min_timeout: Duration,
    pub visit: Visit,
    /// Oldest first.
    builds: Vec<BuildRecord>,
    /// Positions in `builds`.
    by_source: HashMap<String, Vec<usize>>,
    /// By test, oldest first.
    runs: HashMap<String, Vec<RunRecord>>,
}

impl Ledger {
    pub async fn open(db: Db, recipe: &str, config: &Config) -> Result<Self> {
        let builds = db.builds(recipe).await?;
        Ok(Self {
            by_source: index(&builds),
            builds,
            recipe: recipe.to_owned(),
            visit: fastrand::i64(1..),
            runs: HashMap::new(),
            timeout: config.timeout,
            min_timeout: config.min_timeout,
            db,
        })
    }

    pub async fn load_runs(&mut self, tests: impl Iterator<Item = &Test>) -> Result<()> {
        let keys: Vec<&str> = tests.map(|test| test.key.as_str()).collect();
        let ours: HashSet<BuildId> = self.builds.iter().map(|record| record.build.id).collect();
        self.runs.clear();
        for record in self.db.runs(&keys).await? {
            if ours.contains(&record.build) {
                self.runs
                    .entry(record.test.clone())
                    .or_default()
                    .push(record);
            }
        }
        Ok(())
    }

    pub fn builds(&self) -> &[BuildRecord] {
        &self.builds
    }

    pub fn builds_of<'a>(&'a self, source: &'a str) -> impl DoubleEndedIterator<Item = &'a Build> {
        let positions = self.by_source.get(source).into_iter().flatten();
        positions.map(|&position| &self.builds[position].build)
    }

    /// Whether this visit made `build`.
    pub fn is_new(&self, build: &Build) -> bool {
        let mut own = self
            .builds
            .iter()
            .rev()
            .take_while(|record| record.visit == self.visit);
        own.any(|record| record.build.id == build.id)
    }

    /// The runs of `test` that would have ended the same way under today's time limit.
    pub fn runs(&self, test: &Test) -> impl Iterator<Item = &RunRecord> + use<'_> {
        let (limit, is_fixed) = (self.limit(test), self.timeout.is_some());
        self.all_runs(test)
            .iter()
            .filter(move |RunRecord { run, .. }| match run.verdict.is_hang() {
                true => run.limit >= limit,
                false => !is_fixed || run.duration <= limit || run.limit == limit,
            })
    }

    /// The verdicts of `test` on all builds of `source`, oldest first.
    pub fn verdicts(&self, test: &Test, source: &str) -> Vec<&Verdict> {
        let builds: Vec<BuildId> = self.builds_of(source).map(|build| build.id).collect();
        let runs = self
            .runs(test)
            .filter(|record| builds.contains(&record.build));
        runs.map(|record| &record.run.verdict).collect()
    }

    pub fn limit(&self, test: &Test) -> Duration {
        // In whole seconds, so that it is the same when read back from the database.
        let from_passing =
            |time: Duration| Duration::from_secs((time * SLOWDOWN_ALLOWED).as_secs());
        let usual = self.passing_time(test).map_or(USUAL_TIMEOUT, from_passing);
        self.timeout.unwrap_or(usual.max(self.min_timeout))
    }

    pub fn passing_time(&self, test: &Test) -> Option<Duration> {
        let mut runs = self.all_runs(test).iter().map(|record| &record.run);
        runs.find(|run| run.verdict == Verdict::Passes)
            .map(|run| run.duration)
    }

    fn all_runs(&self, test: &Test) -> &[RunRecord] {
        self.runs.get(&test.key).map_or(&[], Vec::as_slice)
    }

    /// Records it under the visit that asked for it, as if that had lived to hear the answer.
    pub async fn add_inherited(&mut self, inherited: Inherited) -> Result<()> {
        let own = std::mem::replace(&mut self.visit, inherited.visit);
        let build = inherited.build;
        if inherited.is_new_build {
            self.add_build(build.clone()).await?;
        }
        if self
            .builds_of(&build.source)
            .any(|known| known.id == build.id)
        {
            self.add_runs(build.id, inherited.tasks).await?;
        }
        self.visit = own;
        Ok(())
    }

    pub async fn add_build(&mut self, build: Build) -> Result<()> {
        let record = BuildRecord {
            build,
            visit: self.visit,
        };
        if record
            .build
            .failure
            .as_ref()
            .is_none_or(|failure| failure.is_lasting)
        {
            self.db.add_build(&self.recipe, &record).await?;
        }
        let positions = self
            .by_source
            .entry(record.build.source.clone())
            .or_default();
        positions.push(self.builds.len());
        self.builds.push(record);
        Ok(())
    }

    pub async fn add_runs(&mut self, build: BuildId, tasks: Vec<Task>) -> Result<()> {
        let visit = self.visit;
        let records_of = |Task { job, runs, .. }| {
            runs.into_iter().map(move |run| RunRecord {
                test: job.test.key.clone(),
                build,
                visit,
                run,
            })
        };
        let records: Vec<RunRecord> = tasks.into_iter().flat_map(records_of).collect();
        let lasting = records
            .iter()
            .filter(|r| !matches!(r.run.verdict, Verdict::CannotRun(_)));
        self.db.add_runs(&lasting.collect::<Vec<_>>()).await?;
        for record in records {
            self.runs
                .entry(record.test.clone())
                .or_default()
                .push(record);
        }
        Ok(())
    }

    /// Forgets builds, and the runs made on them.
    pub async fn forget_builds(&mut self, is_unwanted: impl Fn(&Build) -> bool) -> Result<()> {
        let unwanted = self
            .builds
            .extract_if(.., |record| is_unwanted(&record.build));
        let ids: Vec<BuildId> = unwanted.map(|record| record.build.id).collect();
        self.by_source = index(&self.builds);
        let forgotten: HashSet<&BuildId> = ids.iter().collect();
        for runs in self.runs.values_mut() {
            runs.retain(|record| !forgotten.contains(&record.build));
        }
        self.db.remove_builds(&ids).await
    }

    pub async fn forget_runs(&mut self, test: &Test) -> Result<()> {
        self.runs.remove(&test.key);
        self.db.remove_runs(&test.key).await
    }
}

fn index(builds: &[BuildRecord]) -> HashMap<String, Vec<usize>> {
    let mut by_source: HashMap<String, Vec<usize>> = HashMap::new();
    for (position, record) in builds.iter().enumerate() {
        by_source
            .entry(record.build.source.clone())
            .or_default()
            .push(position);
    }
    by_source
}
