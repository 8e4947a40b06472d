//! The shape of the history under search.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use super::Goal;

/// A commit, numbered so that parents come before their children.
pub type Node = usize;

#[derive(Clone, Debug)]
pub struct Graph {
    parents: Vec<Vec<Node>>,
    /// For each node, the first node with the same sources. Twins share their evidence.
    twins: Vec<Node>,
    /// For each merge, its ancestors that are not its first parent's.
    brought_in: HashMap<Node, Vec<Node>>,
    on_mainline: Vec<bool>,
    base: Node,
}

impl Graph {
    /// `commits` gives each node's parents and the identity of its sources; the last is the tip.
    /// `base` is the old end. Other nodes without parents are where side branches left history.
    pub fn new<Sources: Hash + Eq>(
        commits: impl IntoIterator<Item = (Vec<Node>, Sources)>,
        base: Node,
    ) -> Self {
        let mut first_with = HashMap::new();
        let (parents, twins): (Vec<_>, Vec<_>) = (commits.into_iter().enumerate())
            .map(|(node, (parents, sources))| (parents, *first_with.entry(sources).or_insert(node)))
            .unzip();
        let mut on_mainline = vec![false; parents.len()];
        let first_parent = |&node: &Node| parents[node].first().copied();
        for node in std::iter::successors(Some(parents.len() - 1), first_parent) {
            on_mainline[node] = true;
        }
        let brought_in = (0..parents.len())
            .filter(|&node| parents[node].len() > 1)
            .map(|merge| (merge, brought_in_by(&parents, merge)))
            .collect();
        Self {
            parents,
            twins,
            brought_in,
            on_mainline,
            base,
        }
    }

    pub fn nodes(&self) -> std::ops::Range<Node> {
        0..self.parents.len()
    }

    pub fn tip(&self) -> Node {
        self.parents.len() - 1
    }

    pub fn base(&self) -> Node {
        self.base
    }

    /// The end at which the failure should show.
    pub fn failing_end(&self, goal: Goal) -> Node {
        match goal {
            Goal::Break => self.tip(),
            Goal::Fix => self.base,
        }
    }

    pub fn parents(&self, node: Node) -> &[Node] {
        &self.parents[node]
    }

    pub fn twin(&self, node: Node) -> Node {
        self.twins[node]
    }

    pub fn on_mainline(&self, node: Node) -> bool {
        self.on_mainline[node]
    }

    /// Whether `node` has the same sources as a parent, and so changed nothing.
    pub fn is_inert(&self, node: Node) -> bool {
        (self.parents[node].iter()).any(|&parent| self.twins[parent] == self.twins[node])
    }

    /// Whether nothing but the old end comes before `node`.
    pub fn is_oldest(&self, node: Node) -> bool {
        (self.parents[node].iter()).all(|&parent| self.twins[parent] == self.twins[self.base])
    }

    /// Marks `node` and all that it descends from.
    pub fn ancestors(&self, node: Node) -> Vec<bool> {
        let mut marked = vec![false; self.parents.len()];
        marked[node] = true;
        for child in (0..=node).rev() {
            if marked[child] {
                for &parent in &self.parents[child] {
                    marked[parent] = true;
                }
            }
        }
        marked
    }

    /// Marks `node` and all that descend from it.
    pub fn descendants(&self, node: Node) -> Vec<bool> {
        let mut marked = vec![false; self.parents.len()];
        marked[node] = true;
        for child in node + 1..self.parents.len() {
            marked[child] = self.parents[child].iter().any(|&parent| marked[parent]);
        }
        marked
    }

    /// Whether `node` is `later` or one of its ancestors.
    pub fn contains(&self, later: Node, node: Node) -> bool {
        match self.on_mainline[later] && self.on_mainline[node] {
            true => node <= later,
            false => self.ancestors(later)[node],
        }
    }

    /// `node`, and if it is a merge, the commits that it brought in.
    pub fn landed_by(&self, node: Node) -> impl Iterator<Item = Node> {
        let brought_in = self.brought_in.get(&node).into_iter().flatten();
        brought_in.copied().chain([node])
    }

    /// The first commit of the mainline that contains `node`.
    pub fn landing(&self, node: Node) -> Node {
        let contains = self.descendants(node);
        (node..self.tip())
            .find(|&later| contains[later] && self.on_mainline[later])
            .unwrap_or(self.tip())
    }

    /// For each node, the sum of `weights` over it and its ancestors.
    pub fn sum_over_ancestors(&self, weights: &[f64]) -> Vec<f64> {
        let mut sums = weights.to_vec();
        for node in self.nodes() {
            if let Some(&first) = self.parents[node].first() {
                sums[node] += sums[first];
            }
            if self.parents[node].len() > 1 {
                let merged = self.brought_in[&node].iter();
                sums[node] += merged.map(|&side| weights[side]).sum::<f64>();
            }
        }
        sums
    }
}

/// Walks back from all parents at once, only as far as the side branches reach.
fn brought_in_by(parents: &[Vec<Node>], merge: Node) -> Vec<Node> {
    let mut only_on_side: BTreeMap<Node, bool> =
        parents[merge].iter().map(|&side| (side, true)).collect();
    only_on_side.insert(parents[merge][0], false);
    let mut brought = Vec::new();
    while only_on_side.values().any(|&only| only) {
        let (node, only) = only_on_side.pop_last().expect("it holds a side commit");
        if only {
            brought.push(node);
        }
        for &parent in &parents[node] {
            *only_on_side.entry(parent).or_insert(only) &= only;
        }
    }
    brought
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_over_ancestors_agree_with_walking_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let commits: Vec<_> = (0..rng.usize(2..40))
                .map(|node| {
                    let count = rng.usize(1..4).min(node);
                    ((0..count).map(|_| rng.usize(..node)).collect(), node)
                })
                .collect();
            let graph = Graph::new(commits, 0);
            let weights: Vec<_> = graph.nodes().map(|_| rng.u8(..) as f64).collect();
            for (node, sum) in graph.sum_over_ancestors(&weights).into_iter().enumerate() {
                let marked = graph.ancestors(node);
                let walked = graph.nodes().filter(|&n| marked[n]).map(|n| weights[n]);
                assert_eq!(sum, walked.sum::<f64>());
            }
        }
    }
}
