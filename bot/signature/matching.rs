//! Decides whether two signatures with different keys still show one bug.
//!
//! Merging two bugs blames an innocent commit, and splitting one only lengthens the list of
//! suspects. So what a log leaves out never counts against a match, but what two logs both say
//! must agree, or differ only as a rewording or a renaming does.

use super::finding::is_verifier;
use super::{Kind, Signature, frames, normalize, signal, wording};

pub fn same_bug(a: &Signature, b: &Signature) -> bool {
    let is_crash = |kind| matches!(kind, Kind::Crash | Kind::StackOverflow);
    if is_crash(a.kind) && is_crash(b.kind) {
        return same_crash(a, b);
    }
    if a.kind != b.kind {
        return false;
    }
    match a.kind {
        Kind::TestFailed => false,
        Kind::CheckMismatch => {
            a.message == b.message && a.message.contains(':') && !a.message.ends_with("in input")
        }
        Kind::Rejected | Kind::Other => wording::is_reworded(&a.message, &b.message),
        Kind::Sanitizer => {
            a.message == b.message && same_place(a, b) && files(a, b) != Accord::Different
        }
        Kind::CannotSelect => operation(a) == operation(b) && passes(a, b) != Accord::Different,
        _ => same_report(a, b),
    }
}

/// How one fact compares between two logs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Accord {
    Same,
    /// Alike enough to be a renaming.
    Close,
    /// At least one log does not say.
    Unknown,
    Different,
}

fn same_crash(a: &Signature, b: &Signature) -> bool {
    let bad_address = |signal| {
        if signal == signal::BUS_ERROR {
            signal::SEGFAULT
        } else {
            signal
        }
    };
    let signals_differ = a
        .signal
        .zip(b.signal)
        .is_some_and(|(a, b)| bad_address(a) != bad_address(b));
    let same_words = a.message == b.message || wording::is_reworded(&a.message, &b.message);
    if signals_differ || !same_words {
        return false;
    }
    if a.kind == Kind::StackOverflow && b.kind == a.kind && stacks(a, b) != Accord::Unknown {
        let shared = a
            .frames
            .iter()
            .filter(|frame| b.frames.contains(frame))
            .count();
        return 2 * shared > a.frames.len().min(b.frames.len());
    }
    same_place(a, b)
}

/// For failures that are known by where they happen.
fn same_place(a: &Signature, b: &Signature) -> bool {
    match (stacks(a, b), passes(a, b)) {
        (Accord::Different, _) => false,
        // A pass may be renamed, but two passes may also crash in one helper.
        (Accord::Same, Accord::Different) => {
            frames::telling(&a.frames) == frames::telling(&b.frames) && a.frames.len() > 1
        }
        (_, Accord::Different) | (Accord::Unknown, Accord::Close) => false,
        _ => true,
    }
}

/// For failures that are known by what they say.
fn same_report(a: &Signature, b: &Signature) -> bool {
    let (function, file, pass, stack) = (functions(a, b), files(a, b), passes(a, b), stacks(a, b));
    if pass == Accord::Different
        && !(file == Accord::Same && (is_in_own_pass(a) || is_in_own_pass(b)))
        && !(stack == Accord::Same && same_place(a, b))
    {
        return false;
    }
    let moved = function == Accord::Different || file == Accord::Different;
    // The verifier's own frames say nothing, and a function renamed is renamed in the stack too.
    if stack == Accord::Different && a.kind != Kind::Verifier && !(moved && same_callers(a, b)) {
        return false;
    }
    if a.message == b.message {
        let both_moved = function == Accord::Different && file == Accord::Different;
        return if both_moved {
            wording::is_distinctive(&a.message) && (pass == Accord::Same || same_callers(a, b))
        } else {
            !moved || wording::is_distinctive(&a.message)
        };
    }
    match a.kind {
        _ if moved => false,
        Kind::Assertion => wording::is_edited_assertion(&a.message, &b.message),
        Kind::InternalError if function == Accord::Close => false,
        _ => wording::is_reworded(&a.message, &b.message),
    }
}

