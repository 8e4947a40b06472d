//! Commands that come stated outright: in clang's crash scripts, in `compile_commands.json`, or
//! on our own command line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::command::Command;
use crate::error::advise;
use crate::{files, text};

const CRASH_SCRIPT_START: &str = "# Crash reproducer for";

const KNOWN_COMPILERS: &str = "it must run clang, gcc, opt or llc on a C, C++ or IR file; for \
                               anything else, write a `RUN:` line in the file";

/// `input` may be either file of the pair that clang leaves after a crash.
pub fn crash_pair(input: &Path) -> Result<Option<Command>> {
    let script = input.with_extension("sh");
    if !text::decode(&files::start_of(&script)).starts_with(CRASH_SCRIPT_START) {
        return Ok(None);
    }
    let source = text::read(&script)?;
    let mut lines = source.lines().filter(|line| !line.starts_with('#'));
    let mut command = lines.find_map(Command::in_line).ok_or_else(|| {
        let cause = format!("found no command in {}", script.display());
        advise(cause, KNOWN_COMPILERS)
    })?;
    command.directory = folder_of(&script)?;
    // Bug trackers rename what is attached to them.
    if !command.input_path().is_file() && input != script {
        command.arguments[command.input] = std::path::absolute(input)?.display().to_string();
    }
    Ok(Some(command))
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// `wanted` is the path of the entry's file, or its last parts.
pub fn database_entry(database: &Path, wanted: Option<&Path>) -> Result<Command> {
    let shown = database.display();
    let entries: Vec<Entry> = serde_json::from_str(&text::read(database)?)
        .with_context(|| format!("{shown} is not a compilation database"))?;
    let folder = folder_of(database)?;
    let path_of = |entry: &Entry| files::tidy(&folder.join(&entry.directory).join(&entry.file));
    let whole = wanted.map(std::path::absolute).transpose()?;
    let is_wanted = |entry: &&Entry| {
        wanted.is_none_or(|end| path_of(entry).ends_with(end))
            || whole.as_deref().map(files::tidy) == Some(path_of(entry))
    };
    let found: Vec<&Entry> = entries.iter().filter(is_wanted).collect();
    let entry = match found[..] {
        [first, ..] if found.iter().all(|other| path_of(other) == path_of(first)) => first,
        _ => {
            let count = text::counted(found.len(), "matching file");
            return Err(advise(
                format!("{shown} has {count}"),
                "name the one that fails with --file",
            ));
        }
    };
    let command = match (&entry.arguments, &entry.command) {
        (Some(words), _) => Command::of_words(words),
        (None, line) => line.as_deref().and_then(Command::in_line),
    };
    let mut command = command.ok_or_else(|| {
        let cause = format!("cannot read the command for {}", entry.file.display());
        advise(cause, KNOWN_COMPILERS)
    })?;
    command.directory = folder.join(&entry.directory).join(&command.directory);
    let nearby: Vec<PathBuf> = folder.ancestors().take(2).map(Path::to_owned).collect();
    Ok(command.located(&nearby).unwrap_or(command))
}

/// `{}` in `words` stands for `input`.
pub fn typed(input: &Path, words: &[String]) -> Result<Command> {
    let fill = |word: &String| word.replace("{}", &input.to_string_lossy());
    let words: Vec<String> = words.iter().map(fill).collect();
    let command = Command::of_words(&words)
        .ok_or_else(|| advise("cannot read the command after `--`", KNOWN_COMPILERS))?;
    Ok(Command {
        directory: std::env::current_dir()?,
        ..command
    })
}

pub fn folder_of(file: &Path) -> Result<PathBuf> {
    let file = std::path::absolute(file)?;
    Ok(file.parent().unwrap_or(&file).to_owned())
}
