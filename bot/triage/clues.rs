//! Gathers what is known of a failure at the tip, for ranking commits. It never builds.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::bench::Bench;
use super::bisect::Inquiry;
use crate::corpus::shell::Word;
use crate::corpus::{Form, Reproducer};
use crate::probe::{Build, Invocation, Place, Run, Test, run_with_log};
use crate::rank::Clues;
use crate::reduce::{self, Case, Compiler, Here, Lab, Sought};
use crate::signature::Signature;
use crate::text;
use crate::trace::Recording;
use crate::verdict::Verdict;

/// A test that is slower than this is not run again for its clues.
const SLOWEST_RERUN: Duration = Duration::from_secs(60);

/// Finding the guilty pass takes about ten runs, so it is only done for a quick test.
const SLOWEST_PASS_SEARCH: Duration = Duration::from_secs(1);
const TIME_FOR_PASS_SEARCH: Duration = Duration::from_secs(10);

/// A test that hangs has shown all it will once it has reached no new function for this long, or
/// for as long as it takes to pass.
const SHORTEST_HANG: Duration = Duration::from_secs(1);

impl Inquiry<'_> {
    /// The clues to what the test at position `test` does at the tip.
    pub async fn gather_clues(&mut self, test: usize) -> Result<Clues> {
        let test = self.tests[test].clone();
        let (run, build) = self.seen_at_tip(&test);
        let signature = run.as_ref().and_then(|run| run.verdict.signature());
        let mut clues = Clues::of_failure(signature.cloned(), b"");
        if let Some((run, build)) = run.zip(build)
            && (run.duration <= SLOWEST_RERUN || run.verdict.is_hang())
            && let Err(error) = self.look_closer(&test, &run, &build, &mut clues).await
        {
            // The stored clues will do, and the search meets any lasting trouble by itself.
            tracing::debug!("No clues from another run: {error:#}");
        }
        clues.reproducer = describe(&test.reproducer);
        Ok(clues)
    }

    /// The latest failure at the tip or else the latest run, and a build of it that is at hand.
    fn seen_at_tip(&self, test: &Test) -> (Option<Run>, Option<Build>) {
        let (Bench { triage, ledger, .. }, tip) = (&self.bench, self.tip.key());
        let builds: Vec<&Build> = ledger.builds_of(&tip).collect();
        let runs = (ledger.runs(test)).filter(|record| builds.iter().any(|b| b.id == record.build));
        let latest = runs.max_by_key(|record| record.run.verdict.signature().is_some());
        let at_hand = builds.iter().rfind(|build| triage.prober.has(build));
        (
            latest.map(|record| record.run.clone()),
            at_hand.map(|&build| build.clone()),
        )
    }

    /// Runs the test again. These runs are no verdicts, and are not recorded.
    async fn look_closer(
        &mut self,
        test: &Test,
        seen: &Run,
        build: &Build,
        clues: &mut Clues,
    ) -> Result<()> {
        let root = self.bench.triage.prober.enter(build).await?;
        let passing_time = self.bench.ledger.passing_time(test).unwrap_or_default();
        let recording = Recording::start(&root)?;
        let scratch = tempfile::tempdir()?;
        let place = Place {
            root: &root,
            scratch: scratch.path(),
            is_root_ours: true,
        };
        let traced = traced(test, &recording);
        let ran = tokio::select! {
            ran = run_with_log(&traced, place, seen.limit.min(SLOWEST_RERUN * 2)) => Some(ran?),
            () = recording.until_quiet(passing_time.max(SHORTEST_HANG)), if seen.verdict.is_hang() => None,
        };
        if let Some((run, log)) = ran {
            match (run.verdict, &clues.signature) {
                (Verdict::Fails(again), Some(signature)) if again.matches(signature) => {
                    *clues = Clues::of_failure(clues.signature.take(), &log);
                }
                // A flaky test runs much the same code when it passes.
                (Verdict::Passes, _) => {}
                _ => bail!("it ended in another way when it was traced"),
            }
        }
        let executed = tokio::task::spawn_blocking(|| recording.finish()).await??;
        clues.executed = executed.map(Arc::new);
        if let Some(signature) = &clues.signature
            && clues.pass.is_none()
            && seen.duration < SLOWEST_PASS_SEARCH
            && !seen.verdict.is_hang()
        {
            clues.pass = guilty_pass(test, signature, &root).await?;
        }
        Ok(())
    }
}

/// The test with each of its programs started through the tracer. An untrusted one stays as it is,
/// since the recording is outside its sandbox.
fn traced(test: &Test, recording: &Recording) -> Test {
    let mut test = test.clone();
    if test.reproducer.is_untrusted() {
        return test;
    }
    let is_lit = matches!(test.reproducer.form, Form::Lit { .. });
    let tracer = ["firstbad".to_owned()]
        .into_iter()
        .chain(recording.arguments());
    let tracer = tracer.map(|text| Word {
        text: if is_lit { reduce::escaped(&text) } else { text },
        is_glob: false,
    });
    let pipelines = (test.reproducer.lines.iter_mut()).flat_map(|line| &mut line.0);
    for stage in pipelines.flat_map(|pipeline| &mut pipeline.stages) {
        let program = Invocation::of(stage).external_program();
        if let Some(program) = program.filter(|&program| program != "firstbad")
            && let Some(at) = stage.words.iter().position(|word| word.text == program)
        {
            stage.words.splice(at..at, tracer.clone());
        }
    }
    test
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
