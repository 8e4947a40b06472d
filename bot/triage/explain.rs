//! Puts a search's conclusion into commits.

use std::collections::BTreeSet;

use anyhow::Result;

use super::bisect::Inquiry;
use super::lane::{Classes, Lane};
use super::ledger::Ledger;
use super::notes::Narrator;
use crate::error::advise;
use crate::probe::{Source, Test};
use crate::repo::{Id, Relanding};
use crate::report::{Seen, Step};
use crate::search::{Conclusion, Node, Sample};
use crate::signature::{Kind, Signature};
use crate::verdict::Verdict;

/// Where a search stood when it ended.
pub struct Searched {
    /// `None` if results kept contradicting each other.
    pub conclusion: Option<Conclusion>,
    pub samples: Vec<Sample>,
    pub classes: Classes,
}

/// The result for one test.
pub struct Finding {
    pub test: usize,
    pub answer: Answer,
    pub confidence: f64,
    pub signature: Option<Signature>,
    /// The old end that was used.
    pub base: Option<Id>,
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    pub story: Story,
}

#[derive(PartialEq)]
pub enum Answer {
    Culprit(Id),
    Suspects(Vec<Id>),
    Flaky,
    Passes,
    NoGoodCommit,
}

/// What else there is to tell of a culprit.
#[derive(Default)]
pub struct Story {
    pub landed_through: Option<Id>,
    pub relandings: Vec<Relanding>,
    pub untested: usize,
}

impl Finding {
    pub fn culprit(&self) -> Option<&Id> {
        match &self.answer {
            Answer::Culprit(id) => Some(id),
            _ => None,
        }
    }
}

impl Inquiry<'_> {
    /// For a test that passes at the tip, and so was not searched for.
    pub fn passing_finding(&self, test: usize) -> Finding {
        let step = step_at(
            &self.bench.ledger,
            &self.tests[test],
            &self.tip,
            self.tip.commit.clone(),
            None,
        );
        Finding {
            test,
            answer: Answer::Passes,
            confidence: confidence_in_passing(step.passes),
            signature: None,
            base: self.range.old.clone(),
            steps: vec![step],
            notes: Vec::new(),
            story: Story::default(),
        }
    }

    pub async fn explain(
        &self,
        lane: &Lane,
        test: usize,
        searched: Searched,
        mut notes: Vec<String>,
    ) -> Result<Finding> {
        let sought = searched.conclusion.as_ref().and_then(Conclusion::sought);
        let signature =
            (sought.map(|class| searched.classes.signature(class))).or(self.signature_at_tip(test));
        let step = |node: Node| {
            let (commit, source) = (lane.commits[node].clone(), &lane.sources[node]);
            step_at(
                &self.bench.ledger,
                &self.tests[test],
                source,
                commit,
                signature,
            )
        };
        let narrator = Narrator {
            lane,
            searched: &searched,
            goal: self.goal,
            old_end_was_given: self.range.old.is_some(),
            old: step(lane.graph.base()),
            new: step(lane.graph.tip()),
        };
        let (failing_end, _) = narrator.ends();
        let mut story = Story::default();
        let (answer, confidence) = match searched.conclusion {
            Some(Conclusion::Culprit {
                node,
                confidence,
                untested,
                ..
            }) => {
                story = Story::of(lane, node, untested).await?;
                (Answer::Culprit(lane.commits[node].clone()), confidence)
            }
            Some(Conclusion::Suspects {
                ref nodes,
                confidence,
                ..
            }) => (
                Answer::Suspects(lane.ids(nodes.iter().copied())),
                confidence,
            ),
            Some(Conclusion::Flaky { confidence, .. }) => (Answer::Flaky, confidence),
            None => (Answer::Flaky, 0.0),
            Some(Conclusion::AlwaysFails { .. } | Conclusion::FailsAsFarBackAsTestable { .. }) => {
                (Answer::NoGoodCommit, self.bench.triage.config.confidence)
            }
            Some(Conclusion::NotFailing) => {
                (Answer::Passes, confidence_in_passing(failing_end.passes))
            }
            Some(Conclusion::EndUntestable) => {
                let why = failing_end.detail.as_deref().unwrap_or_default();
                let cause = format!("{} cannot be tested: {why}", failing_end.commit.short());
                return Err(advise(
                    cause,
                    "give as that end a commit on which the failure shows",
                ));
            }
        };
        notes.extend(narrator.notes());
        Ok(Finding {
            test,
            answer,
            confidence,
            signature: signature.cloned(),
            base: Some(narrator.old.commit),
            steps: searched.tested().into_iter().map(step).collect(),
            notes,
            story,
        })
    }
}

impl Searched {
    /// In the order first built.
    fn tested(&self) -> Vec<Node> {
        let mut seen = BTreeSet::new();
        let has_result =
            |s: &&Sample| s.does_not_build || s.tally.decided() + s.tally.untestable > 0;
        let nodes = self
            .samples
            .iter()
            .filter(has_result)
            .map(|sample| sample.node);
        nodes.filter(|&node| seen.insert(node)).collect()
    }
}

impl Story {
    async fn of(lane: &Lane, culprit: Node, untested: usize) -> Result<Self> {
        let landing = lane.graph.landing(culprit);
        let is_earlier = lane.graph.ancestors(culprit);
        let earlier =
            (0..culprit).filter(|&node| is_earlier[node] && !lane.graph.parents(node).is_empty());
        let (commit, earlier) = (lane.commits[culprit].clone(), lane.ids(earlier));
        Ok(Self {
            landed_through: (landing != culprit).then(|| lane.commits[landing].clone()),
            relandings: lane.repo.relandings(commit, earlier).await?,
            untested,
        })
    }
}

/// All that is known of `test` on `source`.
pub fn step_at(
    ledger: &Ledger,
    test: &Test,
    source: &Source,
    commit: Id,
    sought: Option<&Signature>,
) -> Step {
    let key = source.key();
    let verdicts = ledger.verdicts(test, &key);
    let (same, other): (Vec<&Signature>, Vec<_>) = (verdicts.iter().filter_map(|v| v.signature()))
        .partition(|found| sought.is_none_or(|sought| sought.matches(found)));
    let passes = verdicts
        .iter()
        .filter(|verdict| ***verdict == Verdict::Passes)
        .count() as u32;
    let (verdict, detail) = match (same.first(), other.first(), verdicts.last()) {
        (Some(found), ..) => (Seen::Fails, Some(found.title.clone())),
        _ if passes > 0 => (Seen::Passes, None),
        (_, Some(found), _) => match found.kind {
            Kind::Hang | Kind::Rejected => (Seen::Untestable, Some(found.title.clone())),
            _ => (Seen::FailsOtherwise, Some(found.title.clone())),
        },
        (.., Some(Verdict::Untestable(why) | Verdict::CannotRun(why))) => {
            (Seen::Untestable, Some(why.clone()))
        }
        _ => {
            let failure = ledger
                .builds_of(&key)
                .rev()
                .find_map(|build| build.failure.as_ref());
            (
                Seen::Untestable,
                failure.map(|failure| failure.reason.clone()),
            )
        }
    };
    Step {
        commit,
        verdict,
        passes,
        failures: same.len() as u32,
        detail,
    }
}

/// The chance that so many runs would have shown a failure that comes one time in ten.
fn confidence_in_passing(passes: u32) -> f64 {
    1.0 - 0.9_f64.powf(passes.into())
}
