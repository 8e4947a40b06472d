//! Finds the cases in `tests/files/`, and runs `opt` on text.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use firstbad_optimizer::driver::{self, Outcome, Streams};

/// Separates the cases of one file.
pub const SEPARATOR: &str = "; ---\n";

pub struct TestFile {
    pub path: PathBuf,
    pub text: String,
}

impl TestFile {
    /// Every `.ll` file in every folder under `tests/files/`.
    pub fn all() -> Vec<TestFile> {
        let entries = |folder: &Path| {
            fs::read_dir(folder)
                .unwrap()
                .map(|entry| entry.unwrap().path())
        };
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
        let mut paths: Vec<_> = entries(&root).flat_map(|folder| entries(&folder)).collect();
        paths.sort();
        assert!(!paths.is_empty());
        paths
            .into_iter()
            .map(|path| TestFile {
                text: fs::read_to_string(&path).unwrap(),
                path,
            })
            .collect()
    }

    /// What follows a directive such as `; RUN: opt`.
    pub fn directive(&self, prefix: &str) -> Option<&str> {
        self.text
            .lines()
            .find_map(|line| line.strip_prefix(prefix))
            .map(str::trim)
    }

    pub fn flags(&self) -> &str {
        self.directive("; RUN: opt")
            .unwrap_or_else(|| panic!("{} has no RUN line", self.path.display()))
    }

    pub fn cases(&self) -> impl Iterator<Item = &str> {
        self.text.split(SEPARATOR)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Run {
    pub outcome: Outcome,
    pub output: String,
    pub errors: String,
}

/// Runs `opt` with `input` on its standard input.
pub fn opt(flags: &str, input: impl AsRef<[u8]>) -> Run {
    let arguments: Vec<_> = ["opt"]
        .into_iter()
        .chain(flags.split_whitespace())
        .map(OsString::from)
        .collect();
    let (mut output, mut errors) = (Vec::new(), Vec::new());
    let streams = Streams {
        input: &mut input.as_ref(),
        output: &mut output,
        errors: &mut errors,
    };
    let outcome = driver::run(&arguments, streams);
    Run {
        outcome,
        output: String::from_utf8(output).unwrap(),
        errors: String::from_utf8(errors).unwrap(),
    }
}

/// The lines of each function definition, and then all other lines, less comments and blanks.
pub fn split_definitions(text: &str) -> (Vec<Vec<&str>>, Vec<&str>) {
    let (mut definitions, mut others) = (Vec::new(), Vec::new());
    let mut lines = text
        .lines()
        .filter(|line| !line.is_empty() && !line.trim_start().starts_with(';'));
    while let Some(line) = lines.next() {
        if line.starts_with("define ") {
            definitions.push(
                [line]
                    .into_iter()
                    .chain(lines.by_ref().take_while(|&line| line != "}"))
                    .collect(),
            );
        } else {
            others.push(line);
        }
    }
    (definitions, others)
}
