//! Guesses an object's inputs from its name and from `#include` lines, conditional or not.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;
use rustc_hash::FxHashMap;

use crate::{files, text};

const SOURCES: [&str; 9] = ["c", "cc", "cpp", "cxx", "C", "m", "mm", "s", "S"];
const OTHER_CODE: [&str; 7] = ["h", "hh", "hpp", "hxx", "inc", "def", "rs"];

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m-u)^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)"#).expect("it is valid")
});

/// Whether a build that used this file would have left a record of it.
pub fn is_code(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    SOURCES
        .iter()
        .chain(&OTHER_CODE)
        .any(|known| extension == *known)
}

pub struct Graph<'a> {
    tree: &'a Path,
    by_name: FxHashMap<&'a OsStr, Vec<&'a Path>>,
    included: FxHashMap<&'a Path, Vec<&'a Path>>,
}

impl<'a> Graph<'a> {
    /// `code` is relative to `tree`.
    pub fn new(tree: &'a Path, code: &'a [PathBuf]) -> Self {
        let mut by_name: FxHashMap<&OsStr, Vec<&Path>> = FxHashMap::default();
        for path in code {
            let name = path.file_name().unwrap_or_default();
            by_name.entry(name).or_default().push(path);
        }
        Self {
            tree,
            by_name,
            included: FxHashMap::default(),
        }
    }

    /// The source of `x.o` or `x.c.o`, and all that it includes.
    pub fn inputs_of(&mut self, object: &Path) -> BTreeSet<&'a Path> {
        let stem = Path::new(object.file_stem().unwrap_or_default());
        let names = SOURCES.iter().map(|source| stem.with_extension(source));
        let mut pending =
            Vec::from_iter(names.into_iter().find_map(|name| self.find(&name, object)));
        let mut inputs = BTreeSet::new();
        while let Some(path) = pending.pop() {
            if inputs.insert(path) {
                pending.extend(self.included_by(path));
            }
        }
        inputs
    }

    fn included_by(&mut self, path: &'a Path) -> Vec<&'a Path> {
        if !self.included.contains_key(path) {
            let content = std::fs::read(self.tree.join(path)).unwrap_or_default();
            let names = (INCLUDE.captures_iter(&content)).map(|found| text::decode(&found[1]));
            let found = names.filter_map(|name| self.find(&files::tidy(name.as_ref()), path));
            self.included.insert(path, found.collect());
        }
        self.included[path].clone()
    }

    /// Of the files whose path ends in `name`, the one that shares the most folders with `user`.
    fn find(&self, name: &Path, user: &Path) -> Option<&'a Path> {
        let alike = self.by_name.get(name.file_name()?)?.iter().copied();
        let nearness = |path: &&Path| {
            let shared = path
                .iter()
                .filter(|part| user.iter().any(|ours| ours == *part));
            (shared.count(), std::cmp::Reverse(path.iter().count()))
        };
        alike
            .filter(|path| path.ends_with(name))
            .max_by_key(nearness)
    }
}
