//! Reads the stack dump or backtrace that follows a crash message.

use super::finding::Finding;
use super::log::Line;
use super::{Kind, frames, signal};

/// How far below a message its stack is sought. The verifier and the selector say a lot in between.
const MAX_LINES: usize = 5_000;
/// A stack this deep that repeats near its top has overflowed. LLVM prints at most 256 frames.
const OVERFLOW_DEPTH: usize = 200;
const FRAMES_IN_EXCERPT: usize = 4;

/// Adds the pass, the input's function and the frames found from `start` on.
pub fn read(finding: &mut Finding, start: Line) {
    let announced_pass = finding.pass.take();
    let mut pass_line = None;
    let mut stack: Vec<Frame> = Vec::new();
    let mut gap = 0;
    for line in [start].into_iter().chain(rest_of_job(start)) {
        if let Some(frame) = Frame::parse(line) {
            if stack
                .last()
                .is_some_and(|last| frame.number.is_some() && frame.number < last.number)
            {
                break;
            }
            stack.push(frame);
            gap = 0;
        } else if !stack.is_empty() {
            // Some formats give each frame's file a line of its own.
            gap += 1;
            if gap > 2 {
                break;
            }
        } else if read_entry(finding, line.trimmed()) {
            pass_line = Some(line);
        }
    }
    let pass_line = pass_line.filter(|line| line.offset != start.offset);
    finding
        .excerpt
        .extend(pass_line.map(|line| line.text.to_owned()));
    finding.pass = announced_pass.or(finding.pass.take());
    add_frames(finding, &stack);
}

/// Whether the job that printed `line` was over by `later`.
pub fn ends_before(line: Line, later: Line) -> bool {
    line.offset < later.offset && rest_of_job(line).all(|line| line.offset != later.offset)
}

/// Whether a build tool or test runner turns to another command here.
pub fn starts_job(line: Line) -> bool {
    pattern!(
        r"^(?:FAILED: |(?:FAIL|PASS): |\[ *\d+(?:/\d+|%)\] |g?make(?:\[\d+\])?: |\++ |\$ |RUN: )"
    )
    .is_match(line.trimmed())
}

/// The lit test whose output holds this line.
pub fn enclosing_test(line: Line) -> Option<String> {
    let mut above = line.above().take(MAX_LINES);
    let verdict = above.find(|line| {
        ["FAIL: ", "PASS: "]
            .iter()
            .any(|start| line.text.starts_with(start))
    })?;
    let name = verdict.text.strip_prefix("FAIL: ")?.split_once(" :: ")?.1;
    name.split(' ').next().map(str::to_owned)
}

/// The name of a function of the input, without LLVM's sigil and quotes.
pub fn input_function(spelling: &str) -> String {
    spelling
        .trim_start_matches('@')
        .trim_matches('"')
        .to_owned()
}

fn rest_of_job(line: Line) -> impl Iterator<Item = Line> {
    line.below()
        .take(MAX_LINES)
        .take_while(|&line| !starts_job(line))
}

/// Reads one of the entries in which LLVM says what it was doing. True if it names a pass.
fn read_entry(finding: &mut Finding, text: &str) -> bool {
    if let Some(function) = text.strip_prefix("In function: ") {
        finding.function = Some(input_function(function));
    }
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return false;
    }
    let entry = pattern!(concat!(
        r#"^\d+\.[ \t]+(?:Running pass ['"](?<pass>.+?)['"]"#,
        r#"(?: on function ['"](?<function>.+)['"]| on |\.?$)"#,
        r"|.*(?:parsing function body|Generating code for declaration) '(?<declaration>.+)')",
    ));
    let Some(parts) = entry.captures(text) else {
        return false;
    };
    if let Some(function) = parts.name("function").or(parts.name("declaration")) {
        finding.function = Some(input_function(function.as_str()));
    }
    let Some(pass) = parts.name("pass") else {
        return false;
    };
    finding.pass = sole_pass(pass.as_str());
    true
}

