//! The control-flow graph of a body: predecessors, dominance and loops.

use super::{BlockId, Body};

pub struct Cfg {
    /// The blocks that the entry reaches, each before its successors except along back edges.
    pub reverse_postorder: Vec<BlockId>,
    /// One entry for each edge, grouped by destination.
    predecessors: Vec<BlockId>,
    /// By block: where its predecessors start, and then where the last ones end.
    bounds: Vec<usize>,
    /// By block: the interval that it and the blocks it dominates take in the dominator tree.
    subtrees: Vec<Option<(usize, usize)>>,
}

impl Cfg {
    pub fn new(body: &Body) -> Self {
        let mut cfg = Self {
            reverse_postorder: reverse_postorder(body),
            predecessors: Vec::new(),
            bounds: vec![0; body.block_capacity() + 1],
            subtrees: vec![None; body.block_capacity()],
        };
        let mut ranks = vec![None; body.block_capacity()];
        for (rank, block) in cfg.reverse_postorder.iter().enumerate() {
            ranks[block.index()] = Some(rank);
        }
        let unreachable = body
            .order
            .iter()
            .filter(|block| ranks[block.index()].is_none());
        let sources = unreachable.chain(&cfg.reverse_postorder);
        let edges: Vec<_> = sources
            .flat_map(|&from| body.successors(from).iter().map(move |&to| (from, to)))
            .collect();
        cfg.group_edges(&edges);
        cfg.number_subtrees(&cfg.immediate_dominators(&ranks));
        cfg
    }

    /// Each group comes out latest first, which keeps the search for common dominators linear on
    /// long chains.
    fn group_edges(&mut self, edges: &[(BlockId, BlockId)]) {
        edges
            .iter()
            .for_each(|(_, to)| self.bounds[to.index()] += 1);
        for block in 1..self.bounds.len() {
            self.bounds[block] += self.bounds[block - 1];
        }
        self.predecessors = vec![BlockId::at(0); edges.len()];
        for &(from, to) in edges {
            self.bounds[to.index()] -= 1;
            self.predecessors[self.bounds[to.index()]] = from;
        }
    }

    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[self.bounds[block.index()]..self.bounds[block.index() + 1]]
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.subtrees[block.index()].is_some()
    }

    /// Whether every path to `block` passes through `dominator`. A block dominates itself, and
    /// anything dominates an unreachable block.
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        match (
            self.subtrees[dominator.index()],
            self.subtrees[block.index()],
        ) {
            (Some((start, end)), Some((position, _))) => start <= position && position < end,
            (_, reachable) => reachable.is_none(),
        }
    }

    /// Whether every path to `block` takes the edge from `from` to `to`.
    pub fn edge_dominates(&self, from: BlockId, to: BlockId, block: BlockId) -> bool {
        let mut entrances = self
            .predecessors(to)
            .iter()
            .filter(|&&other| !self.dominates(to, other));
        self.dominates(to, block) && entrances.next() == Some(&from) && entrances.next().is_none()
    }

    /// By block: whether it lies in a natural loop.
    pub fn blocks_in_loops(&self) -> Vec<bool> {
        let mut in_loop = vec![false; self.subtrees.len()];
        for &header in &self.reverse_postorder {
            let is_latch =
                |block: &BlockId| self.is_reachable(*block) && self.dominates(header, *block);
            let mut pending: Vec<_> = self
                .predecessors(header)
                .iter()
                .copied()
                .filter(is_latch)
                .collect();
            in_loop[header.index()] |= !pending.is_empty();
            while let Some(block) = pending.pop() {
                if self.is_reachable(block) && !std::mem::replace(&mut in_loop[block.index()], true)
                {
                    pending.extend(self.predecessors(block));
                }
            }
        }
        in_loop
    }

    /// By rank in reverse postorder, by the iteration of Cooper, Harvey and Kennedy.
    fn immediate_dominators(&self, ranks: &[Option<usize>]) -> Vec<usize> {
        const UNKNOWN: usize = usize::MAX;
        let mut parents = vec![UNKNOWN; self.reverse_postorder.len()];
        let mut changed = !parents.is_empty();
        while std::mem::take(&mut changed) {
            parents[0] = 0;
            for (rank, &block) in self.reverse_postorder.iter().enumerate().skip(1) {
                let ranks = self
                    .predecessors(block)
                    .iter()
                    .filter_map(|other| ranks[other.index()]);
                let common =
                    ranks
                        .filter(|&other| parents[other] != UNKNOWN)
                        .reduce(|mut a, mut b| {
                            while a != b {
                                (a, b) = (parents[a.max(b)], a.min(b));
                            }
                            a
                        });
                let common = common.expect("a reachable block has an earlier predecessor");
                changed |= std::mem::replace(&mut parents[rank], common) != common;
            }
        }
        parents
    }

    /// Needs no recursion, because a parent always ranks before its children.
    fn number_subtrees(&mut self, parents: &[usize]) {
        let mut sizes = vec![1; parents.len()];
        for rank in (1..parents.len()).rev() {
            sizes[parents[rank]] += sizes[rank];
        }
        let mut next_free = vec![0; parents.len()];
        for (rank, block) in self.reverse_postorder.iter().enumerate() {
            let start = next_free[parents[rank]];
            next_free[parents[rank]] += sizes[rank];
            next_free[rank] = start + 1;
            self.subtrees[block.index()] = Some((start, start + sizes[rank]));
        }
    }
}

fn reverse_postorder(body: &Body) -> Vec<BlockId> {
    let Some(&entry) = body.order.first() else {
        return Vec::new();
    };
    let mut order = Vec::with_capacity(body.order.len());
    let mut seen = vec![false; body.block_capacity()];
    seen[entry.index()] = true;
    let mut path = vec![(entry, body.successors(entry).iter())];
    while let Some((block, successors)) = path.last_mut() {
        match successors.next_back() {
            Some(&next) if !std::mem::replace(&mut seen[next.index()], true) => {
                path.push((next, body.successors(next).iter()))
            }
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
