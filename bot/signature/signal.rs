//! Signals by number, by name and as shells describe them. The numbers are Linux's.

pub const ABORT: i32 = 6;
const BUS_ERROR: i32 = 7;
const SEGFAULT: i32 = 11;
pub const BROKEN_PIPE: i32 = 13;
pub const CPU_LIMIT: i32 = 24;

const SIGNALS: &[(i32, &str, &[&str])] = &[
    (4, "SIGILL", &["Illegal instruction"]),
    (5, "SIGTRAP", &["Trace/breakpoint trap", "Trace/BPT trap"]),
    (ABORT, "SIGABRT", &["Aborted", "Abort trap"]),
    (BUS_ERROR, "SIGBUS", &["Bus error"]),
    (
        8,
        "SIGFPE",
        &["Floating point exception", "Floating-point exception"],
    ),
    (9, "SIGKILL", &["Killed"]),
    (SEGFAULT, "SIGSEGV", &["Segmentation fault"]),
];

/// The signal that a shell reports as 128 plus its number.
pub fn from_exit_status(status: i32) -> Option<i32> {
    (129..160).contains(&status).then(|| status - 128)
}

/// The signal that `text` starts by naming or describing, or that it gives as an exit status.
pub fn described_by(text: &str) -> Option<i32> {
    if let Ok(status) = text.parse::<i32>() {
        // Python, and so lit, reports a signal as its negative.
        return from_exit_status(status).or((-31..0).contains(&status).then(|| -status));
    }
    let text = text.to_lowercase();
    SIGNALS.iter().find_map(|(number, name, descriptions)| {
        let mut spellings = descriptions.iter().chain([name]);
        spellings
            .any(|spelling| text.starts_with(&spelling.to_lowercase()))
            .then_some(*number)
    })
}

/// Whether one fault can raise both. A bad address raises either of two, by where it points.
pub fn same_cause(a: i32, b: i32) -> bool {
    a == b
        || [a, b]
            .iter()
            .all(|signal| [SEGFAULT, BUS_ERROR].contains(signal))
}

pub fn name(signal: i32) -> String {
    let known = SIGNALS.iter().find(|(number, ..)| *number == signal);
    known.map_or_else(
        || format!("signal {signal}"),
        |(_, name, _)| name.to_string(),
    )
}
