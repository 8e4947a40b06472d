//! The lines with which tools announce a failure, and which of several counts.
//!
//! To recognise another form, add a rule to its table and a log to `tests/logs/`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::finding::Finding;
use super::log::{Line, Log};
use super::{Kind, complaint, details, frames, signal, stack};

/// The log's first crash. `signal` is the one that ended the run, if that is known.
pub fn crash(log: &Log, signal: Option<i32>) -> Option<Finding> {
    let announced = first(log, CRASH_MESSAGES);
    let dump = first(log, STACK_DUMPS);
    let mut finding = match (announced, dump) {
        // An earlier job of the same build may have crashed without a word.
        (Some(announced), Some(dump)) if stack::ends_before(dump.1, announced.1) => dump.read(),
        (Some(found), _) | (None, Some(found)) => found.read(),
        (None, None) => {
            let mut finding = match first(log, SIGNAL_REPORTS) {
                Some(report) => report.read(),
                None => Finding::killed_by(signal?, log),
            };
            if orderly_failure(log).is_none() {
                finding.add_last_words(complaint::before_signal(log, is_signal_report));
            }
            finding
        }
    };
    if matches!(finding.kind, Kind::Crash | Kind::StackOverflow) && finding.signal.is_none() {
        finding.signal = signal.or_else(|| first(log, SIGNAL_REPORTS)?.read().signal);
    }
    Some(finding)
}

/// The log's first failure that is not a crash.
pub fn orderly_failure(log: &Log) -> Option<Finding> {
    let found = first(log, DIAGNOSTICS).or_else(|| first(log, SUMMARIES))?;
    Some(found.read())
}

fn is_signal_report(line: Line) -> bool {
    SIGNAL_REPORTS
        .iter()
        .any(|rule| rule.pattern.is_match(line.trimmed()))
}

struct Rule {
    kind: Kind,
    /// A line must hold one of these before the pattern is compiled or tried. One that starts
    /// with a newline asks how the next line begins.
    needles: &'static [&'static str],
    /// Matched against the trimmed line. It may capture `message`, `file` and `site` (where in
    /// the compiler), `function` (of the input), `test`, and `signal` (a description) or `status`.
    pattern: &'static LazyLock<Regex>,
    /// Reads what the neighbouring lines add.
    details: fn(&mut Finding, Line),
}

macro_rules! rule {
    ($kind:ident, $needles:expr, $pattern:expr) => {
        rule!($kind, $needles, $pattern, |_, _| ())
    };
    ($kind:ident, $needles:expr, $pattern:expr, $details:expr) => {
        Rule {
            kind: Kind::$kind,
            needles: &$needles,
            pattern: pattern!($pattern),
            details: $details,
        }
    };
}

