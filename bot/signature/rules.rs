//! The lines with which tools announce a failure.
//!
//! To recognise another form, add a rule to its table and a log to `tests/logs/`.

use std::sync::LazyLock;

use regex::Regex;

use super::finding::Finding;
use super::log::Line;
use super::{Kind, details};

pub struct Rule {
    pub kind: Kind,
    /// A line must hold one of these before the pattern is compiled or tried. One that starts
    /// with a newline asks how the next line begins.
    pub needles: &'static [&'static str],
    /// Matched against the trimmed line. It may capture `message`, `file` and `site` (where in
    /// the compiler), `function` (of the input), `test` and `signal`.
    pub pattern: &'static LazyLock<Regex>,
    /// Reads what the neighbouring lines add.
    pub details: fn(&mut Finding, Line),
}

impl Rule {
    pub fn recognises(&self, line: Line) -> bool {
        let mut needles = self.needles.iter();
        needles.any(|needle| line.text.contains(needle)) && self.pattern.is_match(line.trimmed())
    }
}

/// `rule!(Kind, [needles], pattern pieces... [=> details])`.
macro_rules! rule {
    ($kind:ident, $needles:expr, $($piece:literal)+) => {
        rule!($kind, $needles, $($piece)+ => |_, _| ())
    };
    ($kind:ident, $needles:expr, $($piece:literal)+ => $details:expr) => {
        Rule {
            kind: Kind::$kind,
            needles: &$needles,
            pattern: pattern!(concat!($($piece),+)),
            details: $details,
        }
    };
}

