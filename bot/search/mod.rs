//! The search: evidence in, the next step or a conclusion out.
//!
//! It knows nothing of git, SQL, processes or clocks, and keeps no memory beside its
//! [`Evidence`]. Results may therefore arrive in any order, an interrupted search resumes by
//! being given the same evidence, and a probe that is no longer asked for can be cancelled.
//!
//! The stages, each of which either passes or asks for work:
//!
//! 1. [`ends`] checks the premise: the failure shows at one end.
//! 2. [`locate`] narrows a probability for each commit ([`posterior`]) and then has the change
//!    seen at the commit and at its parents ([`proof`]).
//! 3. [`lasting`] checks that no later commit undid that change.
//!
//! Where to look is a separate matter, which no conclusion depends on: a [`guide`] and the
//! [`trials`] make a [`hunch`], by which to [`choose`] probes and give them [`slots`].

mod choose;
mod ends;
mod evidence;
mod grafts;
mod graph;
mod guide;
mod hunch;
mod lasting;
mod locate;
mod posterior;
mod proof;
mod rates;
mod risks;
#[cfg(test)]
mod simulation;
mod slots;
mod trials;
mod view;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

pub use evidence::{
    BuildId, Class, Closeness, Cure, Evidence, Related, Sample, Tally, Trial, Visit,
};
pub use graph::{Graph, Node};
pub use guide::{Guide, Hint, Warm, Work};
use locate::Location;
use posterior::Posterior;
use view::View;

/// What to do next, given all that is known.
pub fn next_step(graph: &Graph, evidence: &Evidence, settings: &Settings) -> Step {
    let search = Search::new(graph, evidence, settings);
    match search.conclude() {
        Ok(conclusion) => Step::Done(conclusion),
        Err(Step::Probe(probes)) => Step::Probe(search.give_slots(probes)),
        Err(step) => step,
    }
}

/// Whether a probe that is under way can still teach something, given what came in since.
pub fn still_matters(
    graph: &Graph,
    evidence: &Evidence,
    settings: &Settings,
    probe: &Probe,
) -> bool {
    let search = Search::new(graph, evidence, settings);
    let sought = search.tally(search.failing_end()).commonest_failure();
    let view = View::new(search, sought.into_iter().collect(), graph.tip());
    // Where the failure changes kind, what is implied of this one says nothing of the other.
    let is_only_failure = |s: &Sample| s.tally.failures.keys().all(|&class| Some(class) == sought);
    !matches!(probe.purpose, Purpose::Narrow(_))
        || !evidence.samples.iter().all(is_only_failure)
        || !view.is_implied(probe.node)
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub goal: Goal,
    /// The least probability at which a culprit is named.
    pub confidence: f64,
    /// How often to run the end that should fail before believing that it passes.
    pub patience: u32,
    /// Whether the caller could supply older history on [`Step::Widen`].
    pub can_widen: bool,
    /// Whether the caller can carry out [`Step::Try`].
    pub can_undo: bool,
    /// Whether the search may start before the other end has been tested.
    pub other_end_can_wait: bool,
    /// Whether builds are stored, and so serve later searches too.
    pub builds_are_stored: bool,
    /// Whether every new build is a clean one.
    pub builds_are_clean: bool,
    /// Whether to stop asking for probes, and conclude from what is known.
    pub out_of_budget: bool,
    /// Culprits of similar failures, worth trying first. They never count as evidence.
    pub leads: Vec<Node>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// The commit from which the failure shows.
    #[default]
    Break,
    /// The commit from which it is gone.
    Fix,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Run these probes side by side, and ask again.
    Probe(Vec<Probe>),
    /// Find out about these commits, and set [`Evidence::guide`].
    Study(RangeInclusive<Node>),
    /// Build the tip with commits undone, and add the result to [`Evidence::trials`].
    Try {
        undo: Undo,
        slot: usize,
        runs: Runs,
    },
    /// Revert this commit at the tip and add the result to [`Evidence::cures`].
    Revert(Node, Runs),
    /// List the later commits that touch the same code in [`Evidence::related`].
    Relate(Vec<Node>),
    /// Search again with older history.
    Widen,
    /// Two builds or visits of this commit disagree. Drop the evidence and build cleanly.
    Contradiction(Node),
    Done(Conclusion),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub node: Node,
    pub on: On,
    pub runs: Runs,
    pub purpose: Purpose,
    /// Where to make a new build, as an index into [`Evidence::warm`].
    pub slot: Option<usize>,
}

