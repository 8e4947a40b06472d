//! Runs a corpus on one commit.

use anyhow::Result;

use super::{Bench, Observer, Triage};
use crate::corpus::Reproducer;
use crate::report::{Replay, Replayed};

impl Triage {
    /// A reproducer that has run on these sources before, and is unchanged, is not run again.
    pub async fn replay(
        &mut self,
        revision: &str,
        reproducers: Vec<Reproducer>,
        observer: &Observer,
    ) -> Result<Replay> {
        let commit = self
            .repo
            .describe(&self.repo.resolve(revision).await?)
            .await?;
        let source = self.source(&commit.id).await?;
        let mut bench = Bench::open(self, observer).await?;
        let tests = bench.bind(&source, reproducers).await?;
        bench.fill_in(&source, &tests).await?;
        let key = source.key();
        let mut results = Vec::new();
        for test in tests {
            let verdicts = bench.ledger.verdicts(&test, &key);
            let failure = verdicts
                .iter()
                .rfind(|verdict| verdict.signature().is_some());
            let verdict = failure.or(verdicts.last());
            let verdict =
                verdict.ok_or_else(|| anyhow::anyhow!("{} no longer builds", commit.id.short()))?;
            results.push(Replayed {
                verdict: (*verdict).clone(),
                reproducer: test.reproducer.name,
            });
        }
        Ok(Replay {
            commit,
            results,
            builds: bench.builds_made,
        })
    }
}
