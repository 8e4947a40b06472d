//! Keeps the smallest case that holds, and decides in what order candidates are tested.
//!
//! Candidates are always judged in order, and those tested ahead in parallel assume that the ones
//! before them fail. The result is therefore the same for any number of workers.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

use super::case::Shape;
use super::{Case, Compiler, Lab, Parent, Progress, Side, Sought, Watcher};
use crate::corpus::shell::Line;
use crate::signature::Kind;
use crate::verdict::Verdict;

/// With this, a compiler runs no pass that it can do without.
pub const NO_PASSES: &str = "-opt-bisect-limit=0";

pub struct Search<'a, 'b> {
    pub lab: &'a mut Lab<'b>,
    pub sought: Sought,
    /// What is being removed, for the watcher.
    pub stage: &'static str,
    /// A candidate must pass with [`NO_PASSES`], which shows that the program itself is right.
    pub needs_control: bool,
    watcher: Watcher<'a>,
    /// The cases that held, from the original to the best.
    trail: Vec<Case>,
    /// Short cuts are allowed, since [`Self::confirm`] can take them back.
    is_hasty: bool,
    /// The failure as it looks without LLVM's symbolizer, which takes most of a crash's time.
    unsymbolized: Option<Sought>,
    asks_parent: bool,
}

impl<'a, 'b> Search<'a, 'b> {
    pub fn new(lab: &'a mut Lab<'b>, case: Case, sought: Sought, watcher: Watcher<'a>) -> Self {
        Self {
            is_hasty: lab.parent() != Parent::ToBuild,
            lab,
            sought,
            stage: "",
            needs_control: false,
            watcher,
            trail: vec![case],
            unsymbolized: None,
            asks_parent: false,
        }
    }

    pub fn first(&self) -> &Case {
        &self.trail[0]
    }

    pub fn best(&self) -> &Case {
        self.trail.last().expect("the original stays")
    }