fn operation(signature: &Signature) -> Option<&str> {
    let name = pattern!(r"^([^ ]+)(?: b?f\d+)?$").captures(&signature.message);
    name.and_then(|name| name.get(1))
        .map(|name| name.as_str())
        .or(Some(&signature.message))
}

/// Whether the failure was raised in the file that is named after its pass.
fn is_in_own_pass(signature: &Signature) -> bool {
    let (Some(file), Some(pass)) = (&signature.source_file, &signature.pass) else {
        return false;
    };
    wording::is_renamed(
        &normalize::pass_words(normalize::file_stem(file)),
        &normalize::pass_words(pass),
    )
}

fn passes(a: &Signature, b: &Signature) -> Accord {
    let words = |signature: &Signature| {
        signature
            .pass
            .as_deref()
            .filter(|pass| !is_verifier(pass))
            .map(normalize::pass_words)
    };
    compare_names(words(a), words(b))
}

fn functions(a: &Signature, b: &Signature) -> Accord {
    let words = |signature: &Signature| signature.source_function.as_deref().map(function_words);
    compare_names(words(a), words(b))
}

fn files(a: &Signature, b: &Signature) -> Accord {
    let words = |signature: &Signature| {
        signature
            .source_file
            .as_deref()
            .map(normalize::file_stem)
            .map(normalize::name_words)
    };
    compare_names(words(a), words(b))
}

fn function_words(name: &str) -> Vec<String> {
    normalize::name_words(frames::unqualified(name))
}

fn compare_names(a: Option<Vec<String>>, b: Option<Vec<String>>) -> Accord {
    match a.zip(b) {
        None => Accord::Unknown,
        Some((a, b)) if a.concat() == b.concat() => Accord::Same,
        Some((a, b)) if wording::is_renamed(&a, &b) => Accord::Close,
        Some(_) => Accord::Different,
    }
}

fn stacks(a: &Signature, b: &Signature) -> Accord {
    let (ours, theirs) = (frames::telling(&a.frames), frames::telling(&b.frames));
    let (Some(our_top), Some(their_top)) = (ours.first(), theirs.first()) else {
        return Accord::Unknown;
    };
    // Inlining and missing symbols take frames off the top.
    let reaches = |stack: &[&str], other: &[&str]| {
        let below = stack.iter().take(3).position(|frame| *frame == other[0]);
        below.is_some_and(|below| share_a_caller(&stack[below + 1..], &other[1..]))
    };
    let renamed = wording::is_renamed(&function_words(our_top), &function_words(their_top))
        && ours.get(1) == theirs.get(1);
    let specific_callers = ours[1..]
        .iter()
        .zip(&theirs[1..])
        .take_while(|(a, b)| a == b && !frames::is_dispatcher(a));
    if our_top == their_top && reaches(&ours, &theirs) {
        Accord::Same
    } else if reaches(&ours, &theirs)
        || reaches(&theirs, &ours)
        || renamed && our_top != their_top
        || specific_callers.count() >= 3
    {
        Accord::Close
    } else {
        Accord::Different
    }
}

/// Whether the nearest caller in one stack is near the top of the other.
fn share_a_caller(a: &[&str], b: &[&str]) -> bool {
    let leads = |ours: &[&str], theirs: &[&str]| {
        let is_ours =
            |frame: &&str| wording::is_renamed(&function_words(frame), &function_words(ours[0]));
        theirs.iter().take(3).any(is_ours)
    };
    a.is_empty() || b.is_empty() || leads(a, b) || leads(b, a)
}

/// Whether two stacks are the same below their top frames.
fn same_callers(a: &Signature, b: &Signature) -> bool {
    a.frames.len() > 1 && b.frames.len() > 1 && a.frames[1..] == b.frames[1..]
}
