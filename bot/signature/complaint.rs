//! The error-looking line of a failure that no rule knows, such as a test script's own.

use super::Kind;
use super::finding::Finding;
use super::log::{Line, Log};

/// The line that best explains a run that is known to have failed.
pub fn likeliest(log: &Log, stderr: &[u8]) -> Option<Finding> {
    gravest(log, |line| gravity(line) != Some(Gravity::Relayed))
        .or_else(|| last_words(&Log::clean(stderr)))
        .or_else(|| gravest(log, |_| true))
}

/// A message need not sound alarming to tell two failures apart, if it is on standard error.
fn last_words(stderr: &Log) -> Option<Finding> {
    let last = stderr.last_line()?;
    let mut lines = std::iter::once(last).chain(last.above()).take(5);
    let says_something = |line: &Line| {
        gravity(*line).is_none()
            && !is_harmless(line.trimmed())
            && !line.is_aside()
            && line.text.contains(char::is_alphabetic)
    };
    let mut finding = Finding::new(Kind::Other, "");
    finding.say_below(lines.find(says_something)?);
    Some(finding)
}

/// The same for a log that may be of a success, where a mention in passing is not enough.
pub fn unmistakable(log: &Log) -> Option<Finding> {
    gravest(log, is_announcement)
}

/// What a program said before a signal ended it, as opposed to what others said about that.
pub fn before_signal(log: &Log, is_report: fn(Line) -> bool) -> Option<Finding> {
    gravest(log, |line| {
        gravity(line) <= Some(Gravity::Error) && !is_report(line)
    })
}

/// Whether a program may have printed this as it crashed.
pub fn is_last_words(line: Line) -> bool {
    gravity(line) == Some(Gravity::Crash)
}

/// How much a line says about the cause, most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gravity {
    Crash,
    Error,
    Failure,
    /// A build tool or driver passing on the failure of its child.
    Relayed,
}

fn gravest(log: &Log, admits: impl Fn(Line) -> bool) -> Option<Finding> {
    let (_, line) = log
        .lines()
        .filter_map(|line| Some((gravity(line)?, line)))
        .filter(|&(_, line)| admits(line))
        .min_by_key(|&(gravity, _)| gravity)?;
    let mut finding = Finding::new(Kind::Other, "");
    finding.say_below(line);
    // Python says where just above.
    let frame = pattern!(r#"^  File ".*", line \d+, in (\w+)$"#);
    if let Some(found) = line
        .above()
        .take(3)
        .find_map(|above| frame.captures(above.text))
    {
        finding.say(&format!("{} in {}", line.text, &found[1]));
    }
    Some(finding)
}

/// A pattern for any of the words standing alone, outside a path, a flag or a longer name.
macro_rules! word {
    ($($words:literal),+ $(,)?) => {
        pattern!(concat!(
            r#"(?i-u)(?:^|[ \t\[(*:!'"])(?:"#,
            $($words,)+
            r#")(?:$|[ \t\]):;,!*'"]|\.+(?: |$))"#,
        ))
    };
}

fn gravity(line: Line) -> Option<Gravity> {
    let crash = word!(
        r"crash(?:e[sd])?|assert(?:ion)?|panic(?:ked)?|bug|fatal|abort(?:ed|ing)?|ice|segfault",
        r"|sig(?:segv|abrt)|segmentation fault|unreachable|internal error|overflow",
        r"|miscompil\w+|corrupt\w*",
    );
    let error = word!(r"[\w.]*(?:error|exception)");
    let failure = word!(
        r"fail(?:s|ed|ure)?|wrong|mismatch|incorrect|invalid|illegal|unexpected|unsupported",
        r"|cannot|unable|broken|not ok",
    );
    let relayed = pattern!(concat!(
        r"^(?:g?make(?:\[\d+\])?: |ninja: build stopped|FAILED: [^ ]*[./][^ ]*$|collect2: )",
        r"|^(?:[^ ]+: )?(?i-u:compilation|compile|build|tests?) failed[.!]?$",
        r"|(?:command failed|completed) (?:with exit|due to)",
    ));
    let text = line.trimmed();
    let levels = [
        (crash, Gravity::Crash),
        (error, Gravity::Error),
        (failure, Gravity::Failure),
    ];
    let (_, gravity) = levels.into_iter().find(|(words, _)| words.is_match(text))?;
    if is_harmless(text) || line.is_aside() {
        None
    } else if relayed.is_match(text) {
        Some(Gravity::Relayed)
    } else {
        Some(gravity)
    }
}

pub fn is_harmless(text: &str) -> bool {
    pattern!(concat!(
        r"(?i-u)\b(?:warning|note|remark|info|debug|hint|help)[:\]]",
        // Progress.
        r"|^(?:-- |checking |running |testing |compiling |building |downloaded |HEAD is now at )",
        r"|^\[ *(?:\d+/\d+|\d+%|RUN +|OK +)\]",
        // Tests that did as expected.
        r"|^(?:ok|pass|passed|xfail|skip|unsupported)(?::| +:| \d)|\.\.\. ?(?:ok|ignored)$",
        r"|\(ignored\)$|\bexpectedly failed",
        // IR on standard output: comments, labels and instructions.
        r#"|^(?:; |(?:"[ -~]*"|[\w.]+):(?:$| +; )|(?:br|to|tail|call|invoke|store) [ -~]*[%@])"#,
        // Counts of zero.
        r"|^(?:[ -~]*[,;:.] )?(?:0|no) (?:tests? )?(?:errors?|fail\w*|crash\w*)(?:$|[,;.]| found)",
        r"|\b0 tests failed|\b(?:errors?|fail\w*) *[:=] *0(?:$|[,; ])|\bwithout (?:errors?|fail)",
    ))
    .is_match(text)
}

/// Whether the alarming word is more than a mention.
fn is_announcement(line: Line) -> bool {
    pattern!(concat!(
        // It leads the line.
        r"^(?:[^ ]+: |[^A-Za-z]*)*(?i-u:crash|assert|panic|bug|fatal|abort|internal|error|fail",
        r"|segfault|segmentation|miscompil|wrong|not ok)",
        // It labels what follows.
        r"|(?i-u:error|exception|failure|bug|panic|crash|fatal)(?::| in | at )",
        // It is shouted, or is the verb.
        r"|\b(?:FAIL|ERROR|FATAL|BUG|ICE\b)|\*\*\* .*Error|\b(?:failed|crashed|panicked|aborted)\b",
    ))
    .is_match(line.trimmed())
}
