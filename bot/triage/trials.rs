//! Builds the tip with commits undone, to see whether the failure goes away.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Event;
use super::bench::Wanted;
use super::bisect::Inquiry;
use super::drive::Hunt;
use super::lane::Lane;
use crate::rank::{Clues, rank};
use crate::repo::{Id, Reverted};
use crate::search::{Cure, On, Runs, Trial, Undo};
use crate::text::counted;

/// A trial, as every search of this tip can use it.
#[derive(Serialize, Deserialize)]
pub struct Tried {
    /// `None` if there is no such tree, as for a revert that conflicts.
    tree: Option<Id>,
    /// Other trials may come to the same tree by undoing other commits.
    undone: Vec<Id>,
    alone: Option<Id>,
    blame: Vec<f64>,
}

impl Inquiry<'_> {
    pub async fn run_trial(
        &mut self,
        hunt: &Hunt<'_>,
        undo: Undo,
        slot: usize,
        runs: Runs,
    ) -> Result<()> {
        let grafted = match &undo {
            Undo::Graft { kept, .. } => Some(name(&hunt.lane.ids(kept.clone()))),
            Undo::Alone(_) | Undo::Group(_) => None,
        };
        let mut tried = self.prepare(hunt, undo).await?;
        if let Some(tree) = &tried.tree {
            let source = self.source_without(tree).await?;
            if self.is_new(hunt.test, &source) {
                let mut jobs = vec![self.patient_job(hunt.test, runs)];
                jobs[0].is_hang_expected = self.is_hang_expected(hunt);
                jobs.extend(self.passengers(hunt.test, &source, runs, true));
                self.spend_a_probe();
                self.keep_trials();
                self.ready_start(hunt, hunt.starts[slot].as_ref()).await?;
                let wanted = Wanted {
                    source,
                    on: On::Any,
                    jobs,
                    after: hunt.starts[slot].clone(),
                };
                self.bench.probe_all(vec![wanted], |_, _| true).await?;
            }
            let undone = &tried.undone;
            if let Some(log) = self.errors_of(tree) {
                let clues = Clues::from_log(log.as_bytes());
                let suspects = rank(&hunt.lane.repo, undone, &clues).await?;
                tried.blame = suspects.iter().map(|suspect| suspect.probability).collect();
            }
            let what = match grafted {
                Some(kept) => format!("with {kept} grafted onto the culprit"),
                None => format!("without {}", name(undone)),
            };
            let outcome = self.outcome(hunt.test, tree);
            (self.bench.observer)(Event::Tried(format!("{what}, it {outcome}")));
        }
        self.trials.push(tried);
        self.keep_trials();
        Ok(())
    }

    async fn prepare(&mut self, hunt: &Hunt<'_>, undo: Undo) -> Result<Tried> {
        let lane = hunt.lane;
        let (tree, undone, alone) = match undo {
            Undo::Alone(node) => {
                let commit = &lane.commits[node];
                let Reverted { tree, with, .. } = self.reverted(commit).await?;
                let undone = match tree {
                    Some(_) => [vec![commit.clone()], with].concat(),
                    None => Vec::new(),
                };
                (tree, undone, Some(commit.clone()))
            }
            Undo::Group(nodes) | Undo::Graft { undone: nodes, .. } => {
                let (line, weave) = hunt.study.line.as_ref().context("groups come of a study")?;
                let places = nodes.iter().flat_map(|node| line.binary_search(node));
                let tree = lane.repo.undo(Arc::clone(weave), places.collect()).await;
                let undone = lane.ids(nodes);
                match &tree {
                    Ok(tree) => _ = self.undone.insert(tree.0.clone(), undone.clone()),
                    Err(error) => tracing::debug!("A trial cannot be made: {error:#}"),
                }
                (tree.ok(), undone, None)
            }
        };
        Ok(Tried {
            tree,
            undone,
            alone,
            blame: Vec::new(),
        })
    }

    /// The trials that say something of `test`, if only that they cannot be made.
    pub fn trials_of(&self, lane: &Lane, test: usize) -> Vec<Trial> {
        let trial = |tried: &Tried| {
            let mut trial = Trial {
                undone: lane.nodes(&tried.undone)?,
                alone: tried.alone.as_ref().and_then(|id| lane.node_of_commit(id)),
                cure: Cure::Unknown,
                blame: tried.blame.clone(),
            };
            if let Some(tree) = &tried.tree {
                let verdicts = self.bench.ledger.verdicts(&self.tests[test], &tree.0);
                if verdicts.is_empty() && self.errors_of(tree).is_none() {
                    return None;
                }
                trial.cure = self.effect_on(test, tree);
            }
            Some(trial)
        };
        self.trials.iter().filter_map(trial).collect()
    }

    /// The end of the log, if its last build failed.
    fn errors_of(&self, tree: &Id) -> Option<String> {
        let build = self.bench.ledger.builds_of(&tree.0).next_back()?;
        Some(build.failure.as_ref()?.log.clone())
    }

    fn outcome(&self, test: usize, tree: &Id) -> &'static str {
        match self.effect_on(test, tree) {
            Cure::Cures => "passes",
            Cure::StillFails => "still fails",
            Cure::Unknown if self.errors_of(tree).is_some() => "does not build",
            Cure::Unknown => "fails in another way",
        }
    }

    /// Names the commit and not its author, who may yet prove innocent.
    pub async fn provisional(&mut self, test: usize, commit: &Id) -> Result<String> {
        let subject = self.bench.triage.repo.describe(commit).await?.subject;
        let with = match self.reverted(commit).await?.with.len() {
            0 => String::new(),
            later => format!(" and {}", counted(later, "later commit")),
        };
        Ok(format!(
            "Provisional: reverting {} ({subject}){with} cures {}. The proof is not finished.",
            commit.short(),
            self.tests[test].reproducer.name
        ))
    }
}

fn name(commits: &[Id]) -> String {
    match commits {
        [one] => one.short().to_owned(),
        many => counted(many.len(), "commit"),
    }
}
