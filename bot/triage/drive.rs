//! Does what the search asks for, until it concludes.

use anyhow::Result;

use super::Event;
use super::bisect::Inquiry;
use super::explain::{Finding, Searched};
use super::lane::{Classes, Lane};
use super::later::related_to;
use super::study::Study;
use crate::search::{Cure, Evidence, Goal, Node, Runs, Settings, Step, Warm, next_step};

/// Without a good commit, the first look goes this far back, and each further one this many
/// times as far.
const FIRST_REACH: usize = 16;
const REACH_GROWTH: usize = 4;

/// Results that still contradict each other after this many fresh starts never will agree.
const MOST_FRESH_STARTS: usize = 2;

/// The search of one lane for one test.
pub struct Hunt<'l> {
    pub lane: &'l Lane,
    pub test: usize,
    pub errand: Errand,
    pub evidence: Evidence,
    /// The source key of each of [`Evidence::warm`].
    pub starts: Vec<Option<String>>,
    pub study: Study,
}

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
        let mut hunt = Hunt {
            lane,
            test,
            errand,
            evidence: Evidence::default(),
            starts: Vec::new(),
            study: Study::default(),
        };
        let mut fresh_starts = 0;
        loop {
            let classes = self.update_evidence(&mut hunt).await?;
            let conclude = |conclusion, samples| {
                Ok(Ended::Concluded(Box::new(Searched {
                    conclusion,
                    samples,
                    classes,
                })))
            };
            match next_step(&lane.graph, &hunt.evidence, &self.settings(&hunt)) {
                Step::Probe(probes) => self.run_probes(&hunt, &probes).await?,
                Step::Study(nodes) => self.study(&mut hunt, nodes).await?,
                Step::Try { undo, slot, runs } => self.run_trial(&hunt, undo, slot, runs).await?,
                Step::Revert(node, _) if errand == Errand::SecondCause => {
                    return Ok(Ended::Near(node));
                }
                Step::Relate(nodes) if errand == Errand::SecondCause => {
                    return Ok(Ended::Near(nodes[0]));
                }
                Step::Revert(node, runs) => self.test_revert(&mut hunt, node, runs).await?,
                Step::Relate(nodes) => self.relate(&mut hunt, nodes, notes).await?,
                Step::Widen => return Ok(Ended::NeedsOlderHistory),
                Step::Contradiction(_) if fresh_starts == MOST_FRESH_STARTS => {
                    return conclude(None, hunt.evidence.samples);
                }
                Step::Contradiction(node) => {
                    fresh_starts += 1;
                    self.start_afresh(lane, test, node, notes).await?;
                    hunt.evidence.cures.clear();
                    hunt.evidence.taken_along.clear();
                    hunt.evidence.related.clear();
                }
                Step::Done(conclusion) => return conclude(Some(conclusion), hunt.evidence.samples),
            }
        }
    }

    async fn update_evidence(&mut self, hunt: &mut Hunt<'_>) -> Result<Classes> {
        let (lane, evidence) = (hunt.lane, &mut hunt.evidence);
        let failing_end = lane.graph.failing_end(self.goal);
        let (samples, classes) = lane.samples(&self.bench, &self.tests[hunt.test], failing_end);
        (evidence.samples, evidence.now) = (samples, self.bench.ledger.visit);
        hunt.starts = self.bench.warm_sources();
        evidence.slots = hunt.starts.len();
        hunt.starts
            .extend(self.can_rewind().then(|| Some(self.tip.key())));
        let warm = |key: &String| match lane.node_of(key) {
            Some(node) => Some(Warm::Commit(node)),
            None => Some(Warm::Without(lane.nodes(self.undone.get(key)?)?)),
        };
        let known = |key: &Option<String>| key.as_ref().and_then(warm).unwrap_or_default();
        evidence.warm = hunt.starts.iter().map(known).collect();
        // A build that was cut short is as cheap to go on from, but is no commit to a proof.
        if let Some(key) = self.bench.triage.prober.cut_short() {
            evidence.warm[0] = match warm(&key).unwrap_or_default() {
                Warm::Commit(node) => Warm::Without((node + 1..=lane.graph.tip()).collect()),
                other => other,
            };
        }
        if hunt.can_undo(self.goal) {
            hunt.evidence.trials = self.trials_of(lane, hunt.test);
        }
        self.update_guide(hunt).await?;
        Ok(classes)
    }

    pub fn settings(&self, hunt: &Hunt<'_>) -> Settings {
        // Until the good end has shown how long a pass takes, a hang may be mere slowness.
        let mut runs = self.bench.ledger.runs(&self.tests[hunt.test]);
        let may_be_slow =
            self.is_limit_a_guess(hunt.test) && runs.any(|record| record.run.verdict.is_hang());
        let leads = self.leads.iter();
        Settings {
            goal: self.goal,
            confidence: self.bench.triage.config.confidence,
            patience: self.bench.patience([&self.tests[hunt.test]].into_iter()),
            can_widen: hunt.errand == Errand::Range { can_widen: true },
            can_undo: hunt.can_undo(self.goal) && !self.bench.builds_are_clean,
            other_end_can_wait: hunt.can_undo(self.goal) && !may_be_slow,
            builds_are_stored: !self.bench.triage.config.artifacts.is_empty(),
            builds_are_clean: self.bench.builds_are_clean,
            out_of_budget: self.probes_left == Some(0),
            leads: leads
                .filter_map(|id| hunt.lane.node_of_commit(id))
                .collect(),
        }
    }

    async fn test_revert(&mut self, hunt: &mut Hunt<'_>, node: Node, runs: Runs) -> Result<()> {
        let commit = &hunt.lane.commits[node];
        let cure = match hunt.errand {
            Errand::Submodule => Cure::Unknown,
            _ => self.cure(hunt.test, commit, runs).await?,
        };
        hunt.evidence.cures.insert(node, cure);
        if !self.is_cured_by(hunt.test, commit) {
            return Ok(());
        }
        let later = hunt.lane.nodes(&self.reverted(commit).await?.with);
        if let Some(later) = later.filter(|later| !later.is_empty()) {
            hunt.evidence.taken_along.insert(node, later);
        }
        if !self.leads.contains(commit) {
            (self.bench.observer)(Event::Provisional(
                self.provisional(hunt.test, commit).await?,
            ));
        }
        Ok(())
    }

    async fn relate(
        &mut self,
        hunt: &mut Hunt<'_>,
        nodes: Vec<Node>,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let (lane, first) = (hunt.lane, nodes[0]);
        if nodes.len() == 1 && self.build_cleanly_if_risky(hunt, first).await? {
            return Ok(());
        }
        let mut related = Vec::new();
        if hunt.evidence.cures.get(&first) == Some(&Cure::StillFails) {
            related = Box::pin(self.before_second_cause(lane, hunt.test, first, notes)).await?;
        }
        related.extend(related_to(lane, &nodes).await?);
        hunt.evidence.related.insert(nodes, related);
        Ok(())
    }
}

impl Hunt<'_> {
    /// Whether the lane's tip is the one that reverts are made on.
    pub fn can_undo(&self, goal: Goal) -> bool {
        goal == Goal::Break && matches!(self.errand, Errand::Range { .. })
    }
}
