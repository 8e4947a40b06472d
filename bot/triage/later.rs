//! The later commits at which a failure may have gone away for a while.

use anyhow::Result;

use super::bisect::Inquiry;
use super::drive::{Ended, Errand};
use super::lane::Lane;
use crate::probe::{Edit, Source};
use crate::search::{Closeness, Node, Related};

/// The likeliest few that touch the same files may have worked around the failure.
const NEAR: usize = 2;

impl Inquiry<'_> {
    /// When a revert does not help, a later commit breaks the test too. If the commits just before
    /// that one pass, the first break had been fixed by then, and only the second matters.
    pub async fn before_second_cause(
        &mut self,
        lane: &Lane,
        test: usize,
        first: Node,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Related>> {
        let (landing, tip) = (lane.graph.landing(first), lane.graph.tip());
        if landing == tip {
            return Ok(Vec::new());
        }
        let edit = Some(Edit::Revert(lane.commits[first].clone()));
        let reverted = |source| Source {
            edit: edit.clone(),
            ..source
        };
        let without = Lane::new(
            &lane.repo,
            &lane.commits[landing],
            &lane.commits[tip],
            reverted,
        )
        .await?;
        let Ended::Near(second) = self
            .search(&without, test, Errand::SecondCause, notes)
            .await?
        else {
            return Ok(Vec::new());
        };
        let (first, later) = (lane.commits[first].short(), without.commits[second].short());
        notes.push(format!(
            "With {first} reverted, the failure still shows from about {later} on."
        ));
        let parents = without.ids(without.graph.parents(second).iter().copied());
        let nodes = parents.iter().filter_map(|id| lane.node_of_commit(id));
        Ok(nodes
            .map(|node| Related {
                node,
                closeness: Closeness::Far,
            })
            .collect())
    }
}

pub async fn related_to(lane: &Lane, nodes: &[Node]) -> Result<Vec<Related>> {
    let last = nodes[nodes.len() - 1];
    let is_later = lane.graph.descendants(last);
    let later = (last + 1..lane.graph.tip()).filter(|&node| is_later[node]);
    let change = nodes
        .iter()
        .copied()
        .filter(|&node| !lane.graph.parents(node).is_empty());
    let overlaps = lane
        .repo
        .overlapping(lane.ids(change), lane.ids(later))
        .await?;
    let related = overlaps
        .into_iter()
        .take(64)
        .enumerate()
        .filter_map(|(place, overlap)| {
            Some(Related {
                node: lane.node_of_commit(&overlap.commit)?,
                closeness: match place {
                    _ if overlap.is_close => Closeness::Close,
                    ..NEAR => Closeness::Near,
                    _ => Closeness::Far,
                },
            })
        });
    Ok(related.collect())
}
