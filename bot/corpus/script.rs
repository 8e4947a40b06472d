//! The command that runs a script, however an editor has saved it.

use std::path::Path;

use anyhow::Result;

use crate::error::advise;
use crate::{files, text};

/// These take a carriage return for part of a word. Other interpreters read such files as they are.
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];

/// `source` is its decoded text, which starts with `#!`. The kernel finds no interpreter in a first
/// line that has a byte-order mark or a carriage return, so that one is then started by name.
pub fn command(path: &Path, source: &str) -> Result<Vec<String>> {
    let (first_line, shown) = (text::first_line(source), path.display().to_string());
    let saved = files::start_of(path);
    if saved.split(|&byte| byte == b'\n').next() == Some(first_line.as_bytes()) {
        return Ok(vec![shown]);
    }
    let mut words: Vec<&str> = first_line["#!".len()..].split_whitespace().collect();
    let is_shell = |word: &&str| SHELLS.iter().any(|shell| Path::new(word).ends_with(shell));
    if words.iter().any(is_shell) {
        // The shell is given the text, and so has no file to name there.
        if source.contains("BASH_SOURCE") {
            return Err(advise(
                format!("{shown} has CRLF line endings or a byte-order mark, and uses BASH_SOURCE"),
                "save it with LF line endings and no byte-order mark",
            ));
        }
        words.extend(["-c", source]);
    }
    words.push(&shown);
    Ok(words.into_iter().map(str::to_owned).collect())
}
