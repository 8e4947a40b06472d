//! Bytes from users and tools, as text.

use std::path::Path;

use anyhow::{Context, Result};

/// A file's text, whatever its byte-order mark and line endings.
pub fn read(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(decode(&bytes))
}

pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}

/// Text that is safe to print: no colour codes, nor other control characters but line breaks.
pub fn plain(bytes: &[u8]) -> String {
    let mut text = decode(&anstream::adapter::strip_bytes(bytes).into_vec());
    text.retain(|c| !c.is_control() || c == '\n' || c == '\t');
    text
}

pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// At most `most` characters, and an ellipsis if there were more.
pub fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

pub fn last_lines(text: &str, count: usize) -> &str {
    let text = text.trim_end();
    let cut = text.rmatch_indices('\n').nth(count - 1);
    cut.map_or(text, |(at, _)| &text[at + 1..])
}

/// `1 commit`, `2 commits`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A word as it must be typed into a shell.
pub fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./=,:+@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    let quoted = shlex::Quoter::new().allow_nul(true).quote(word);
    quoted.expect("only NUL is ever refused").into_owned()
}

/// How long ago a time in seconds since 1970 was, such as `3 hours ago`.
pub fn ago(time: i64) -> String {
    match jiff::Timestamp::now().as_second() - time {
        ..10 => "just now".to_owned(),
        seconds => format!("{} ago", span(seconds)),
    }
}

/// A length of time in one unit, such as `3 hours`.
pub fn span(seconds: i64) -> String {
    let seconds = usize::try_from(seconds).unwrap_or(0);
    let (count, unit) = match seconds {
        0..60 => (seconds, "second"),
        60..3600 => (seconds / 60, "minute"),
        3600..172_800 => (seconds / 3600, "hour"),
        172_800..63_115_200 => (seconds / 86_400, "day"),
        _ => (seconds / 31_557_600, "year"),
    };
    counted(count, unit)
}
