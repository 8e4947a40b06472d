//! The files, names, words and phrases of a failure, in a form that is quick to look up.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::words::{self, is_commonplace, is_identifier, squashed};
use super::{Clues, targets};

#[derive(Default)]
pub struct Vocabulary {
    /// The compiler's file that raised the failure.
    pub site: Option<String>,
    /// The function that raised it and those on its stack, unqualified.
    pub frames: FxHashSet<String>,
    /// Squashed, and without the word "pass".
    pub pass: Option<String>,
    pub paths: BTreeSet<String>,
    /// Squashed: what a file that has to do with the failure may be called.
    pub stems: FxHashSet<String>,
    pub folders: FxHashSet<String>,
    pub words: FxHashSet<String>,
    pub targets: BTreeSet<&'static str>,
    /// Every name in the text, with a number.
    names: FxHashMap<String, usize>,
    /// Three names in a row.
    phrases: FxHashMap<[usize; 3], String>,
}

impl Vocabulary {
    pub fn of(clues: &Clues) -> Self {
        let mut vocabulary = Self::default();
        for line in (clues.lines.iter().chain(&clues.reproducer)).chain(&clues.pass) {
            vocabulary.learn(&line.replace('\\', "/"));
        }
        if let Some(signature) = &clues.signature {
            vocabulary.site = (signature.source_file.as_ref()).map(|file| file.replace('\\', "/"));
            for frame in signature.source_function.iter().chain(&signature.frames) {
                vocabulary.learn(frame);
                (vocabulary.frames).extend(frame.rsplit("::").next().map(str::to_owned));
            }
        }
        vocabulary.pass = clues.pass.as_deref().and_then(pass_name);
        vocabulary
    }

    fn learn(&mut self, line: &str) {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)[\w+./-]*[\w+]\.[A-Za-z][\w+]{0,7}\b").expect("it is valid")
        });
        for path in PATH.find_iter(line).map(|found| found.as_str()) {
            self.paths.insert(path.to_owned());
            self.stems.insert(squashed(words::stem(path)));
            // Further out are the folders of whoever ran it.
            (self.folders).extend(words::folders(path).take(3).map(str::to_owned));
        }
        let names: Vec<&str> = words::names(line.as_bytes()).collect();
        let identifiers = names.iter().filter(|name| is_identifier(name));
        self.stems.extend(identifiers.map(|name| squashed(name)));
        let is_telling = |word: &String| !is_commonplace(word);
        self.stems.retain(|stem| stem.len() > 2 && is_telling(stem));
        self.words.extend(words::words(line).filter(is_telling));
        self.targets.extend(targets::named_in(line));
        for &name in &names {
            let number = self.names.len();
            self.names.entry(name.to_owned()).or_insert(number);
        }
        for phrase in names.array_windows::<3>() {
            let text = phrase.join(" ");
            if words::words(&text).any(|word| is_telling(&word)) {
                self.phrases
                    .insert(phrase.map(|name| self.names[name]), text);
            }
        }
    }

    pub fn has_identifier(&self, name: &str) -> bool {
        self.names.contains_key(name) && is_identifier(name)
    }

    /// The identifiers and the phrases that `lines` share with the failure.
    pub fn find_in<'a>(&self, lines: impl Iterator<Item = &'a [u8]>) -> [BTreeSet<String>; 2] {
        let (mut names, mut phrases) = (FxHashSet::default(), FxHashSet::default());
        let mut before = [None; 2];
        for name in lines.flat_map(words::names) {
            let number = self.names.get(name).copied();
            names.extend(number.map(|_| name));
            if let ([Some(first), Some(second)], Some(third)) = (before, number) {
                phrases.extend(self.phrases.get(&[first, second, third]));
            }
            before = [before[1], number];
        }
        names.retain(|name| is_identifier(name));
        [
            names.into_iter().map(str::to_owned).collect(),
            phrases.into_iter().cloned().collect(),
        ]
    }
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
