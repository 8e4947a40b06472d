//! Builds and runs the commits that the search asks for.

use std::time::Duration;

use anyhow::Result;

use super::Event;
use super::bench::{Bench, Wanted};
use super::bisect::Inquiry;
use super::drive::Hunt;
use super::explain::step_at;
use super::lane::Lane;
use super::range::Range;
use crate::probe::{Job, Source};
use crate::search::{Goal, On, Probe, Purpose, Runs, still_matters};

/// How many other failing tests run along on a build that is about to be overwritten.
const MOST_PASSENGERS: usize = 8;

/// The time limit where a pass is hoped for, before any has shown what is usual.
const FIRST_PASS_LIMIT: Duration = Duration::from_secs(300);

impl Inquiry<'_> {
    /// Side by side. Those that the first results make pointless are cancelled.
    pub async fn run_probes(&mut self, hunt: &Hunt<'_>, probes: &[Probe]) -> Result<()> {
        let (lane, test) = (hunt.lane, hunt.test);
        let probes = &probes[..probes
            .len()
            .min(self.probes_left.unwrap_or(usize::MAX).max(1))];
        let wanted: Vec<Wanted> = probes.iter().map(|probe| self.want(hunt, probe)).collect();
        if let [one] = &wanted[..]
            && self.bench.known_build(&one.source.key(), one.on).is_none()
        {
            self.ready_start(hunt, one.after.as_ref()).await?;
        }
        let (settings, mut evidence) = (self.settings(hunt), None);
        let (tested, failing_end) = (&self.tests[test], lane.graph.failing_end(self.goal));
        let matters = |bench: &Bench, index: usize| {
            let evidence = evidence.get_or_insert_with(|| hunt.evidence.clone());
            evidence.samples = lane.samples(bench, tested, failing_end).0;
            still_matters(&lane.graph, evidence, &settings, &probes[index])
        };
        self.bench.probe_all(wanted, matters).await?;
        for probe in probes {
            let source = &lane.sources[probe.node];
            let commit = lane.repo.describe(&lane.commits[probe.node]).await?;
            let (ledger, sought) = (&self.bench.ledger, self.signature_at_tip(test));
            let step = step_at(ledger, &self.tests[test], source, commit.id, sought);
            let was_cancelled = step.passes == 0 && step.detail.is_none();
            if !was_cancelled {
                (self.bench.observer)(Event::Probed {
                    step,
                    subject: commit.subject,
                    purpose: probe.purpose,
                });
            }
        }
        Ok(())
    }

    fn want(&mut self, hunt: &Hunt<'_>, probe: &Probe) -> Wanted {
        let (lane, test) = (hunt.lane, hunt.test);
        let source = &lane.sources[probe.node];
        let is_given_good_end =
            probe.node == lane.graph.base() && self.range.old.is_some() && self.goal == Goal::Break;
        let mut jobs = vec![match is_given_good_end {
            true => self.patient_job(test, probe.runs),
            false => self.bench.job(&self.tests[test], probe.runs),
        }];
        let is_narrowing = matches!(probe.purpose, Purpose::Narrow(_));
        let is_first_look = is_narrowing && probe.runs.enough_failures == 1;
        jobs[0].is_hang_expected =
            self.is_hang_expected(hunt) && (is_first_look || source.key() == self.tip.key());
        if source.edit.is_none() && self.bench.triage.config.artifacts.is_empty() {
            jobs.extend(self.passengers(test, source, probe.runs, is_narrowing));
        }
        if is_narrowing && self.is_new(test, source) {
            self.spend_a_probe();
        }
        Wanted {
            source: source.clone(),
            on: probe.on,
            jobs,
            after: probe.slot.and_then(|slot| hunt.starts[slot].clone()),
        }
    }

    /// For a run that may be the first to pass, and so to show how long passing takes.
    pub fn patient_job(&self, test: usize, runs: Runs) -> Job {
        let mut job = self.bench.job(&self.tests[test], runs);
        if self.is_limit_a_guess(test) {
            job.limit = FIRST_PASS_LIMIT;
        }
        job
    }

    /// Whether the tip is known to hang, and no other slot can slow a run down.
    pub fn is_hang_expected(&self, hunt: &Hunt<'_>) -> bool {
        self.hangs(hunt.test) && hunt.evidence.slots == 1
    }

    pub fn is_limit_a_guess(&self, test: usize) -> bool {
        self.bench.triage.config.timeout.is_none()
            && self.bench.ledger.passing_time(&self.tests[test]).is_none()
    }

    pub fn spend_a_probe(&mut self) {
        self.probes_left = self.probes_left.map(|left| left.saturating_sub(1));
    }

    pub fn is_new(&self, test: usize, source: &Source) -> bool {
        (self.bench.ledger.verdicts(&self.tests[test], &source.key())).is_empty()
    }

    /// The tests that wait for their own search, to use a build that will be gone by then.
    pub fn passengers(
        &self,
        leader: usize,
        source: &Source,
        runs: Runs,
        is_narrowing: bool,
    ) -> Vec<Job> {
        let (alike, unlike): (Vec<usize>, Vec<usize>) =
            (self.pending.iter()).partition(|&&test| self.fail_alike(test, leader));
        let seats = if is_narrowing {
            MOST_PASSENGERS
        } else {
            usize::MAX
        };
        let alike = alike.into_iter().take(seats).map(|test| (test, runs));
        let unlike = (unlike.into_iter())
            .filter(|&test| self.is_new(test, source) && !self.hangs(test))
            .take(MOST_PASSENGERS)
            .map(|test| (test, Runs::ONCE));
        (alike.chain(unlike))
            .filter(|&(test, _)| self.tests[test].key != self.tests[leader].key)
            .map(|(test, runs)| self.bench.job(&self.tests[test], runs))
            .collect()
    }
}

impl Bench<'_> {
    /// No test can run before the tip is built. If it has to be, the other slots spend that time
    /// on commits spread over the range.
    pub async fn build_ahead(&mut self, range: &Range, tip: &Source) -> Result<()> {
        let slots = self.warm_sources().len();
        let is_known = self.ledger.builds_of(&tip.key()).next().is_some();
        let Some(old) = range.old.as_ref().filter(|_| slots > 1 && !is_known) else {
            return Ok(());
        };
        let lane = Lane::new(&self.triage.repo, old, &range.new, |source| source).await?;
        let line = Vec::from_iter(lane.graph.nodes().filter(|&n| lane.graph.on_mainline(n)));
        let mut nodes: Vec<_> = (0..slots)
            .rev()
            .map(|part| line[(line.len() - 1) * part / (slots - 1)])
            .collect();
        nodes.dedup();
        let want = |node: usize| Wanted {
            source: lane.sources[node].clone(),
            on: On::Any,
            jobs: Vec::new(),
            after: None,
        };
        let tip = tip.key();
        let tip_builds =
            |bench: &Bench, _| bench.ledger.builds_of(&tip).all(|b| b.failure.is_none());
        self.probe_all(nodes.into_iter().map(want).collect(), tip_builds)
            .await
    }
}
