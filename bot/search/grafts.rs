//! Cheap stand-ins for testing later commits, once a revert has cured the failure.
//!
//! To see whether a later commit mended the failure for a while, it is enough to graft its change
//! onto the culprit, which rebuilds only what it touches. Whatever looks wrong here is then tested
//! on the real commit.

use super::trials::gather;
use super::view::View;
use super::{Cure, Node, Staged, Step, Undo, Warm};

impl View<'_> {
    /// Whether the revert of `node` cured with later commits taken along, and those are not what
    /// cured: the tip still fails without the last of them, without the last two, and so on.
    pub fn is_cured_together(&self, node: Node) -> Staged<bool> {
        let Some(later) = self.search.evidence.taken_along.get(&node) else {
            return Ok(false);
        };
        self.study_from(node)?;
        let guide = self.search.guide;
        for first in 0..later.len() {
            let dependents = |node: Node| guide.hint(node).dependents.clone();
            let Some(undone) = gather(&later[first..], dependents) else {
                return Ok(false);
            };
            if self.outcome_without(undone, Vec::new())? != Cure::StillFails {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What grafting `later` onto `change` does, if that rebuilds at most the share `dearest`.
    pub fn graft(&self, change: Node, later: &[Node], dearest: f64) -> Staged<Cure> {
        self.study_from(change)?;
        let (graph, guide) = (self.search.graph, self.search.guide);
        let since = graph.landing(change) + 1..=graph.tip();
        let line = Vec::from_iter(since.filter(|&node| graph.on_mainline(node)));
        let foundations = |node: Node| {
            let carries = |&earlier: &Node| guide.hint(earlier).carries(node);
            Some(line.iter().copied().filter(carries).collect())
        };
        let can_undo = line
            .iter()
            .all(|&node| guide.hint(node).dependents.is_some())
            && later.iter().all(|&node| graph.on_mainline(node));
        match gather(later, foundations) {
            Some(kept) if can_undo && guide.rebuilds(kept.iter().copied()).share() <= dearest => {
                let undone = line.into_iter().filter(|node| !kept.contains(node));
                self.outcome_without(undone.collect(), kept)
            }
            _ => Ok(Cure::Unknown),
        }
    }

    fn study_from(&self, node: Node) -> Staged<()> {
        self.search.ask_to_study(node..=self.search.graph.tip())
    }

    fn outcome_without(&self, mut undone: Vec<Node>, kept: Vec<Node>) -> Staged<Cure> {
        let (evidence, guide) = (self.search.evidence, self.search.guide);
        undone.sort_unstable();
        if let Some(trial) = evidence.trials.iter().find(|trial| trial.undone == undone) {
            return Ok(trial.cure);
        }
        if !self.search.settings.can_undo || undone.is_empty() {
            return Ok(Cure::Unknown);
        }
        let nodes = self.search.graph.nodes();
        let target = Vec::from_iter(nodes.map(|node| undone.binary_search(&node).is_ok()));
        let distance = |warm: &Warm| match warm.absent(target.len()) {
            Some(start) => guide.rebuilds_between(&start, &target).share(),
            None => 1.0,
        };
        let distances = evidence.warm.iter().map(distance).enumerate();
        let nearest = distances.min_by(|a, b| a.1.total_cmp(&b.1));
        Err(Step::Try {
            slot: nearest.map_or(0, |(slot, _)| slot),
            undo: match kept.is_empty() {
                true => Undo::Group(undone),
                false => Undo::Graft { undone, kept },
            },
            runs: self.runs_to_settle(),
        })
    }
}