impl Probe {
    pub fn new(node: Node, on: On, runs: Runs, purpose: Purpose) -> Self {
        Self {
            node,
            on,
            runs,
            purpose,
            slot: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Undo {
    /// The revert that a report would offer.
    Alone(Node),
    /// Commits of the mainline, oldest first, with all their [`Hint::dependents`].
    Group(Vec<Node>),
    /// The same, where they are all the commits after a change but those `kept`.
    Graft { undone: Vec<Node>, kept: Vec<Node> },
}

/// Which build of its commit a probe runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum On {
    /// One at hand if there is one, else a new one.
    Any,
    Existing(BuildId),
    /// A new one, even if there is one at hand.
    Rebuild,
    Clean,
}

/// Run `at_most` times, but stop once `enough_failures` runs have failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Runs {
    pub at_most: u32,
    pub enough_failures: u32,
}

impl Runs {
    pub const ONCE: Self = Self {
        at_most: 1,
        enough_failures: 1,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    End,
    /// Narrowing, with this many commits still likely.
    Narrow(usize),
    Recheck,
    Proof,
    Lasting,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Conclusion {
    Culprit {
        node: Node,
        sought: Class,
        confidence: f64,
        /// The longest run of later commits that were never tested.
        untested: usize,
    },
    Suspects {
        nodes: Vec<Node>,
        sought: Class,
        confidence: f64,
        doubt: Doubt,
    },
    /// The failure comes and goes at one rate over the whole range.
    Flaky { sought: Class, confidence: f64 },
    /// The failure shows at both ends.
    AlwaysFails { sought: Class },
    /// The failure shows from `since` on, and nothing older can be tested.
    FailsAsFarBackAsTestable { sought: Class, since: Node },
    /// The end that should fail passes.
    NotFailing,
    /// The end that should fail cannot be tested.
    EndUntestable,
}

impl Conclusion {
    /// The failure that was looked for, if one showed.
    pub fn sought(&self) -> Option<Class> {
        match *self {
            Self::Culprit { sought, .. }
            | Self::Suspects { sought, .. }
            | Self::Flaky { sought, .. }
            | Self::AlwaysFails { sought }
            | Self::FailsAsFarBackAsTestable { sought, .. } => Some(sought),
            Self::NotFailing | Self::EndUntestable => None,
        }
    }
}

/// Why no single commit can be named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The commits between the suspects cannot be tested.
    Untestable,
    /// Another failure comes right before the one sought, and may hide it.
    ChangesKind,
    /// A merge brought the failure in from history outside the range.
    Inherited,
    /// The budget of probes or runs was spent first.
    Unfinished,
}

/// A stage's result, or the step that must come first.
type Staged<T> = Result<T, Step>;

#[derive(Clone, Copy)]
struct Search<'a> {
    graph: &'a Graph,
    evidence: &'a Evidence,
    settings: &'a Settings,
    /// A flat one, until the evidence has its own.
    guide: &'a Guide,
}

/// Reading more commits than this takes longer than halving them first.
const MOST_STUDIED: usize = 1024;

impl<'a> Search<'a> {
    fn new(graph: &'a Graph, evidence: &'a Evidence, settings: &'a Settings) -> Self {
        static FLAT: Guide = Guide::FLAT;
        Self {
            graph,
            evidence,
            settings,
            guide: evidence.guide.as_ref().unwrap_or(&FLAT),
        }
    }

    /// Has the suspects studied, now that a build is to be spent on them.
    fn study(self, posterior: &Posterior) -> Staged<()> {
        let likely = posterior.likely_nodes();
        let (Some(&first), Some(&last)) = (likely.first(), likely.last()) else {
            return Ok(());
        };
        // Trials need every commit up to the tip.
        self.ask_to_study(first..=self.graph.tip())?;
        self.ask_to_study(first..=last)
    }

