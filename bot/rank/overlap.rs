//! What one commit has in common with a failure, and what sort of commit it is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::outline::{Language, Outline};
use super::targets;
use super::vocabulary::{Vocabulary, is_same_file};
use super::words::{self, squashed};
use crate::repo::{Diff, FileDiff};

/// A way in which a commit and a failure can share a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Link {
    Site,
    Frame,
    Pass,
    Source,
    Test,
    NewTest,
    Stem,
    Folder,
    Function,
    Added,
    AddedTest,
    Removed,
    Message,
    Phrase,
    SubjectWord,
    PathWord,
    BodyWord,
    FunctionWord,
    AddedWord,
    Target,
}

#[derive(Default, Debug)]
pub struct Overlap {
    pub subject: String,
    pub terms: BTreeMap<Link, BTreeSet<String>>,
    /// The files that are neither tests nor docs, and the lines that it adds to them.
    pub sources: usize,
    pub added_lines: usize,
    /// Its subject says that it changes no behaviour.
    pub is_tidying: bool,
    /// The failure names targets, and all its sources belong to others.
    pub is_for_other_targets: bool,
}

impl Overlap {
    pub fn of(diff: &Diff, failure: &Vocabulary) -> Self {
        static TIDYING: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = concat!(
                r"(?i-u)\b(?:NFCI?|no functional\w*|typos?|comments?|whitespace|formatting",
                r"|clean ?ups?|rename|unused)\b",
            );
            Regex::new(pattern).expect("it is valid")
        });
        let sources = || diff.files.iter().filter(|file| !file.is_test_or_doc);
        let is_for_another = |file: &FileDiff| {
            let target = targets::named_in(&file.path).next();
            target.is_some_and(|target| !failure.targets.contains(target))
        };
        let for_others = sources().count() > 0 && sources().all(is_for_another);
        let mut overlap = Self {
            subject: diff.subject.clone(),
            terms: BTreeMap::new(),
            sources: sources().count(),
            added_lines: sources().map(|file| file.new.changed.len()).sum(),
            is_tidying: TIDYING.is_match(&diff.subject),
            is_for_other_targets: for_others && !failure.targets.is_empty(),
        };
        overlap.read_message(diff, failure);
        for file in &diff.files {
            overlap.read_path(file, failure);
            overlap.read_lines(file, failure);
        }
        overlap
    }

    fn read_message(&mut self, diff: &Diff, failure: &Vocabulary) {
        let message = [&diff.subject, &diff.body].map(String::as_bytes);
        let [identifiers, _] = failure.find_in(message.into_iter());
        self.add(Link::Message, identifiers);
        self.add_words(Link::SubjectWord, &diff.subject, failure);
        self.add_words(Link::BodyWord, &diff.body, failure);
    }

    fn read_path(&mut self, file: &FileDiff, failure: &Vocabulary) {
        let (path, name) = (file.path.as_str(), words::file_name(&file.path));
        if failure
            .paths
            .iter()
            .any(|logged| is_same_file(logged, path))
        {
            let link = if file.is_test_or_doc {
                Link::Test
            } else {
                Link::Source
            };
            self.add(link, [name]);
            if file.old.text.is_empty() {
                self.add(Link::NewTest, [name]);
            }
        }
        if failure.stems.contains(&squashed(words::stem(path))) {
            self.add(Link::Stem, [words::stem(path)]);
        }
        let folders = words::folders(path).filter(|folder| failure.folders.contains(*folder));
        self.add(Link::Folder, folders);
        self.add_words(Link::PathWord, path, failure);
        if file.is_test_or_doc {
            return;
        }
        if (failure.site.as_ref()).is_some_and(|site| is_same_file(site, path)) {
            self.add(Link::Site, [name]);
        }
        let is_named_after = |pass: &&String| {
            let mut parts = path.split('/').map(squashed);
            parts.any(|part| part.starts_with(*pass))
        };
        self.add(Link::Pass, failure.pass.iter().filter(is_named_after));
        let targets = targets::named_in(path).filter(|target| failure.targets.contains(target));
        self.add(Link::Target, targets);
    }

    fn read_lines(&mut self, file: &FileDiff, failure: &Vocabulary) {
        let [identifiers, phrases] = failure.find_in(file.new.changed_lines());
        self.add(
            if file.is_test_or_doc {
                Link::AddedTest
            } else {
                Link::Added
            },
            identifiers,
        );
        self.add(Link::Phrase, phrases);
        let [identifiers, _] = failure.find_in(file.old.changed_lines());
        self.add(Link::Removed, identifiers);
        let Some(language) = Language::of(&file.path).filter(|_| !file.is_test_or_doc) else {
            return;
        };
        for line in file.new.changed_lines().take(300) {
            self.add_words(Link::AddedWord, &String::from_utf8_lossy(line), failure);
        }
        let versions = [&file.old, &file.new].into_iter();
        for version in versions.filter(|version| !version.changed.is_empty()) {
            for function in Outline::of(version, language).changed.keys().flatten() {
                if failure.frames.contains(function.name) {
                    self.add(Link::Frame, [function.name]);
                }
                let names = function.owner.into_iter().chain([function.name]);
                self.add(
                    Link::Function,
                    names.filter(|name| failure.has_identifier(name)),
                );
                self.add_words(Link::FunctionWord, function.name, failure);
            }
        }
    }

    fn add_words(&mut self, link: Link, text: &str, failure: &Vocabulary) {
        self.add(
            link,
            words::words(text).filter(|word| failure.words.contains(word)),
        );
    }

    fn add(&mut self, link: Link, terms: impl IntoIterator<Item = impl Into<String>>) {
        for term in terms {
            self.terms.entry(link).or_default().insert(term.into());
        }
    }
}
