//! A stretch of history to search, and the ledger's records as evidence about it.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::bench::Bench;
use crate::db::{BuildRecord, RunRecord};
use crate::probe::{Source, Test};
use crate::repo::{Id, Repo};
use crate::search::{BuildId, Class, Graph, Node, Sample, Tally};
use crate::signature::{Kind, Signature};
use crate::verdict::Verdict;

pub struct Lane {
    /// The repository whose commits these are, which may be a submodule.
    pub repo: Repo,
    pub graph: Graph,
    pub commits: Vec<Id>,
    /// What to build for each commit.
    pub sources: Vec<Source>,
    node_of_source: HashMap<String, Node>,
}

/// One signature for each [`Class`].
#[derive(Default)]
pub struct Classes(Vec<Signature>);

impl Lane {
    /// `source` is given each commit as it stands, and says what to build for it.
    pub async fn new(
        repo: &Repo,
        base: &Id,
        tip: &Id,
        source: impl Fn(Source) -> Source,
    ) -> Result<Self> {
        let window = repo.window(base, tip).await?.commits;
        let sources: Vec<Source> = (window.iter())
            .map(|commit| {
                source(Source {
                    commit: commit.id.clone(),
                    tree: commit.tree.clone(),
                    edit: None,
                })
            })
            .collect();
        let keys = sources.iter().map(Source::key);
        Ok(Self {
            repo: repo.clone(),
            node_of_source: keys.clone().zip(0..sources.len()).rev().collect(),
            commits: window.iter().map(|commit| commit.id.clone()).collect(),
            graph: Graph::new(window.into_iter().map(|commit| commit.parents).zip(keys), 0),
            sources,
        })
    }

    pub fn node_of(&self, source: &str) -> Option<Node> {
        self.node_of_source.get(source).copied()
    }

    pub fn node_of_commit(&self, commit: &Id) -> Option<Node> {
        self.commits.iter().rposition(|id| id == commit)
    }

    /// `None` unless all are in the lane.
    pub fn nodes(&self, commits: &[Id]) -> Option<Vec<Node>> {
        commits.iter().map(|id| self.node_of_commit(id)).collect()
    }

    pub fn ids(&self, nodes: impl IntoIterator<Item = Node>) -> Vec<Id> {
        nodes
            .into_iter()
            .map(|node| self.commits[node].clone())
            .collect()
    }

    /// Every build of this lane, with the runs of `test` on it. Failures are classed by the first
    /// that they match, starting with those at `failing_end`.
    pub fn samples(&self, bench: &Bench, test: &Test, failing_end: Node) -> (Vec<Sample>, Classes) {
        let ledger = &bench.ledger;
        let mut classes = Classes::default();
        for verdict in ledger.verdicts(test, &self.sources[failing_end].key()) {
            verdict
                .signature()
                .map(|signature| classes.class_of(signature));
        }
        let mut runs_by_build: HashMap<BuildId, Vec<&RunRecord>> = HashMap::new();
        for record in ledger.runs(test) {
            runs_by_build.entry(record.build).or_default().push(record);
        }
        let mut samples = Vec::new();
        for BuildRecord { build, visit } in ledger.builds() {
            let Some(node) = self.node_of(&build.source) else {
                continue;
            };
            let mut by_recency: BTreeMap<bool, Tally> = BTreeMap::new();
            for record in runs_by_build.remove(&build.id).unwrap_or_default() {
                let tally = by_recency.entry(record.visit == ledger.visit).or_default();
                match &record.run.verdict {
                    Verdict::Passes => tally.passes += 1,
                    Verdict::Fails(found) => {
                        *tally.failures.entry(classes.class_of(found)).or_default() += 1
                    }
                    Verdict::Untestable(_) | Verdict::CannotRun(_) => tally.untestable += 1,
                }
            }
            if by_recency.is_empty() {
                by_recency.insert(false, Tally::default());
            }
            let is_trusted = *visit == ledger.visit || !bench.doubted.contains(&test.key);
            let after = build.after.as_deref().filter(|_| is_trusted);
            samples.extend(by_recency.into_iter().map(|(ran_now, tally)| Sample {
                node,
                build: build.id,
                built_in: *visit,
                clean: build.clean && is_trusted,
                after: after.and_then(|source| self.node_of(source)),
                does_not_build: build.failure.is_some(),
                at_hand: bench.triage.prober.has(build),
                ran_now,
                tally,
            }));
        }
        samples.sort_by_key(|sample| sample.ran_now || sample.built_in == ledger.visit);
        (samples, classes)
    }
}

impl Classes {
    fn class_of(&mut self, signature: &Signature) -> Class {
        let known = self
            .0
            .iter()
            .position(|known| known.key == signature.key || known.matches(signature));
        let id = known.unwrap_or_else(|| {
            self.0.push(signature.clone());
            self.0.len() - 1
        });
        Class {
            id,
            is_rejection: self.0[id].kind == Kind::Rejected,
        }
    }

    pub fn signature(&self, class: Class) -> &Signature {
        &self.0[class.id]
    }
}
