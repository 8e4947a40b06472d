//! Runs cases on a build, several at a time, and never the same one twice.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::{BoxFuture, try_join_all};
use tempfile::TempDir;
use tokio::time::Instant;

use super::Case;
use crate::corpus::Form;
use crate::probe::{Place, Run, run_with_log};
use crate::verdict::Verdict;

/// The compilers that a reduction is tested on.
pub trait Builds: Send {
    /// Makes one side ready to run, and gives the folder to run in.
    fn enter(&mut self, side: Side) -> BoxFuture<'_, Result<PathBuf>>;

    fn parent(&self) -> Parent;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Failing,
    /// The last build without the failure.
    Parent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parent {
    None,
    /// Each change of side is a build.
    ToBuild,
    Stored,
}

/// The programs of this machine, run in a folder.
pub struct Here(pub PathBuf);

impl Builds for Here {
    fn enter(&mut self, _: Side) -> BoxFuture<'_, Result<PathBuf>> {
        Box::pin(async { Ok(self.0.clone()) })
    }

    fn parent(&self) -> Parent {
        Parent::None
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the time for reduction is up")]
pub struct OutOfTime;

pub struct Lab<'a> {
    builds: &'a mut dyn Builds,
    entered: Option<(Side, PathBuf)>,
    folder: TempDir,
    known: HashMap<(Side, blake3::Hash), Run>,
    deadline: Option<Instant>,
    pub workers: usize,
    /// After this long, a run is a hang.
    pub limit: Duration,
    pub runs: usize,
    /// How long the last run that came to an end took.
    pub last_duration: Duration,
}

impl<'a> Lab<'a> {
    pub fn open(builds: &'a mut dyn Builds, workers: usize, limit: Duration) -> Result<Self> {
        Ok(Self {
            builds,
            entered: None,
            folder: tempfile::Builder::new().prefix("firstbad-").tempdir()?,
            known: HashMap::new(),
            deadline: None,
            workers,
            limit,
            runs: 0,
            last_duration: Duration::ZERO,
        })
    }

    pub fn parent(&self) -> Parent {
        self.builds.parent()
    }

    /// For files that tools write. It lasts as long as the lab.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// From now on, runs fail with [`OutOfTime`] once this much time has been spent outside builds.
    pub(super) fn allow(&mut self, budget: Option<Duration>) {
        self.deadline = budget.and_then(|budget| Instant::now().checked_add(budget));
    }

    pub(super) fn check_time(&self) -> Result<()> {
        match self.deadline {
            Some(deadline) if deadline <= Instant::now() => Err(OutOfTime.into()),
            _ => Ok(()),
        }
    }

    pub async fn verdict(&mut self, side: Side, case: &Case) -> Result<Verdict> {
        let cases = std::slice::from_ref(case);
        Ok(self.verdicts(side, cases, self.limit).await?.remove(0))
    }

    /// Runs all the cases at once. A hang under a short limit is not taken for one under the full.
    pub async fn verdicts(
        &mut self,
        side: Side,
        cases: &[Case],
        limit: Duration,
    ) -> Result<Vec<Verdict>> {
        let keys: Vec<_> = cases.iter().map(|case| (side, digest(case))).collect();
        let is_stale =
            |run: &Run| run.verdict.is_hang() && limit >= self.limit && run.limit < limit;
        let new: Vec<usize> = (0..cases.len())
            .filter(|&at| !keys[..at].contains(&keys[at]))
            .filter(|&at| self.known.get(&keys[at]).is_none_or(is_stale))
            .collect();
        if !new.is_empty() {
            let batch: Vec<&Case> = new.iter().map(|&at| &cases[at]).collect();
            for (at, (run, _)) in new.into_iter().zip(self.run(side, &batch, limit).await?) {
                self.known.insert(keys[at], run);
            }
        }
        let verdicts = keys.iter().map(|key| self.known[key].verdict.clone());
        Ok(verdicts.collect())
    }

    /// Runs a case on the failing side for what it prints.
    pub async fn log(&mut self, case: &Case, limit: Duration) -> Result<(Verdict, String)> {
        let (run, log) = self.run(Side::Failing, &[case], limit).await?.remove(0);
        Ok((run.verdict, crate::text::decode(&log)))
    }

    /// Runs the case that `command` makes of an output path, for the file that it writes there.
    /// The inner error is what it said instead.
    pub async fn product(
        &mut self,
        command: impl Fn(&str) -> Case,
    ) -> Result<Result<Vec<u8>, String>> {
        let path = self.folder().join("product");
        crate::files::remove(&path)?;
        let case = command(&super::escaped(&path.to_string_lossy()));
        // No file leaves the sandbox.
        let is_printed = case.test.reproducer.is_untrusted();
        let case = if is_printed { command("-") } else { case };
        Ok(match self.log(&case, self.limit).await? {
            (Verdict::Passes, log) if is_printed => Ok(log.into()),
            (Verdict::Passes, log) => fs::read(&path).map_err(|_| log),
            (Verdict::Fails(signature), _) => Err(format!(
                "{}\n{}",
                signature.title,
                signature.excerpt.trim_end()
            )),
            (Verdict::Untestable(why) | Verdict::CannotRun(why), _) => Err(why),
        })
    }

    pub(super) async fn enter(&mut self, side: Side) -> Result<PathBuf> {
        if let Some((_, root)) = self.entered.as_ref().filter(|(at, _)| *at == side) {
            return Ok(root.clone());
        }
        let started = Instant::now();
        let root = self.builds.enter(side).await?;
        if self.parent() == Parent::ToBuild {
            self.deadline = self.deadline.map(|deadline| deadline + started.elapsed());
        }
        self.entered = Some((side, root.clone()));
        Ok(root)
    }

    async fn run(
        &mut self,
        side: Side,
        cases: &[&Case],
        limit: Duration,
    ) -> Result<Vec<(Run, Vec<u8>)>> {
        let root = self.enter(side).await?;
        let place = Place {
            root: &root,
            scratch: self.folder.path(),
            is_root_ours: false,
        };
        let runs: Vec<_> = cases
            .iter()
            .map(|case| run_one(case, place, limit))
            .collect();
        let runs = match self.deadline {
            Some(deadline) => (tokio::time::timeout_at(deadline, try_join_all(runs)).await)
                .map_err(|_| OutOfTime)??,
            None => try_join_all(runs).await?,
        };
        self.runs += runs.len();
        if let Some((run, _)) = runs.iter().rfind(|(run, _)| !run.verdict.is_hang()) {
            self.last_duration = run.duration;
        }
        Ok(runs)
    }
}

async fn run_one(case: &Case, place: Place<'_>, limit: Duration) -> Result<(Run, Vec<u8>)> {
    let folder = tempfile::tempdir_in(place.scratch)?;
    let path = folder.path().join(&case.name);
    fs::write(&path, case.file())?;
    let mut test = case.test.clone();
    test.reproducer.form = Form::Lit { path };
    run_with_log(&test, place, limit).await
}

fn digest(case: &Case) -> blake3::Hash {
    let command = crate::files::key_of(&(&case.name, &case.test.reproducer, &case.test.bins));
    let mut hasher = blake3::Hasher::new();
    hasher.update(command.as_bytes()).update(&case.text);
    hasher.finalize()
}