    fn ask_to_study(self, nodes: RangeInclusive<Node>) -> Staged<()> {
        match self.evidence.guide.is_none() && nodes.end() - nodes.start() <= MOST_STUDIED {
            true => Err(Step::Study(nodes)),
            false => Ok(()),
        }
    }

    fn conclude(self) -> Staged<Conclusion> {
        let sought = self.check_ends()?;
        let view = View::new(self, BTreeSet::from([sought]), self.graph.tip());
        let suspects = |nodes, confidence, doubt| Conclusion::Suspects {
            nodes,
            sought,
            confidence,
            doubt,
        };
        match view.locate()? {
            Location::Everywhere { confidence } => self.nothing_changed(&view, sought, confidence),
            Location::Among {
                nodes,
                confidence,
                doubt,
            } => {
                if doubt == Doubt::Untestable && self.graph.is_oldest(nodes[0]) {
                    let since = nodes[nodes.len() - 1];
                    if view.count(self.graph.base()).is_empty() {
                        return Ok(Conclusion::FailsAsFarBackAsTestable { sought, since });
                    }
                }
                if doubt != Doubt::Unfinished {
                    view.check_lasting(&nodes, Cure::Unknown)?;
                }
                let nodes = match doubt {
                    Doubt::Inherited => vec![self.graph.landing(nodes[0])],
                    _ => nodes,
                };
                Ok(suspects(nodes, confidence, doubt))
            }
            Location::At { node, confidence } => {
                let cure = self.cure(node, &view)?;
                if cure == Cure::Cures || view.parent_failing_otherwise(node).is_none() {
                    return Ok(Conclusion::Culprit {
                        node,
                        sought,
                        confidence,
                        untested: view.check_lasting(&[node], cure)?,
                    });
                }
                let changes = self.earlier_changes(view.clone(), node)?;
                view.check_lasting(&[node], cure)?;
                Ok(match changes {
                    Some(nodes) => suspects(nodes, confidence, Doubt::ChangesKind),
                    None => Conclusion::FailsAsFarBackAsTestable {
                        sought,
                        since: node,
                    },
                })
            }
        }
    }

    fn cure(self, node: Node, view: &View) -> Staged<Cure> {
        let never_ran_before = view
            .parent_failing_otherwise(node)
            .is_some_and(|(_, class)| class.is_rejection)
            && self.evidence.samples.iter().all(|s| s.tally.passes == 0);
        if self.settings.goal == Goal::Fix || never_ran_before {
            return Ok(Cure::Unknown);
        }
        let cure = self.evidence.cures.get(&node);
        cure.copied()
            .ok_or_else(|| Step::Revert(node, view.runs_to_settle()))
    }

    fn nothing_changed(self, view: &View, sought: Class, confidence: f64) -> Staged<Conclusion> {
        if self.settings.can_widen && self.settings.goal == Goal::Break {
            return Err(Step::Widen);
        }
        if self.evidence.samples.iter().any(|s| view.is_mixed(s)) {
            return Ok(Conclusion::Flaky { sought, confidence });
        }
        self.require_clean(self.other_end())?;
        Ok(Conclusion::AlwaysFails { sought })
    }

    /// Follows a failure that changed kind at `latest` back to where things last passed, and
    /// lists each change. `None` if it never passed before that.
    fn earlier_changes(self, mut view: View<'_>, latest: Node) -> Staged<Option<Vec<Node>>> {
        let mut changes = vec![latest];
        while let Some((parent, class)) = view.parent_failing_otherwise(changes[0]) {
            view = view.including(class, parent);
            match view.locate()? {
                Location::At { node, .. } => changes.insert(0, node),
                Location::Among { nodes, .. } => return Ok(Some([nodes, changes].concat())),
                Location::Everywhere { .. } if self.settings.can_widen && !class.is_rejection => {
                    return Err(Step::Widen);
                }
                Location::Everywhere { .. } if changes.len() == 1 => return Ok(None),
                Location::Everywhere { .. } => break,
            }
        }
        Ok(Some(changes))
    }
}

/// Asks for one probe.
fn ask<T>(node: Node, on: On, runs: Runs, purpose: Purpose) -> Staged<T> {
    Err(Step::Probe(vec![Probe::new(node, on, runs, purpose)]))
}
