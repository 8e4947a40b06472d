//! Pairs of failures that are one bug, and pairs that are two.

use super::run;
use crate::signature::Ending;

#[track_caller]
fn check(a: &str, b: &str, expected: bool) {
    let (a, b) = (run(Ending::Exit(1), a), run(Ending::Exit(1), b));
    assert_eq!(
        (a.matches(&b), b.matches(&a)),
        (expected, expected),
        "{a:#?}\n{b:#?}"
    );
}

#[track_caller]
fn same(a: &str, b: &str) {
    check(a, b, true);
}

#[track_caller]
fn different(a: &str, b: &str) {
    check(a, b, false);
}

fn assertion(file: &str, function: &str, text: &str) -> String {
    format!("opt: lib/{file}:12: void {function}(int): Assertion `{text}' failed.\n")
}

/// A stack dump. An empty pass is left out, and `frames` are separated by spaces.
fn dump(pass: &str, frames: &str) -> String {
    let mut dump = "Stack dump:\n".to_owned();
    if !pass.is_empty() {
        dump += &format!("1.\tRunning pass '{pass}' on function '@f'\n");
    }
    for (depth, frame) in frames.split_whitespace().enumerate() {
        dump += &format!("#{depth} 0x00{depth} {frame}(int) (/bin/opt+0x12)\n");
    }
    dump
}

const SHRINK: &str = r#"Width < OldWidth && "shrinking must lose some bits""#;

