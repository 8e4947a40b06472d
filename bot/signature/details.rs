//! What the lines around an announcement add to it, for each form that needs them.

use super::finding::Finding;
use super::log::Line;
use super::{Kind, complaint, frames, normalize, signal, stack, wording};

/// How much of the verifier's complaints an excerpt shows, after their first line. That leaves room
/// for its verdict and the pass.
const MAX_COMPLAINT_LINES: usize = 9;

/// How far above its verdict the verifier's first complaint is sought.
const MAX_VERIFIER_LINES: usize = 10_000;

/// A C assertion is source text, of which numbers are part. Rust's holds the values at hand.
pub fn assertion(finding: &mut Finding, _: Line) {
    let in_rust = finding
        .source_file
        .as_ref()
        .is_some_and(|file| file.ends_with(".rs"));
    if in_rust {
        finding.message = pattern!(" left: .*")
            .replace(&finding.message, "")
            .into_owned();
    } else if !wording::is_prose(&finding.said) {
        finding.message = normalize::source_text(&finding.said);
    }
}

/// `llvm_unreachable` prints its message, if it has one, on the line before.
pub fn unreachable(finding: &mut Finding, line: Line) {
    if let Some(message) = line.previous().filter(|&above| !stack::starts_job(above)) {
        finding.say_above(message);
    }
}

