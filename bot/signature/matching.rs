//! Decides whether two signatures show one bug.
//!
//! Merging two bugs blames an innocent commit, and splitting one only lengthens the list of
//! suspects. So what a log leaves out does not count against a match, but what both logs say must
//! agree, or differ only as a rewording or a renaming does.

use super::{Kind, Signature, frames, normalize, signal, wording};

pub fn same_bug(a: &Signature, b: &Signature) -> bool {
    let is_crash = |kind| matches!(kind, Kind::Crash | Kind::StackOverflow);
    if is_crash(a.kind) && is_crash(b.kind) {
        return a.key == b.key || same_crash(a, b);
    }
    if a.kind != b.kind {
        return false;
    }
    match a.kind {
        Kind::Assertion | Kind::Unreachable | Kind::Fatal | Kind::InternalError | Kind::Panic => {
            stacks_allow(a, b) && (a.key == b.key || same_report(a, b))
        }
        _ if a.key == b.key => true,
        Kind::Verifier => same_words(a, b) && passes(a, b) != Accord::Different,
        Kind::CannotSelect => operation(a) == operation(b) && passes(a, b) != Accord::Different,
        Kind::Sanitizer => {
            a.message == b.message && same_place(a, b) && files(a, b) != Accord::Different
        }
        Kind::CheckMismatch => a.message == b.message && !a.message.is_empty(),
        Kind::Rejected | Kind::Other => same_words(a, b),
        _ => false,
    }
}

/// How one fact compares between two logs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Accord {
    Same,
    /// Alike enough to have drifted.
    Close,
    /// At least one log does not say.
    Unknown,
    Different,
}

fn same_words(a: &Signature, b: &Signature) -> bool {
    a.message == b.message || wording::is_reworded(&a.message, &b.message)
}

fn same_crash(a: &Signature, b: &Signature) -> bool {
    let signals = a.signal.zip(b.signal);
    if signals.is_some_and(|(a, b)| !signal::same_cause(a, b)) || !same_words(a, b) {
        return false;
    }
    let shortest = a.frames.len().min(b.frames.len());
    if a.kind == Kind::StackOverflow && b.kind == a.kind && shortest > 0 {
        let shared = a.frames.iter().filter(|frame| b.frames.contains(frame));
        return 2 * shared.count() > shortest;
    }
    same_place(a, b)
}

/// For failures that are known by where they happen.
fn same_place(a: &Signature, b: &Signature) -> bool {
    match (stacks(a, b), passes(a, b)) {
        (Accord::Different, _) => false,
        (_, Accord::Different) => same_whole_stack(a, b),
        // Without frames, `simplifycfg` and `loop-simplifycfg` are two passes.
        (Accord::Unknown, Accord::Close) => false,
        _ => true,
    }
}

/// For failures that are known by what they say.
fn same_report(a: &Signature, b: &Signature) -> bool {
    let (function, file, pass) = (functions(a, b), files(a, b), passes(a, b));
    let in_own_pass = file == Accord::Same && (is_in_own_pass(a) || is_in_own_pass(b));
    if pass == Accord::Different && !in_own_pass && !same_whole_stack(a, b) {
        return false;
    }
    let moves = [function, file]
        .into_iter()
        .filter(|&place| place == Accord::Different);
    match moves.count() {
        // Neighbours have like names and say like things, so only one of the two may drift.
        0 if function == Accord::Close => {
            a.message == b.message || same_whole_stack(a, b) && is_edit(a, b)
        }
        0 => a.message == b.message || is_edit(a, b),
        moves => {
            // The accessors of a header repeat their assertions word for word.
            let is_unique =
                wording::is_distinctive(&a.message) && !a.is_from_header() && !b.is_from_header();
            a.message == b.message
                && (is_unique && (moves == 1 || pass == Accord::Same) || same_whole_stack(a, b))
        }
    }
}

fn is_edit(a: &Signature, b: &Signature) -> bool {
    match a.kind {
        Kind::Assertion => wording::is_edited_assertion(&a.message, &b.message),
        _ => wording::is_reworded(&a.message, &b.message),
    }
}

