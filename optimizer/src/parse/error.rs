//! What the parser says about bad input.

use std::fmt;

use super::Pointers;

/// Displays as `LINE:COLUMN: error: MESSAGE`, then the line and a caret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// Counted from 1.
    pub line: usize,
    /// In bytes, counted from 1.
    pub column: usize,
    pub message: String,
    excerpt: String,
    caret: usize,
}

/// How much of a long line is shown on each side of the error.
const CONTEXT_BYTES: usize = 200;

impl ParseError {
    pub(super) fn new(source: &str, at: usize, message: String) -> Self {
        let at = source.floor_char_boundary(at);
        let line_start = source[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = source[at..]
            .find('\n')
            .map_or(source.len(), |length| at + length);
        let start = source.floor_char_boundary(line_start.max(at.saturating_sub(CONTEXT_BYTES)));
        let end = source.floor_char_boundary(line_end.min(at + CONTEXT_BYTES));
        Self {
            line: source[..at].matches('\n').count() + 1,
            column: at - line_start + 1,
            message,
            excerpt: source[start..end].replace(char::is_control, " "),
            caret: source[start..at].chars().count(),
        }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            line,
            column,
            message,
            excerpt,
            caret,
        } = self;
        write!(
            f,
            "{line}:{column}: error: {message}\n{excerpt}\n{:caret$}^",
            ""
        )
    }
}

impl std::error::Error for ParseError {}

/// Boxed, so that success stays small.
pub(super) type Parsed<T> = Result<T, Box<Failure>>;

pub(super) enum Failure {
    Error { at: usize, message: String },
    StartOver(Pointers),
}

#[cold]
pub(super) fn error_at<T>(at: usize, message: impl Into<String>) -> Parsed<T> {
    Err(Box::new(Failure::Error {
        at,
        message: message.into(),
    }))
}