#[test]
fn an_assertion_is_followed_through_edits() {
    let edited = |text| assertion("Narrow.cpp", "shrink", text);
    let original = edited(SHRINK);
    same(
        &original,
        &edited(r#"Width < OldWidth && "the new type is no smaller""#),
    );
    same(
        &original,
        &edited(r#"To.bits() < From.bits() && "shrinking must lose some bits""#),
    );
    same(&original, &edited("Width < OldWidth"));
    same(&original, &assertion("Narrow.cpp", "truncate", SHRINK));
    same(&original, &assertion("Resize.cpp", "shrink", SHRINK));
    same(&original, &format!("Assertion `{SHRINK}' failed."));
}

#[test]
fn neighbouring_assertions_differ() {
    let neighbours = [
        (SHRINK, r#"isInteger(Ty) && "only integers shrink""#),
        (r#"false && "unknown opcode""#, r#"false && "unknown type""#),
        (
            r#"Ty.isInt() && "Bad SIGN_EXTEND""#,
            r#"Ty.isInt() && "Bad ZERO_EXTEND""#,
        ),
        (
            r#"isLive(LHS) && "LHS is not live""#,
            r#"isLive(RHS) && "RHS is not live""#,
        ),
        ("Lanes == 2", "Lanes == 4"),
        ("Lanes < Limit", "Lanes > Limit"),
    ];
    for (a, b) in neighbours {
        different(
            &assertion("Narrow.cpp", "shrink", a),
            &assertion("Narrow.cpp", "shrink", b),
        );
    }
    different(
        &assertion("Narrow.cpp", "shrink", "Ty"),
        &assertion("Narrow.cpp", "widen", "Ty"),
    );
    different(
        &assertion("Narrow.cpp", "shrink", SHRINK),
        &assertion("Loop.cpp", "peel", SHRINK),
    );
}

#[test]
fn one_assertion_in_two_passes_is_two_bugs_unless_the_pass_was_renamed() {
    let failed = |file, pass, frames| assertion(file, "shrink", SHRINK) + &dump(pass, frames);
    different(
        &failed("Type.cpp", "gvn", ""),
        &failed("Type.cpp", "licm", ""),
    );
    same(&failed("Type.cpp", "gvn", ""), &failed("Type.cpp", "", ""));
    same(
        &failed("Type.cpp", "Cast Folding", ""),
        &failed("Type.cpp", "fold-casts", ""),
    );
    same(
        &failed("Narrow.cpp", "narrow", ""),
        &failed("Narrow.cpp", "slim", ""),
    );
    same(
        &failed("Type.cpp", "narrow", "fit walk"),
        &failed("Type.cpp", "slim", "fit walk"),
    );
}

#[test]
fn a_helper_misused_by_two_rewrites_is_two_bugs() {
    let failed = |file, frames| assertion(file, "shrink", SHRINK) + &dump("narrow", frames);
    different(
        &failed("Type.cpp", "shrink foldAdd run"),
        &failed("Type.cpp", "shrink foldMul run"),
    );
    same(
        &failed("Type.cpp", "shrink fit foldAdd"),
        &failed("Type.cpp", "shrink resize foldAdd"),
    );
    same(
        &failed("Narrow.cpp", "shrink fit run"),
        &failed("Narrow.cpp", "shrink resize run"),
    );
}

#[test]
fn a_commonplace_message_is_told_apart_by_its_caller() {
    let cast = |frames| {
        assertion("Casting.h", "cast", r#"isa<To>(V) && "wrong type""#) + &dump("gvn", frames)
    };
    different(&cast("cast foldLoad walk"), &cast("cast foldPhi walk"));
    same(&cast("cast foldLoad walk"), &cast("foldLoad walk"));
    let unwrap = |caller| {
        format!(
            "thread 'main' panicked at a.rs:1:1:\ncalled `Option::unwrap()` on a `None` value\nstack backtrace:\n 0: cc::{caller}\n 1: cc::main"
        )
    };
    different(&unwrap("parse"), &unwrap("emit"));
}

#[test]
fn a_crash_is_followed_as_its_stack_drifts() {
    let original = dump("narrow", "fitLane shrinkPhi visitLoop run");
    same(
        &original,
        &dump("narrow", "laneType fitLane shrinkPhi visitLoop run"),
    );
    same(&original, &dump("narrow", "shrinkPhi visitLoop run"));
    same(&original, &dump("narrow", "fitLane visitLoop run"));
    same(
        &original,
        &dump("narrow", "fitVectorLane shrinkPhi visitLoop run"),
    );
    same(&original, &dump("narrow", "resize shrinkPhi visitLoop run"));
    same(&original, &dump("slim", "fitLane shrinkPhi visitLoop run"));
    same(&original, &dump("NarrowPass", ""));
    same(&original, "Segmentation fault");
}

#[test]
fn crashes_in_different_places_differ() {
    different(
        &dump("narrow", "foldAdd visit run"),
        &dump("narrow", "foldMul visit run"),
    );
    different(
        &dump("", "foo optimize main"),
        &dump("", "bar optimize main"),
    );
    different(
        &dump("", "knownBits foldAdd"),
        &dump("", "knownBits hoistLoad"),
    );
    different(&dump("gvn", "knownBits"), &dump("licm", "knownBits"));
    different(&dump("simplifycfg", ""), &dump("loop-simplifycfg", ""));
    different(
        &dump("", "llvm::GVNPass::run"),
        &dump("", "llvm::LICMPass::run"),
    );
    different(
        &dump("gvn", ""),
        &format!("free(): invalid pointer\n{}", dump("gvn", "")),
    );
}

#[test]
fn selection_failures_go_by_the_operation() {
    let node = |node| format!("LLVM ERROR: Cannot select: t7: {node} t3, t5");
    same(&node("v4f32 = fmaxnum"), &node("f64 = fminnum"));
    same(&node("i8 = ctpop"), &node("v2i64 = ctpop"));
    different(&node("i8 = ctpop"), &node("i8 = bswap"));
    let intrinsic = |name| format!("LLVM ERROR: Cannot select: intrinsic %llvm.{name}");
    different(&intrinsic("arm.crc"), &intrinsic("arm.rbit"));
}

#[test]
fn messages_may_gain_words_but_not_swap_them() {
    let fatal = |message| format!("LLVM ERROR: {message}");
    same(
        &fatal("cannot widen this operand"),
        &fatal("unable to widen the vector operand"),
    );
    different(
        &fatal("cannot widen this operand"),
        &fatal("cannot split this operand"),
    );
    different(
        &fatal("vector lane is legal"),
        &fatal("vector lane is not legal"),
    );
}

#[test]
fn checks_go_by_the_directive_that_failed() {
    let failed = |place, directive| {
        format!(
            "{place}:10: error: CHECK: expected string not found in input\n; CHECK: {directive}\n  ^"
        )
    };
    same(
        &failed("a.ll:3", "ret i8 1"),
        &failed("/tmp/reduced.ll:9", "ret i8 1"),
    );
    different(&failed("a.ll:3", "ret i8 1"), &failed("a.ll:4", "ret i8 2"));
}

#[test]
fn a_scripts_own_words_count_and_its_numbers_do_not() {
    let original = "crash in foo at 0x1234 line 7";
    same(
        original,
        "step 9\ncrash in foo at 0x99 line 812\ntest failed",
    );
    same(original, "fatal: crash in foo");
    different(original, "crash in bar at 0x99 line 8");
    different(original, "assertion in foo");
    different("error: crash A", "error: crash B");
    different("bug in pass1", "bug in pass2");
    same(
        "Sat Jan  2 10:00:01 error: /tmp/a1/x.c broke 3fa9c01e after 12ms",
        "Sun Feb 14 23:59:59 error: out/y.c broke b7d00c4 after 1.5 s",
    );
    for ending in ["\nSegmentation fault", "\nStack dump:"] {
        different(
            &format!("crash in foo{ending}"),
            &format!("crash in bar{ending}"),
        );
        different(
            &format!("{ending}\ncrash in foo"),
            &format!("{ending}\ncrash in bar"),
        );
    }
}
