//! The facts gathered about one failure, and the title that is made of them.

use super::complaint::is_harmless;
use super::log::{Line, Log};
use super::{Kind, Signature, key, normalize, signal, wording};

const MAX_MESSAGE_CHARS: usize = 1_000;
const MAX_NAME_CHARS: usize = 4_000;
const MAX_TITLE_CHARS: usize = 160;
const MAX_EXCERPT_LINES: usize = 12;
const MAX_EXCERPT_LINE_CHARS: usize = 300;

/// A [`Signature`] in the making. Fields of the same name mean the same.
pub struct Finding {
    pub kind: Kind,
    /// The message as it was printed.
    pub said: String,
    pub message: String,
    pub pass: Option<String>,
    pub function: Option<String>,
    pub source_file: Option<String>,
    pub source_function: Option<String>,
    pub frames: Vec<String>,
    pub signal: Option<i32>,
    pub test: Option<String>,
    pub excerpt: Vec<String>,
}

impl Finding {
    pub fn new(kind: Kind, said: &str) -> Finding {
        let mut finding = Finding {
            kind,
            said: String::new(),
            message: String::new(),
            pass: None,
            function: None,
            source_file: None,
            source_function: None,
            frames: Vec::new(),
            signal: None,
            test: None,
            excerpt: Vec::new(),
        };
        finding.say(said);
        finding
    }

    /// A run that failed without saying why. Its last line is shown but tells nothing apart.
    pub fn exit_status(status: i32, log: &Log) -> Finding {
        let message = format!("exit status {status}");
        Finding {
            said: message.clone(),
            message,
            ..Finding::silent(Kind::Other, log)
        }
    }

    pub fn killed_by(signal: i32, log: &Log) -> Finding {
        Finding {
            signal: Some(signal),
            ..Finding::silent(Kind::Crash, log)
        }
    }

    fn silent(kind: Kind, log: &Log) -> Finding {
        let last = log.last_line().filter(|line| !is_harmless(line.trimmed()));
        Finding {
            excerpt: Vec::from_iter(last.map(|line| line.text.to_owned())),
            ..Finding::new(kind, "")
        }
    }

    /// Shows the first line that differs.
    pub fn wrong_output(expected: &str, actual: &str) -> Finding {
        let same = expected
            .lines()
            .zip(actual.lines())
            .take_while(|(a, b)| a == b)
            .count();
        let show = |output: &str| match output.lines().nth(same) {
            Some(line) => format!("{line:?}"),
            None => "the end of the output".to_owned(),
        };
        Finding {
            excerpt: vec![
                format!("line {}: expected {}", same + 1, show(expected)),
                format!("line {}: got {}", same + 1, show(actual)),
            ],
            ..Finding::new(Kind::WrongOutput, "")
        }
    }

    pub fn say(&mut self, said: &str) {
        self.said = normalize::shortened(said.trim(), MAX_MESSAGE_CHARS);
        self.message = if said.is_empty() {
            String::new()
        } else {
            normalize::message(&self.said)
        };
    }

    /// Takes the message from a line above those in the excerpt.
    pub fn say_above(&mut self, line: Line) {
        self.say(line.text);
        self.excerpt.insert(0, line.text.to_owned());
    }

    /// Takes the message from a line below those in the excerpt.
    pub fn say_below(&mut self, line: Line) {
        self.say(line.text);
        let marked = line.above().next().filter(|_| self.said.starts_with('^'));
        self.excerpt.extend(marked.map(|line| line.text.to_owned()));
        self.excerpt.push(line.text.to_owned());
    }

    /// Takes the message from what a program said before a signal ended it.
    pub fn add_last_words(&mut self, complaint: Option<Finding>) {
        if let Some(complaint) = complaint {
            self.say(&complaint.said);
            self.excerpt.splice(..0, complaint.excerpt);
            self.excerpt.dedup();
        }
    }

    /// Whether nothing tells this crash from another but its signal.
    pub fn is_bare_crash(&self) -> bool {
        self.kind == Kind::Crash
            && self.message.is_empty()
            && self.pass.is_none()
            && self.frames.is_empty()
    }

    /// Whether a stack printed after this failure is its own.
    pub fn has_stack(&self) -> bool {
        use Kind::*;
        !matches!(
            self.kind,
            Hang | CheckMismatch | WrongOutput | UnexpectedPass | Rejected | TestFailed | Other
        )
    }

    pub fn into_signature(self) -> Signature {
        let shown = self.excerpt.iter().take(MAX_EXCERPT_LINES);
        let excerpt: Vec<String> = shown
            .map(|line| normalize::shortened(line, MAX_EXCERPT_LINE_CHARS))
            .collect();
        let bounded =
            |name: Option<String>| name.map(|name| normalize::shortened(&name, MAX_NAME_CHARS));
        let signature = Signature {
            kind: self.kind,
            title: normalize::shortened(&self.title(), MAX_TITLE_CHARS),
            key: String::new(),
            pass: bounded(self.pass),
            function: bounded(self.function),
            excerpt: excerpt.join("\n"),
            message: self.message,
            source_file: bounded(self.source_file),
            source_function: self.source_function,
            frames: self.frames,
            signal: self.signal,
            test: bounded(self.test),
        };
        Signature {
            key: key::of(&signature),
            ..signature
        }
    }

    fn title(&self) -> String {
        let label = match self.kind {
            Kind::Assertion => "Assertion failed",
            Kind::Verifier => "Verifier failed",
            Kind::CannotSelect => "Cannot select",
            Kind::Unreachable => "Unreachable code ran",
            Kind::Fatal => "Fatal error",
            Kind::InternalError => "Internal compiler error",
            Kind::Panic => "Panic",
            Kind::Sanitizer => "Sanitizer report",
            Kind::Crash => "Crash",
            Kind::StackOverflow => "Stack overflow",
            Kind::OutOfMemory => "Out of memory",
            Kind::Hang => "Hang",
            Kind::CheckMismatch => "Check failed",
            Kind::WrongOutput => "Wrong output",
            Kind::UnexpectedPass => "Unexpected pass",
            Kind::Rejected => "Rejected",
            Kind::TestFailed => "Test failed",
            Kind::Other => "Failed",
        };
        let mut title = label.to_owned();
        if let Some(signal) = self.signal.filter(|_| self.kind == Kind::Crash) {
            title += &format!(" ({})", signal::name(signal));
        }
        let place = match self.kind {
            Kind::Crash | Kind::StackOverflow | Kind::Sanitizer => {
                self.frames.first().or(self.pass.as_ref())
            }
            Kind::WrongOutput => self.function.as_ref(),
            Kind::TestFailed | Kind::UnexpectedPass => self.test.as_ref(),
            Kind::CheckMismatch if self.said.is_empty() => self.test.as_ref(),
            _ => None,
        };
        if let Some(place) = place {
            title += &format!(" in {place}");
        }
        // An assertion's own explanation reads better than its condition.
        let explanation =
            (self.kind == Kind::Assertion).then(|| wording::explanation(&self.message));
        match explanation
            .flatten()
            .unwrap_or(self.said.trim_start_matches("^ "))
        {
            "" => title,
            said => format!("{title}: {said}"),
        }
    }
}
