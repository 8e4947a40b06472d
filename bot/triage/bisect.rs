//! A bisection from request to reports: which reproducers are searched for, in what order, and
//! which of them share a report.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use anyhow::Result;

use super::explain::Finding;
use super::range::Range;
use super::trials::Tried;
use super::{Bench, Bisection, Event, Observer, Triage};
use crate::cost::Inputs;
use crate::error::advise;
use crate::probe::{Job, Saved, Source, Test};
use crate::rank::Clues;
use crate::repo::{Id, Reverted};
use crate::report::Report;
use crate::search::{Goal, On, Runs};
use crate::signature::Signature;
use crate::verdict::Verdict;

/// One bisection under way. Its methods are spread over this module's siblings.
pub struct Inquiry<'a> {
    pub bench: Bench<'a>,
    pub goal: Goal,
    pub range: Range,
    pub tip: Source,
    /// The reproducers asked about, then the bystanders.
    pub tests: Vec<Test>,
    /// Indices of the tests still to be searched for.
    pub pending: VecDeque<usize>,
    /// The culprits found so far.
    pub leads: Vec<Id>,
    pub reverts: HashMap<Id, Reverted>,
    /// For each tree that is the tip's without some commits, those commits.
    pub undone: HashMap<String, Vec<Id>>,
    pub trials: Vec<Tried>,
    /// By test.
    pub clues: HashMap<usize, Arc<Clues>>,
    pub inputs: Option<Arc<Inputs>>,
    pub saved_tip: Option<Saved>,
    pub probes_left: Option<usize>,
}

/// Findings with one answer, and their report once it is written.
struct Cause {
    findings: Vec<Finding>,
    report: Option<Report>,
}

impl Triage {
    /// Every reproducer that can be tested is in exactly one of the reports.
    pub async fn bisect(&mut self, request: Bisection, observer: &Observer) -> Result<Vec<Report>> {
        let range = self.range(&request).await?;
        let tip = self.source(&range.new).await?;
        let mut bench = Bench::open(self, observer).await?;
        range.notes.iter().for_each(|note| bench.note(note));
        for revision in &request.redo {
            let source = match revision.as_str() {
                "all" => None,
                _ => Some(
                    bench
                        .triage
                        .source(&bench.triage.repo.resolve(revision).await?)
                        .await?,
                ),
            };
            bench.strike_out(source.as_ref()).await?;
        }
        bench.build_ahead(&range, &tip).await?;
        let asked = request.reproducers.len();
        let reproducers = [request.reproducers, request.bystanders].concat();
        let tests = bench.bind(&tip, reproducers.clone()).await?;
        let mut inquiry = Inquiry {
            bench,
            goal: request.goal,
            range,
            tip,
            tests,
            pending: VecDeque::new(),
            leads: Vec::new(),
            reverts: HashMap::new(),
            undone: HashMap::new(),
            trials: Vec::new(),
            clues: HashMap::new(),
            inputs: None,
            saved_tip: None,
            probes_left: request.most_probes,
        };
        let reports = inquiry.answer(asked).await;
        // Verdicts of a file that was edited meanwhile belong to neither of its versions.
        if reports.is_ok() {
            let now = inquiry.bench.bind(&inquiry.tip, reproducers).await?;
            for (before, _) in inquiry
                .tests
                .iter()
                .zip(now)
                .filter(|(a, b)| a.key != b.key)
            {
                inquiry.bench.ledger.forget_runs(before).await?;
            }
        }
        reports
    }
}

