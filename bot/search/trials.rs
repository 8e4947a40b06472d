//! Plans trials: builds of the tip with some commits undone.
//!
//! A jump through history recompiles what every commit on the way touched. Undoing a group on the
//! tree that is already built recompiles only what the group touched, and so halves the suspects
//! for a fraction of the cost. The result is only a hint, since that tree is no commit.

use super::hunch::{Hunch, bits, worth};
use super::risks::Risks;
use super::view::View;
use super::{Guide, Node, Undo, Warm, Work};

/// A trial that could be made.
pub struct Planned {
    pub undo: Undo,
    pub slot: usize,
    /// The bits that it should teach for each unit of cost, to compare it with probes.
    pub pace: f64,
    /// To compare it with other trials.
    score: f64,
}

const MOST_TRIALS: usize = 32;

/// How many of the likeliest commits are thought about, and how many others each may take along.
const MOST_MOVED: usize = 256;
const MOST_TAKEN_ALONG: usize = 16;

/// A commit this unlikely is undone only where that saves work.
const INNOCENT: f64 = 3e-4;

pub struct Planner<'a> {
    view: &'a View<'a>,
    guide: &'a Guide,
    hunch: &'a Hunch,
    /// For each commit, the chance that undoing it cures.
    chances: Vec<f64>,
    risks: Risks,
}

/// A set of undone commits, on its way to being a trial.
#[derive(Clone)]
struct Group {
    undone: Vec<bool>,
    /// What building it compiles.
    work: Work,
    chance_cures: f64,
}

/// Commits that are undone, or put back, together.
struct Move {
    nodes: Vec<Node>,
    work: Work,
}

impl<'a> Planner<'a> {
    /// `None` once trials have stopped being useful.
    pub fn new(view: &'a View<'a>, guide: &'a Guide, hunch: &'a Hunch) -> Option<Self> {
        let (graph, trials) = (view.search.graph, &view.search.evidence.trials);
        let is_worthwhile = view.search.settings.can_undo
            && view.tip == graph.tip()
            && hunch.trust_in_trials > 0.5
            && trials.len() < MOST_TRIALS;
        // If the trials so far misled, so will the next.
        let of_node = &hunch.unrefuted;
        let chance = |node| graph.landed_by(node).map(|node| of_node[node]).sum();
        is_worthwhile.then(|| Self {
            view,
            guide,
            hunch,
            chances: graph.nodes().map(chance).collect(),
            risks: Risks::learn(trials, graph.nodes().len()),
        })
    }

    pub fn best(&self) -> Option<Planned> {
        let mut plans = Vec::new();
        for (slot, start) in self.starts() {
            plans.extend(self.likeliest_alone(slot, &start));
            plans.extend(
                [true, false]
                    .map(|undoes| self.grow(slot, &start, undoes))
                    .into_iter()
                    .flatten(),
            );
        }
        plans.into_iter().max_by(|a, b| a.score.total_cmp(&b.score))
    }

