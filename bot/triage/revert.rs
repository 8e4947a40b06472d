//! Builds the tip with a culprit reverted, and replays the corpus on it.

use anyhow::Result;

use super::bisect::Inquiry;
use crate::probe::{Build, Job, Source};
use crate::repo::{Id, Reverted};
use crate::report::{Revert, RevertStatus};
use crate::search::{Cure, On, Runs};
use crate::verdict::Verdict;

/// A test that a revert seems to break must fail this many times running.
const CONFIRMATION: Runs = Runs {
    at_most: 3,
    enough_failures: 3,
};

impl Inquiry<'_> {
    /// What reverting `culprit` alone does to `test`, in this many runs.
    pub async fn cure(&mut self, test: usize, culprit: &Id, runs: Runs) -> Result<Cure> {
        let reverted = self.reverted(culprit).await?;
        let Some(tree) = &reverted.tree else {
            return Ok(Cure::Unknown);
        };
        let alike = self
            .pending
            .iter()
            .copied()
            .filter(|&other| self.fail_alike(other, test));
        let tests: Vec<usize> = std::iter::once(test).chain(alike).collect();
        self.try_revert(tree, &tests, runs).await?;
        // A set that includes later commits may hold a fix and a second break, and so shows nothing.
        Ok(if reverted.with.is_empty() {
            self.effect_on(test, tree)
        } else {
            Cure::Unknown
        })
    }

    /// The state of the revert, once [`Self::cure`] has been asked about each of `tests`.
    pub async fn revert(&mut self, culprit: &Id, tests: &[usize]) -> Result<Revert> {
        let Reverted {
            tree,
            with,
            conflicts,
            left_alone,
        } = self.reverted(culprit).await?;
        let mut revert = Revert {
            status: RevertStatus::Conflicts,
            conflicts,
            ..Revert::default()
        };
        let Some(tree) = tree else {
            return Ok(revert);
        };
        revert.with = self.bench.triage.repo.describe_all(&with).await?;
        revert.left_alone = left_alone;
        let broken = (0..self.tests.len()).filter(|&test| self.is_broken_by(test, &tree));
        revert.breaks = broken
            .map(|test| self.tests[test].reproducer.name.clone())
            .collect();
        revert.status = if self
            .bench
            .ledger
            .builds_of(&tree.0)
            .all(|build| build.failure.is_some())
        {
            RevertStatus::DoesNotBuild
        } else if tests
            .iter()
            .any(|&test| self.effect_on(test, &tree) != Cure::Cures)
        {
            RevertStatus::DoesNotFix
        } else if !revert.breaks.is_empty() {
            RevertStatus::BreaksOthers
        } else {
            RevertStatus::Verified
        };
        Ok(revert)
    }

    pub fn is_cured_by(&self, test: usize, culprit: &Id) -> bool {
        let tree = self
            .reverts
            .get(culprit)
            .and_then(|reverted| reverted.tree.as_ref());
        tree.is_some_and(|tree| self.effect_on(test, tree) == Cure::Cures)
    }

    pub async fn reverted(&mut self, culprit: &Id) -> Result<Reverted> {
        if !self.reverts.contains_key(culprit) {
            let reverted = self
                .bench
                .triage
                .repo
                .revert(culprit, &self.tip.commit)
                .await?;
            if let Some(tree) = &reverted.tree {
                let commits = [std::slice::from_ref(culprit), &reverted.with].concat();
                self.undone.insert(tree.0.clone(), commits);
            }
            self.reverts.insert(culprit.clone(), reverted);
        }
        Ok(self.reverts[culprit].clone())
    }

    /// What to build for a tree that is the tip's with commits undone.
    pub async fn source_without(&self, tree: &Id) -> Result<Source> {
        let (repo, tip) = (&self.bench.triage.repo, &self.tip.commit);
        Ok(Source {
            commit: repo.commit_tree(tree, tip, "Revert, to be tested").await?,
            tree: tree.clone(),
            edit: None,
        })
    }

    /// Runs the first of `tests` as often as `runs` says, and while the build is there, the others
    /// too and everything else once.
    async fn try_revert(&mut self, tree: &Id, tests: &[usize], runs: Runs) -> Result<()> {
        let source = self.source_without(tree).await?;
        let ledger = &self.bench.ledger;
        if self.bench.doubted.contains(&self.tests[tests[0]].key)
            && !ledger.builds_of(&tree.0).any(|build| ledger.is_new(build))
        {
            self.bench
                .ledger
                .forget_builds(|build| build.source == tree.0)
                .await?;
        }
        if self.bench.ledger.builds_of(&tree.0).next().is_none() {
            self.rewind().await;
        }
        self.replay_on_revert(&source, On::Any, tests, runs).await?;
        let is_disappointing = self.effect_on(tests[0], tree) != Cure::Cures
            || (0..self.tests.len()).any(|test| self.is_broken_by(test, tree));
        // Made on top of a build that was cut short, or only at the second try.
        let is_unsound = (self.bench.ledger.builds_of(&tree.0)).all(|build| build.after.is_none());
        if (is_disappointing || is_unsound)
            && !self
                .bench
                .ledger
                .builds_of(&tree.0)
                .any(|build| build.clean)
        {
            self.bench
                .ledger
                .forget_builds(|build| build.source == tree.0)
                .await?;
            self.replay_on_revert(&source, On::Clean, tests, runs)
                .await?;
        }
        Ok(())
    }

    async fn replay_on_revert(
        &mut self,
        source: &Source,
        on: On,
        tests: &[usize],
        runs: Runs,
    ) -> Result<()> {
        let tree = &source.tree;
        let is_wanting = |inquiry: &Self, test: usize, runs: Runs| {
            let verdicts = inquiry.bench.ledger.verdicts(&inquiry.tests[test], &tree.0);
            let passes = verdicts
                .iter()
                .filter(|verdict| ***verdict == Verdict::Passes)
                .count();
            verdicts.len() < runs.at_most as usize
                && verdicts.len() - passes < runs.enough_failures as usize
        };
        let has_failed = |build: &Build| build.failure.is_some();
        if self
            .bench
            .ledger
            .builds_of(&tree.0)
            .next_back()
            .is_some_and(has_failed)
        {
            return Ok(());
        }
        if is_wanting(self, tests[0], runs) {
            let wanting = tests.iter().filter(|&&test| is_wanting(self, test, runs));
            let jobs: Vec<Job> = wanting
                .map(|&test| self.bench.job(&self.tests[test], runs))
                .collect();
            self.bench.probe(source, on, &jobs).await?;
        }
        // What hangs at the tip cannot get worse, and would cost its whole time limit to ask.
        let others = (0..self.tests.len()).filter(|&test| !self.hangs(test));
        let others: Vec<_> = others.map(|test| self.tests[test].clone()).collect();
        self.bench.fill_in(source, &others).await?;
        let jobs: Vec<Job> = (0..self.tests.len())
            .filter(|&test| self.is_broken_by(test, tree) && is_wanting(self, test, CONFIRMATION))
            .map(|test| self.bench.job(&self.tests[test], CONFIRMATION))
            .collect();
        if !jobs.is_empty() {
            self.bench.probe(source, On::Any, &jobs).await?;
        }
        Ok(())
    }

    pub fn effect_on(&self, test: usize, tree: &Id) -> Cure {
        let Some(sought) = self.signature_at_tip(test) else {
            return Cure::Unknown;
        };
        let rate = |verdicts: &[&Verdict]| {
            let same = verdicts
                .iter()
                .filter_map(|v| v.signature())
                .filter(|s| s.matches(sought));
            same.count() as f64 / verdicts.len() as f64
        };
        let verdicts = self.bench.ledger.verdicts(&self.tests[test], &tree.0);
        let passes = verdicts
            .iter()
            .filter(|verdict| ***verdict == Verdict::Passes)
            .count();
        // A stray failure among many passes is background noise, not the bug.
        if rate(&verdicts) * 4.0 > rate(&self.verdicts_at_tip(test)) {
            Cure::StillFails
        } else if passes * 2 > verdicts.len() {
            Cure::Cures
        } else {
            Cure::Unknown
        }
    }

    fn is_broken_by(&self, test: usize, tree: &Id) -> bool {
        let verdicts = self.bench.ledger.verdicts(&self.tests[test], &tree.0);
        let passed_before = self
            .verdicts_at_tip(test)
            .iter()
            .all(|v| **v == Verdict::Passes);
        passed_before && !verdicts.is_empty() && verdicts.iter().all(|v| v.signature().is_some())
    }
}