/// Whether the stacks under two messages leave room for one bug. They must agree if the message
/// could come from anywhere, and otherwise only meet near the top.
fn stacks_allow(a: &Signature, b: &Signature) -> bool {
    let is_commonplace = |s: &Signature| s.is_from_header() || !wording::is_distinctive(&s.message);
    // Two rewrites that misuse one helper meet too, in the loop that runs them both.
    let in_own_pass = is_in_own_pass(a) && is_in_own_pass(b);
    let meeting_points = |signature| -> Vec<&str> {
        let top = Signature::callers(signature).into_iter().take(4);
        top.filter(|frame| in_own_pass || !frames::is_dispatcher(frame))
            .collect()
    };
    let (ours, theirs) = (meeting_points(a), meeting_points(b));
    let meet = ours.iter().any(|frame| is_near_top(frame, &theirs, 4));
    stacks(a, b) != Accord::Different || meet && !is_commonplace(a) && !is_commonplace(b)
}

/// The node that could not be selected, whatever its type.
fn operation(signature: &Signature) -> impl PartialEq {
    pattern!(r" b?f\d+$").replace(&signature.message, "")
}

/// Whether the failure was raised in the file that is named after its pass.
fn is_in_own_pass(signature: &Signature) -> bool {
    let file = signature.source_file.as_deref().map(normalize::file_stem);
    let pass = signature.suspect_pass();
    let accord = compare_names(
        file.map(normalize::pass_words),
        pass.map(normalize::pass_words),
    );
    matches!(accord, Accord::Same | Accord::Close)
}

fn passes(a: &Signature, b: &Signature) -> Accord {
    let words = |s: &Signature| s.suspect_pass().map(normalize::pass_words);
    compare_names(words(a), words(b))
}

fn functions(a: &Signature, b: &Signature) -> Accord {
    let words = |s: &Signature| s.source_function.as_deref().map(function_words);
    compare_names(words(a), words(b))
}

fn files(a: &Signature, b: &Signature) -> Accord {
    let words = |s: &Signature| {
        Some(normalize::name_words(normalize::file_stem(
            s.source_file.as_ref()?,
        )))
    };
    compare_names(words(a), words(b))
}

fn function_words(name: &str) -> Vec<String> {
    normalize::name_words(frames::unqualified(name))
}

fn compare_names(a: Option<Vec<String>>, b: Option<Vec<String>>) -> Accord {
    let Some((a, b)) = a.zip(b) else {
        return Accord::Unknown;
    };
    match wording::words_added(&a, &b) {
        Some(0) => Accord::Same,
        Some(1) => Accord::Close,
        _ => Accord::Different,
    }
}

fn stacks(a: &Signature, b: &Signature) -> Accord {
    let (ours, theirs) = (a.callers(), b.callers());
    if ours.is_empty() || theirs.is_empty() {
        return Accord::Unknown;
    }
    // One top frame may stand in for another, if enough of the way there is the same.
    let callers = ours[1..].iter().zip(&theirs[1..]);
    let same_way = callers.take_while(|(a, b)| a == b && !frames::is_dispatcher(a));
    let enough = if passes(a, b) == Accord::Same { 2 } else { 3 };
    if joins(&ours, &theirs) || joins(&theirs, &ours) || same_way.count() >= enough {
        Accord::Close
    } else {
        Accord::Different
    }
}

/// Whether `other` is `stack` without its first few frames, as inlining or missing symbols make it.
fn joins(stack: &[&str], other: &[&str]) -> bool {
    let Some(at) = stack
        .iter()
        .take(3)
        .position(|frame| same_function(frame, other[0]))
    else {
        return false;
    };
    match (&stack[at + 1..], &other[1..]) {
        ([], _) | (_, []) => true,
        (ours, theirs) => is_near_top(ours[0], theirs, 3) || is_near_top(theirs[0], ours, 3),
    }
}

fn is_near_top(frame: &str, stack: &[&str], depth: usize) -> bool {
    stack
        .iter()
        .take(depth)
        .any(|other| same_function(frame, other))
}

/// Whether two frames name one function, which may have been given another word or class.
fn same_function(a: &str, b: &str) -> bool {
    // Every pass has a `run`, so there the class is the name.
    let words = |name| match frames::is_dispatcher(name) {
        true => normalize::name_words(name),
        false => function_words(name),
    };
    a == b || compare_names(Some(words(a)), Some(words(b))) != Accord::Different
}

/// Strong enough evidence to outweigh a name, since two passes may well crash in one helper.
fn same_whole_stack(a: &Signature, b: &Signature) -> bool {
    let stack = a.callers();
    stack == b.callers() && (stack.len() > 1 || stack.iter().any(|f| frames::pass_of(f).is_some()))
}
