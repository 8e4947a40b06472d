//! The evidence as it bears on one question: where did these failures start, or stop?
//!
//! A commit on the tip's side of that change is called *new*, and one before it *old*, so that
//! looking for a break and looking for a fix are the same search.

use std::collections::{BTreeMap, BTreeSet};

use super::rates::{Count, Rates};
use super::{Class, Goal, Node, Sample, Search, Tally};

#[derive(Clone)]
pub struct View<'a> {
    pub search: Search<'a>,
    sought: BTreeSet<Class>,
    /// Only this commit and its ancestors are in question.
    pub tip: Node,
    pub in_range: Vec<bool>,
    /// The commits with runs that say something. A commit that changed nothing is left out, so
    /// that its parent's runs count once.
    pub counts: BTreeMap<Node, Count>,
    /// The commits that were tried and say nothing.
    pub blind: BTreeSet<Node>,
    pub rates: Rates,
}

impl<'a> View<'a> {
    pub fn new(search: Search<'a>, sought: BTreeSet<Class>, tip: Node) -> Self {
        let mut view = Self {
            search,
            sought,
            tip,
            in_range: search.graph.ancestors(tip),
            counts: BTreeMap::new(),
            blind: BTreeSet::new(),
            rates: Rates::estimate(Count::default(), &[]),
        };
        view.sort_commits();
        view.rates = view.estimate_rates();
        view
    }

    /// The view in which `class` counts as the failure too, up to `tip`.
    pub fn including(mut self, class: Class, tip: Node) -> Self {
        self.sought.insert(class);
        Self::new(self.search, self.sought, tip)
    }

    fn sort_commits(&mut self) {
        let Search {
            graph, evidence, ..
        } = self.search;
        let sampled: BTreeSet<Node> = (evidence.samples.iter())
            .map(|sample| graph.twin(sample.node))
            .collect();
        let mut after_a_hit = vec![false; graph.nodes().len()];
        for node in graph.nodes().filter(|&node| self.in_range[node]) {
            after_a_hit[node] = graph.parents(node).iter().any(|&p| after_a_hit[p]);
            if !sampled.contains(&graph.twin(node)) {
                continue;
            }
            let tally = self.search.tally(node);
            let count = self.count_of(&tally);
            // Once the failure has shown, another failure may merely be hiding it.
            let masked = after_a_hit[node] && tally.passes == 0 && count.hits == 0;
            after_a_hit[node] |= count.hits > 0;
            if self.search.is_untestable(node)
                || (tally.decided() > 0 && (masked || count.is_empty()))
            {
                self.blind.insert(node);
            } else if !count.is_empty() && !graph.is_inert(node) {
                self.counts.insert(node, count);
            }
        }
    }

    fn estimate_rates(&self) -> Rates {
        let anchor = match self.search.settings.goal {
            Goal::Break => self.tip,
            Goal::Fix => self.search.graph.base(),
        };
        // Only the anchor's failing samples are surely buggy: another build of it may be stale.
        let (mut known_buggy, mut others) = (Count::default(), Vec::new());
        for sample in &self.search.evidence.samples {
            let count = self.count_of(&sample.tally);
            if self.search.are_twins(sample.node, anchor) && count.hits > 0 {
                known_buggy = known_buggy + count;
            } else if self.in_range[sample.node] && !count.is_empty() {
                others.push(count);
            }
        }
        Rates::estimate(known_buggy, &others)
    }

    pub fn count_of(&self, tally: &Tally) -> Count {
        let failures = |wanted: &dyn Fn(&Class) -> bool| -> u32 {
            let matching = tally.failures.iter().filter(|(class, _)| wanted(class));
            matching.map(|(_, count)| count).sum()
        };
        match self.search.settings.goal {
            Goal::Break => {
                let hits = failures(&|class| self.sought.contains(class));
                Count {
                    hits,
                    misses: tally.decided() - hits,
                }
            }
            // Turning one failure into another fixes nothing.
            Goal::Fix => Count {
                hits: failures(&|class| self.sought.contains(class) || !class.is_rejection),
                misses: tally.passes,
            },
        }
    }

    pub fn count(&self, node: Node) -> Count {
        self.count_of(&self.search.tally(node))
    }

    /// The chance that runs with this count are of a new commit, on their own evidence.
    pub fn chance_new(&self, count: Count) -> f64 {
        let buggy = self.rates.chance_buggy(count);
        match self.search.settings.goal {
            Goal::Break => buggy,
            Goal::Fix => 1.0 - buggy,
        }
    }

    pub fn is_mixed(&self, sample: &Sample) -> bool {
        let count = self.count_of(&sample.tally);
        count.hits > 0 && count.misses > 0
    }

    /// A parent of `node` that never passed, and the way it fails instead.
    pub fn parent_failing_otherwise(&self, node: Node) -> Option<(Node, Class)> {
        if self.search.settings.goal == Goal::Fix {
            return None;
        }
        self.search.graph.parents(node).iter().find_map(|&parent| {
            let mut tally = self.search.tally(parent);
            tally
                .failures
                .retain(|class, _| !self.sought.contains(class));
            let class = tally.commonest_failure().filter(|_| tally.passes == 0);
            class.map(|class| (parent, class))
        })
    }

    /// The error that each check may leave. It is well below what was asked for, since several
    /// checks add up and the priors are only guesses.
    pub fn tolerance(&self) -> f64 {
        (1.0 - self.search.settings.confidence) / 5.0
    }
}
