//! Checks the premise before anything between the ends is built.

use super::{
    Class, Conclusion, Goal, Node, On, Purpose, Runs, Sample, Search, Staged, Step, Tally, ask,
};

/// Enough failures to tell the usual one from a stray, and to guess at their rate.
const FAILURES_TO_START: u32 = 3;

impl<'a> Search<'a> {
    /// Tests the ends, and returns the failure to look for.
    pub(super) fn check_ends(self) -> Staged<Class> {
        self.check_failed_builds()?;
        let (failing, other) = (self.failing_end(), self.other_end());
        // Runs of an earlier visit may be from another environment, so repeat them if it is cheap.
        for end in [failing, other] {
            let is_stale = !self.samples(end).any(|s| s.ran_now) && self.tally(end).decided() > 0;
            if is_stale && self.samples(end).any(|sample| sample.at_hand) {
                return ask(end, On::Any, Runs::ONCE, Purpose::End);
            }
        }
        let tally = self.tally(failing);
        if self.is_untestable(failing) {
            if self.settings.can_widen && failing == self.graph.base() {
                return Err(Step::Widen);
            }
            self.require_clean(failing)?;
            return Err(Step::Done(Conclusion::EndUntestable));
        }
        let failures = tally.failures.values().copied().max().unwrap_or(0);
        let tried = tally.decided() + tally.untestable;
        if failures < FAILURES_TO_START && tried < self.settings.patience {
            let runs = Runs {
                // The first run alone, since its duration decides how patient to be.
                at_most: (self.settings.patience - tried).min(1 + tried * 8),
                enough_failures: FAILURES_TO_START - failures,
            };
            return ask(failing, On::Any, runs, Purpose::End);
        }
        let sought = tally.commonest_failure();
        if sought.is_none() {
            if self.settings.can_widen && failing == self.graph.base() {
                return Err(Step::Widen);
            }
            self.require_clean(failing)?;
            if self.settings.can_widen {
                return Err(Step::Done(Conclusion::NotFailing));
            }
        }
        if self.is_untestable(other) && self.settings.can_widen && other == self.graph.base() {
            return Err(Step::Widen);
        }
        let fails_every_time = sought.is_some() && tally.failures.len() == 1 && tally.passes == 0;
        if !(fails_every_time && self.can_put_off_other_end()?) {
            self.try_other_end()?;
        }
        sought.ok_or(Step::Done(Conclusion::NotFailing))
    }

    /// The good end is the dearest build of all, and a culprit's passing parent makes it needless.
    fn can_put_off_other_end(self) -> Staged<bool> {
        let other = self.other_end();
        if !self.settings.other_end_can_wait
            || self.try_other_end().is_ok()
            || self.samples(other).any(|sample| sample.at_hand)
        {
            return Ok(false);
        }
        // Stored builds may give the answer before the commits are so much as read.
        let is_stored = |s: &Sample| s.at_hand && !self.are_twins(s.node, self.failing_end());
        if self.evidence.guide.is_none() && self.evidence.samples.iter().any(is_stored) {
            return Ok(true);
        }
        self.ask_to_study(0..=self.graph.tip())?;
        Ok(self.guide.older.is_some())
    }

    pub(super) fn try_other_end(self) -> Staged<()> {
        let other = self.other_end();
        match self.is_untestable(other) || self.tally(other).decided() > 0 {
            true => Ok(()),
            false => ask(other, On::Any, Runs::ONCE, Purpose::End),
        }
    }

    /// A commit that builds cleanly but not incrementally shows that the worktree was stale.
    fn check_failed_builds(self) -> Staged<()> {
        let failed = self.evidence.samples.iter().filter(|s| s.does_not_build);
        for sample in failed {
            if self.samples(sample.node).any(|other| !other.does_not_build) {
                return Err(Step::Contradiction(sample.node));
            }
        }
        Ok(())
    }

    /// Has `node` tested on a clean build, for when a surprising result is about to be believed.
    pub(super) fn require_clean(self, node: Node) -> Staged<()> {
        let was_tested = |s: &Sample| s.is_untestable() || s.tally.decided() > 0;
        if self.samples(node).any(|s| s.clean && was_tested(s)) {
            return Ok(());
        }
        let runs = Runs {
            at_most: self.tally(node).decided().max(1),
            enough_failures: 1,
        };
        ask(node, On::Clean, runs, Purpose::Recheck)
    }

    pub(super) fn failing_end(self) -> Node {
        self.graph.failing_end(self.settings.goal)
    }

    pub(super) fn other_end(self) -> Node {
        match self.settings.goal {
            Goal::Break => self.graph.base(),
            Goal::Fix => self.graph.tip(),
        }
    }

    pub(super) fn samples(self, node: Node) -> impl DoubleEndedIterator<Item = &'a Sample> {
        let samples = self.evidence.samples.iter();
        samples.filter(move |sample| self.are_twins(sample.node, node))
    }

    pub(super) fn are_twins(self, one: Node, other: Node) -> bool {
        self.graph.twin(one) == self.graph.twin(other)
    }

    pub(super) fn tally(self, node: Node) -> Tally {
        let mut total = Tally::default();
        self.samples(node).for_each(|s| total.add(&s.tally));
        total
    }

    pub(super) fn is_untestable(self, node: Node) -> bool {
        let tally = self.tally(node);
        // One that mostly cannot be tested would otherwise be asked about for ever.
        tally.untestable > 3 * tally.decided()
            || (tally.decided() == 0 && self.samples(node).any(|sample| sample.does_not_build))
    }
}
