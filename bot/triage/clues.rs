//! Gathers what is known of a failure at the tip, for ranking commits. It never builds.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::bench::Bench;
use super::bisect::Inquiry;
use crate::corpus::{Form, Reproducer};
use crate::probe::{Build, Place, Run, Test, run_with_log};
use crate::rank::Clues;
use crate::reduce::{self, Case, Compiler, Here, Lab, Sought};
use crate::signature::Signature;
use crate::text;

/// A test that is slower than this is not run again for its clues.
const SLOWEST_RERUN: Duration = Duration::from_secs(60);

/// Finding the guilty pass takes about ten runs, so it is only done for a quick test.
const SLOWEST_PASS_SEARCH: Duration = Duration::from_secs(1);
const TIME_FOR_PASS_SEARCH: Duration = Duration::from_secs(10);

impl Inquiry<'_> {
    /// The clues to why the test at position `test` fails at the tip.
    #[allow(dead_code)]
    pub async fn gather_clues(&mut self, test: usize) -> Result<Clues> {
        let test = self.tests[test].clone();
        let (failure, build) = self.seen_at_tip(&test);
        let signature = failure.as_ref().and_then(|run| run.verdict.signature());
        let mut clues = Clues::of_failure(signature.cloned(), b"");
        if let Some((failure, build)) = failure.zip(build) {
            // The stored clues will do, and the search meets any lasting trouble by itself.
            match self.look_closer(&test, &failure, &build).await {
                Ok(closer) => clues = closer,
                Err(error) => tracing::debug!("No clues from another run: {error:#}"),
            }
        }
        clues.reproducer = describe(&test.reproducer);
        Ok(clues)
    }

    /// The latest failure at the tip, and a build of it that is at hand.
    fn seen_at_tip(&self, test: &Test) -> (Option<Run>, Option<Build>) {
        let (Bench { triage, ledger, .. }, tip) = (&self.bench, self.tip.key());
        let builds: Vec<&Build> = ledger.builds_of(&tip).collect();
        let runs = (ledger.runs(test)).filter(|record| builds.iter().any(|b| b.id == record.build));
        let failures = runs.filter(|record| record.run.verdict.signature().is_some());
        let at_hand = builds.iter().rfind(|build| triage.prober.has(build));
        (
            failures.last().map(|record| record.run.clone()),
            at_hand.map(|&build| build.clone()),
        )
    }

    /// Runs the test again. These runs are no verdicts, and are not recorded.
    async fn look_closer(&mut self, test: &Test, failure: &Run, build: &Build) -> Result<Clues> {
        let signature = failure.verdict.signature();
        if failure.verdict.is_hang() || failure.duration > SLOWEST_RERUN {
            return Ok(Clues::of_failure(signature.cloned(), b""));
        }
        let root = self.bench.triage.prober.enter(build).await?;
        let scratch = tempfile::tempdir()?;
        let place = Place {
            root: &root,
            scratch: scratch.path(),
        };
        let (_, log) = run_with_log(test, place, failure.limit).await?;
        let mut clues = Clues::of_failure(signature.cloned(), &log);
        if let Some(signature) = signature
            && clues.pass.is_none()
            && failure.duration < SLOWEST_PASS_SEARCH
        {
            clues.pass = guilty_pass(test, signature, &root).await?;
        }
        Ok(clues)
    }
}

async fn guilty_pass(test: &Test, signature: &Signature, root: &Path) -> Result<Option<String>> {
    let can_tell = |case: &Case| reduce::is_reducible(signature) && Compiler::of(case).is_some();
    let Some(case) = Case::of_test(test)?.filter(can_tell) else {
        return Ok(None);
    };
    let mut here = Here(root.to_owned());
    let mut lab = Lab::open(&mut here, 1, TIME_FOR_PASS_SEARCH)?;
    let sought = Sought::Failure(Box::new(signature.clone()));
    reduce::guilty_pass(&mut lab, case, sought, TIME_FOR_PASS_SEARCH).await
}

/// Its name and commands, and the triple near the top of its input.
fn describe(reproducer: &Reproducer) -> Vec<String> {
    let mut lines = vec![reproducer.name.clone()];
    lines.extend(reproducer.lines.iter().map(ToString::to_string));
    let mut top = Vec::new();
    if let Form::Lit { path } = &reproducer.form
        && let Ok(file) = std::fs::File::open(path)
        && file.take(16 << 10).read_to_end(&mut top).is_ok()
    {
        let top = text::decode(&top);
        let triple = top
            .lines()
            .find_map(|line| line.strip_prefix("target triple = "));
        lines.extend(triple.map(str::to_owned));
    }
    lines
}
