//! The commit message of a revert, as LLVM's policy asks: what broke, and how to see it.

use std::fmt::Write;

use super::{Report, RevertStatus};

/// The most failures that a message spells out.
const MOST_FAILURES: usize = 3;

impl Report {
    /// `None` without a culprit.
    pub fn revert_message(&self) -> Option<String> {
        let culprit = self.culprit()?;
        let (commit, revert) = (&culprit.commit, &culprit.revert);
        let mut message = format!("Revert \"{}\"\n\n", without_closing_words(&commit.subject));
        for reverted in std::iter::once(commit).chain(&revert.with) {
            writeln!(message, "This reverts commit {}.", reverted.id).ok()?;
        }
        if !revert.with.is_empty() {
            message += "The later ones build on the first.\n";
        }
        if !revert.left_alone.is_empty() {
            message += &section(
                "These have changed since, and are left as they are:",
                &revert.left_alone.join("\n"),
            );
        }
        for (signature, failures) in self.failures_by_signature().into_iter().take(MOST_FAILURES) {
            let others = match failures.len() - 1 {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            let shown = if signature.excerpt.is_empty() {
                &signature.title
            } else {
                &signature.excerpt
            };
            message += &section(
                &format!("It breaks {}{others}:", failures[0].reproducer),
                shown,
            );
        }
        message += &section("To reproduce:", &self.commands_to_reproduce()?);
        message += match revert.status {
            RevertStatus::Verified => {
                "\nThe commit fails where its parent passes, and this revert was built\nand seen to cure the failure.\n"
            }
            _ => "\nThis revert is NOT verified.\n",
        };
        Some(message)
    }
}

/// The body is indented, so that `git am` takes no line of it for the start of the patch.
fn section(heading: &str, body: &str) -> String {
    let lines = body
        .lines()
        .map(|line| format!("    {line}").trim_end().to_owned() + "\n");
    without_closing_words(&format!("\n{heading}\n\n{}", lines.collect::<String>()))
}

/// GitHub would close issue 12 on seeing `Revert "Fix #12"` land.
fn without_closing_words(text: &str) -> String {
    let closing = regex::Regex::new(
        r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)(:? +)(\S*#[0-9]|GH-[0-9]|https?://)",
    );
    closing
        .expect("it is valid")
        .replace_all(text, "$1${2}issue $3")
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_subject_closes_no_issue() {
        assert_eq!(
            without_closing_words("Fixes #12, fix a/b#3 (#4)"),
            "Fixes issue #12, fix issue a/b#3 (#4)"
        );
    }
}
