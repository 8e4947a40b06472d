//! The routine test of a new commit: build it, run a corpus, and repeat whatever surprises.

use anyhow::Result;

use super::{Bench, Observer, Triage};
use crate::corpus::Reproducer;
use crate::probe::{Build, Job, Test};
use crate::repo::Id;
use crate::search::{On, Runs};
use crate::verdict::Verdict;

/// What one reproducer did.
pub struct Swept {
    pub name: String,
    /// Changes when it, or anything that it reads, does.
    pub version: String,
    /// Never empty.
    pub verdicts: Vec<Verdict>,
}

impl Triage {
    /// A build of `commit`, or a clean one that failed. An earlier failure is not taken on trust,
    /// since the machine may have been mended.
    pub async fn build(&mut self, commit: &Id, observer: &Observer) -> Result<Build> {
        let source = self.source(commit).await?;
        let mut bench = Bench::open(self, observer).await?;
        let has_failed = |build: &Build| build.source == source.key() && build.failure.is_some();
        bench.ledger.forget_builds(has_failed).await?;
        bench.obtain_surely(&source).await
    }

    /// Runs each reproducer on a commit that builds, until it has run as often as `runs_wanted`
    /// says for its first verdict, or has both passed and failed. One that cannot be run at all
    /// does not stop the others.
    pub async fn sweep(
        &mut self,
        commit: &Id,
        reproducers: Vec<Reproducer>,
        runs_wanted: impl Fn(&str, &Verdict) -> usize,
        observer: &Observer,
    ) -> Result<Vec<Swept>> {
        let source = self.source(commit).await?;
        let mut bench = Bench::open(self, observer).await?;
        // A visit below zero marks runs that the service may forget once it has their gist.
        bench.ledger.visit = -bench.ledger.visit;
        let names: Vec<String> = reproducers.iter().map(|r| r.name.clone()).collect();
        let (mut tests, mut swept) = (Vec::new(), Vec::new());
        for (name, bound) in names
            .into_iter()
            .zip(bench.bind_each(&source, reproducers).await?)
        {
            match bound {
                Ok(test) => tests.push(test),
                Err(error) => swept.push(Swept {
                    name,
                    version: String::new(),
                    verdicts: vec![Verdict::CannotRun(format!("{error:#}"))],
                }),
            }
        }
        bench.fill_in(&source, &tests).await?;

        let key = source.key();
        let mut unsettled: Vec<&Test> = tests.iter().collect();
        while !unsettled.is_empty() {
            let mut jobs: Vec<Job> = Vec::new();
            for test in std::mem::take(&mut unsettled) {
                let verdicts = bench.ledger.verdicts(test, &key);
                let name = &test.reproducer.name;
                let Some(&first) = verdicts.first() else {
                    anyhow::bail!("{} no longer builds", commit.short());
                };
                let sort = std::mem::discriminant::<Verdict>;
                let agree = verdicts.iter().all(|verdict| sort(verdict) == sort(first));
                if agree && verdicts.len() < runs_wanted(name, first) {
                    jobs.push(bench.job(test, Runs::ONCE));
                    unsettled.push(test);
                    continue;
                }
                swept.push(Swept {
                    name: name.clone(),
                    version: test.key.clone(),
                    verdicts: verdicts.into_iter().cloned().collect(),
                });
            }
            if !jobs.is_empty()
                && bench
                    .probe(&source, On::Any, &jobs)
                    .await?
                    .failure
                    .is_some()
            {
                anyhow::bail!("{} no longer builds", commit.short());
            }
        }
        Ok(swept)
    }
}
