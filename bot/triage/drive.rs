//! Does what the search asks for, until it concludes.

use std::time::Duration;

use anyhow::Result;

use super::Event;
use super::bisect::Inquiry;
use super::explain::{Finding, Searched, step_at};
use super::lane::Lane;
use crate::probe::{Edit, Job, Source};
use crate::repo::{Id, is_test_or_doc};
use crate::search::{
    Cure, Evidence, Goal, Node, On, Probe, Purpose, Related, Runs, Sample, Settings, Step,
    next_step,
};

/// Without a good commit, the first look goes this far back, and each further one this many
/// times as far.
const FIRST_REACH: usize = 16;
const REACH_GROWTH: usize = 4;

/// Results that still contradict each other after this many fresh starts never will agree.
const MOST_FRESH_STARTS: usize = 2;

/// How many other failing tests run along on a build that is about to be overwritten.
const MOST_PASSENGERS: usize = 8;

/// The time limit at the good end, before any passing run has shown what is usual.
const FIRST_PASS_LIMIT: Duration = Duration::from_secs(300);

/// Why a lane is searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Errand {
    /// For the user's own range; older history may be asked for if `can_widen`.
    Range { can_widen: bool },
    /// For the commit inside a submodule.
    Submodule,
    /// For what still breaks the tip when the culprit is reverted. A likely place will do.
    SecondCause,
}

pub enum Ended {
    Concluded(Box<Searched>),
    /// The answer to [`Errand::SecondCause`].
    Near(Node),
    NeedsOlderHistory,
}

