//! Several probes at once: which slot each gets, and recording what they find as they find it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_util::sync::DropGuard;

use super::Event;
use super::bench::{Bench, name_of};
use crate::error::advise;
use crate::probe::slurm::Dropped;
use crate::probe::{Build, Job, Lost, News, Order, Source, Target, Vacancy};
use crate::search::On;

/// How often one probe starts again because its build or its job went missing.
const MOST_LOSSES: usize = 4;

/// A probe to be made.
pub struct Wanted {
    pub source: Source,
    pub on: On,
    /// Without any, it is only built.
    pub jobs: Vec<Job>,
    /// The key of the source that a new build should be made on top of, if a slot holds it or an
    /// earlier probe of the list is to build it. Otherwise it gets an empty slot, or else any.
    pub after: Option<String>,
}

impl Bench<'_> {
    /// Makes the probes side by side, as far as slots allow, and records each as it finishes. After
    /// each result `still_matters` is asked about the index of every unfinished one, and those
    /// that do not are cancelled or never started.
    pub async fn probe_all(
        &mut self,
        wanted: Vec<Wanted>,
        still_matters: impl FnMut(&Bench, usize) -> bool,
    ) -> Result<()> {
        self.play_round(wanted, still_matters).await.map(drop)
    }

    /// Also gives the build that each probe came to use.
    pub(super) async fn play_round(
        &mut self,
        wanted: Vec<Wanted>,
        mut still_matters: impl FnMut(&Bench, usize) -> bool,
    ) -> Result<Vec<Option<Build>>> {
        self.triage.prober.settle().await?;
        let (sender, mut news) = unbounded_channel();
        let mut round = Round {
            bench: self,
            entries: wanted.into_iter().map(Entry::new).collect(),
            busy: BTreeMap::new(),
            sender,
        };
        let mut failure = None;
        loop {
            let step = if round.start_next() {
                Ok(())
            } else if round.busy.is_empty() {
                break;
            } else {
                let (index, news) = news.recv().await.context("the round holds a sender")?;
                round.take(index, news).await
            };
            failure = failure.or(step.err());
            if failure.is_some() {
                round.keep_only(|_, _| false);
            } else if round.take_result() {
                round.keep_only(&mut still_matters);
            }
        }
        let builds = round.entries.into_iter().map(|entry| entry.build).collect();
        failure.map_or(Ok(()), Err)?;
        self.triage.prober.review().await?;
        Ok(builds)
    }
}

struct Round<'r, 'b> {
    bench: &'r mut Bench<'b>,
    entries: Vec<Entry>,
    /// The slots with a probe under way, even a cancelled one, and the index of that probe.
    busy: BTreeMap<usize, usize>,
    sender: UnboundedSender<(usize, News)>,
}

struct Entry {
    /// Once it has started, its jobs are those that are still to run.
    wanted: Wanted,
    key: String,
    stage: Stage,
    build: Option<Build>,
    /// The numbers of the jobs that have run since it last started.
    done: Vec<usize>,
    losses: usize,
    /// Once a build of it was to be clean, so is every later try.
    is_clean: bool,
}

enum Stage {
    Waiting,
    Started {
        _cancels_on_drop: DropGuard,
    },
    /// It has a result that the others have not been weighed against yet.
    Answered,
    Over,
}

/// What a waiting probe can do now. Those that need a particular slot come first.
enum Move {
    /// The ledger answers for it.
    Know(Build),
    Run(Build),
    BuildOnTop(usize),
    BuildAnywhere(usize),
}

impl Entry {
    fn new(wanted: Wanted) -> Self {
        Self {
            key: wanted.source.key(),
            wanted,
            stage: Stage::Waiting,
            build: None,
            done: Vec::new(),
            losses: 0,
            is_clean: false,
        }
    }

    fn is_unfinished(&self) -> bool {
        matches!(self.stage, Stage::Waiting | Stage::Started { .. })
    }
}

impl Round<'_, '_> {
    /// `false` if no probe can start now.
    fn start_next(&mut self) -> bool {
        let is_waiting = |&index: &usize| matches!(self.entries[index].stage, Stage::Waiting);
        let waiting: Vec<usize> = (0..self.entries.len()).filter(is_waiting).collect();
        if waiting.is_empty() {
            return false;
        }
        let vacancies = self.bench.triage.prober.vacancies();
        let moves = (waiting.into_iter()).filter_map(|i| Some((i, self.move_of(i, &vacancies)?)));
        let urgency = |(_, next): &(usize, Move)| match next {
            Move::Know(_) => 0,
            Move::Run(_) => 1,
            Move::BuildOnTop(_) => 2,
            Move::BuildAnywhere(_) => 3,
        };
        let Some((index, next)) = moves.min_by_key(urgency) else {
            return false;
        };
        self.start(index, next);
        true
    }

