//! Finds the last change from old to new.

use std::collections::BTreeMap;

use super::choose::MOST_RUNS_OF_A_COMMIT;
use super::posterior::Posterior;
use super::view::View;
use super::{Cure, Doubt, Node, On, Purpose, Staged, Step, ask};

pub enum Location {
    At {
        node: Node,
        confidence: f64,
    },
    Among {
        nodes: Vec<Node>,
        confidence: f64,
        doubt: Doubt,
    },
    Everywhere {
        confidence: f64,
    },
}

/// From this probability on, further runs are made on the builds that the proof needs anyway.
const WORTH_PROVING: f64 = 0.75;

/// Saying that nothing changed blames nobody, so it needs less confidence than a culprit.
const SURE_NOTHING_CHANGED: f64 = 0.99;

impl View<'_> {
    pub fn locate(&self) -> Staged<Location> {
        let settings = self.search.settings;
        let mut in_play = self.in_range.clone();
        let unsettled = self.drop_undone_changes(&mut in_play);
        let posterior = Posterior::new(self, &in_play);
        let among = |doubt| {
            let nodes = posterior.likely_nodes();
            Location::Among {
                confidence: nodes.iter().map(|&node| posterior.of_node[node]).sum(),
                nodes,
                doubt,
            }
        };
        let located = (self.check_samples_agree())
            .and(unsettled)
            .and_then(|()| self.narrow(&posterior))
            .and_then(|located| match located {
                Ok(Location::At { .. }) => Ok(located),
                _ => self.search.try_other_end().map(|()| located),
            });
        Ok(match located {
            Err(Step::Probe(_) | Step::Try { .. }) if settings.out_of_budget => {
                among(Doubt::Unfinished)
            }
            Err(step) => return Err(step),
            Ok(Ok(location)) => location,
            Ok(Err(doubt)) => among(doubt),
        })
    }

    fn narrow(&self, posterior: &Posterior) -> Staged<Result<Location, Doubt>> {
        let graph = self.search.graph;
        let everywhere = Location::Everywhere {
            confidence: posterior.everywhere,
        };
        if posterior.everywhere >= SURE_NOTHING_CHANGED {
            return Ok(Ok(everywhere));
        }
        self.verify_curing_trials()?;
        self.exhaust_builds_at_hand(posterior)?;
        let (node, confidence) = posterior.likeliest();
        let parents = graph.parents(node);
        let was_seen = |&node: &Node| !self.count(node).is_empty() && !self.blind.contains(&node);
        if confidence >= WORTH_PROVING && was_seen(&node) {
            let looks_new = |&parent: &Node| self.chance_new(self.count(parent)) > 0.99;
            if parents.is_empty() || parents.iter().any(looks_new) {
                if confidence >= self.search.settings.confidence {
                    return Ok(Err(Doubt::Inherited));
                }
            } else if let Some(&parent) = parents.iter().find(|parent| !was_seen(parent)) {
                if !self.blind.contains(&parent) {
                    return ask(
                        parent,
                        On::Any,
                        self.runs_for_first_look(),
                        Purpose::Narrow(1),
                    );
                }
            } else {
                self.revert_early(node, posterior)?;
                if !self.prove(node)? {
                    return Ok(Err(Doubt::Unfinished));
                }
                if 1.0 - confidence <= self.tolerance() {
                    return Ok(Ok(Location::At { node, confidence }));
                }
            }
        }
        self.look_further(posterior)?;
        let likely = posterior.likely_nodes();
        let around = likely
            .iter()
            .flat_map(|node| graph.parents(*node).iter().chain([node]));
        match around.filter(|node| self.blind.contains(node)).max() {
            Some(&blind) => {
                self.search.require_clean(blind)?;
                Ok(Err(Doubt::Untestable))
            }
            None if posterior.everywhere > 0.5 => Ok(Ok(everywhere)),
            None => {
                // Each commit's side is known, but small doubts add up: repeat the nearest.
                let nearest = parents.iter().copied().chain([node]);
                let least_run = nearest.min_by_key(|&node| self.count(node).runs());
                match least_run.filter(|&n| self.count(n).runs() < MOST_RUNS_OF_A_COMMIT) {
                    Some(node) => ask(node, On::Any, self.runs_to_settle(), Purpose::Recheck),
                    None => Ok(Err(Doubt::Unfinished)),
                }
            }
        }
    }

    /// Has a revert that cured in a trial tested in full, while its build is at hand.
    fn verify_curing_trials(&self) -> Staged<()> {
        let evidence = self.search.evidence;
        let curing = evidence
            .trials
            .iter()
            .filter(|trial| trial.cure == Cure::Cures);
        for node in curing.filter_map(|trial| trial.alone) {
            if !evidence.cures.contains_key(&node) {
                return Err(Step::Revert(node, self.runs_to_settle()));
            }
            self.is_cured_together(node)?;
        }
        Ok(())
    }

    /// A commit that looks old after one that looks new is either a lucky run, or shows that the
    /// earlier change was undone. Asks for runs until it is clear which, and in the second case
    /// takes the commits before it out of play: only the last change matters.
    fn drop_undone_changes(&self, in_play: &mut [bool]) -> Staged<()> {
        let looks_new: BTreeMap<Node, f64> = (self.counts.iter())
            .map(|(&node, &count)| (node, self.chance_new(count)))
            .collect();
        let mut unsettled = Ok(());
        for (&node, &chance) in looks_new.iter().rev() {
            if chance > 0.5 || !in_play[node] || node == self.tip {
                continue;
            }
            let mut before = self.search.graph.ancestors(node);
            before[node] = false;
            let mut earlier = looks_new.iter().filter(|&(&n, _)| before[n] && in_play[n]);
            if !earlier.any(|(_, &chance)| chance > 0.5) {
                continue;
            }
            if chance < self.tolerance() / 10.0 {
                (0..node).for_each(|earlier| in_play[earlier] &= !before[earlier]);
            } else if unsettled.is_ok() && self.counts[&node].runs() < MOST_RUNS_OF_A_COMMIT {
                unsettled = ask(node, On::Any, self.runs_to_settle(), Purpose::Recheck);
            }
        }
        unsettled
    }
}