/// What a compiler says as it dies. On one line, the earlier rule wins.
#[rustfmt::skip]
static CRASH_MESSAGES: &[Rule] = &[
    // glibc, then the same with parts left out.
    rule!(Assertion, ["Assertion "],
        r"(?<file>[^ :]+):\d+: (?:(?<site>.*?): )?Assertion [`'‘](?<message>.*)['’`] failed", details::assertion),
    rule!(Assertion, ["Assertion "], r#"Assertion [`'‘"](?<message>.*)['’`"] failed"#, details::assertion),
    // macOS and the BSDs, Windows, musl, then anything else.
    rule!(Assertion, ["Assertion failed"],
        r"Assertion failed: \((?<message>.*)\), function (?<site>.+), file (?<file>.+), line \d", details::assertion),
    rule!(Assertion, ["Assertion failed"],
        r"Assertion failed: (?<message>.*), file (?<file>.+), line \d", details::assertion),
    rule!(Assertion, ["Assertion failed"],
        r"Assertion failed: (?<message>.*) \((?<file>[^ ]+): (?<site>[^ ]+): \d+\)$", details::assertion),
    rule!(Assertion, ["Assertion failed"], r"^(?:[^ ]+: )*Assertion failed: (?<message>.+)"),
    rule!(Unreachable, ["UNREACHABLE executed"],
        r"^UNREACHABLE executed(?: at (?<file>.+):\d+)?", details::unreachable),
    rule!(Verifier, ["Bad machine code"], r"^\*\*\* Bad machine code: (?<message>.*?)(?: \*\*\*)?$", details::machine_verifier),
    rule!(Verifier, ["Broken function found", "Broken module found"],
        r"(?:^|ERROR: |error in backend: )Broken (?:function|module) found", details::verifier),
    rule!(OutOfMemory, ["out of memory", "std::bad_alloc", "memory exhausted", "memory allocation of"],
        r"^(?:[^ ]+: |LLVM ERROR: |fatal error: )*(?:out of memory|(?:virtual )?memory exhausted|memory allocation of \d+ bytes failed)|terminat.*std::bad_alloc"),
    rule!(CannotSelect, ["annot select: ", "unable to legalize instruction: "],
        r"(?:^|ERROR: |error in backend: )(?<message>(?:[Cc]annot select|unable to legalize instruction): .*)", details::cannot_select),
    rule!(Fatal, ["LLVM ERROR: ", "error in backend: "],
        r"(?:^(?:[^ ]+: ?|rustc-|\.+)*LLVM ERROR|error: error in backend): (?<message>.*)"),
    rule!(Fatal, ["terminate called", "terminating"],
        r"^(?:terminate called after throwing an instance of|libc\+\+abi.*uncaught exception of type) (?<message>.*)", details::exception),
    rule!(InternalError, ["internal compiler error"],
        r"(?:^|: )internal compiler error: (?:(?<file>[^ :]+\.rs):\d+:\d+: )?(?<message>.*)", details::internal_error),
    // Rust before 1.73, and since.
    rule!(Panic, ["panicked at"], r"thread '.*panicked at '(?<message>.*)', (?<file>[^ ]+):\d+:\d+$"),
    rule!(Panic, ["panicked at"], r"thread '.*panicked at (?<file>.+?):\d+:\d+:?(?<message>.*)", details::panic),
    rule!(StackOverflow, ["has overflowed its stack", "Sanitizer: stack-overflow"],
        r"^thread '.*has overflowed its stack|ERROR: \w+Sanitizer: stack-overflow"),
    rule!(OutOfMemory, ["Sanitizer"], r"ERROR: \w+Sanitizer:? (?:out of memory|out-of-memory|allocator is out of memory)"),
    rule!(Sanitizer, ["Sanitizer: "],
        r"(?:ERROR|WARNING): (?<message>\w+Sanitizer: .+?)(?: on |:| \(| 0x|$)"),
    rule!(Crash, ["(): ", "double free or", "corrupted ", "stack smashing"],
        r"^(?<message>(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): .*|double free or corruption.*|corrupted (?:size vs|double-linked).*|\*\*\* stack smashing detected.*)",
        details::corruption),
];

#[rustfmt::skip]
static STACK_DUMPS: &[Rule] = &[
    rule!(Crash, ["Stack dump", "PLEASE submit a bug report"], r"^(?:Stack dump(?::| without)|PLEASE submit a bug report)", details::last_words),
    // Pasted from the middle.
    rule!(Crash, ["Running pass ", "PrintStackTrace", "_sigtramp"], r"^\d+\.[ \t]+Running pass |^#?\d+ .*0x.*(?:PrintStackTrace|_sigtramp)"),
];

/// How shells, drivers and build tools report that a child died.
#[rustfmt::skip]
static SIGNAL_REPORTS: &[Rule] = &[
    rule!(Crash, ["Segmentation fault", "Abort", "Illegal instruction", "Bus error", "point exception", "Trace/", "Killed"],
        concat!(
            r"(?:^|: +\d+ |^\d+ |unable to execute command: |fatal error: |\*\*\* \[.*\] |^[^ ]+: )",
            r"(?<signal>Segmentation fault|Aborted|Abort trap|Illegal instruction|Bus error|Floating.point exception|Trace/\w+ trap|Killed)",
            r"(?:$|: \d|  | \(core dumped\)| signal terminated| [^ ]*/)",
        )),
    rule!(Crash, ["(signal: "], r"\(signal: \d+, (?<signal>SIG(?:SEGV|ABRT|ILL|BUS|FPE|TRAP|KILL))"),
    rule!(Crash, ["exit code", "exit status", "Exit Code", "] Error 1"],
        r"(?:(?:failed|completed) with exit (?:code|status):?|^Exit Code:|\*\*\* \[.*\] Error) (?<status>13[2-79]|-(?:[4-9]|11))\b"),
];

/// Failures of a tool that stayed in control. The first counts, since the rest follow from it.
#[rustfmt::skip]
static DIAGNOSTICS: &[Rule] = &[
    rule!(Sanitizer, [": runtime error: "], r"(?<file>[^ :]+):\d+:\d+: runtime error: (?<message>.*)", details::undefined_behavior),
    rule!(WrongOutput, ["miscompile: @"], r#"^miscompile: @(?<function>"[^"]*"|[\w.$-]*[\w$])"#),
    // `diff -u`, `diff`, `diff -c`, `diff -q` and `cmp`.
    rule!(WrongOutput, ["@@ -"], r"^@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@", details::diff),
    rule!(WrongOutput, ["\n< ", "\n> "], r"^\d+(?:,\d+)?[acd]\d+(?:,\d+)?$", details::diff),
    rule!(WrongOutput, [" ****\n"], r"^\*\*\* \d+(?:,\d+)? \*\*\*\*$", details::diff),
    rule!(WrongOutput, [" differ", "cmp: EOF on "], r"^(?:Binary f|F)iles .+ and .+ differ$| differ: (?:byte|char) \d|^cmp: EOF on "),
    rule!(CheckMismatch, ["string not found in input", "string found in input", "line after the previous match", "same line as", "no match expected"],
        r"^(?<test>.+?):\d+:\d+: error: (?<message>(?:[\w-]+: )?(?:expected string not found|excluded string found|is (?:not )?on the (?:same )?line).*)",
        details::check),
    // The verifier refusing the input itself.
    rule!(Rejected, ["input module is broken", "input module cannot be verified", "does not verify as correct"],
        r"(?<message>input module is broken|input module cannot be verified|assembly parsed, but does not verify)", details::broken_input),
    // LLVM's parser, gcc, clang and tcc; MSVC; rustc.
    rule!(Rejected, ["error: "], r"^(?:[^ ]+: )*[^:]+:\d+(?::\d+)?: (?:fatal )?error: (?<message>.*)"),
    rule!(Rejected, ["): error", "): fatal error"], r"^.+\(\d+(?:,\d+)?\): (?:fatal )?error(?: C\d+)?: (?<message>.*)"),
    rule!(Rejected, ["error[E"], r"^error\[E\d+\]: (?<message>.*)"),
    rule!(Rejected, ["\n --> ", "\n  --> ", "\n   --> ", "\n    --> ", "\n     --> "], r"^error: (?<message>.*)"),
    // Linkers and assemblers.
    rule!(Rejected, ["ndefined reference", "ndefined symbol", "multiple definition of", "duplicate symbol", "unresolved external"],
        r"(?:^|: )(?<message>(?:[Uu]ndefined (?:reference to|symbol)|multiple definition of|duplicate symbol|unresolved external symbol)[^;]*)"),
    rule!(Rejected, [": Error: "], r"^[^:]+\.[sS]:\d+: Error: (?<message>.*)|^\{standard input\}:\d+: Error: "),
    // Flags, passes and targets that this build does not know, and syntax errors with no place.
    rule!(Rejected, ["nknown ", "nrecogni", "nsupported ", "nvalid ", "yntax error", "arse error", "for the -", "unable to get target", "does not support", "is not supported", "no such option"],
        concat!(
            r"^(?:[^ ]+: )*(?:fatal error: )?(?<message>(?:",
            r"(?:[Uu]nknown|[Uu]nrecogni[sz]ed|[Uu]nsupported|[Ii]nvalid|no such) (?:[\w-]+ ){0,2}?(?:argument|option|flag|pass|pipeline|syntax)\b",
            r"|unknown target|invalid (?:integral )?value '|[Ss]yntax error|[Pp]arse error|for the --?[^ ]+ option: |unable to get target",
            r"|the clang compiler does not support|The `opt -passname` syntax",
            r").*)",
        )),
];

/// Verdicts that name no cause.
#[rustfmt::skip]
static SUMMARIES: &[Rule] = &[
    rule!(Hang, ["TIMEOUT: ", "Reached timeout of", "has timed out after", "exceeded the maximum execution time", "command timed out", "***Timeout"],
        r"^TIMEOUT: |Reached timeout of \d|has timed out after \d|exceeded the maximum execution time|^command timed out|\*\*\*Timeout"),
    rule!(UnexpectedPass, ["XPASS: "], r"^XPASS: (?:.+? ?:: ?)?(?<test>[^ ]+)"),
    rule!(CheckMismatch, ["FileCheck error: "], r"^FileCheck error: (?<message>.* is empty)"),
    // lit, DejaGnu, and GoogleTest.
    rule!(TestFailed, ["FAIL: "], r"^FAIL: (?:[\w+. -]+? ?:: ?(?<test>[^ ]+)|(?<path>[\w+.-]+/[\w/+.-]+\.\w+)(?: \(|$))"),
    rule!(TestFailed, [" FAILED "], r"^\[ +FAILED +\] (?<test>[\w/]+\.[\w/]+)"),
    rule!(TestFailed, [" :: "], r"^(?:LLVM|Clang|Flang|MLIR|lld|libc\+\+)[\w -]* :: (?<test>[^ ]+)$"),
];

/// A rule and the line that it recognises.
#[derive(Clone, Copy)]
struct Found<'a>(&'static Rule, Line<'a>);

/// The earliest line that one of `rules` recognises.
fn first<'a>(log: &'a Log, rules: &'static [Rule]) -> Option<Found<'a>> {
    let mut earliest: Option<Found> = None;
    for rule in rules {
        for needle in rule.needles {
            let limit = earliest.map_or(usize::MAX, |found| found.1.offset);
            let line = log
                .lines_with(needle)
                .take_while(|line| line.offset < limit)
                .find(|line| rule.pattern.is_match(line.trimmed()) && !line.is_quotation());
            earliest = line.map(|line| Found(rule, line)).or(earliest);
        }
    }
    earliest
}

impl Found<'_> {
    fn read(self) -> Finding {
        let Found(rule, line) = self;
        let captures = rule.pattern.captures(line.trimmed());
        let group = |name| {
            captures
                .as_ref()
                .and_then(|all: &Captures| Some(all.name(name)?.as_str()))
        };
        let mut finding = Finding::new(rule.kind, group("message").unwrap_or_default());
        finding.excerpt.push(line.text.to_owned());
        finding.source_file = group("file").map(str::to_owned);
        finding.source_function = group("site").and_then(frames::function_name);
        finding.function = group("function").map(stack::input_function);
        finding.test = group("test").or(group("path")).map(str::to_owned);
        finding.signal = group("signal").and_then(signal::described_by).or_else(|| {
            let status: i32 = group("status")?.parse().ok()?;
            signal::from_exit_status(status).or(Some(-status))
        });
        (rule.details)(&mut finding, line);
        if finding.has_stack() {
            stack::read(&mut finding, line);
        }
        finding
    }
}

#[cfg(test)]
#[test]
fn every_rule_compiles() {
    for table in [
        CRASH_MESSAGES,
        STACK_DUMPS,
        SIGNAL_REPORTS,
        DIAGNOSTICS,
        SUMMARIES,
    ] {
        for rule in table {
            assert!(!rule.pattern.is_match(""), "{}", rule.pattern.as_str());
        }
    }
}