    /// The cheapest slot in which to revert `node` alone, and the cost, unless that was tried.
    pub fn cost_alone(&self, node: Node) -> Option<(usize, f64)> {
        let cost = |(slot, start): (usize, Vec<bool>)| {
            let group = self.alone(node, &start)?;
            Some((slot, self.guide.cost(group.work)))
        };
        (self.starts().filter_map(cost)).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Each warm slot, with the commits that it lacks.
    fn starts(&self) -> impl Iterator<Item = (usize, Vec<bool>)> {
        let warm: &[Warm] = &self.view.search.evidence.warm;
        (warm.iter().enumerate())
            .filter_map(|(slot, warm)| Some((slot, warm.absent(self.chances.len())?)))
    }

    fn alone(&self, node: Node, start: &[bool]) -> Option<Group> {
        let evidence = self.view.search.evidence;
        let was_tried = evidence.cures.contains_key(&node)
            || (evidence.trials.iter()).any(|trial| trial.alone == Some(node));
        let mut undone = vec![false; start.len()];
        for node in self.with_dependents(node).unwrap_or(vec![node]) {
            undone[node] = true;
        }
        (!was_tried).then(|| self.group(start, undone))
    }

    fn likeliest_alone(&self, slot: usize, start: &[bool]) -> Option<Planned> {
        let (node, chance) = self.hunch.belief.likeliest();
        self.with_dependents(node)?;
        let group = self.alone(node, start)?;
        // If it cures, it is the build that verifies the revert, and so costs nothing extra.
        let extra = 1.0 - chance * 0.9;
        Some(Planned {
            undo: Undo::Alone(node),
            slot,
            pace: self.rate(&group, bits) / extra,
            score: self.rate(&group, worth) / extra,
        })
    }

    fn group(&self, start: &[bool], undone: Vec<bool>) -> Group {
        let nodes = 0..start.len();
        Group {
            work: self.guide.rebuilds_between(start, &undone),
            chance_cures: (nodes.filter(|&node| undone[node] && self.is_mainline(node)))
                .map(|node| self.chances[node])
                .sum(),
            undone,
        }
    }

    /// From `base`, undoes or puts back ever more commits, the cheapest for their chance first,
    /// and returns the best group on the way.
    fn grow(&self, slot: usize, base: &[bool], undoes: bool) -> Option<Planned> {
        let is_fixed = |node: Node| self.guide.hint(node).dependents.is_none();
        if (0..base.len()).any(|node| base[node] && self.is_mainline(node) && is_fixed(node)) {
            return None;
        }
        let mut moves = self.moves(base, undoes);
        let mut group = self.group(base, base.to_vec());
        let mut best: Option<(f64, Group)> = None;
        let sign = if undoes { 1.0 } else { -1.0 };
        while sign * (0.5 - group.chance_cures) > 0.0 && !moves.is_empty() {
            let (spent, undone) = (group.work.share(), &group.undone);
            let effect = |step: &Move| {
                let moved = step.nodes.iter().filter(|&&node| undone[node] != undoes);
                moved.fold((0.0, 0.0), |(chance, risk), &node| {
                    (
                        chance + self.chances[node],
                        risk + f64::from(undoes) * self.risks.of(node),
                    )
                })
            };
            let value = |step: &Move| {
                let (chance, risk) = effect(step);
                let added = (group.work | step.work).share() - spent;
                chance / (added + risk * (self.guide.overhead + spent) + 1e-6)
            };
            let values = moves.iter().map(value).enumerate();
            let step = moves.swap_remove(values.max_by(|a, b| a.1.total_cmp(&b.1))?.0);
            group.chance_cures += sign * effect(&step).0;
            group.work |= step.work;
            (step.nodes.iter()).for_each(|&node| group.undone[node] = undoes);
            let score = self.rate(&group, worth);
            if best.as_ref().is_none_or(|(best, _)| score > *best) {
                best = Some((score, group.clone()));
            }
        }
        let (score, group) = best?;
        let pace = self.rate(&group, bits);
        let undone = self.without_free_innocents(group);
        let mut trials = self.view.search.evidence.trials.iter();
        (!undone.is_empty() && trials.all(|trial| trial.undone != undone)).then_some(Planned {
            undo: Undo::Group(undone),
            slot,
            pace,
            score,
        })
    }

    fn moves(&self, base: &[bool], undoes: bool) -> Vec<Move> {
        let mut movers: Vec<Node> = (0..base.len())
            .filter(|&node| base[node] != undoes && self.is_mainline(node))
            .filter(|&node| self.chances[node] > INNOCENT)
            .collect();
        movers.sort_by(|&a, &b| self.chances[b].total_cmp(&self.chances[a]));
        let step = |node: Node| {
            let mut nodes = match undoes {
                true => self.with_dependents(node)?,
                false => self.with_foundations(node, base)?,
            };
            nodes.retain(|&node| base[node] != undoes);
            let work = self.guide.rebuilds(nodes.iter().copied());
            Some(Move { nodes, work })
        };
        (movers.into_iter().take(MOST_MOVED).filter_map(step)).collect()
    }

    fn rate(&self, group: &Group, lesson: fn(f64) -> f64) -> f64 {
        let taught = lesson(group.chance_cures) * self.risks.chance_builds(&group.undone);
        taught / self.guide.cost(group.work)
    }

    /// The group's commits, less the innocent ones whose code it compiles anyway.
    fn without_free_innocents(&self, group: Group) -> Vec<Node> {
        let mut kept = vec![false; group.undone.len()];
        let mut nodes = Vec::new();
        for node in (0..kept.len()).filter(|&node| group.undone[node] && self.is_mainline(node)) {
            let hint = self.guide.hint(node);
            let is_free = group.work | hint.rebuilds == group.work;
            if kept[node] || !is_free || self.chances[node] > INNOCENT {
                nodes.push(node);
                (hint.dependents.iter().flatten()).for_each(|&later| kept[later] = true);
            }
        }
        nodes
    }

    /// `node` and all that must be undone with it.
    fn with_dependents(&self, node: Node) -> Option<Vec<Node>> {
        gather(&[node], |node| self.guide.hint(node).dependents.clone())
    }

    /// `node` and the undone commits that must be put back with it.
    fn with_foundations(&self, node: Node, undone: &[bool]) -> Option<Vec<Node>> {
        gather(&[node], |node| {
            let carries =
                |&earlier: &Node| undone[earlier] && self.guide.hint(earlier).carries(node);
            Some((0..node).filter(carries).collect())
        })
    }

    fn is_mainline(&self, node: Node) -> bool {
        self.view.search.graph.on_mainline(node)
    }
}

/// All that `linked` leads to from `start`, unless that is too many.
pub fn gather(start: &[Node], linked: impl Fn(Node) -> Option<Vec<Node>>) -> Option<Vec<Node>> {
    let mut nodes = start.to_vec();
    for next in 0..=MOST_TAKEN_ALONG {
        let Some(&node) = nodes.get(next) else {
            return Some(nodes);
        };
        for other in linked(node)? {
            if !nodes.contains(&other) {
                nodes.push(other);
            }
        }
    }
    None
}
