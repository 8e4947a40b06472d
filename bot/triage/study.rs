//! Makes the search's guide: how suspect each commit is, and what changing it rebuilds.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::bisect::Inquiry;
use super::drive::{Errand, Hunt};
use crate::cost::{Effect, Inputs, Timed, Timing};
use crate::probe::Build;
use crate::rank::{Clues, rank};
use crate::repo::{Id, Weave, is_test_or_doc};
use crate::search::{BuildId, Goal, Guide, Hint, Node, Work};

/// The chance that the failure is older than a good commit that somebody named.
const GOOD_END_IS_WRONG: f64 = 0.02;

/// The same for an old end that is only as far back as the search has looked.
const LOOKED_TOO_NEAR: f64 = 0.5;

/// How many of the latest builds the timing goes by.
const BUILDS_TIMED: usize = 24;

/// What is kept beside a guide.
#[derive(Default)]
pub struct Study {
    /// The mainline up to the tip, and its weave.
    pub line: Option<(Vec<Node>, Arc<Weave>)>,
    inputs: Option<Arc<Inputs>>,
    /// What each past build had to compile, where that can be told.
    shares: HashMap<BuildId, Option<f64>>,
}

impl Inquiry<'_> {
    pub async fn study(&mut self, hunt: &mut Hunt<'_>, range: RangeInclusive<Node>) -> Result<()> {
        let (lane, first) = (hunt.lane, *range.start());
        let guide = hunt.evidence.guide.insert(Guide::FLAT);
        if !matches!(hunt.errand, Errand::Range { .. }) {
            return Ok(());
        }
        (guide.first, guide.hints) = (first, vec![Hint::UNKNOWN; range.clone().count()]);
        let nodes = Vec::from_iter(range.filter(|&node| !lane.graph.parents(node).is_empty()));
        if self.goal == Goal::Break {
            let clues = self.clues(hunt.test).await?;
            let suspects = rank(&lane.repo, &lane.ids(nodes.clone()), &clues).await?;
            for (node, suspect) in nodes.iter().zip(suspects) {
                guide.hints[node - first].weight = suspect.probability * nodes.len() as f64;
            }
        }
        let Some(inputs) = self.inputs().await? else {
            return Ok(());
        };
        let tree = |node: Node| lane.sources[node].tree.clone();
        let pairs = (nodes.iter()).map(|&node| [tree(lane.graph.parents(node)[0]), tree(node)]);
        let changes = lane.repo.differences(pairs.collect()).await?;
        for (node, paths) in nodes.iter().zip(changes) {
            let effect = self.effect(&inputs, &paths.unwrap_or_default());
            guide.hints[node - first].weight *= effect.chance;
            guide.hints[node - first].rebuilds = effect.rebuilds;
        }
        if self.goal == Goal::Break && nodes.last() == Some(&lane.graph.tip()) {
            let line = Vec::from_iter(nodes.into_iter().filter(|&n| lane.graph.on_mainline(n)));
            let read = Arc::clone(&inputs);
            let matters = move |path: &Path| read.is_read(path) || !is_test_or_doc(path);
            let (commits, tip) = (lane.ids(line.clone()), self.tip.commit.clone());
            let weave = lane.repo.weave(commits, tip, matters).await?;
            for (node, places) in line.iter().zip(&weave.dependents) {
                let dependents = places.iter().map(|&place| line[place]).collect();
                guide.hints[node - first].dependents = Some(dependents);
            }
            hunt.study.line = Some((line, Arc::new(weave)));
        }
        hunt.study.inputs = Some(inputs);
        Ok(())
    }

    /// Brings the costs into line with the builds and runs made since the study.
    pub async fn update_guide(&self, hunt: &mut Hunt<'_>) -> Result<()> {
        let (Some(guide), Some(inputs)) = (&mut hunt.evidence.guide, &hunt.study.inputs) else {
            return Ok(());
        };
        if self.bench.builds_are_clean {
            (guide.hints.iter_mut()).for_each(|hint| hint.rebuilds = Work::ALL);
        }
        let timing = Timing::fit(&self.timed_builds(inputs, &mut hunt.study.shares).await?);
        (guide.overhead, guide.clean) = (timing.overhead, timing.clean);
        guide.older = match self.range.old {
            Some(_) => Some(GOOD_END_IS_WRONG),
            None => Some(LOOKED_TOO_NEAR),
        };
        Ok(())
    }

    async fn timed_builds(
        &self,
        inputs: &Inputs,
        shares: &mut HashMap<BuildId, Option<f64>>,
    ) -> Result<Vec<Timed>> {
        let builds = self
            .bench
            .ledger
            .builds()
            .iter()
            .map(|record| &record.build);
        let builds = builds.rev().filter(|build| build.failure.is_none());
        let latest_clean = builds.clone().find(|build| build.clean);
        let mut timed = Vec::from_iter(latest_clean.map(|build| time(build, None)));
        for build in builds.take(BUILDS_TIMED) {
            let Some(after) = build.after.clone().filter(|_| !build.clean) else {
                continue;
            };
            if let Entry::Vacant(unknown) = shares.entry(build.id) {
                let pair = [Id(after), Id(build.source.clone())];
                let paths = self
                    .bench
                    .triage
                    .repo
                    .differences(vec![pair])
                    .await?
                    .remove(0);
                let share = paths.map(|paths| self.effect(inputs, &paths).rebuilds.share());
                unknown.insert(share);
            }
            timed.extend(shares[&build.id].map(|share| time(build, Some(share))));
        }
        Ok(timed)
    }

    fn effect(&self, inputs: &Inputs, paths: &[PathBuf]) -> Effect {
        let artifacts = &self.bench.triage.config.artifacts;
        let effect = |path: &PathBuf| {
            let mut effect = inputs.effect(path);
            // Such as the headers that a compiler ships with.
            if artifacts.iter().any(|kept| path.starts_with(kept)) {
                effect.chance = 1.0;
            }
            effect
        };
        paths.iter().map(effect).collect()
    }

    /// Gathered once, since the tip's build may be gone when the search widens.
    async fn clues(&mut self, test: usize) -> Result<Arc<Clues>> {
        if !self.clues.contains_key(&test) {
            let clues = self.gather_clues(test).await?;
            self.clues.insert(test, Arc::new(clues));
        }
        Ok(Arc::clone(&self.clues[&test]))
    }

    /// From the worktree that holds the tip, or else from any that holds a build.
    async fn inputs(&mut self) -> Result<Option<Arc<Inputs>>> {
        let warm = self.bench.warm_sources().into_iter().flatten();
        let cut_short = self.bench.triage.prober.cut_short();
        let mut trees = std::iter::once(self.tip.key()).chain(warm).chain(cut_short);
        if self.inputs.is_none()
            && let Some((tree, built_at)) = trees.find_map(|key| self.bench.built_tree(&key))
        {
            let read = move || Inputs::read(&tree, &built_at);
            self.inputs = tokio::task::spawn_blocking(read).await?.map(Arc::new);
        }
        Ok(self.inputs.clone())
    }
}

fn time(build: &Build, share: Option<f64>) -> Timed {
    let seconds = build.duration.as_secs_f64();
    Timed { share, seconds }
}
