//! The command that runs a script, however an editor has saved it.

use std::path::Path;

use crate::{files, text};

/// These take a carriage return for part of a word. Other interpreters read such files as they are.
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];

/// `source` is its decoded text, which starts with `#!`. The kernel finds no interpreter in a first
/// line that has a byte-order mark or a carriage return, so that one is then started by name.
pub fn command(path: &Path, source: &str) -> Vec<String> {
    let (first_line, shown) = (text::first_line(source), path.display().to_string());
    let saved = files::start_of(path);
    if saved.split(|&byte| byte == b'\n').next() == Some(first_line.as_bytes()) {
        return vec![shown];
    }
    let mut words: Vec<&str> = first_line["#!".len()..].split_whitespace().collect();
    let is_shell = |word: &&str| SHELLS.iter().any(|shell| Path::new(word).ends_with(shell));
    if words.iter().any(is_shell) {
        words.extend(["-c", source]);
    }
    words.push(&shown);
    words.into_iter().map(str::to_owned).collect()
}