    pub fn watcher(&self) -> Watcher<'a> {
        self.watcher
    }

    /// Gives the best case, and those with the same text before it, their size as IR.
    pub fn set_shape(&mut self, shape: Shape) {
        let unread = self.trail.iter_mut().filter(|case| case.shape.is_none());
        unread.for_each(|case| case.shape = Some(shape));
    }

    /// Makes as many of `count` edits as it can. `make` gives the case with a set of them.
    pub async fn sweep(
        &mut self,
        count: usize,
        make: impl Fn(&[usize]) -> Option<Case>,
    ) -> Result<bool> {
        let mut sweep = Sweep::over(count);
        while let Some(after) = (self.first_of(sweep.clone(), |after| make(&after.chosen))).await? {
            sweep = after;
        }
        Ok(!sweep.chosen.is_empty())
    }

    /// Adopts the first candidate that is smaller than the best and holds, and gives its item.
    pub async fn first_of<T>(
        &mut self,
        mut items: impl Iterator<Item = T>,
        make: impl Fn(&T) -> Option<Case>,
    ) -> Result<Option<T>> {
        let workers = match self.best().test.runs_alone {
            true => 1,
            false => self.lab.workers,
        };
        loop {
            let (mut chosen, mut cases) = (Vec::new(), Vec::new());
            while cases.len() < workers
                && let Some(item) = items.next()
            {
                // Lets a signal through, however many candidates are made without being run.
                tokio::task::yield_now().await;
                self.lab.check_time()?;
                if let Some(case) = make(&item).filter(|case| case.is_smaller_than(self.best())) {
                    chosen.push(item);
                    cases.push(case);
                }
            }
            if cases.is_empty() {
                return Ok(None);
            }
            if let Some(at) = self.adopt_first(cases).await? {
                return Ok(Some(chosen.swap_remove(at)));
            }
        }
    }

    /// Adopts a case if it holds, even a larger one.
    pub async fn try_instead(&mut self, case: Case) -> Result<bool> {
        Ok(self.adopt_first(vec![case]).await?.is_some())
    }

    async fn adopt_first(&mut self, cases: Vec<Case>) -> Result<Option<usize>> {
        let failing = self.show_the_failure(&cases).await?;
        for (at, case) in cases.into_iter().enumerate().filter(|&(at, _)| failing[at]) {
            if self.passes_where_it_should(&case).await? {
                self.adopt(case);
                return Ok(Some(at));
            }
        }
        self.report(false);
        Ok(None)
    }

    pub fn adopt(&mut self, case: Case) {
        /// Of cases larger than this, the trail keeps only those that mark a real step.
        const LARGE: usize = 64 << 10;
        if let [.., before, last] = &self.trail[..]
            && last.text.len() > LARGE.max(before.text.len() / 5 * 4)
        {
            self.trail.pop();
        }
        self.trail.push(case);
        self.report(true);
    }

    fn report(&self, is_better: bool) {
        (self.watcher)(Progress {
            stage: self.stage,
            best: self.best(),
            is_better,
            runs: self.lab.runs,
        });
    }

    /// Whether each case shows what is sought on the failing side, as far as short cuts can tell.
    pub async fn show_the_failure(&mut self, cases: &[Case]) -> Result<Vec<bool>> {
        let limit = cases.iter().map(|case| self.limit_for(case)).max();
        let cases: Vec<Case> = cases.iter().map(|case| self.hastened(case)).collect();
        let sought = self.hastened_sought().clone();
        let verdicts = (self
            .lab
            .verdicts(Side::Failing, &cases, limit.unwrap_or_default()))
        .await?;
        Ok(verdicts.iter().map(|v| sought.is_shown_by(v)).collect())
    }

    /// A case as the search runs it.
    pub fn hastened(&self, case: &Case) -> Case {
        match self.is_hasty && self.unsymbolized.is_some() {
            true => without_symbolizer(case),
            false => case.clone(),
        }
    }

    /// What a [hastened](Self::hastened) case must show.
    pub fn hastened_sought(&self) -> &Sought {
        let unsymbolized = self.unsymbolized.as_ref().filter(|_| self.is_hasty);
        unsymbolized.unwrap_or(&self.sought)
    }

    async fn passes_where_it_should(&mut self, case: &Case) -> Result<bool> {
        let control = Compiler::of(case).map(|compiler| compiler.with_options(&[NO_PASSES]));
        if let Some(control) = control.filter(|_| self.needs_control)
            && self.lab.verdict(Side::Failing, &control).await? != Verdict::Passes
        {
            return Ok(false);
        }
        Ok(!self.asks_parent || self.lab.verdict(Side::Parent, case).await? == Verdict::Passes)
    }

    /// Each hang costs its whole limit, so a small case is given little more than it should need.
    pub fn limit_for(&self, case: &Case) -> Duration {
        const START_UP: Duration = Duration::from_millis(300);
        const SLOWEST_BYTES_A_SECOND: f64 = 50e3;
        let is_hang = self
            .sought
            .signature()
            .is_some_and(|s| s.kind == Kind::Hang);
        if !is_hang || !self.is_hasty {
            return self.lab.limit;
        }
        let by_size = Duration::from_secs_f64(case.text.len() as f64 / SLOWEST_BYTES_A_SECOND);
        let enough = (START_UP + by_size).max(self.lab.last_duration * 4);
        enough.min(self.lab.limit)
    }

    /// To be called once the best case is cheap to run.
    pub async fn drop_symbolizer(&mut self) -> Result<()> {
        if self.is_hasty
            && self
                .sought
                .signature()
                .is_some_and(|s| !s.frames.is_empty())
        {
            let case = without_symbolizer(self.best());
            if let Verdict::Fails(found) = self.lab.verdict(Side::Failing, &case).await? {
                self.unsymbolized = Some(Sought::Failure(found));
            }
        }
        Ok(())
    }

    /// Takes back whatever held only thanks to a short cut.
    pub async fn confirm(&mut self) -> Result<()> {
        if self.is_hasty && self.retreat(&[Side::Failing]).await? {
            self.is_hasty = false;
        }
        Ok(())
    }

    /// For when a reduction has slipped to a failure that the parent has too.
    pub async fn ask_parent_always(&mut self) -> Result<()> {
        self.asks_parent = true;
        self.retreat(&[Side::Parent, Side::Failing]).await.map(drop)
    }

    pub async fn fails_on(&mut self, side: Side, case: &Case) -> Result<bool> {
        Ok(self
            .sought
            .is_shown_by(&self.lab.verdict(side, case).await?))
    }

    /// Goes back along the trail to a case that does what it should on these sides. Says whether
    /// it had to.
    pub async fn retreat(&mut self, sides: &[Side]) -> Result<bool> {
        let length = self.trail.len();
        let (mut sound, mut unsound, mut next) = (0, length, length - 1);
        while sound < next {
            let (case, mut holds) = (self.trail[next].clone(), true);
            for &side in sides {
                holds = holds
                    && match side {
                        Side::Failing => self.fails_on(side, &case).await?,
                        Side::Parent => self.lab.verdict(side, &case).await? == Verdict::Passes,
                    };
            }
            *(if holds { &mut sound } else { &mut unsound }) = next;
            next = sound.midpoint(unsound);
        }
        self.trail.truncate(sound + 1);
        self.report(unsound < length);
        Ok(unsound < length)
    }
}

fn without_symbolizer(case: &Case) -> Case {
    let setting = Line::of_arguments(&["LLVM_DISABLE_SYMBOLIZATION=1".to_owned()]);
    let mut case = case.clone();
    case.test.reproducer.lines.insert(0, setting);
    case
}

/// Delta debugging, breadth first: a range of edits that cannot be made is split in two.
///
/// As an iterator it assumes that each range fails, and yields the state that would follow if that
/// range were made instead.
#[derive(Clone)]
struct Sweep {
    /// In rising order.
    chosen: Vec<usize>,
    untried: VecDeque<Range<usize>>,
}

impl Sweep {
    /// In ranges this short, most edits are usually needed, and halving only adds tests.
    const FEW: usize = 4;

    fn over(count: usize) -> Self {
        Self {
            chosen: Vec::new(),
            untried: (count > 0).then_some(0..count).into_iter().collect(),
        }
    }
}

impl Iterator for Sweep {
    type Item = Self;

    fn next(&mut self) -> Option<Self> {
        let range = self.untried.pop_front()?;
        let mut made = self.clone();
        made.chosen.extend(range.clone());
        made.chosen.sort_unstable();
        let middle = range.start.midpoint(range.end);
        match range.len() {
            1 => {}
            ..=Self::FEW => self.untried.extend(range.map(|edit| edit..edit + 1)),
            _ => self
                .untried
                .extend([range.start..middle, middle..range.end]),
        }
        Some(made)
    }
}