impl Inquiry<'_> {
    async fn answer(&mut self, asked: usize) -> Result<Vec<Report>> {
        self.check_stored_verdicts(asked).await?;
        let passing = self.screen(asked).await?;
        let surroundings = self.doubt_if_changed().await?;
        self.recall_trials();
        let mut causes = Vec::new();
        while !self.pending.is_empty() {
            let findings = self.search_for_next_cause().await?;
            self.add_to_reports(findings, &mut causes).await?;
        }
        self.add_to_reports(passing, &mut causes).await?;
        self.remember(surroundings).await?;
        self.drop_kept_trials();
        for report in causes.iter_mut().filter_map(|cause| cause.report.as_mut()) {
            self.reduce(report).await?;
        }
        // The next question, or the next commit, most likely starts from the tip.
        self.rewind().await;
        let builds = self.bench.builds_made;
        let reports = causes.into_iter().filter_map(|cause| cause.report);
        Ok(reports.map(|report| Report { builds, ..report }).collect())
    }

    async fn add_to_reports(
        &mut self,
        findings: Vec<Finding>,
        causes: &mut Vec<Cause>,
    ) -> Result<()> {
        for finding in findings {
            let known = causes
                .iter_mut()
                .find(|cause| cause.findings[0].answer == finding.answer);
            match known {
                Some(cause) => {
                    cause.findings.push(finding);
                    cause.report = None;
                }
                None => causes.push(Cause {
                    findings: vec![finding],
                    report: None,
                }),
            }
        }
        for cause in causes.iter_mut().filter(|cause| cause.report.is_none()) {
            let report = self.report(&cause.findings).await?;
            (self.bench.observer)(Event::Report(Box::new(report.clone())));
            cause.report = Some(report);
        }
        Ok(())
    }

    /// Searches for the first pending test, and then for all that may share its cause.
    async fn search_for_next_cause(&mut self) -> Result<Vec<Finding>> {
        let mut findings: Vec<Finding> = Vec::new();
        loop {
            let is_next = |&test: &usize| {
                findings.is_empty() || findings.iter().any(|f| self.may_share_cause(test, f))
            };
            let next = self.pending.iter().position(is_next);
            let Some(test) = next.and_then(|index| self.pending.remove(index)) else {
                return Ok(findings);
            };
            let reproducer = self.tests[test].reproducer.name.clone();
            (self.bench.observer)(Event::Searching { reproducer });
            let finding = self.search_range(test).await?;
            self.leads.extend(finding.culprit().cloned());
            findings.push(finding);
        }
    }

    /// Runs everything at the tip, and queues what is worth a search. Returns the rest's findings.
    async fn screen(&mut self, asked: usize) -> Result<Vec<Finding>> {
        self.bench.fill_in(&self.tip, &self.tests).await?;
        let testable = self.testable(asked)?;
        if self.goal == Goal::Fix {
            self.pending = testable.into();
            return Ok(Vec::new());
        }
        let is_doubted = |&test: &usize| {
            self.tests[test].reproducer.is_named && self.signature_at_tip(test).is_none()
        };
        let doubted: Vec<usize> = testable.iter().copied().filter(is_doubted).collect();
        let patience = self
            .bench
            .patience(doubted.iter().map(|&test| &self.tests[test]));
        let jobs: Vec<Job> = (doubted.iter())
            .filter_map(|&test| {
                let at_most = patience
                    .checked_sub(self.verdicts_at_tip(test).len() as u32)
                    .filter(|&n| n > 0)?;
                Some(self.bench.job(
                    &self.tests[test],
                    Runs {
                        at_most,
                        enough_failures: 3,
                    },
                ))
            })
            .collect();
        if !jobs.is_empty() {
            self.bench.probe(&self.tip, On::Any, &jobs).await?;
        }
        let (mut searched, mut passing): (Vec<_>, Vec<_>) = testable
            .into_iter()
            .partition(|&test| self.signature_at_tip(test).is_some());
        // If nothing fails, the search says why: the build may be stale, or the ends untrue.
        if searched.is_empty() && !doubted.is_empty() {
            searched.push(doubted[0]);
            passing.retain(|&test| test != doubted[0]);
        }
        // Hangs last, since each of their runs takes the whole time limit.
        searched.sort_by_key(|&test| self.hangs(test));
        self.pending = searched.into();
        Ok(passing
            .into_iter()
            .map(|test| self.passing_finding(test))
            .collect())
    }

    fn testable(&self, asked: usize) -> Result<Vec<usize>> {
        let tip = self.tip.commit.short();
        let (mut testable, mut skipped) = (Vec::new(), Vec::new());
        for test in 0..asked {
            let name = &self.tests[test].reproducer.name;
            match self.verdicts_at_tip(test).last() {
                Some(Verdict::CannotRun(why)) => {
                    return Err(advise(
                        format!("{name} cannot be run at {tip}: {why}"),
                        "check its path and that it is executable; it runs at the top of the build, \
                         where only the --artifact paths are kept if you give any",
                    ));
                }
                Some(Verdict::Untestable(why)) => {
                    skipped.push(format!("{name} cannot be tested at {tip}: {why}"))
                }
                _ => testable.push(test),
            }
        }
        if testable.is_empty() {
            return Err(advise(
                skipped.join("\n"),
                "give as --bad a commit on which it can be tested",
            ));
        }
        skipped.into_iter().for_each(|note| self.bench.note(note));
        Ok(testable)
    }

    fn may_share_cause(&self, test: usize, finding: &Finding) -> bool {
        self.fail_alike(test, finding.test)
            || finding
                .culprit()
                .is_some_and(|culprit| self.is_cured_by(test, culprit))
    }

    pub fn fail_alike(&self, one: usize, other: usize) -> bool {
        let signatures = self.signature_at_tip(one).zip(self.signature_at_tip(other));
        signatures.is_some_and(|(one, other)| one.matches(other))
    }

    pub fn hangs(&self, test: usize) -> bool {
        self.verdicts_at_tip(test)
            .iter()
            .any(|verdict| verdict.is_hang())
    }

    pub fn signature_at_tip(&self, test: usize) -> Option<&Signature> {
        self.verdicts_at_tip(test)
            .into_iter()
            .find_map(Verdict::signature)
    }

    pub fn verdicts_at_tip(&self, test: usize) -> Vec<&Verdict> {
        self.bench
            .ledger
            .verdicts(&self.tests[test], &self.tip.key())
    }
}
