//! The service's reproducers, in suites. They are read afresh for each job, so that edits count
//! without a restart and an idle service holds none of them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::task::spawn_blocking;
use walkdir::WalkDir;

use super::Service;
use crate::corpus::{self, Dialect, Reproducer};
use crate::error::advise;
use crate::files;

/// The suite that runs on every commit.
pub const MAIN: &str = "";

/// The name of the reproducer that stands for the build itself, and of its suite.
pub const BUILD: &str = "(build)";

/// A file of a suite.
pub struct Entry {
    /// Its path from the corpus folder, whose name comes first.
    pub name: String,
    pub path: PathBuf,
    /// Or why it cannot be read, which must not keep the others from running.
    pub reproducer: Result<Reproducer, String>,
}

pub fn suites(service: &Service) -> Vec<&str> {
    let scheduled = service.settings.suites.keys().map(String::as_str);
    [MAIN, BUILD].into_iter().chain(scheduled).collect()
}

fn roots<'a>(service: &'a Service, suite: &str) -> &'a [PathBuf] {
    match service.settings.suites.get(suite) {
        Some(suite) => &suite.corpus,
        None if suite == MAIN => &service.config.corpus,
        None => &[],
    }
}

fn all_roots(service: &Service) -> Vec<PathBuf> {
    let roots = suites(service)
        .into_iter()
        .flat_map(|suite| roots(service, suite));
    roots.cloned().collect()
}

/// Refuses a set-up in which a folder is missing, or in two suites.
pub(super) fn check(service: &Service) -> Result<()> {
    let mut seen = Vec::new();
    for root in all_roots(service) {
        let real = root.canonicalize().map_err(|error| {
            let cause = format!("cannot read the corpus {}: {error}", root.display());
            advise(cause, "create the folder, which may start out empty")
        })?;
        if seen.contains(&real) {
            let cause = format!("the corpus {} is listed twice", root.display());
            return Err(advise(cause, "give each suite folders of its own"));
        }
        seen.push(real);
    }
    Ok(())
}

pub async fn load(service: &Service, suite: &str) -> Result<Vec<Entry>> {
    let (roots, all) = (roots(service, suite).to_vec(), all_roots(service));
    let dialect = service.config.dialect.clone();
    spawn_blocking(move || {
        let mut entries = Vec::new();
        for root in &roots {
            let namesakes = all
                .iter()
                .filter(|other| other.file_name() == root.file_name());
            let top = root.parent().filter(|_| namesakes.count() == 1);
            let paths = corpus::files_in(root)
                .with_context(|| format!("cannot read the corpus {}", root.display()))?;
            // A folder inside another belongs to its own suite alone.
            let inner = || {
                all.iter()
                    .filter(|other| *other != root && other.starts_with(root))
            };
            let is_ours = |path: &&PathBuf| !inner().any(|inner| path.starts_with(inner));
            let read = |path: &PathBuf| entry(path, top, &dialect);
            entries.extend(paths.iter().filter(is_ours).filter_map(read));
        }
        Ok(entries)
    })
    .await?
}

fn entry(path: &Path, top: Option<&Path>, dialect: &Dialect) -> Option<Entry> {
    let relative = top.and_then(|top| path.strip_prefix(top).ok());
    let name = relative.unwrap_or(path).display().to_string();
    let reproducer = match Reproducer::of_file(path, dialect).transpose()? {
        Ok(found) => Ok(Reproducer {
            name: name.clone(),
            is_named: false,
            ..found
        }),
        Err(error) => Err(format!("{error:#}")),
    };
    Some(Entry {
        name,
        path: std::path::absolute(path).ok()?,
        reproducer,
    })
}

/// Changes when a file of the suite does, or a setting that bears on verdicts. Reads no file.
pub(super) async fn stamp(service: &Service, suite: &str) -> Result<String> {
    let (roots, config) = (roots(service, suite).to_vec(), &service.config);
    let limits = (config.timeout, config.min_timeout);
    let mut stamp = format!("{:?}", (&config.dialect, &config.bin, limits));
    spawn_blocking(move || {
        for root in roots {
            let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
            let is_shown = |entry: &walkdir::DirEntry| entry.file_name() != ".git";
            for entry in walk.into_iter().filter_entry(is_shown).flatten() {
                let found = entry.metadata().ok().filter(|found| found.is_file());
                let facts = found.map(|found| (found.len(), found.modified().ok()));
                stamp = files::key_of(&(stamp, entry.path().to_string_lossy(), facts));
            }
        }
        Ok(stamp)
    })
    .await?
}
