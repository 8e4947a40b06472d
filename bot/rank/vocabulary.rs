//! The files, names, words and phrases of a failure, in a form that is quick to look up.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::{Captures, Regex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::words::{self, is_commonplace, is_identifier, squashed};
use super::{Clues, targets};

/// Whole files are searched for this many of the failure's messages and long identifiers.
const MOST_SOUGHT_IN_FILES: usize = 12;
const SHORTEST_SOUGHT_IN_FILES: usize = 6;

#[derive(Default)]
pub struct Vocabulary {
    /// Squashed, and without the word "pass".
    pub pass: Option<String>,
    /// By file name: the path as it was logged, and the line if there was one.
    pub places: FxHashMap<String, BTreeSet<(String, Option<usize>)>>,
    /// Squashed: what a file that has to do with the failure may be called.
    pub stems: FxHashSet<String>,
    pub targets: BTreeSet<&'static str>,
    /// The function that raised the failure and those on its stack, unqualified.
    frames: FxHashSet<String>,
    /// By their roots.
    words: FxHashMap<String, String>,
    /// Every name in the text, with a number.
    names: FxHashMap<String, usize>,
    /// Three names in a row, by their numbers.
    phrases: FxHashMap<[usize; 3], String>,
    /// Its first messages and identifiers.
    literals: Vec<Finder<'static>>,
}

impl Vocabulary {
    pub fn of(clues: &Clues) -> Self {
        let mut vocabulary = Self {
            pass: clues.pass.as_deref().and_then(pass_name),
            ..Self::default()
        };
        for line in clues.lines.iter().chain(&clues.pass) {
            vocabulary.learn(line, 2);
        }
        for line in &clues.reproducer {
            vocabulary.learn(line, 0);
        }
        let signature = clues.signature.iter();
        for frame in signature.flat_map(|found| found.source_function.iter().chain(&found.frames)) {
            vocabulary.learn_names(frame);
            (vocabulary.frames).extend(frame.rsplit("::").next().map(str::to_owned));
        }
        vocabulary.stems.extend(vocabulary.pass.clone());
        (vocabulary.stems).retain(|stem| stem.len() > 2 && !is_commonplace(stem));
        vocabulary
    }