/// The pass inside adaptors such as `function(loop(licm<allowspeculation>))`, if there is just one.
fn sole_pass(pipeline: &str) -> Option<String> {
    let pipeline = pattern!(r"<[^<>]*>").replace_all(pipeline, "");
    let adaptors = pattern!(r"^(?:[a-z-]+\()+([^()]*)\)+$");
    let pass = adaptors.replace(&pipeline, "$1");
    (!pass.is_empty() && !pass.contains(',') && !pass.ends_with("Pass Manager"))
        .then(|| pass.into_owned())
}

struct Frame<'a> {
    number: Option<u32>,
    /// The address and what follows it, which is equal for equal frames even without symbols.
    identity: &'a str,
    name: Option<String>,
    line: Line<'a>,
}

impl<'a> Frame<'a> {
    fn parse(line: Line<'a>) -> Option<Frame<'a>> {
        let text = line.trimmed();
        let lead = pattern!(concat!(
            // With an address: LLVM and the sanitizers, LLVM without a symbolizer, Rust, and gcc.
            r"^(?:#\d+ +0x\w+(?: in)?|\d+ +[^ ]+ +0x\w+|\d+: +0x\w+ -|0x[0-9a-f]+)(?: +|$)",
            r"|^#\d+ +|^\d+: +",
        ));
        let symbol = &text[lead.find(text)?.end()..];
        // Numbered lines of other kinds look like Rust's frames, but for what is above them.
        let digits = text.trim_start_matches('#').split([' ', ':']).next()?;
        if text[digits.len()..].starts_with(':') && !is_in_rust_backtrace(line) {
            return None;
        }
        Some(Frame {
            number: digits.parse().ok(),
            identity: text.split_once(' ')?.1,
            name: frames::symbol_name(symbol),
            line,
        })
    }
}

fn is_in_rust_backtrace(line: Line) -> bool {
    let context = pattern!(r"^(?:stack backtrace:|at |\d+: +(?:0x\w+ - )?(?:<|[\w:]+(?:$|::)))");
    line.previous()
        .is_some_and(|above| context.is_match(above.trimmed()))
}

fn add_frames(finding: &mut Finding, stack: &[Frame]) {
    let named = |frame: &Frame, test: fn(&str) -> bool| frame.name.as_deref().is_some_and(test);
    if finding.kind == Kind::Crash {
        if stack
            .iter()
            .any(|frame| named(frame, |name| name == "abort" || name == "__GI_abort"))
        {
            finding.signal = Some(signal::ABORT);
        } else if finding.message.is_empty() && has_overflowed(stack) {
            finding.kind = Kind::StackOverflow;
        }
    }
    // Whatever is above the last handler was called by it.
    let top = stack
        .iter()
        .take(32)
        .rposition(|frame| named(frame, frames::is_crash_handler));
    let own: Vec<&Frame> = stack[top.map_or(0, |handler| handler + 1)..]
        .iter()
        .take_while(|frame| !named(frame, frames::is_driver))
        .filter(|frame| named(frame, |name| !frames::is_runtime(name)))
        .collect();
    let shown = own.iter().take(FRAMES_IN_EXCERPT);
    finding
        .excerpt
        .extend(shown.map(|frame| frame.line.text.to_owned()));
    for name in own.iter().filter_map(|frame| frame.name.as_ref()) {
        if !finding.frames.contains(name) && finding.frames.len() < frames::MAX_FRAMES {
            finding.frames.push(name.clone());
        }
    }
    if finding.pass.is_none() {
        finding.pass = own
            .iter()
            .find_map(|frame| frames::pass_of(frame.name.as_ref()?));
    }
    if finding.kind == Kind::StackOverflow {
        // Where in its cycle the stack ran out is chance, so keep the cycle, in a fixed order.
        let count = |name: &String| {
            own.iter()
                .filter(|frame| frame.name.as_ref() == Some(name))
                .count()
        };
        finding.frames.retain(|name| count(name) >= 4);
        finding.frames.sort();
    }
}

fn has_overflowed(stack: &[Frame]) -> bool {
    let repeats = |frame: &Frame| {
        stack
            .iter()
            .filter(|other| other.identity == frame.identity)
            .count()
    };
    stack.len() >= OVERFLOW_DEPTH && stack.iter().take(12).any(|frame| repeats(frame) >= 8)
}
