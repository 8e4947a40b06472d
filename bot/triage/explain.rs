//! Puts a search's conclusion into commits and words.

use std::collections::BTreeMap;

use anyhow::Result;

use super::bisect::Inquiry;
use super::lane::{Classes, Lane};
use super::ledger::Ledger;
use crate::error::advise;
use crate::probe::{Source, Test};
use crate::repo::{Id, Relanding};
use crate::report::{Seen, Step};
use crate::search::{Class, Conclusion, Doubt, Goal, Node, Sample};
use crate::signature::{Kind, Signature};
use crate::text::counted;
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
        &mut self,
        lane: &Lane,
        test: usize,
        searched: Searched,
        notes: Vec<String>,
    ) -> Result<Finding> {
        let (base, tip) = (lane.graph.base(), lane.graph.tip());
        let (failing_end, other_end) = if self.goal == Goal::Break {
            (tip, base)
        } else {
            (base, tip)
        };
        let name = |node: Node| lane.commits[node].short();
        let sought = searched.conclusion.as_ref().and_then(Conclusion::sought);
        let signature = sought
            .map(|class| searched.classes.signature(class))
            .or(self.signature_at_tip(test))
            .cloned();
        let step = |node: Node| {
            let commit = lane.commits[if lane.graph.twin(node) == lane.graph.twin(tip) {
                tip
            } else {
                node
            }]
            .clone();
            step_at(
                &self.bench.ledger,
                &self.tests[test],
                &lane.sources[node],
                commit,
                signature.as_ref(),
            )
        };
        let mut tested: Vec<Node> = Vec::new();
        for sample in &searched.samples {
            let says_something =
                sample.does_not_build || sample.tally.decided() + sample.tally.untestable > 0;
            if says_something && !tested.contains(&sample.node) {
                tested.push(sample.node);
            }
        }
        let mut finding = Finding {
            test,
            answer: Answer::NoGoodCommit,
            confidence: 0.0,
            signature: signature.clone(),
            base: Some(lane.commits[base].clone()),
            steps: tested.into_iter().map(step).collect(),
            notes,
            story: Story::default(),
        };
        let mut note = |text: String| finding.notes.push(text);
        (finding.answer, finding.confidence) = match searched.conclusion.clone() {
            Some(Conclusion::Culprit {
                node,
                confidence,
                untested,
                ..
            }) => {
                let landing = lane.graph.landing(node);
                let is_earlier = lane.graph.ancestors(node);
                let earlier = lane.ids(
                    (base + 1..node)
                        .filter(|&n| is_earlier[n] && !lane.graph.parents(n).is_empty()),
                );
                finding.story = Story {
                    landed_through: (landing != node).then(|| lane.commits[landing].clone()),
                    relandings: lane
                        .repo
                        .relandings(lane.commits[node].clone(), earlier)
                        .await?,
                    untested,
                };
                if self.goal == Goal::Break {
                    earlier_breaks(lane, &searched, sought, node).map(&mut note);
                }
                (Answer::Culprit(lane.commits[node].clone()), confidence)
            }
            Some(Conclusion::Suspects {
                nodes,
                confidence,
                doubt,
                ..
            }) => {
                note(why_suspects(lane, &nodes, doubt));
                (Answer::Suspects(lane.ids(nodes)), confidence)
            }
            Some(Conclusion::Flaky { confidence, .. }) => {
                let rate =
                    |Step {
                         failures, passes, ..
                     }| format!("{failures} of {} runs", failures + passes);
                let (old, new) = (rate(step(base)), rate(step(tip)));
                note(format!(
                    "It fails in {old} at {} and in {new} at {}.",
                    name(base),
                    name(tip)
                ));
                (Answer::Flaky, confidence)
            }
            None => {
                note("Clean builds of one commit kept giving different results, so the build itself is not repeatable.".into());
                (Answer::Flaky, 0.0)
            }
            Some(Conclusion::AlwaysFails { .. }) => {
                note(match (self.goal, &self.range.old) {
                    (Goal::Fix, _) => format!(
                        "It still fails at {}, so there is no fix to find.",
                        name(tip)
                    ),
                    (_, Some(_)) => format!(
                        "It fails the same way at both ends. Give a --good commit older than {}, or leave --good out to search for one.",
                        name(base)
                    ),
                    (_, None) => format!(
                        "It fails as far back as testable: already at the first commit, {}.",
                        name(base)
                    ),
                });
                if signature
                    .as_ref()
                    .is_some_and(|found| found.kind == Kind::Hang)
                {
                    note("It never finished in time on any commit; if it is only slow, raise --timeout.".into());
                }
                (Answer::NoGoodCommit, self.bench.triage.config.confidence)
            }
            Some(Conclusion::FailsAsFarBackAsTestable { since, .. }) => {
                note(format!(
                    "It fails as far back as testable: from {} on. Older commits do not build, reject the input or fail in another way.",
                    name(since)
                ));
                (Answer::NoGoodCommit, self.bench.triage.config.confidence)
            }
            Some(Conclusion::NotFailing) => {
                let passes = step(failing_end).passes;
                note(format!(
                    "It passes at {} in {}.",
                    name(failing_end),
                    counted(passes as usize, "run")
                ));
                match (step(other_end).verdict, self.goal) {
                    (Seen::Fails | Seen::FailsOtherwise, Goal::Break) => note(format!(
                        "It fails at the older end, {}: add --find-fix to find the commit that fixed it.",
                        name(other_end)
                    )),
                    (Seen::Fails | Seen::FailsOtherwise, Goal::Fix) => note(format!(
                        "It fails at the newer end, {}: drop --find-fix to find the commit that broke it.",
                        name(other_end)
                    )),
                    (Seen::Passes, Goal::Fix) => note(
                        "It passes at both ends; give a commit at which it fails as --bad.".into(),
                    ),
                    (Seen::Passes, _) => note(
                        "It passes at both ends; check that the command shows the failure.".into(),
                    ),
                    _ => {}
                }
                (Answer::Passes, confidence_in_passing(passes))
            }
            Some(Conclusion::EndUntestable) => {
                let why = step(failing_end).detail.unwrap_or_default();
                let cause = format!("{} cannot be tested: {why}", name(failing_end));
                return Err(advise(
                    cause,
                    "give as that end a commit on which the failure shows",
                ));
            }
        };
        finding
            .notes
            .extend(other_failures(lane, &searched, sought));
        Ok(finding)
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

fn why_suspects(lane: &Lane, nodes: &[Node], doubt: Doubt) -> String {
    let (first, last) = (
        lane.commits[nodes[0]].short(),
        lane.commits[nodes[nodes.len() - 1]].short(),
    );
    match doubt {
        Doubt::Untestable => format!(
            "The failure shows at {last}, but the suspects before it do not build or cannot be tested."
        ),
        Doubt::ChangesKind => format!(
            "The failure changes kind: it stops passing at {first}, and fails as it does now from {last} on. \
             The earlier failure may hide this one, which could then have come with any commit between them."
        ),
        Doubt::Inherited => {
            format!(
                "{last} merges a branch that has the failure from older history: from before the good commit, or from a break that the mainline had since fixed."
            )
        }
        Doubt::Unfinished => {
            "The search ran out of probes. Run the same command again to go on from here."
                .to_owned()
        }
    }
}

/// Tells of the same failure on commits before the culprit.
fn earlier_breaks(
    lane: &Lane,
    searched: &Searched,
    sought: Option<Class>,
    culprit: Node,
) -> Option<String> {
    let is_earlier = lane.graph.ancestors(culprit);
    let earlier = searched
        .samples
        .iter()
        .filter(|s| s.node != culprit && is_earlier[s.node]);
    let shows = |sample: &&Sample| {
        sought.is_some_and(|class| {
            sample.tally.failures.get(&class) > Some(&(sample.tally.passes / 10))
        })
    };
    let failing = earlier.clone().filter(shows).map(|sample| sample.node);
    let (first, last) = (failing.clone().min()?, failing.max()?);
    let passing = earlier.filter(|sample| sample.node > last && sample.tally.passes > 0);
    let again = passing.map(|sample| sample.node).min()?;
    Some(format!(
        "An earlier break was since fixed: it also fails {}, and passes again at {}.",
        span(lane, first, last),
        lane.commits[again].short()
    ))
}

/// Lists the other failures that the search came across.
fn other_failures(lane: &Lane, searched: &Searched, sought: Option<Class>) -> Vec<String> {
    let mut spans: BTreeMap<Class, (Node, Node)> = BTreeMap::new();
    for sample in &searched.samples {
        for &class in sample
            .tally
            .failures
            .keys()
            .filter(|&&class| Some(class) != sought)
        {
            let (first, last) = spans.entry(class).or_insert((sample.node, sample.node));
            (*first, *last) = (sample.node.min(*first), sample.node.max(*last));
        }
    }
    let describe = |(class, (first, last))| {
        format!(
            "Another failure shows {}: {}",
            span(lane, first, last),
            searched.classes.signature(class).title
        )
    };
    spans.into_iter().map(describe).collect()
}

fn span(lane: &Lane, first: Node, last: Node) -> String {
    match (lane.commits[first].short(), lane.commits[last].short()) {
        (first, last) if first == last => format!("at {first}"),
        (first, last) => format!("from {first} to {last}"),
    }
}