    /// Of an absolute path only the last `folders` count, since the rest is where someone works.
    fn learn(&mut self, line: &str, folders: usize) {
        static ABSOLUTE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u)(^|[ =("'`]|\b[A-Z]:)((?:/[\w.+@-]+)+)/"#).expect("it is valid")
        });
        // How a message starts is seldom filled in at run time, so some source has it as it is.
        static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:: |&& ")([A-Za-z][a-z]* [a-z]+ [a-z ]{4,30})"#).expect("it is valid")
        });
        let line = line.replace('\\', "/");
        self.learn_places(&line);
        if let Some(found) = MESSAGE.captures(&line) {
            self.seek_in_files(found[1].trim_end());
        }
        self.targets.extend(targets::named_in(&line));
        self.learn_names(&ABSOLUTE.replace_all(&line, |found: &Captures| {
            let outside = found[2].rmatch_indices('/').take(folders).last();
            let kept = outside.map_or("", |(at, _)| &found[2][at..]);
            format!("{}{kept}/", &found[1])
        }));
    }

    fn learn_places(&mut self, line: &str) {
        static PLACE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?-u)([\w+./-]*[\w+]\.[A-Za-z][\w+]{0,7})\b(?:(?:[:(]|, line )(\d+))?";
            Regex::new(pattern).expect("it is valid")
        });
        for found in PLACE.captures_iter(line) {
            let (path, number) = (
                &found[1],
                found.get(2).and_then(|n| n.as_str().parse().ok()),
            );
            let places = self.places.entry(words::file_name(path).to_owned());
            places.or_default().insert((path.to_owned(), number));
            self.stems.insert(squashed(words::stem(path)));
        }
    }

    fn learn_names(&mut self, line: &str) {
        let names: Vec<&str> = words::names(line.as_bytes()).collect();
        for &name in &names {
            if self.names.contains_key(name) {
                continue;
            }
            self.names.insert(name.to_owned(), self.names.len());
            for word in telling_words(name) {
                self.words
                    .entry(words::root(word))
                    .or_insert(word.to_owned());
            }
            if is_identifier(name) {
                self.stems.insert(squashed(name));
                self.seek_in_files(name);
            }
        }
        for phrase in names.array_windows::<3>() {
            if phrase
                .iter()
                .any(|name| telling_words(name).next().is_some())
            {
                let numbers = phrase.map(|name| self.names[name]);
                self.phrases.insert(numbers, phrase.join(" "));
            }
        }
    }

    fn seek_in_files(&mut self, text: &str) {
        if text.len() >= SHORTEST_SOUGHT_IN_FILES
            && self.literals.len() < MOST_SOUGHT_IN_FILES
            && !self
                .literals
                .iter()
                .any(|known| known.needle() == text.as_bytes())
        {
            self.literals.push(Finder::new(text).into_owned());
        }
    }

    pub fn word_count(&self) -> usize {
        self.words.len()
    }

    pub fn names_function(&self, name: &str) -> bool {
        self.frames.contains(name) || self.has_identifier(name)
    }

    fn has_identifier(&self, name: &str) -> bool {
        self.names.contains_key(name) && is_identifier(name)
    }

    /// The failure's words that are in `texts`, as the failure spells them.
    pub fn words_in<'a>(&self, texts: impl IntoIterator<Item = &'a [u8]>) -> FxHashSet<&str> {
        let names: FxHashSet<&str> = texts.into_iter().flat_map(words::names).collect();
        let words = names.into_iter().flat_map(words::words);
        words
            .filter_map(|word| Some(self.words.get(&words::root(word))?.as_str()))
            .collect()
    }

    pub fn identifiers_in<'a>(&self, lines: impl Iterator<Item = &'a [u8]>) -> FxHashSet<&'a str> {
        let names = lines.flat_map(words::names);
        names.filter(|name| self.has_identifier(name)).collect()
    }

    /// Quick enough for whole files.
    pub fn literals_in(&self, text: &[u8]) -> impl Iterator<Item = &str> {
        let found = self
            .literals
            .iter()
            .filter(|finder| finder.find(text).is_some());
        found.flat_map(|finder| str::from_utf8(finder.needle()))
    }

    pub fn phrases_in<'a>(&self, lines: impl Iterator<Item = &'a [u8]>) -> FxHashSet<&str> {
        let mut found = FxHashSet::default();
        let mut last = [None; 3];
        for name in lines.flat_map(words::names) {
            last = [last[1], last[2], self.names.get(name).copied()];
            if let [Some(first), Some(second), Some(third)] = last {
                found.extend(
                    self.phrases
                        .get(&[first, second, third])
                        .map(String::as_str),
                );
            }
        }
        found
    }
}

fn telling_words(name: &str) -> impl Iterator<Item = &str> {
    words::words(name).filter(|word| !is_commonplace(word))
}

/// `licm` for `LICMPass`, and `instcombine` for `instcombine<max-iterations=1>`.
fn pass_name(pass: &str) -> Option<String> {
    let name = squashed(pass.split('<').next()?.rsplit("::").next()?);
    let name = name.trim_end_matches("pass").trim_end_matches("legacy");
    (name.len() > 2).then(|| name.to_owned())
}

/// Whether a path in a log, which starts anywhere, can be the repository's file `path`.
pub fn is_same_file(logged: &str, path: &str) -> bool {
    let parts = logged
        .rsplit('/')
        .take_while(|part| !["", ".", ".."].contains(part));
    parts.zip(path.rsplit('/')).take(2).all(|(a, b)| a == b)
}
