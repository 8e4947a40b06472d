//! Checks that a change lasted to the tip, since only the last break matters.
//!
//! A probe here that contradicts the change sends [`super::locate`] on to a later one.

use super::choose::MOST_RUNS_OF_A_COMMIT;
use super::view::View;
use super::{Closeness, Cure, Node, On, Probe, Purpose, Related, Staged, Step};

/// How many of the later commits that touch the same code to test.
const MOST_RELATED: usize = 12;

/// Without a curing revert, later history is tested at least this many times, evenly.
const LATER_PARTS: usize = 8;

/// An untested stretch this short is not split further.
const SHORT_STRETCH: usize = 3;

/// The share of a full build that a commit which is merely near is worth.
const CHEAP: f64 = 0.1;

/// A real commit shows more than its graft, which must therefore cost at most this share of it.
const DEAREST_GRAFT: f64 = 2.0 / 3.0;

impl View<'_> {
    /// `change` is the commit that made it, or the suspects. Returns the longest untested stretch.
    pub fn check_lasting(&self, change: &[Node], cure: Cure) -> Staged<usize> {
        let graph = self.search.graph;
        let last = change[change.len() - 1];
        let is_later = graph.descendants(last);
        let later: Vec<Node> = (graph.nodes())
            .filter(|&node| is_later[node] && graph.on_mainline(node) && !graph.is_inert(node))
            .collect();
        let is_untested = |node: Node| {
            !self.blind.contains(&node) && !graph.is_inert(node) && !self.counts.contains_key(&node)
        };
        let related = self.search.evidence.related.get(change);
        let related = related.ok_or_else(|| Step::Relate(change.to_vec()))?;
        let mut related = self.with_taken_along(last, related);
        related.retain(|related| is_later[related.node]);
        let is_cured = cure == Cure::Cures || self.is_cured_together(last)?;
        let related = match is_cured {
            true => self.doubted_despite_cure(last, related)?,
            false => related.iter().map(|related| related.node).collect(),
        };
        let related = (related.into_iter().take(MOST_RELATED))
            .flat_map(|node| self.up_to_first_testable(node, &later));
        let mut wanted: Vec<Node> = std::iter::once(graph.landing(last))
            .chain(related)
            .filter(|&node| is_untested(node) || self.may_be_a_stray(node))
            .collect();

        let stretches = later.split(|&node| !is_untested(node));
        let longest = stretches.max_by_key(|stretch| stretch.len()).unwrap_or(&[]);
        if !is_cured && longest.len() > SHORT_STRETCH.max(later.len() / LATER_PARTS) {
            wanted.push(longest[longest.len() / 2]);
        }
        if wanted.is_empty() {
            let says_nothing = |node: &Node| !self.counts.contains_key(node);
            return Ok(later
                .split(|node| !says_nothing(node))
                .map(<[_]>::len)
                .max()
                .unwrap_or(0));
        }
        let probe = |node| Probe::new(node, On::Any, self.runs_to_settle(), Purpose::Lasting);
        Err(Step::Probe(wanted.into_iter().map(probe).collect()))
    }

    /// The commits that a revert took along come first, and count as close: a fix and a second
    /// break may both be among them, and it would cure all the same.
    fn with_taken_along(&self, change: Node, related: &[Related]) -> Vec<Related> {
        let along = self.search.evidence.taken_along.get(&change);
        let along = along.map_or(&[][..], Vec::as_slice);
        let close = |&node: &Node| Related {
            node,
            closeness: Closeness::Close,
        };
        let others = related.iter().filter(|other| !along.contains(&other.node));
        along.iter().map(close).chain(others.copied()).collect()
    }

    /// A revert also cures when the change was reverted and then landed again, or guarded against
    /// for a while. So the closest commits are tested even then, unless a graft clears them.
    fn doubted_despite_cure(&self, change: Node, mut related: Vec<Related>) -> Staged<Vec<Node>> {
        related.retain(|related| related.closeness != Closeness::Far);
        related.truncate(MOST_RELATED);
        related.sort_by_key(|related| related.node);
        let (mut grafted, mut doubted) = (Vec::new(), Vec::new());
        for Related { node, closeness } in related {
            let guide = self.search.guide;
            let jump = guide.rebuilds(change + 1..=node).share();
            let is_at_hand = self.search.samples(node).any(|sample| sample.at_hand);
            if is_at_hand || self.counts.contains_key(&node) {
                doubted.push(node);
                continue;
            }
            let is_close = closeness == Closeness::Close;
            if !is_close && self.search.has_left(change) {
                continue;
            }
            let dearest = if is_close {
                (guide.overhead + jump) * DEAREST_GRAFT - guide.overhead
            } else {
                CHEAP.min(jump / 2.0)
            };
            grafted.push(node);
            match self.graft(change, &grafted, dearest)? {
                Cure::StillFails => continue,
                Cure::Unknown if !is_close && jump > CHEAP && guide.is_priced() => {}
                Cure::Unknown | Cure::Cures => doubted.push(node),
            }
            grafted.pop();
        }
        Ok(doubted)
    }

    /// `node`, and while that cannot be tested, commits ever further after it.
    fn up_to_first_testable(&self, node: Node, later: &[Node]) -> Vec<Node> {
        let next = later.partition_point(|&other| other <= node);
        let mut further = (0..).map_while(|doubling| later.get(next + (1 << doubling) - 1));
        let mut nodes = vec![node];
        while self.blind.contains(&nodes[nodes.len() - 1])
            && let Some(&node) = further.next()
        {
            nodes.push(node);
        }
        nodes
    }

    /// Whether the runs of a later commit leave it possible that the change is absent there.
    fn may_be_a_stray(&self, node: Node) -> bool {
        match self.counts.get(&node) {
            Some(&count) => {
                self.chance_new(count) < self.search.settings.confidence
                    && count.runs() < MOST_RUNS_OF_A_COMMIT
            }
            None => self.search.tally(node).decided() == 1,
        }
    }
}