    fn move_of(&self, index: usize, vacancies: &[Vacancy]) -> Option<Move> {
        let Entry { wanted, key, .. } = &self.entries[index];
        let prober = &self.bench.triage.prober;
        let has_room = self.busy.len() < prober.capacity();
        let is_free = |slot: usize| has_room && !self.busy.contains_key(&slot);
        let own = self.entries[index].build.as_ref().filter(|b| prober.has(b));
        if let Some(build) = own.or_else(|| self.bench.known_build(key, wanted.on)) {
            return match build.failure.is_some() || wanted.jobs.is_empty() {
                true => Some(Move::Know(build.clone())),
                false => is_free(build.slot).then(|| Move::Run(build.clone())),
            };
        }
        let is_coming = |source: &String| {
            let mut earlier = self.entries[..index].iter();
            earlier.any(|entry| entry.is_unfinished() && entry.key == *source)
        };
        if wanted.on != On::Rebuild && is_coming(key) {
            return None;
        }
        if let Some(after) = wanted.after.as_ref().filter(|_| wanted.on != On::Clean) {
            let is_being_built_over = |slot| {
                (self.busy.get(&slot)).is_some_and(|&other| self.entries[other].build.is_none())
            };
            let holders = vacancies.iter().filter(|v| v.holds.as_ref() == Some(after));
            let holders = holders.filter(|holder| !is_being_built_over(holder.slot));
            match holders.map(|v| v.slot).min_by_key(|&slot| !is_free(slot)) {
                Some(slot) => return is_free(slot).then_some(Move::BuildOnTop(slot)),
                None if is_coming(after) => return None,
                None => {}
            }
        }
        let is_awaited = |source: &String| {
            let mut unfinished = self.entries.iter().filter(|entry| entry.is_unfinished());
            unfinished.any(|entry| entry.wanted.after.as_ref() == Some(source))
        };
        let loss = |vacancy: &&Vacancy| {
            let is_cold = vacancy.has_worktree == (wanted.on == On::Clean);
            (vacancy.holds.as_ref().map(is_awaited), is_cold)
        };
        let free = vacancies.iter().filter(|vacancy| is_free(vacancy.slot));
        Some(Move::BuildAnywhere(free.min_by_key(loss)?.slot))
    }

    fn start(&mut self, index: usize, next: Move) {
        let (bench, entry) = (&mut *self.bench, &mut self.entries[index]);
        let (slot, target) = match next {
            Move::Know(build) => {
                (entry.build, entry.stage) = (Some(build), Stage::Answered);
                return;
            }
            Move::Run(build) => {
                announce_runs(bench, &entry.wanted);
                entry.build = Some(build.clone());
                (build.slot, Target::Made(build))
            }
            Move::BuildOnTop(slot) | Move::BuildAnywhere(slot) => {
                let source = entry.wanted.source.clone();
                entry.is_clean = entry.is_clean || bench.is_to_be_clean(entry.wanted.on);
                let clean = entry.is_clean;
                let what = name_of(&source);
                (bench.observer)(Event::Building { what, clean });
                entry.build = None;
                (slot, Target::New { source, clean })
            }
        };
        let (sender, jobs) = (self.sender.clone(), entry.wanted.jobs.clone());
        let listener = Box::new(move |news| _ = sender.send((index, news)));
        let order = Order {
            slot,
            target,
            jobs,
            visit: bench.ledger.visit,
        };
        entry.stage = Stage::Started {
            _cancels_on_drop: bench.triage.prober.start(order, listener),
        };
        self.busy.insert(slot, index);
    }

    /// What a probe finished before it was cancelled is recorded too.
    async fn take(&mut self, index: usize, news: News) -> Result<()> {
        let (bench, entry) = (&mut *self.bench, &mut self.entries[index]);
        match news {
            News::Built(build) => {
                if build.failure.is_none() && entry.is_unfinished() {
                    announce_runs(bench, &entry.wanted);
                }
                entry.build = Some(build.clone());
                bench.record_build(build).await
            }
            News::Ran(tasks) => {
                let build = entry.build.as_ref().context("runs follow their build")?;
                entry.done.extend(tasks.iter().map(|task| task.number));
                bench.ledger.add_runs(build.id, tasks).await
            }
            News::Note(note) => {
                bench.note(note);
                Ok(())
            }
            News::Ended(ended) => {
                self.busy.retain(|_, other| *other != index);
                entry.end(ended, bench)
            }
        }
    }

    /// Whether a probe has finished since this was last asked.
    fn take_result(&mut self) -> bool {
        let mut entries = self.entries.iter_mut();
        let answered = entries.find(|entry| matches!(entry.stage, Stage::Answered));
        answered.map(|entry| entry.stage = Stage::Over).is_some()
    }

    fn keep_only(&mut self, mut matters: impl FnMut(&Bench, usize) -> bool) {
        for (index, entry) in self.entries.iter_mut().enumerate() {
            if entry.is_unfinished() && !matters(self.bench, index) {
                entry.stage = Stage::Over;
            }
        }
    }
}

impl Entry {
    fn end(&mut self, ended: Result<()>, bench: &Bench) -> Result<()> {
        match ended {
            _ if !self.is_unfinished() => {}
            Ok(()) => self.stage = Stage::Answered,
            Err(error) if is_passing(&error) => {
                let what = name_of(&self.wanted.source);
                if self.losses == MOST_LOSSES {
                    return Err(give_up(&what, &error));
                }
                bench.note(format!("Trying {what} again: {error}."));
                let mut done = std::mem::take(&mut self.done);
                done.sort_unstable();
                for number in done.into_iter().rev() {
                    self.wanted.jobs.remove(number);
                }
                self.losses += 1;
                self.stage = Stage::Waiting;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Whether another try at the probe may well succeed.
pub fn is_passing(error: &anyhow::Error) -> bool {
    error.is::<Lost>() || error.is::<Dropped>()
}

fn give_up(what: &str, error: &anyhow::Error) -> anyhow::Error {
    let next_step = match error.is::<Dropped>() {
        true => "check the cluster, and that time-limit and memory under [slurm] allow for a build",
        false => "check the disk, and that nothing deletes files in the state folder",
    };
    let tries = MOST_LOSSES + 1;
    advise(
        format!("gave up on {what} after {tries} tries: {error}"),
        next_step,
    )
}

fn announce_runs(bench: &Bench, Wanted { source, jobs, .. }: &Wanted) {
    if !jobs.is_empty() {
        let (what, tests) = (name_of(source), jobs.len());
        (bench.observer)(Event::Running { what, tests });
    }
}
