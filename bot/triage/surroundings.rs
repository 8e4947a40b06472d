//! Notices changes that a test's key cannot see, so that a stored proof is not trusted past them.
//!
//! A key covers what a command names. A script may also read any file near it, or any variable.
//! Those are too many to key on, since most changes to them mean nothing. A change only has the
//! proof made again, and the rest is redone if that contradicts the stored results.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Bench;
use super::bisect::Inquiry;
use crate::files;
use crate::probe::Test;
use crate::verdict::Verdict;

/// How far to look in each folder that a test mentions.
const DEEPEST: usize = 3;
const MOST_FILES: usize = 1000;

/// A larger file is known by its size and time, rather than read.
const MOST_BYTES_READ: u64 = 1 << 20;

/// Variables that differ from one terminal, login or CI job to the next, by prefix.
const PASSING: &str = "_ PWD OLDPWD SHLVL TERM COLUMNS LINES DISPLAY WINDOW TMUX STY SSH_ XDG_SESSION \
    DBUS_ VSCODE_ INVOCATION_ID JOURNAL_STREAM SYSTEMD_ GITHUB_ RUNNER_ CI_ PYTEST_ FIRSTBAD_";

#[derive(Default, Serialize, Deserialize)]
pub struct Surroundings {
    /// A digest of the environment.
    variables: String,
    files: BTreeMap<PathBuf, String>,
}

impl Surroundings {
    fn of(test: &Test, state: &Path) -> Self {
        let lasting =
            |(name, _): &(String, String)| !PASSING.split(' ').any(|start| name.starts_with(start));
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value)));
        let is_visible = |entry: &walkdir::DirEntry| {
            entry.depth() == 0
                || !(entry.file_name().as_encoded_bytes().starts_with(b".")
                    || entry.path() == state)
        };
        // Level by level, so that the nearest files are the ones within the limit.
        let level = |folder, depth| {
            let walk = WalkDir::new(folder)
                .max_depth(depth)
                .sort_by_file_name()
                .into_iter();
            walk.filter_entry(is_visible)
                .flatten()
                .filter(move |entry| entry.depth() == depth)
        };
        let near = |folder| {
            (1..=DEEPEST)
                .flat_map(move |depth| level(folder, depth))
                .take(MOST_FILES)
        };
        let mark = |entry: walkdir::DirEntry| {
            let found = entry.metadata().ok().filter(|found| found.is_file())?;
            let mark = match found.len() {
                0..=MOST_BYTES_READ => files::digest(entry.path()).ok()?.to_hex()[..16].to_owned(),
                size => files::key_of(&(size, found.modified().ok()?)),
            };
            entry.path().to_str()?;
            Some((entry.into_path(), mark))
        };
        Self {
            variables: files::key_of(&variables.filter(lasting).collect::<BTreeMap<_, _>>()),
            files: test
                .folders_in_reach
                .iter()
                .flat_map(near)
                .filter_map(mark)
                .collect(),
        }
    }
}

impl Inquiry<'_> {
    /// Marks the pending tests whose surroundings have changed since their last search.
    pub async fn doubt_if_changed(&mut self) -> Result<Vec<(usize, Surroundings)>> {
        let mut all = Vec::new();
        for &index in &self.pending {
            let (test, triage) = (&self.tests[index], &self.bench.triage);
            let now = Surroundings::of(test, &triage.config.state);
            if let Some(then) = triage.db.surroundings::<Surroundings>(&test.key).await? {
                let has_changed = |(path, mark): (&PathBuf, &String)| {
                    now.files.get(path).is_some_and(|new| new != mark)
                };
                // On stored builds the proof is run again anyway, and only the builds are in doubt.
                let files_matter = triage.config.artifacts.is_empty();
                if then.variables != now.variables
                    || files_matter && then.files.iter().any(has_changed)
                {
                    self.bench.doubted.insert(test.key.clone());
                }
            }
            all.push((index, now));
        }
        Ok(all)
    }

    /// Files that changed during the search are its own output, and are left out.
    pub async fn remember(&self, before: Vec<(usize, Surroundings)>) -> Result<()> {
        for (index, mut surroundings) in before {
            let (test, triage) = (&self.tests[index], &self.bench.triage);
            let now = Surroundings::of(test, &triage.config.state);
            // So is an empty one, which may be about to receive our own report.
            let empty = &blake3::hash(b"").to_hex()[..16];
            surroundings
                .files
                .retain(|path, mark| now.files.get(path) == Some(mark) && mark != empty);
            triage.db.set_surroundings(&test.key, &surroundings).await?;
        }
        Ok(())
    }

    /// Without stored builds, stored verdicts cannot be run again for the proof. The build that is
    /// still in the worktree can, and shows whether the machine has changed under them.
    pub async fn check_stored_verdicts(&mut self, asked: usize) -> Result<()> {
        let Bench { triage, ledger, .. } = &self.bench;
        let mut builds = ledger.builds().iter().map(|record| &record.build);
        let Some(warm) = builds
            .rfind(|build| build.artifacts.is_none() && triage.prober.has(build))
            .cloned()
        else {
            return Ok(());
        };
        for index in 0..asked {
            let test = &self.tests[index];
            let stored = self.bench.ledger.verdicts(test, &warm.source);
            let passed = stored.iter().all(|verdict| **verdict == Verdict::Passes);
            let failed = stored
                .iter()
                .all(|verdict| verdict.signature().is_some() && !verdict.is_hang());
            let is_relied_on = test.reproducer.is_named
                || self
                    .bench
                    .ledger
                    .runs(test)
                    .any(|r| r.run.verdict != Verdict::Passes);
            if passed == failed || !is_relied_on {
                continue;
            }
            let mut agrees = false;
            for _ in 0..3 {
                let Some(run) = self.bench.try_out(&warm, &self.tests[index]).await? else {
                    return Ok(());
                };
                agrees = (run.verdict == Verdict::Passes) == passed;
                if agrees {
                    break;
                }
            }
            if !agrees {
                self.drop_verdicts(index).await?;
            }
        }
        Ok(())
    }

    /// For a test that no longer does what it did on the very same build.
    pub async fn drop_verdicts(&mut self, test: usize) -> Result<()> {
        let test = &self.tests[test];
        self.range.notes.push(format!(
            "{} no longer does what it did on the same build, so the environment changed; its stored verdicts were dropped.",
            test.reproducer.name
        ));
        self.bench.ledger.forget_runs(test).await
    }
}
