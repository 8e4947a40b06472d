//! When incremental builds are not to be believed.

use anyhow::Result;

use super::bisect::Inquiry;
use super::drive::Hunt;
use super::lane::Lane;
use crate::repo::is_test_or_doc;
use crate::search::{Node, On, Probe, Purpose, Runs, Sample};

impl Inquiry<'_> {
    /// The round trip exposes a stale object only by rebuilding it. One left over from a source
    /// that the commit does not have is never rebuilt, and a change to the build rules can bring
    /// it to life. Returns whether a clean build was needed.
    pub async fn build_cleanly_if_risky(&mut self, hunt: &Hunt<'_>, node: Node) -> Result<bool> {
        let Hunt { lane, evidence, .. } = hunt;
        let is_ours = |sample: &&Sample| lane.graph.twin(sample.node) == lane.graph.twin(node);
        let mut samples = evidence.samples.iter().filter(is_ours);
        if samples
            .any(|s| s.clean && (s.does_not_build || s.tally.decided() + s.tally.untestable > 0))
        {
            return Ok(false);
        }
        let changed = lane.repo.files_changed(&lane.commits[node]).await?;
        let command = self
            .bench
            .triage
            .config
            .build
            .as_deref()
            .unwrap_or_default();
        if !changed
            .iter()
            .any(|file| is_build_rule(&file.path) || command.contains(&file.path))
        {
            return Ok(false);
        }
        let runs = evidence
            .samples
            .iter()
            .filter(is_ours)
            .map(|sample| sample.tally.decided());
        let runs = Runs {
            at_most: runs.sum::<u32>().max(1),
            enough_failures: 1,
        };
        let probe = Probe::new(node, On::Clean, runs, Purpose::Proof);
        self.run_probes(hunt, &[probe]).await?;
        Ok(true)
    }

    pub async fn start_afresh(
        &mut self,
        lane: &Lane,
        test: usize,
        node: Node,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        if self
            .bench
            .ledger
            .builds_of(&lane.sources[node].key())
            .count()
            == 1
        {
            return self.drop_verdicts(test).await;
        }
        let note = format!(
            "Two results for {} disagreed: an incremental build was stale, or the environment changed. \
             Earlier results were dropped, and the search was repeated with clean builds.",
            lane.commits[node].short()
        );
        self.bench.note(&note);
        notes.push(note);
        self.bench.builds_are_clean = true;
        self.trials.clear();
        let is_doubted =
            |source: &str| lane.node_of(source).is_some() || self.undone.contains_key(source);
        self.bench
            .ledger
            .forget_builds(|build| is_doubted(&build.source))
            .await
    }
}

fn is_build_rule(path: &str) -> bool {
    const STEMS: [&str; 7] = [
        "makefile",
        "gnumakefile",
        "cmakelists",
        "configure",
        "build",
        "meson",
        "cargo",
    ];
    const EXTENSIONS: [&str; 6] = ["mk", "mak", "cmake", "ninja", "gn", "bzl"];
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let (stem, extension) = name.split_once('.').unwrap_or((&name, ""));
    !is_test_or_doc(path.as_ref()) && (STEMS.contains(&stem) || EXTENSIONS.contains(&extension))
}
