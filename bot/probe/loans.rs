//! Which of the user's own files a command needs that the build lacks, and how it gets them.
//!
//! In a checkout, a script expects the compiler beside it, so it is copied to its place in the
//! build. Elsewhere it expects its own files beside it, so it runs where it is.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Found, Survey};
use crate::corpus::{Mentions, is_executable};
use crate::files;
use crate::repo::is_test_or_doc;

/// A file that is copied into the build for a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loan {
    pub from: PathBuf,
    to: String,
    /// A tracked test is lent only to the commits from before it was added.
    only_if_missing: bool,
}

#[derive(Clone, Copy)]
pub struct Lender<'a> {
    /// Where the command was typed.
    pub folder: &'a Path,
    /// The top of the user's checkout, if they have one.
    pub checkout: Option<&'a Path>,
}

impl Lender<'_> {
    /// The user's files that `mentions` names by a relative path, each with a place in the build
    /// where the command may look for it.
    pub fn places(self, mentions: &Mentions) -> impl Iterator<Item = (&PathBuf, String)> {
        let bases = [Some(self.folder), self.top()].map(|base| base.map(Path::to_owned));
        (mentions.files.difference(&mentions.absolute_files)).flat_map(move |path| {
            let from = move |base: PathBuf| {
                Some((path, path.strip_prefix(base).ok()?.to_str()?.to_owned()))
            };
            bases.clone().into_iter().flatten().filter_map(from)
        })
    }

    /// The files of the checkout that the build has too, so that the user's copies are not read.
    pub fn provided(self, mentions: &Mentions, survey: &Survey) -> Vec<PathBuf> {
        let own_place = |(path, place): &(&PathBuf, String)| {
            self.top().is_some_and(|top| top.join(place) == **path)
        };
        let places = self.places(mentions).filter(own_place);
        places
            .filter(|(_, place)| has(survey, place))
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn loans(self, mentions: &Mentions, survey: &Survey) -> Vec<Loan> {
        let is_wanted = |(path, place): &(&PathBuf, String)| {
            !has(survey, place)
                && !is_compiled(path)
                && (self.top().is_some() || mentions.words.contains(place))
        };
        let lacking = self.places(mentions).filter(is_wanted);
        let lacking = lacking.map(|(from, to)| Loan {
            from: from.clone(),
            to,
            only_if_missing: false,
        });
        let tracked_tests = (mentions.words.iter().cloned())
            .chain(self.places(mentions).map(|(_, place)| place))
            .filter(|word| has(survey, word) && looks_like_a_test(word))
            .filter_map(|word| Some((self.checkout?.join(&word), word)))
            .filter(|(from, _)| from.is_file())
            .map(|(from, to)| Loan {
                from,
                to,
                only_if_missing: true,
            });
        let mut loans: Vec<Loan> = lacking.chain(tracked_tests).collect();
        loans.sort_by(|a, b| a.to.cmp(&b.to));
        loans.dedup_by(|a, b| a.to == b.to);
        loans
    }

    /// An argument as it must be spelt at the top of the build.
    pub fn respell(self, word: &str, survey: &Survey) -> String {
        let path = files::tidy(&self.folder.join(word));
        if word.starts_with('/') || !path.is_file() || has(survey, word.trim_start_matches("./")) {
            return word.to_owned();
        }
        let leaves_folder = !path.starts_with(self.folder);
        match self.top().and_then(|top| path.strip_prefix(top).ok()) {
            Some(place) if leaves_folder || is_executable(&path) => {
                format!("./{}", place.display())
            }
            Some(_) => word.to_owned(),
            None if !leaves_folder && is_compiled(&path) => word.to_owned(),
            None => path.display().to_string(),
        }
    }

    /// The top of the checkout, if the command was typed inside it.
    fn top(&self) -> Option<&Path> {
        self.checkout.filter(|top| self.folder.starts_with(top))
    }
}

/// The user's own build of the compiler is never a stand-in for ours.
fn is_compiled(path: &Path) -> bool {
    is_executable(path) && files::start_of(path).contains(&0)
}

fn has(survey: &Survey, path: &str) -> bool {
    survey
        .get(path)
        .is_some_and(|&found| found != Found::Nothing)
}

fn looks_like_a_test(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    is_test_or_doc(Path::new(path))
        || ["test", "check", "repro"]
            .iter()
            .any(|start| name.starts_with(start))
}

/// The copies of some loans, which last until this is dropped.
pub struct Lent(Vec<PathBuf>);

impl Lent {
    pub fn copy_in(loans: &[Loan], root: &Path) -> Result<Self> {
        let mut copies = Self(Vec::new());
        for loan in loans {
            let copy = root.join(&loan.to);
            let modified = copy.metadata().and_then(|found| found.modified());
            if loan.only_if_missing && modified.is_ok_and(|time| time != SystemTime::UNIX_EPOCH) {
                continue;
            }
            fs::create_dir_all(copy.parent().unwrap_or(root))?;
            files::remove(&copy)?;
            copies.0.push(copy.clone());
            fs::copy(&loan.from, &copy)?;
            // This marks it as a copy, and `make` never takes it for an up-to-date output.
            File::open(copy)?.set_modified(SystemTime::UNIX_EPOCH)?;
        }
        Ok(copies)
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        self.0.iter().for_each(|copy| _ = fs::remove_file(copy));
    }
}
