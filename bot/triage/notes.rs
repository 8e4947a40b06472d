//! The sentences that say why a search ended as it did, and what else it saw.

use std::collections::BTreeMap;

use super::explain::Searched;
use super::lane::Lane;
use crate::report::{Seen, Step};
use crate::search::{Class, Conclusion, Doubt, Goal, Node, Sample};
use crate::signature::Kind;
use crate::text::counted;

pub struct Narrator<'a> {
    pub lane: &'a Lane,
    pub searched: &'a Searched,
    pub goal: Goal,
    pub old_end_was_given: bool,
    /// What was seen at the two ends.
    pub old: Step,
    pub new: Step,
}

impl Narrator<'_> {
    pub fn notes(&self) -> Vec<String> {
        let Self { lane, searched, .. } = *self;
        let sought = searched.conclusion.as_ref().and_then(Conclusion::sought);
        let why = match searched.conclusion {
            Some(Conclusion::Culprit { node, .. }) if self.goal == Goal::Break => {
                earlier_breaks(lane, searched, sought, node)
            }
            Some(Conclusion::Culprit { .. } | Conclusion::EndUntestable) => None,
            Some(Conclusion::Suspects {
                ref nodes, doubt, ..
            }) => Some(why_suspects(lane, nodes, doubt)),
            Some(Conclusion::Flaky { .. }) => Some(format!(
                "It fails in {} and in {}.",
                rate(&self.old),
                rate(&self.new)
            )),
            Some(Conclusion::AlwaysFails { sought }) => Some(self.always_fails(sought)),
            Some(Conclusion::FailsAsFarBackAsTestable { since, .. }) => Some(format!(
                "It fails as far back as testable: from {} on. Older commits do not build, \
                 reject the input or fail in another way.",
                lane.commits[since].short()
            )),
            Some(Conclusion::NotFailing) => Some(self.not_failing()),
            None => Some(
                "Clean builds of one commit kept giving different results, so the build itself \
                 is not repeatable."
                    .to_owned(),
            ),
        };
        why.into_iter()
            .chain(other_failures(lane, searched, sought))
            .collect()
    }

    /// The end that should fail, and the other.
    pub fn ends(&self) -> (&Step, &Step) {
        match self.goal {
            Goal::Break => (&self.new, &self.old),
            Goal::Fix => (&self.old, &self.new),
        }
    }

    fn always_fails(&self, sought: Class) -> String {
        let (old, new) = (self.old.commit.short(), self.new.commit.short());
        let note = match self.goal {
            Goal::Fix => format!("It still fails at {new}, so there is no fix to find."),
            Goal::Break if self.old_end_was_given => format!(
                "It fails the same way at both ends. Give a --good commit older than {old}, or \
                 leave --good out to search for one."
            ),
            Goal::Break => format!("It fails as far back as testable: at the first commit, {old}."),
        };
        match self.searched.classes.signature(sought).kind {
            Kind::Hang => note + " If it is only slow, raise --timeout.",
            _ => note,
        }
    }

    fn not_failing(&self) -> String {
        let (passing, other) = self.ends();
        let (runs, at) = (
            counted(passing.passes as usize, "run"),
            other.commit.short(),
        );
        let next_step = match (other.verdict, self.goal) {
            (Seen::Untestable, _) => String::new(),
            (Seen::Passes, Goal::Break) => {
                " It passes at both ends; check that the command shows the failure.".into()
            }
            (Seen::Passes, Goal::Fix) => {
                " It passes at both ends; give a commit at which it fails as --bad.".into()
            }
            (_, Goal::Break) => {
                format!(" It fails at the older end, {at}: add --find-fix to find the fix.")
            }
            (_, Goal::Fix) => {
                format!(" It fails at the newer end, {at}: drop --find-fix to find the break.")
            }
        };
        format!(
            "It passes at {} in {runs}.{next_step}",
            passing.commit.short()
        )
    }
}

fn rate(step: &Step) -> String {
    let runs = step.failures + step.passes;
    format!(
        "{} of {runs} runs at {}",
        step.failures,
        step.commit.short()
    )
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
