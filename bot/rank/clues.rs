//! What is known of a failure before any commit is tested.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::signature::{self, Signature};
use crate::trace::Executed;

/// A longer log is cut down to the lines around its complaints.
const MOST_LINES: usize = 80;
const LINES_AFTER_A_COMPLAINT: usize = 3;
const MOST_BYTES_OF_A_LINE: usize = 1000;

/// Any of these may be missing. With none, only the commits themselves speak.
#[derive(Clone, Debug, Default)]
pub struct Clues {
    pub signature: Option<Signature>,
    /// The lines of the log that bear on the failure.
    pub lines: Vec<String>,
    /// The reproducer's name and commands, and the target that its input asks for.
    pub reproducer: Vec<String>,
    /// The pass that does the damage.
    pub pass: Option<String>,
    /// What the reproducer executed on the bad build.
    pub executed: Option<Arc<Executed>>,
}

impl Clues {
    pub fn from_log(log: &[u8]) -> Self {
        Self::of_failure(Signature::from_log(log), log)
    }

    /// `log` may be empty, since a signature holds its few most telling lines.
    pub fn of_failure(signature: Option<Signature>, log: &[u8]) -> Self {
        let excerpt = signature.iter().flat_map(|found| found.excerpt.lines());
        let log = signature::plain_lines(log);
        let mut seen = HashSet::new();
        let lines = (excerpt.chain(telling_lines(&log)))
            .map(|line| line[..line.floor_char_boundary(MOST_BYTES_OF_A_LINE)].trim())
            .filter(|line| seen.insert(*line))
            .take(MOST_LINES)
            .map(str::to_owned)
            .collect();
        let pass = signature.as_ref().and_then(Signature::suspect_pass);
        Self {
            pass: pass.map(str::to_owned),
            lines,
            signature,
            ..Self::default()
        }
    }
}

/// A CI log names every file that was compiled and every test that passed, to no purpose here.
fn telling_lines(log: &[String]) -> Vec<&str> {
    static PROGRESS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r"^ *(?:\[ *[0-9]+(?:/[0-9]+|%)\] |(?:PASS|XFAIL|UNSUPPORTED|SKIP)(?:ED)?:",
            r"|(?:Compiling|Checking|Downloading|Downloaded|Fresh) |ok [0-9]|-- [A-Z]",
            r"|\[ +(?:OK|RUN) +\]|g?make(?:\[[0-9]+\])?: (?:Entering|Leaving))",
            r"|\.\.\. *(?:ok|ignored)$| Passed +[0-9.]+ sec$",
        );
        Regex::new(pattern).expect("it is valid")
    });
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r"(?i-u)(?:^|[ \[(])(?:error|fail(?:ed|ure)?|assert(?:ion)?|panicked|fatal",
            r"|undefined|unreachable|segmentation)(?:$|[ :!\[\]])|^ *#[0-9]+ +0x| :: ",
        );
        Regex::new(pattern).expect("it is valid")
    });
    let lines = log.iter().map(String::as_str);
    let lines: Vec<&str> = lines.filter(|line| !PROGRESS.is_match(line)).collect();
    if lines.len() <= MOST_LINES {
        return lines;
    }
    let mut wanted_before = 0;
    let mut telling = Vec::new();
    for (number, line) in lines.iter().enumerate() {
        if COMPLAINT.is_match(line) {
            wanted_before = number + 1 + LINES_AFTER_A_COMPLAINT;
        }
        telling.extend((number < wanted_before).then_some(line));
    }
    if telling.is_empty() {
        telling.extend(&lines[lines.len() - LINES_AFTER_A_COMPLAINT..]);
    }
    telling
}
