//! Finds what a build left behind about each output's inputs: depfiles, which cargo writes too,
//! ninja's logs, and failing those the objects themselves.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::{DirEntry, WalkDir};

use super::{includes, ninja};
use crate::repo::is_test_or_doc;
use crate::{files, text};

/// A unit is guessed to cost as much as its sources' size, and this many bytes on top.
const BYTES_OF_ANY_UNIT: f64 = 20_000.0;

pub struct Records {
    /// Relative to the top of the tree. The rules refer to them by index.
    pub paths: Vec<PathBuf>,
    pub rules: Vec<Rule>,
    /// Every source and header in the tree.
    pub code: Vec<PathBuf>,
}

pub struct Rule {
    pub output: usize,
    /// Only those inside the tree.
    pub inputs: Vec<usize>,
    /// In a unit that is the same for all rules.
    pub cost: f64,
}

struct Reader<'a> {
    tree: &'a Path,
    built_at: &'a Path,
    paths: Vec<PathBuf>,
    sizes: Vec<f64>,
    numbers: FxHashMap<PathBuf, usize>,
    /// Each with the seconds that it took, where those were logged.
    rules: Vec<(Rule, Option<f64>)>,
}

pub fn read(tree: &Path, built_at: &Path) -> Records {
    let mut reader = Reader {
        tree,
        built_at,
        paths: Vec::new(),
        sizes: Vec::new(),
        numbers: FxHashMap::default(),
        rules: Vec::new(),
    };
    let relative = |entry: &DirEntry| entry.path().strip_prefix(tree).map(Path::to_owned);
    let matters = |entry: &DirEntry| {
        entry.file_name() != ".git" && relative(entry).is_ok_and(|path| !is_test_or_doc(&path))
    };
    let walk = WalkDir::new(tree).sort_by_file_name().into_iter();
    let files = (walk.filter_entry(matters).flatten()).filter(|e| e.file_type().is_file());
    let (mut objects, mut code) = (Vec::new(), Vec::new());
    for path in files.flat_map(|entry| relative(&entry)) {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("d") => _ = reader.read_depfile(&path),
            Some("o" | "obj") => objects.push(path),
            None if path.ends_with(".ninja_deps") => reader.read_ninja(&path),
            _ if includes::is_code(&path) => code.push(path),
            _ => {}
        }
    }
    reader.read_includes(objects, &code);
    reader.finish(code)
}

impl Reader<'_> {
    /// `None` for a file that is no depfile, such as a program in D.
    fn read_depfile(&mut self, path: &Path) -> Option<()> {
        let content = text::read(&self.tree.join(path)).ok()?;
        // Further rules are empty, or for other outputs of the same step.
        let first = content.split("\n\n").next()?;
        // rustc leaves spaces in the output's name as they are, which no parser takes.
        let (output, rest) = first.split_once(": ")?;
        let (output, rule) = (&output.replace("\\ ", " "), format!("output: {rest}\n"));
        let parsed = depfile::parse(&rule).ok()?;
        let inputs = parsed.find("output")?;
        // Its paths are from wherever the compiler ran, which was somewhere above it.
        let has = |folder: &Path, name: &str| {
            (self.inside(folder, name)).is_none_or(|path| self.tree.join(path).exists())
        };
        let source = inputs.first()?;
        let mut folders = path
            .ancestors()
            .skip(1)
            .filter(|folder| has(folder, source));
        let folder = (folders.clone().find(|folder| has(folder, output))).or(folders.next())?;
        let output = self.number_of(folder, output)?;
        let inputs = (inputs.iter()).filter_map(|input| self.number_of(folder, input));
        let inputs = inputs.collect();
        self.add(output, inputs, None);
        Some(())
    }

    fn read_ninja(&mut self, path: &Path) {
        let folder = path.parent().unwrap_or(path);
        let content = |name| fs::read(self.tree.join(folder).join(name)).unwrap_or_default();
        let log = ninja::Deps::parse(&content(".ninja_deps"));
        let seconds = ninja::seconds(&text::decode(&content(".ninja_log")));
        let numbers: Vec<Option<usize>> = (log.paths.iter())
            .map(|name| self.number_of(folder, name))
            .collect();
        for (output, inputs) in log.inputs {
            let number = |index: usize| numbers.get(index).copied().flatten();
            if let Some(made) = number(output) {
                let inputs = inputs.into_iter().filter_map(number).collect();
                self.add(made, inputs, seconds.get(&log.paths[output]).copied());
            }
        }
    }

    /// For objects of which there is no record, goes by their names and by `#include` lines.
    fn read_includes(&mut self, mut objects: Vec<PathBuf>, code: &[PathBuf]) {
        let made: FxHashSet<usize> = self.rules.iter().map(|(rule, _)| rule.output).collect();
        objects.retain(|path| self.numbers.get(path).is_none_or(|n| !made.contains(n)));
        let mut graph = includes::Graph::new(self.tree, code);
        for object in objects {
            let inputs = graph.inputs_of(&object);
            if !inputs.is_empty() {
                let inputs = inputs.into_iter().map(|path| self.number(path)).collect();
                let output = self.number(&object);
                self.add(output, inputs, None);
            }
        }
    }

    fn add(&mut self, output: usize, inputs: Vec<usize>, seconds: Option<f64>) {
        let cost = BYTES_OF_ANY_UNIT + inputs.iter().map(|&input| self.sizes[input]).sum::<f64>();
        let rule = Rule {
            output,
            inputs,
            cost,
        };
        self.rules.push((rule, seconds));
    }

    /// Where the tree has the file that a tool running in `folder` calls `name`.
    fn inside(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        let path = files::tidy(&self.built_at.join(folder).join(name));
        Some(path.strip_prefix(self.built_at).ok()?.to_owned())
    }

    fn number_of(&mut self, folder: &Path, name: &str) -> Option<usize> {
        Some(self.number(&self.inside(folder, name)?))
    }

    fn number(&mut self, path: &Path) -> usize {
        if let Some(&number) = self.numbers.get(path) {
            return number;
        }
        let size = self.tree.join(path).metadata().map(|found| found.len());
        self.sizes.push(size.unwrap_or(0) as f64);
        self.paths.push(path.to_owned());
        self.numbers.insert(path.to_owned(), self.paths.len() - 1);
        self.paths.len() - 1
    }

    /// Puts logged times in place of the guesses, at the rate that keeps their sum.
    fn finish(self, code: Vec<PathBuf>) -> Records {
        let timed =
            (self.rules.iter()).filter_map(|(rule, seconds)| Some((rule.cost, (*seconds)?)));
        let (bytes, seconds) = timed.fold((0.0, 0.0), |all, one| (all.0 + one.0, all.1 + one.1));
        let rule = |(rule, own): (Rule, Option<f64>)| Rule {
            cost: own.map_or(rule.cost, |own| own * bytes / seconds),
            ..rule
        };
        Records {
            paths: self.paths,
            rules: self.rules.into_iter().map(rule).collect(),
            code,
        }
    }
}