/// What a compiler says as it dies. On one line, the earlier rule wins.
#[rustfmt::skip]
pub static CRASH_MESSAGES: &[Rule] = &[
    // glibc, then the same with parts left out.
    rule!(Assertion, ["Assertion "],
        r"(?<file>[^ :]+):\d+: (?:(?<site>.*?): )?Assertion [`'‘](?<message>.*)['’`] failed"
        => details::assertion),
    rule!(Assertion, ["Assertion "],
        r#"Assertion [`'‘"](?<message>.*)['’`"] failed"# => details::assertion),
    // macOS and the BSDs, Windows, musl, then anything else.
    rule!(Assertion, ["Assertion failed: "],
        r"Assertion failed: \((?<message>.*)\), function (?<site>.+), file (?<file>.+), line \d"
        => details::assertion),
    rule!(Assertion, ["Assertion failed: "],
        r"Assertion failed: (?<message>.*), file (?<file>.+), line \d" => details::assertion),
    rule!(Assertion, ["Assertion failed: "],
        r"Assertion failed: (?<message>.*) \((?<file>[^ ]+): (?<site>[^ ]+): \d+\)$"
        => details::assertion),
    rule!(Assertion, ["Assertion failed: "], r"^(?:(?:/[^:]+|[^ ]+): )*Assertion failed: (?<message>.+)"),

    rule!(Unreachable, ["UNREACHABLE executed"],
        r"^UNREACHABLE executed(?: at (?<file>.+):\d+)?" => details::unreachable),
    rule!(Verifier, ["Bad machine code"],
        r"^\*\*\* Bad machine code: (?<message>.*?)(?: \*\*\*)?$" => details::machine_verifier),
    rule!(Verifier, ["Broken function found", "Broken module found"],
        r"(?:^|ERROR: |error in backend: )Broken (?:function|module) found" => details::verifier),
    rule!(OutOfMemory, ["out of memory", "bad_alloc", "memory exhausted", "memory allocation of"],
        r"^(?:[^ ]+: |LLVM ERROR: |fatal error: )*"
        r"(?:out of memory|(?:virtual )?memory exhausted|memory allocation of \d+ bytes failed)"
        r"|terminat.*std::bad_alloc"),
    rule!(CannotSelect, ["annot select: ", "unable to legalize instruction: "],
        r"(?:^|ERROR: |error in backend: )"
        r"(?<message>(?:[Cc]annot select|unable to legalize instruction): .*)"
        => details::cannot_select),
    rule!(Fatal, ["LLVM ERROR: ", "error in backend: "],
        r"(?:LLVM ERROR|error: error in backend): (?<message>.*)"),
    rule!(Fatal, ["terminate called", "uncaught exception"],
        r"^(?:terminate called after throwing an instance of"
        r"|libc\+\+abi.*uncaught exception of type) (?<message>.*)" => details::exception),
    rule!(InternalError, ["internal compiler error", "error: internal error"],
        r"(?:(?:^|: )internal compiler error|error: internal error): "
        r"(?:(?<file>[^ :]+\.rs):\d+:\d+: )?(?<message>.*)" => details::internal_error),

    // Rust before 1.73, and since.
    rule!(Panic, ["panicked at"],
        r"thread '.*panicked at '(?<message>.*)', (?<file>[^ ]+):\d+:\d+$"),
    rule!(Panic, ["panicked at"],
        r"thread '.*panicked at (?<file>.+?):\d+:\d+:?(?<message>.*)" => details::panic),
    rule!(StackOverflow, ["has overflowed its stack", "Sanitizer: stack-overflow"],
        r"^thread '.*has overflowed its stack|ERROR: \w+Sanitizer: stack-overflow"),
    rule!(OutOfMemory, ["Sanitizer"],
        r"ERROR: \w+Sanitizer:? .*(?:out.of.memory|requested allocation size)"),
    rule!(Sanitizer, ["Sanitizer: "],
        r"(?:ERROR|WARNING): (?<message>\w+Sanitizer: .+?)(?: on |:| \(| 0x|$)"),
    // With no stack under it, this is one of the diagnostics: the program may have gone on.
    rule!(Sanitizer, ["\n    #0 "],
        r"(?<file>[^ :]+):\d+:\d+: runtime error: (?<message>.*)" => details::undefined_behavior),
    rule!(Crash, ["(): ", "double free or", "corrupted ", "stack smashing"],
        r"^(?<message>(?:(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): "
        r"|double free or corruption|corrupted (?:size vs|double-linked)"
        r"|\*\*\* stack smashing detected).*)" => details::corruption),
];

/// The first line of a stack dump, whole or pasted from its middle.
#[rustfmt::skip]
pub static STACK_DUMPS: &[Rule] = &[
    rule!(Crash, ["Stack dump", "PLEASE submit a bug report"],
        r"^(?:Stack dump(?::| without)|PLEASE submit a bug report)" => details::last_words),
    rule!(Crash, ["Running pass ", "#0 ", "PrintStackTrace", "_sigtramp"],
        r"^\d+\.[ \t]+Running pass |^#0 +0x|^#?\d+ .*0x.*(?:PrintStackTrace|_sigtramp)"
        => details::last_words),
];

/// How shells, drivers and build tools report that a child died.
#[rustfmt::skip]
pub static SIGNAL_REPORTS: &[Rule] = &[
    rule!(Crash,
        ["egmentation fault", "Abort", "llegal instruction", "us error", "point exception",
            "Trace/", "Killed"],
        r"(?:^|: +\d+ |^(?:\[\d+\][ +]+)?\d+ |^[^ ]+: "
        r"|unable to execute command: |fatal error: |\*\*\* \[.*\] )"
        r"(?<signal>[Ss]egmentation fault|Aborted|Abort trap|[Ii]llegal instruction|[Bb]us error"
        r"|[Ff]loating.point exception|Trace/\w+ trap|Killed)"
        r"(?:$|: \d|  | \(core dumped\)| signal terminated| [^ ]*/)"),
    rule!(Crash, ["(signal: "], r"\(signal: \d+, (?<signal>SIG(?:SEGV|ABRT|ILL|BUS|FPE|TRAP|KILL))"),
    rule!(Crash, ["with exit ", "Exit Code: ", "] Error 1"],
        r"(?:(?:failed|completed) with exit (?:code|status):?|^Exit Code:|\*\*\* \[.*\] Error) "
        r"(?<signal>13[2-79]|-(?:[4-9]|11))\b"),
];

/// Failures of a tool that stayed in control. The first counts, since the rest follow from it.
#[rustfmt::skip]
pub static DIAGNOSTICS: &[Rule] = &[
    rule!(Sanitizer, [": runtime error: "],
        r"(?<file>[^ :]+):\d+:\d+: runtime error: (?<message>.*)" => details::undefined_behavior),

    // `firstbad check-ir`, `diff -u`, `diff`, `diff -c`, then `diff -q` and `cmp`.
    rule!(WrongOutput, ["miscompile: @"],
        r#"^miscompile: @(?<function>"[^"]*"|[\w.$-]*[\w$])"# => details::counterexample),
    rule!(WrongOutput, ["@@ -"], r"^@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@" => details::diff),
    rule!(WrongOutput, ["\n<", "\n>"], r"^\d+(?:,\d+)?[acd]\d+(?:,\d+)?$" => details::diff),
    rule!(WrongOutput, [" ****\n"], r"^\*\*\* \d+(?:,\d+)? \*\*\*\*$" => details::diff),
    rule!(WrongOutput, [" differ", "cmp: EOF on "],
        r"^(?:Binary f|F)iles .+ and .+ differ$| differ: (?:byte|char) \d|^cmp: EOF on "),
    rule!(CheckMismatch, ["found in input", "previous match"],
        r"^(?<test>.+?):\d+:\d+: error: (?:[\w-]+: )?"
        r"(?:expected string not found|excluded string found|is (?:not )?on the (?:same )?line)"
        => details::check),

    // The verifier refusing the input itself.
    rule!(Rejected, ["input module ", "does not verify"],
        r"(?<message>input module (?:is broken|cannot be verified)|assembly parsed, but does not)"
        => details::broken_input),
    // LLVM's parser, gcc, clang, tcc and assemblers; MSVC; rustc, with a code or with a place.
    rule!(Rejected, ["rror: "],
        r"^(?:(?:/[^:]+|[^ ]+): )*[^:]+(?::\\[^:]+)?:\d+(?::\d+)?: (?:fatal )?[Ee]rror: (?<message>.*)"),
    rule!(Rejected, ["): error", ") : error", "): fatal error"],
        r"^.+\(\d+(?:,\d+)?\) ?: (?:fatal )?error(?: C\d+)?: (?<message>.*)"),
    rule!(Rejected, ["error[E"], r"^error\[E\d+\]: (?<message>.*)"),
    rule!(Rejected, ["\n --> ", "\n  --> ", "\n   --> ", "\n    --> ", "\n     --> "],
        r"^error: (?<message>.*)"),
    // Linkers.
    rule!(Rejected,
        ["ndefined reference", "ndefined symbol", "multiple definition", "duplicate symbol",
            "unresolved external"],
        r"(?:^|: )(?<message>(?:[Uu]ndefined (?:reference to|symbol)|multiple definition of"
        r"|duplicate symbol|unresolved external symbol)[^;]*)"),
    // Flags, passes and targets that this build does not know.
    rule!(Rejected, ["nknown ", "nrecogni", "nsupported ", "nvalid ", "bad value"],
        r"^(?:(?:/[^:]+|[^ ]+): )*(?:fatal error: )?(?<message>(?:"
        r"(?:[Uu]nknown|[Uu]nrecogni[sz]ed|[Uu]nsupported) (?:[\w-]+ ){0,2}?"
        r"(?:argument|option|flag|pass|target)\b"
        r"|(?:[Ii]nvalid|bad) (?:[\w-]+ ){0,3}?"
        r"(?:argument|option|flag|parameter|target|value ['‘].* (?:in|for)):? ['‘-]).*)"),
    rule!(Rejected, ["for the -", "unable to get target", "compiler does not", "opt -passname"],
        r"^(?:(?:/[^:]+|[^ ]+): )*(?<message>(?:for the --?[^ ]+ option: |unable to get target"
        r"|the clang compiler does not support|The `opt -passname` syntax).*)"),
    // Syntax errors that give no place.
    rule!(Rejected, ["yntax", "arse", "error: expected ", "nknown ", "nsupported ", "nrecogni", "error: un"],
        r"^(?:(?:/[^:]+|[^ ]+): )*(?<message>(?:[Ss]yntax error|[Pp]arse error|(?:cannot|could not) parse"
        r"|(?:unknown|unsupported|invalid|unrecogni[sz]ed) (?:syntax|token|keyword|directive|type name)"
        r"|(?:unknown|unrecogni[sz]ed) (?:instruction|attribute)|unsupported input"
        r"|unexpected token|expected (?:'[^\w]'|top-level|identifier|expression|type$)).*)"),
];

/// Verdicts that name no cause.
#[rustfmt::skip]
pub static SUMMARIES: &[Rule] = &[
    // lit, CTest, GitHub Actions and Buildbot.
    rule!(Hang, ["TIMEOUT: ", "Reached timeout", "***Timeout", "timed out", "execution time"],
        r"^TIMEOUT: .*::|Reached timeout of \d|\*\*\*Timeout|has timed out after \d"
        r"|exceeded the maximum execution time|^command timed out"),
    rule!(UnexpectedPass, ["XPASS: "], r"^XPASS: (?:.+? ?:: ?)?(?<test>[^ ]+)"),
    rule!(CheckMismatch, ["FileCheck error: "], r"^FileCheck error: .* is empty" => |finding, _| finding.say("no input to check")),
    // lit's verdict and its closing list, DejaGnu, and GoogleTest.
    rule!(TestFailed, ["FAIL: "], r"^FAIL: [\w+. -]+? ?:: ?(?<test>[^ ]+)"),
    rule!(TestFailed, [" :: "], r"^[A-Za-z][\w+.-]*(?: Tools)? :: (?<test>[\w.+-]+/[^ ]+\.\w+)$"),
    rule!(TestFailed, ["FAIL: "], r"^FAIL: (?<test>[\w+-][\w+.-]*/[\w/+.-]+\.\w+)(?: \(|$)"),
    rule!(TestFailed, [" FAILED "], r"^\[ +FAILED +\] (?<test>[\w/]+\.[\w/]+)"),
];

#[cfg(test)]
#[test]
fn every_rule_compiles_and_asks_for_something() {
    let tables = [
        CRASH_MESSAGES,
        STACK_DUMPS,
        SIGNAL_REPORTS,
        DIAGNOSTICS,
        SUMMARIES,
    ];
    for rule in tables.into_iter().flatten() {
        assert!(!rule.pattern.is_match(""), "{}", rule.pattern.as_str());
    }
}
