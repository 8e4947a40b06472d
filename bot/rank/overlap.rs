//! What one commit has in common with a failure, and what sort of commit it is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::execution::Reached;
use super::outline::{Language, Outline};
use super::targets;
use super::vocabulary::{Vocabulary, is_same_file};
use super::words::{self, squashed};
use crate::repo::{Diff, FileDiff, Version};
use crate::trace::Executed;

/// Code within this many bytes of a change is near it: about fifteen lines.
const NEAR: usize = 600;

/// Of one file's changed lines, only the first are searched.
const MOST_LINES_SEARCHED: usize = 500;

/// A way in which a commit and a failure can share a term. `model` says what each means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Link {
    Pass,
    Source,
    Line,
    Test,
    Stem,
    Function,
    Target,
    Phrase,
    Identifier,
    LiteralInFile,
    SubjectWord,
    MessageWord,
    PathWord,
    ChangedWord,
    NearWord,
    TestWord,
}

#[derive(Default)]
pub struct Overlap {
    pub subject: String,
    pub terms: BTreeMap<Link, BTreeSet<String>>,
    /// Sources are the files that are neither tests nor docs.
    pub has_sources: bool,
    pub lines_added_to_sources: usize,
    /// Its subject says that it changes no behaviour.
    pub is_tidying: bool,
    /// Its subject says that it turns something on, which lets much more code run than it changes.
    pub is_enabling: bool,
    /// All its sources belong to targets that the failure does not name.
    pub is_for_other_targets: bool,
    pub reached: Reached,
}

impl Link {
    pub fn is_by_word(self) -> bool {
        use Link::{ChangedWord, MessageWord, NearWord, PathWord, SubjectWord, TestWord};
        matches!(
            self,
            SubjectWord | MessageWord | PathWord | ChangedWord | NearWord | TestWord
        )
    }
}

impl Overlap {
    pub fn of(diff: &Diff, failure: &Vocabulary, executed: Option<&Executed>) -> Self {
        static TIDYING: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = concat!(
                r"(?i-u)\b(?:NFCI?|no functional\w*|typos?|comments?|whitespace|formatting",
                r"|clean ?ups?|rename|unused)\b",
            );
            Regex::new(pattern).expect("it is valid")
        });
        static ENABLING: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i-u)\b(?:enable[sd]?|activate|turn on|default)\b").expect("it is valid")
        });
        let (others, sources): (Vec<_>, Vec<_>) =
            diff.files.iter().partition(|file| file.is_test_or_doc);
        let is_for_another = |file: &&FileDiff| {
            let target = targets::named_in(&file.path).next();
            target.is_some_and(|target| !failure.targets.contains(target))
        };
        let mut overlap = Self {
            subject: diff.subject.clone(),
            has_sources: !sources.is_empty(),
            lines_added_to_sources: sources.iter().map(|file| file.new.changed.len()).sum(),
            is_tidying: TIDYING.is_match(&diff.subject),
            is_enabling: ENABLING.is_match(&diff.subject),
            is_for_other_targets: !sources.is_empty() && sources.iter().all(is_for_another),
            ..Self::default()
        };
        let message = [&diff.subject, &diff.body].map(String::as_bytes);
        overlap.add(Link::SubjectWord, failure.words_in([message[0]]));
        overlap.add(Link::MessageWord, failure.words_in(message));
        for file in &diff.files {
            overlap.read_any_file(file, failure);
        }
        for file in others {
            overlap.add(Link::TestWord, failure.words_in(changed_lines(&file.new)));
        }
        for file in sources {
            overlap.read_source(file, failure);
            overlap.read_functions(file, failure, executed);
        }
        overlap
    }

    fn read_any_file(&mut self, file: &FileDiff, failure: &Vocabulary) {
        let (path, name) = (file.path.as_str(), words::file_name(&file.path));
        let places = failure.places.get(name).into_iter().flatten();
        for (_, line) in places.filter(|(logged, _)| is_same_file(logged, path)) {
            self.add(
                if file.is_test_or_doc {
                    Link::Test
                } else {
                    Link::Source
                },
                [name],
            );
            if line.is_some_and(|line| is_near_a_change(&file.new, line)) {
                self.add(Link::Line, [name]);
            }
        }
        if failure.stems.contains(&squashed(words::stem(path))) {
            self.add(Link::Stem, [words::stem(path)]);
        }
        self.add(Link::PathWord, failure.words_in([path.as_bytes()]));
        self.add(Link::Phrase, failure.phrases_in(changed_lines(&file.new)));
        let lines = changed_lines(&file.old).chain(changed_lines(&file.new));
        self.add(Link::Identifier, failure.identifiers_in(lines));
    }

    fn read_source(&mut self, file: &FileDiff, failure: &Vocabulary) {
        let is_named_after = |pass: &&String| {
            let mut parts = file.path.split('/').map(squashed);
            parts.any(|part| part.starts_with(*pass))
        };
        self.add(Link::Pass, failure.pass.iter().filter(is_named_after));
        let targets = targets::named_in(&file.path);
        self.add(
            Link::Target,
            targets.filter(|target| failure.targets.contains(target)),
        );
        let lines = changed_lines(&file.old).chain(changed_lines(&file.new));
        self.add(Link::ChangedWord, failure.words_in(lines));
        let edited = if file.new.changed.is_empty() {
            &file.old
        } else {
            &file.new
        };
        self.add(Link::NearWord, failure.words_in(near_changes(edited)));
        self.add(Link::LiteralInFile, failure.literals_in(&file.new.text));
    }

    fn read_functions(
        &mut self,
        file: &FileDiff,
        failure: &Vocabulary,
        executed: Option<&Executed>,
    ) {
        let edited = [&file.old, &file.new]
            .into_iter()
            .filter(|version| !version.changed.is_empty());
        let language = Language::of(&file.path);
        let outlines: Vec<Outline> = edited
            .filter_map(|version| Some(Outline::of(version, language?)))
            .collect();
        for function in outlines
            .iter()
            .flat_map(|outline| outline.changed.keys().flatten())
        {
            let names = function.owner.into_iter().chain([function.name]);
            self.add(
                Link::Function,
                names.filter(|name| failure.names_function(name)),
            );
        }
        if let Some(executed) = executed {
            self.reached.add(file, &outlines, executed);
        }
    }

    fn add(&mut self, link: Link, terms: impl IntoIterator<Item = impl Into<String>>) {
        for term in terms {
            self.terms.entry(link).or_default().insert(term.into());
        }
    }
}

fn changed_lines(version: &Version) -> impl Iterator<Item = &[u8]> {
    let lines = version.changed.iter().take(MOST_LINES_SEARCHED);
    lines.map(|line| &version.text[line.clone()])
}

fn near_changes(version: &Version) -> impl Iterator<Item = &[u8]> {
    let mut stretches: Vec<[usize; 2]> = Vec::new();
    for line in version.changed.iter().take(MOST_LINES_SEARCHED) {
        let (start, end) = (
            line.start.saturating_sub(NEAR),
            version.text.len().min(line.end + NEAR),
        );
        match stretches.last_mut() {
            Some([_, last_end]) if *last_end >= start => *last_end = end,
            _ => stretches.push([start, end]),
        }
    }
    stretches
        .into_iter()
        .map(|[start, end]| &version.text[start..end])
}

fn is_near_a_change(version: &Version, line: usize) -> bool {
    let end = memchr::memchr_iter(b'\n', &version.text).nth(line.saturating_sub(1));
    end.is_some_and(|end| {
        version
            .changed
            .iter()
            .any(|line| line.start.abs_diff(end) < NEAR)
    })
}
