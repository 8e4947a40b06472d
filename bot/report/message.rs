//! The commit message of a revert, as LLVM's policy asks: what broke, and how to see it.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;

use super::{JOINER, Report, RevertStatus};

/// The most failures that a message spells out.
const MOST_FAILURES: usize = 3;

impl Report {
    /// `None` without a culprit.
    pub fn revert_message(&self) -> Option<String> {
        let culprit = self.culprit()?;
        let (commit, revert) = (&culprit.commit, &culprit.revert);
        let mut message = format!("Revert \"{}\"\n\n", subject(&commit.subject));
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
        // A shell drops an empty quotation, so the commands can still be pasted.
        let commands = parted(&self.commands_to_reproduce()?, "''");
        message += &section("To reproduce:", &commands);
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
    let text = format!("\n{heading}\n\n{}", lines.collect::<String>());
    parted(&text, JOINER)
}

/// The ` (#12)` that squashing adds is the culprit's own pull request, which a revert should link to.
fn subject(subject: &str) -> String {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" \(#[0-9]+\)$").expect("it is valid"));
    let end = NUMBER.find(subject).map_or(subject.len(), |at| at.start());
    parted(&subject[..end], JOINER) + &subject[end..]
}

/// Puts `between` inside each mention and reference. A commit message has no code blocks: GitHub
/// would link the stack frame `#1`, notify `@main`, and close issue 12 for `Revert "Fix #12"`.
fn parted(text: &str, between: impl std::fmt::Display) -> String {
    static LIVE: LazyLock<Regex> = LazyLock::new(|| {
        let reference = r"(#|\bGH-|/(?:issues|pull|discussions)/)([0-9])";
        Regex::new(&format!(r"(?i-u){reference}|(@)([a-z0-9])")).expect("it is valid")
    });
    let replacement = format!("${{1}}${{3}}{between}${{2}}${{4}}");
    LIVE.replace_all(text, replacement).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_is_quoted_pings_links_or_closes() {
        let visible = |text: String| text.replace(JOINER, "|");
        assert_eq!(
            visible(subject("Fixes #12, a/b#3 and gh-4 for @org/all (#5)")),
            "Fixes #|12, a/b#|3 and gh-|4 for @|org/all (#5)"
        );
        assert_eq!(
            visible(section(
                "It breaks:",
                "#1 in @f\nfixes https://h/a/b/issues/6"
            )),
            "\nIt breaks:\n\n    #|1 in @|f\n    fixes https://h/a/b/issues/|6\n"
        );
        let command = "grep '@f #1' @g";
        assert_eq!(parted(command, "''"), "grep '@''f #''1' @''g");
        assert_eq!(shlex::split(&parted(command, "''")), shlex::split(command));
    }
}
