//! Applies the rules to a log, and decides which of several failures counts.

use super::finding::Finding;
use super::log::{Line, Log};
use super::rules::{self, Rule};
use super::{Kind, complaint, frames, signal, stack};

/// The log's first crash. `signal` is the one that ended the run, if that is known.
pub fn crash(log: &Log, signal: Option<i32>) -> Option<Finding> {
    let message = first(log, rules::CRASH_MESSAGES);
    let found = match (message, first(log, rules::STACK_DUMPS)) {
        // An earlier job of the same build may have crashed without a word.
        (Some(message), Some(dump)) if stack::ends_before(dump.line, message.line) => Some(dump),
        (message, dump) => message.or(dump),
    };
    let report = || first(log, rules::SIGNAL_REPORTS);
    let mut finding = match found.or_else(report) {
        Some(found) => found.read(),
        None => Finding::killed_by(signal?, log),
    };
    if matches!(finding.kind, Kind::Crash | Kind::StackOverflow) {
        finding.signal = (finding.signal.or(signal)).or_else(|| report()?.read().signal);
    }
    if finding.is_bare_crash() && orderly_failure(log).is_none() {
        finding.add_last_words(complaint::before_signal(log, is_about_a_crash));
    }
    Some(finding)
}

/// The log's first failure that is not a crash.
pub fn orderly_failure(log: &Log) -> Option<Finding> {
    let found = first(log, rules::DIAGNOSTICS).or_else(|| first(log, rules::SUMMARIES))?;
    Some(found.read())
}

/// Whether the line is what a shell or a crash handler says about any crash.
fn is_about_a_crash(line: Line) -> bool {
    let tables = [
        rules::SIGNAL_REPORTS,
        rules::STACK_DUMPS,
        rules::CRASH_MESSAGES,
    ];
    tables
        .into_iter()
        .flatten()
        .any(|rule| rule.recognises(line))
}

/// The earliest line that one of `rules` recognises.
fn first<'a>(log: &'a Log, rules: &'static [Rule]) -> Option<Found<'a>> {
    let mut earliest: Option<Found> = None;
    for rule in rules {
        for needle in rule.needles {
            let limit = earliest.map_or(usize::MAX, |found| found.line.offset);
            let line = log
                .lines_with(needle, limit)
                .find(|&line| rule.pattern.is_match(line.trimmed()) && !line.is_aside());
            earliest = line.map(|line| Found { rule, line }).or(earliest);
        }
    }
    earliest
}

#[derive(Clone, Copy)]
struct Found<'a> {
    rule: &'static Rule,
    line: Line<'a>,
}

impl Found<'_> {
    fn read(self) -> Finding {
        let Found { rule, line } = self;
        let captures = rule.pattern.captures(line.trimmed());
        let group = |name| Some(captures.as_ref()?.name(name)?.as_str());
        let mut finding = Finding::new(rule.kind, group("message").unwrap_or_default());
        finding.excerpt.push(line.text.to_owned());
        finding.source_file = group("file").map(str::to_owned);
        finding.source_function = group("site").and_then(frames::function_name);
        finding.function = group("function").map(stack::input_function);
        finding.test = group("test").map(str::to_owned);
        finding.signal = group("signal").and_then(signal::described_by);
        (rule.details)(&mut finding, line);
        if finding.has_stack() {
            stack::read(&mut finding, line);
            finding.test = stack::enclosing_test(line);
        }
        finding
    }
}
