//! The probability that each commit made the change.

use std::collections::HashMap;

use super::rates::{Count, GUESSES, ln_sum, normalise};
use super::view::View;
use super::{Goal, Node};

pub struct Posterior {
    pub of_node: Vec<f64>,
    /// The probability that nothing changed: the failure has one rate over the whole range.
    pub everywhere: f64,
}

/// An intermittent failure is as likely to be old as new.
pub const PRIOR_EVERYWHERE: f64 = 0.5;

impl Posterior {
    /// Assumes one change, so earlier ones that were since undone must not be `in_play`.
    pub fn new(view: &View, in_play: &[bool]) -> Self {
        let graph = view.search.graph;
        let goal = view.search.settings.goal;
        // For each commit, the runs that were of new commits if it made the change.
        let mut from_here_on = vec![Count::default(); graph.nodes().len()];
        let counts = view.counts.iter().filter(|&(&node, _)| in_play[node]);
        for (&tested, &count) in counts.clone() {
            let ancestors = graph.ancestors(tested);
            for node in (0..=tested).filter(|&node| ancestors[node]) {
                from_here_on[node] = from_here_on[node] + count;
            }
        }
        let total: Count = counts.map(|(_, &count)| count).sum();
        let mut by_buggy_runs = HashMap::new();
        let mut ln_likelihood = |buggy: Count| {
            *by_buggy_runs.entry(buggy).or_insert_with(|| {
                ln_sum(GUESSES.iter().map(|guess| {
                    guess.ln_prior + guess.ln_if_buggy(buggy) + guess.ln_if_healthy(total - buggy)
                }))
            })
        };
        let is_candidate =
            |node: Node| in_play[node] && node != graph.base() && !graph.is_inert(node);
        let candidates = graph.nodes().filter(|&node| is_candidate(node)).count();
        let ln_prior = ((1.0 - PRIOR_EVERYWHERE) / candidates.max(1) as f64).ln();
        let mut ln_weights: Vec<f64> = (graph.nodes())
            .map(|node| match goal {
                _ if !is_candidate(node) => f64::NEG_INFINITY,
                Goal::Break => ln_prior + ln_likelihood(from_here_on[node]),
                Goal::Fix => ln_prior + ln_likelihood(total - from_here_on[node]),
            })
            .collect();
        ln_weights.push(match in_play == view.in_range {
            true => PRIOR_EVERYWHERE.ln() + ln_likelihood(total),
            false => f64::NEG_INFINITY,
        });
        let mut of_node = normalise(ln_weights);
        let everywhere = of_node.pop().expect("it was just pushed");
        Self {
            of_node,
            everywhere,
        }
    }

    pub fn likeliest(&self) -> (Node, f64) {
        let chances = self.of_node.iter().copied().enumerate();
        (chances.max_by(|a, b| a.1.total_cmp(&b.1))).expect("a graph has a tip")
    }

    /// For each commit, the probability that the change was made at or before it.
    pub fn chances_new(&self, view: &View) -> Vec<f64> {
        let mut chances = view.search.graph.sum_over_ancestors(&self.of_node);
        if view.search.settings.goal == Goal::Break {
            chances.iter_mut().for_each(|sum| *sum += self.everywhere);
        }
        chances
    }

    /// The commits that are not far less likely than the likeliest, oldest first.
    pub fn likely_nodes(&self) -> Vec<Node> {
        let floor = self.likeliest().1 / 50.0;
        let nodes = 0..self.of_node.len();
        nodes.filter(|&node| self.of_node[node] > floor).collect()
    }
}