pub fn verifier(finding: &mut Finding, line: Line) {
    if let Some(pass) = capture(pattern!(r#"after pass "?([^",]+)"#), line) {
        finding.pass = Some(pass.to_owned());
    }
    // Each complaint is followed by the IR that it is about. A line that is not is someone else's.
    let mut first_complaint = None;
    let mut has_subject = false;
    for above in line.above().take(MAX_VERIFIER_LINES) {
        if let Some(function) = capture(pattern!(r"^in function (.+)"), above) {
            finding.function = Some(stack::input_function(function));
        } else if is_printed_ir(above) {
            has_subject = true;
        } else if is_sentence(above) && (has_subject || first_complaint.is_none()) {
            first_complaint = Some(above);
            has_subject = false;
        } else {
            break;
        }
    }
    if let Some(complaint) = first_complaint {
        finding.say_above(complaint);
        let rest = complaint
            .below()
            .take_while(|next| next.offset < line.offset);
        let shown = rest
            .take(MAX_COMPLAINT_LINES)
            .map(|next| next.text.to_owned());
        finding.excerpt.splice(1..1, shown);
    }
}

/// `opt` prints the complaint about its input above its verdict, and `llvm-as` below.
pub fn broken_input(finding: &mut Finding, line: Line) {
    match line
        .next()
        .filter(|_| line.text.contains("assembly parsed"))
    {
        Some(complaint) => finding.say_below(complaint),
        None => verifier(finding, line),
    }
}

fn is_printed_ir(line: Line) -> bool {
    let value = pattern!(concat!(
        r"^(?:[%@!<\[{#]|(?:ptr|label|void|half|bfloat|float|double|metadata|token|i\d+)\b",
        r"|(?:tail |musttail )?call |(?:ret|br|store|switch|invoke|resume|declare) |unreachable$)",
    ));
    !stack::starts_job(line)
        && (value.is_match(line.trimmed()) || line.text.starts_with(' ') && !is_sentence(line))
}

fn is_sentence(line: Line) -> bool {
    let starts_well = pattern!(r"^(?:[A-Z'][^ ]*|[a-z][\w.]*) [^=]*$").is_match(line.trimmed());
    starts_well && !stack::starts_job(line) && !line.text.contains("warning:")
}

pub fn machine_verifier(finding: &mut Finding, line: Line) {
    for below in line
        .below()
        .take_while(|below| below.trimmed().starts_with("- "))
        .take(4)
    {
        if let Some(function) = capture(pattern!(r"^- function: +(.+)"), below) {
            finding.function = Some(stack::input_function(function));
        }
        finding.excerpt.push(below.text.to_owned());
    }
    let mut above = line.above().take(MAX_VERIFIER_LINES);
    let pass = above.find_map(|above| capture(pattern!(r"^# After (.+)"), above));
    finding.pass = pass.map(str::to_owned);
}

/// Keeps the node's operation and the sort of value that it makes, and drops its operands.
pub fn cannot_select(finding: &mut Finding, line: Line) {
    if let Some(function) = capture(pattern!(r"\(in function: (.+)\)$"), line) {
        finding.function = Some(stack::input_function(function));
    }
    let node = pattern!(concat!(
        r"^[^:]+: (?:intrinsic %(?<intrinsic>[\w.]+)",
        r"|(?:(?:0x\w+|t\d+): )?(?<type>[\w,]+) = (?<node>[\w:]+)",
        r"|.*?\b(?<generic>G_\w+))",
    ));
    let Some(parts) = node.captures(&finding.said) else {
        return;
    };
    let part = |name| parts.name(name).map(|part| part.as_str());
    let name = part("intrinsic")
        .or(part("node"))
        .or(part("generic"))
        .unwrap_or_default();
    let float = part("type").and_then(|made| pattern!(r"b?f\d+").find(made));
    let family = normalize::operation_family(name);
    finding.message = float.map_or(family.clone(), |float| {
        format!("{family} {}", float.as_str())
    });
    finding.said = part("type").map_or(name.to_owned(), |made| format!("{made} = {name}"));
}

pub fn exception(finding: &mut Finding, line: Line) {
    let Some(next) = line.next() else { return };
    if let Some(what) = capture(pattern!(r"^what\(\): +(.*)"), next) {
        finding.say(&format!("{}: {what}", finding.said));
        finding.excerpt.push(next.text.to_owned());
    }
}

/// gcc names the function and the pass above the error, and calls a signal an internal error too.
pub fn internal_error(finding: &mut Finding, line: Line) {
    for above in line
        .above()
        .take(4)
        .take_while(|&above| !stack::starts_job(above))
    {
        if let Some(pass) = capture(pattern!(r"^during \w+ pass: (.+)"), above) {
            finding.pass = Some(pass.to_owned());
        } else if let Some(function) =
            capture(pattern!(r"In (?:member )?function [‘'](.+)[’']"), above)
        {
            finding.function = finding.function.take().or(frames::function_name(function));
        }
    }
    if let Some(place) = pattern!(r"\bin (.+), at ([^ ]+):\d+$").captures(&finding.said) {
        finding.source_function = frames::function_name(&place[1]);
        finding.source_file = Some(place[2].to_owned());
        finding.message.clear();
    } else if let Some(signal) = signal::described_by(&finding.said) {
        finding.kind = Kind::Crash;
        finding.signal = Some(signal);
        finding.say("");
    }
}

pub fn panic(finding: &mut Finding, line: Line) {
    if let Some(message) = line.next().filter(|_| finding.said.is_empty()) {
        finding.say_below(message);
    }
}

pub fn undefined_behavior(finding: &mut Finding, _: Line) {
    let without_types = pattern!(r"'[^']*'").replace_all(&finding.message, "<type>");
    finding.message = format!("UndefinedBehaviorSanitizer: {without_types}");
}

/// Which of glibc's checks notices a damaged heap is a matter of luck.
pub fn corruption(finding: &mut Finding, _: Line) {
    finding.message = "memory corruption".to_owned();
    finding.signal = Some(signal::ABORT);
}

/// A complaint straight above a stack dump belongs to it.
pub fn last_words(finding: &mut Finding, line: Line) {
    if let Some(above) = line
        .previous()
        .filter(|&above| complaint::is_last_words(above))
    {
        finding.say_above(above);
    }
}

/// `check-ir` follows its verdict with the arguments that show it.
pub fn counterexample(finding: &mut Finding, line: Line) {
    let shown = line
        .below()
        .take_while(|below| below.text.starts_with(' '))
        .take(8);
    finding
        .excerpt
        .extend(shown.map(|below| below.text.to_owned()));
}

pub fn diff(finding: &mut Finding, line: Line) {
    let changes = line
        .below()
        .take(12)
        .filter(|below| below.text.starts_with(['-', '+', '<', '>', '!']));
    finding
        .excerpt
        .extend(changes.map(|change| change.text.to_owned()));
}

/// FileCheck repeats the directive that failed under its complaint.
pub fn check(finding: &mut Finding, line: Line) {
    let Some(echo) = line.next().filter(|echo| !echo.text.contains(": note: ")) else {
        return;
    };
    if let Some(directive) = capture(pattern!(r"([A-Za-z][\w-]*(?:\{LITERAL\})?:.*)"), echo) {
        finding.said = directive.split_whitespace().collect::<Vec<_>>().join(" ");
        finding.message = finding.said.clone();
        finding.excerpt.push(echo.text.to_owned());
    }
}

fn capture<'a>(pattern: &regex::Regex, line: Line<'a>) -> Option<&'a str> {
    Some(pattern.captures(line.trimmed())?.get(1)?.as_str())
}
