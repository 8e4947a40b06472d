//! Reproducers: inputs with the commands that exercise them.

mod condition;
mod lit;
mod mentions;
mod script;
pub mod shell;
mod substitution;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::error::advise;
pub use crate::process::sandbox::Sandbox;
use crate::text;
pub use lit::{Dialect, Places};
pub use mentions::Mentions;
use shell::Line;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reproducer {
    pub name: String,
    pub form: Form,
    /// Run in order, until one fails.
    pub lines: Vec<Line>,
    pub expected_output: Option<String>,
    /// `XFAIL:` applies, so failing is passing.
    pub expects_failure: bool,
    /// The `REQUIRES:` or `UNSUPPORTED:` line that rules it out here.
    pub unsupported: Option<String>,
    /// It was asked for by name, rather than found in a folder.
    pub is_named: bool,
    /// For one that came from chat or a comment: the only way in which it is ever run.
    #[serde(default)]
    pub sandbox: Option<Sandbox>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Form {
    /// A file with `RUN:` lines.
    Lit { path: PathBuf },
    /// A command as for `git bisect run`, typed in `folder`.
    Command { folder: PathBuf },
}

/// Beside `NAME.c`, the file `NAME.expect` or `NAME.c.expect` holds the output it must print.
const EXPECTED_OUTPUT: &str = "expect";

/// A file that has this anywhere is untrusted, so that it stays so when it is copied or reduced.
pub const UNTRUSTED: &str = "ORIGIN: untrusted";

/// A scratch folder that cannot exist, for reading commands without running them.
pub const NO_SCRATCH: &str = "/dev/scratch";

impl Reproducer {
    pub fn of_command(arguments: &[String], folder: &Path) -> Self {
        let line = Line::of_arguments(arguments);
        Self {
            name: line.to_string(),
            form: Form::Command {
                folder: folder.to_owned(),
            },
            lines: vec![line],
            expected_output: None,
            expects_failure: false,
            unsupported: None,
            is_named: true,
            sandbox: None,
        }
    }

    /// Nothing may be run on its behalf but through [`crate::probe::run_with_log`].
    pub fn is_untrusted(&self) -> bool {
        self.sandbox.is_some()
    }

    /// `None` if the file has no `RUN:` line and is not an executable script.
    pub fn of_file(shown: &Path, dialect: &Dialect) -> Result<Option<Self>> {
        let source = text::read(shown)?;
        let path = std::path::absolute(shown)?;
        let directives =
            lit::parse(&source, dialect).map_err(|error| anyhow!("{}:{error}", shown.display()))?;
        let mut reproducer = if !directives.lines.is_empty() {
            Self {
                name: String::new(),
                form: Form::Lit { path },
                lines: directives.lines,
                expected_output: None,
                expects_failure: directives.expects_failure,
                unsupported: directives.unsupported,
                is_named: true,
                sandbox: None,
            }
        } else if source.starts_with("#!") && is_executable(&path) {
            let folder = path.parent().context("a file is in a folder")?;
            Self::of_command(&script::command(&path, &source)?, folder)
        } else {
            return Ok(None);
        };
        reproducer.name = shown.display().to_string();
        reproducer.sandbox = source.contains(UNTRUSTED).then(|| dialect.sandbox.clone());
        let beside = [
            shown.with_added_extension(EXPECTED_OUTPUT),
            shown.with_extension(EXPECTED_OUTPUT),
        ];
        if let Some(expected) = beside.iter().find(|path| path.is_file()) {
            reproducer.expected_output = Some(text::read(expected)?);
        }
        Ok(Some(reproducer))
    }

    /// Its lines, with `%s` and `%t` filled in.
    pub fn commands(&self, scratch: &Path) -> Vec<Line> {
        let Form::Lit { path } = &self.form else {
            return self.lines.clone();
        };
        let places = Places {
            source: path,
            scratch,
        };
        let filled = |line: &Line| line.map_words(|word| places.fill(word));
        self.lines.iter().map(filled).collect()
    }
}

/// Reads reproducer files, and all those in folders.
pub fn load(paths: &[PathBuf], dialect: &Dialect) -> Result<Vec<Reproducer>> {
    let how_to_add_one = "add a line such as `; RUN: opt -S %s`, or give the command with \
                          --run 'COMMAND %s'";
    let mut corpus = Vec::new();
    for path in paths {
        let found = match path.is_dir() {
            true => load_folder(path, dialect)?,
            false => Vec::from_iter(Reproducer::of_file(path, dialect)?),
        };
        if found.is_empty() {
            let cause = format!("found no `RUN:` line in {}", path.display());
            return Err(advise(cause, how_to_add_one));
        }
        corpus.extend(found);
    }
    Ok(corpus)
}

fn load_folder(folder: &Path, dialect: &Dialect) -> Result<Vec<Reproducer>> {
    let mut corpus = Vec::new();
    for path in files_in(folder)? {
        // A long way to the folder would only clutter every report.
        let above = folder.parent().filter(|_| folder.is_absolute());
        let name = path.strip_prefix(above.unwrap_or(Path::new("")))?;
        corpus.extend(
            Reproducer::of_file(&path, dialect)?.map(|reproducer| Reproducer {
                name: name.display().to_string(),
                is_named: false,
                ..reproducer
            }),
        );
    }
    Ok(corpus)
}

/// Unlike [`load`], this names each by its whole path, and accepts a folder that has none.
pub fn all_in(folder: &Path, dialect: &Dialect) -> Result<Vec<Reproducer>> {
    let read = |path: PathBuf| Reproducer::of_file(&path, dialect).transpose();
    files_in(folder)?.into_iter().filter_map(read).collect()
}

/// The files in a folder that may be reproducers.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    // As in lit, `Inputs` holds what tests read rather than tests.
    let holds_tests = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name.ends_with('~') || name == "Inputs")
    };
    let mut paths = Vec::new();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(holds_tests) {
        let entry = entry?;
        let extension = entry.path().extension().unwrap_or_default();
        if entry.file_type().is_file()
            && ![EXPECTED_OUTPUT, "md", "toml", "h"]
                .iter()
                .any(|skipped| extension == *skipped)
        {
            paths.push(entry.into_path());
        }
    }
    Ok(paths)
}

/// What starts a comment in a file of this name.
pub fn comment_mark(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("mir" | "s" | "test") => "#",
        Some("mlir" | "rs" | "c" | "cc" | "cpp" | "cxx" | "C" | "i" | "ii" | "m" | "mm") => "//",
        _ => ";",
    }
}

pub fn is_executable(path: &Path) -> bool {
    (path.metadata()).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}