impl Inquiry<'_> {
    pub async fn search_range(&mut self, test: usize) -> Result<Finding> {
        let (repo, tip) = (self.bench.triage.repo.clone(), self.range.new.clone());
        let (mut reach, mut notes) = (FIRST_REACH, Vec::new());
        loop {
            let (base, can_widen) = match &self.range.old {
                Some(old) => (old.clone(), false),
                None => repo.step_back(&tip, reach).await?,
            };
            let lane = Lane::new(&repo, &base, &tip, |source| source).await?;
            match self
                .search(&lane, test, Errand::Range { can_widen }, &mut notes)
                .await?
            {
                Ended::Concluded(searched) => {
                    return self.explain(&lane, test, *searched, notes).await;
                }
                Ended::NeedsOlderHistory | Ended::Near(_) => reach *= REACH_GROWTH,
            }
        }
    }

    pub async fn search(
        &mut self,
        lane: &Lane,
        test: usize,
        errand: Errand,
        notes: &mut Vec<String>,
    ) -> Result<Ended> {
        let failing_end = match self.goal {
            Goal::Break => lane.graph.tip(),
            Goal::Fix => lane.graph.base(),
        };
        let mut evidence = Evidence {
            now: self.bench.ledger.visit,
            ..Evidence::default()
        };
        let mut fresh_starts = 0;
        loop {
            let classes;
            (evidence.samples, classes) = lane.samples(&self.bench, &self.tests[test], failing_end);
            evidence.warm = (self.bench.warm_source()).and_then(|key| lane.node_of(&key));
            let conclusion =
                match next_step(&lane.graph, &evidence, &self.settings(lane, test, errand)) {
                    Step::Probe(probes) => {
                        self.run_probe(lane, test, &probes[0]).await?;
                        continue;
                    }
                    Step::Revert(node, _) if errand == Errand::SecondCause => {
                        return Ok(Ended::Near(node));
                    }
                    Step::Relate(nodes) if errand == Errand::SecondCause => {
                        return Ok(Ended::Near(nodes[0]));
                    }
                    Step::Revert(node, _)
                        if self
                            .build_cleanly_if_risky(lane, test, node, &evidence)
                            .await? =>
                    {
                        continue;
                    }
                    Step::Relate(nodes)
                        if nodes.len() == 1
                            && self
                                .build_cleanly_if_risky(lane, test, nodes[0], &evidence)
                                .await? =>
                    {
                        continue;
                    }
                    Step::Revert(node, runs) => {
                        let cure = match errand {
                            Errand::Submodule => Cure::Unknown,
                            _ => self.cure(test, &lane.commits[node], runs).await?,
                        };
                        evidence.cures.insert(node, cure);
                        continue;
                    }
                    Step::Relate(nodes) => {
                        let mut related = Vec::new();
                        if evidence.cures.get(&nodes[0]) == Some(&Cure::StillFails) {
                            related =
                                Box::pin(self.before_second_cause(lane, test, nodes[0], notes))
                                    .await?;
                        }
                        related.extend(related_to(lane, &nodes).await?);
                        evidence.related.insert(nodes, related);
                        continue;
                    }
                    Step::Widen => return Ok(Ended::NeedsOlderHistory),
                    Step::Contradiction(_) if fresh_starts == MOST_FRESH_STARTS => None,
                    Step::Contradiction(node) => {
                        fresh_starts += 1;
                        self.start_afresh(lane, test, node, notes).await?;
                        evidence.cures.clear();
                        evidence.related.clear();
                        continue;
                    }
                    Step::Done(conclusion) => Some(conclusion),
                };
            let samples = evidence.samples;
            return Ok(Ended::Concluded(Box::new(Searched {
                conclusion,
                samples,
                classes,
            })));
        }
    }

    fn settings(&self, lane: &Lane, test: usize, errand: Errand) -> Settings {
        Settings {
            goal: self.goal,
            confidence: self.bench.triage.config.confidence,
            patience: self.bench.patience([&self.tests[test]].into_iter()),
            can_widen: errand == Errand::Range { can_widen: true },
            builds_are_clean: self.bench.builds_are_clean,
            out_of_budget: self.probes_left == Some(0),
            leads: self
                .leads
                .iter()
                .filter_map(|id| lane.node_of_commit(id))
                .collect(),
        }
    }

    async fn run_probe(&mut self, lane: &Lane, test: usize, probe: &Probe) -> Result<()> {
        let source = &lane.sources[probe.node];
        let mut jobs = vec![self.bench.job(&self.tests[test], probe.runs)];
        let is_given_good_end =
            probe.node == lane.graph.base() && self.range.old.is_some() && self.goal == Goal::Break;
        if is_given_good_end
            && self.bench.triage.config.timeout.is_none()
            && self.bench.ledger.passing_time(&self.tests[test]).is_none()
        {
            jobs[0].limit = FIRST_PASS_LIMIT;
        }
        if source.edit.is_none() {
            jobs.extend(self.passengers(test, source, probe));
        }
        let is_new = self
            .bench
            .ledger
            .verdicts(&self.tests[test], &source.key())
            .is_empty();
        if let (Some(left), Purpose::Narrow(_), true) =
            (&mut self.probes_left, probe.purpose, is_new)
        {
            *left = left.saturating_sub(1);
        }
        self.bench.probe(source, probe.on, &jobs).await?;
        let commit = lane.repo.describe(&lane.commits[probe.node]).await?;
        (self.bench.observer)(Event::Probed {
            step: step_at(
                &self.bench.ledger,
                &self.tests[test],
                source,
                commit.id,
                self.signature_at_tip(test),
            ),
            subject: commit.subject,
            purpose: probe.purpose,
        });
        Ok(())
    }

    /// Where builds are not stored, the tests that wait for their own search use this one now.
    fn passengers(&self, leader: usize, source: &Source, probe: &Probe) -> Vec<Job> {
        if !self.bench.triage.config.artifacts.is_empty() {
            return Vec::new();
        }
        let (alike, unlike): (Vec<usize>, Vec<usize>) = self
            .pending
            .iter()
            .partition(|&&test| self.fail_alike(test, leader));
        let seats = match probe.purpose {
            Purpose::Narrow(_) => MOST_PASSENGERS,
            _ => usize::MAX,
        };
        let is_new = |test: usize| {
            self.bench
                .ledger
                .verdicts(&self.tests[test], &source.key())
                .is_empty()
        };
        let alike = alike.into_iter().take(seats).map(|test| (test, probe.runs));
        let unlike = (unlike
            .into_iter()
            .filter(|&test| is_new(test) && !self.hangs(test)))
        .take(MOST_PASSENGERS)
        .map(|test| (test, Runs::ONCE));
        let distinct = alike
            .chain(unlike)
            .filter(|&(test, _)| self.tests[test].key != self.tests[leader].key);
        distinct
            .map(|(test, runs)| self.bench.job(&self.tests[test], runs))
            .collect()
    }

    /// The round trip exposes a stale object only by rebuilding it. One left over from a source
    /// that the commit does not have is never rebuilt, and a change to the build rules can bring
    /// it to life. Returns whether a clean build was needed.
    async fn build_cleanly_if_risky(
        &mut self,
        lane: &Lane,
        test: usize,
        node: Node,
        evidence: &Evidence,
    ) -> Result<bool> {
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
        let probe = Probe {
            node,
            on: On::Clean,
            runs,
            purpose: Purpose::Proof,
        };
        self.run_probe(lane, test, &probe).await?;
        Ok(true)
    }

    async fn start_afresh(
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
        let reverts: Vec<&Id> = self
            .reverts
            .values()
            .filter_map(|r| r.tree.as_ref())
            .collect();
        let is_doubted = |source: &str| {
            lane.node_of(source).is_some() || reverts.iter().any(|tree| tree.0 == source)
        };
        self.bench
            .ledger
            .forget_builds(|build| is_doubted(&build.source))
            .await
    }

    /// When a revert does not help, a later commit breaks the test too. If the commits just before
    /// that one pass, the first break had been fixed by then, and only the second matters.
    async fn before_second_cause(
        &mut self,
        lane: &Lane,
        test: usize,
        first: Node,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Related>> {
        let (landing, tip) = (lane.graph.landing(first), lane.graph.tip());
        if landing == tip {
            return Ok(Vec::new());
        }
        let edit = Some(Edit::Revert(lane.commits[first].clone()));
        let reverted = |source| Source {
            edit: edit.clone(),
            ..source
        };
        let without = Lane::new(
            &lane.repo,
            &lane.commits[landing],
            &lane.commits[tip],
            reverted,
        )
        .await?;
        let Ended::Near(second) = self
            .search(&without, test, Errand::SecondCause, notes)
            .await?
        else {
            return Ok(Vec::new());
        };
        let (first, later) = (lane.commits[first].short(), without.commits[second].short());
        notes.push(format!(
            "With {first} reverted, the failure still shows from about {later} on."
        ));
        let parents = without.ids(without.graph.parents(second).iter().copied());
        let nodes = parents.iter().filter_map(|id| lane.node_of_commit(id));
        Ok(nodes
            .map(|node| Related {
                node,
                is_close: false,
            })
            .collect())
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

async fn related_to(lane: &Lane, nodes: &[Node]) -> Result<Vec<Related>> {
    let last = nodes[nodes.len() - 1];
    let is_later = lane.graph.descendants(last);
    let later = (last + 1..lane.graph.tip()).filter(|&node| is_later[node]);
    let change = nodes
        .iter()
        .copied()
        .filter(|&node| !lane.graph.parents(node).is_empty());
    let overlaps = lane
        .repo
        .overlapping(lane.ids(change), lane.ids(later))
        .await?;
    let related = overlaps.into_iter().take(64).filter_map(|overlap| {
        Some(Related {
            node: lane.node_of_commit(&overlap.commit)?,
            is_close: overlap.is_close,
        })
    });
    Ok(related.collect())
}
