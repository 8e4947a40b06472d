//! The command line.

use firstbad_optimizer::driver::Outcome;

use crate::cases::opt;

const TWO_FUNCTIONS: &str = "
define i8 @first() {
  %sum = add i8 1, 2
  ret i8 %sum
}
define i8 @second() {
  %sum = add i8 3, 4
  ret i8 %sum
}";

#[test]
fn every_spelling_of_a_pipeline_does_the_same() {
    let expected = opt("-passes=instsimplify", TWO_FUNCTIONS);
    assert!(expected.output.contains("ret i8 3") && expected.output.contains("ret i8 7"));
    for flags in [
        "--passes instsimplify -S -o - -",
        "-p=dce,instsimplify,verify",
        "-constprop -verify -verify-each",
        "-passes=module(function<eager-inv>(instcombine<max-iterations=1;no-verify-fixpoint>,dce)),verify",
    ] {
        assert_eq!(opt(flags, TWO_FUNCTIONS), expected, "{flags}");
    }
}

#[test]
fn bad_flags_are_named() {
    for (flags, message) in [
        (
            "-passes=gvn",
            "unknown pass name 'gvn'; the passes are dce,",
        ),
        ("-passes=function(dce", "invalid pipeline 'function(dce'"),
        ("-passes=dce)", "invalid pipeline 'dce)'"),
        ("-licm", "Unknown command line argument '-licm'"),
        ("-o", "-o requires a value"),
        ("-opt-bisect-limit=some", "takes an integer, not 'some'"),
        (
            "-data-layout=p:64",
            "malformed data layout specification 'p:64'",
        ),
        ("a.ll b.ll", "Too many positional arguments"),
        (
            "no-such-file.ll",
            "no-such-file.ll: error: Could not open input file",
        ),
        (
            "-o no-such-folder/out.ll",
            "no-such-folder/out.ll: error: Could not write output",
        ),
    ] {
        let run = opt(flags, "");
        assert_eq!(run.outcome, Outcome::Rejected, "{flags}");
        assert!(
            run.errors.starts_with("opt: ") && run.errors.contains(message),
            "{}",
            run.errors
        );
    }
}

#[test]
fn the_bisect_limit_skips_later_runs() {
    let run = opt(
        "-passes=dce,instsimplify -opt-bisect-limit=3",
        TWO_FUNCTIONS,
    );
    let log = "BISECT: running pass (1) dce on first
BISECT: running pass (2) instsimplify on first
BISECT: running pass (3) dce on second
BISECT: NOT running pass (4) instsimplify on second
";
    assert_eq!(run.errors, log);
    assert!(run.output.contains("ret i8 3") && run.output.contains("add i8 3, 4"));
    assert!(
        !opt("-dce -opt-bisect-limit=-1", TWO_FUNCTIONS)
            .errors
            .contains("NOT")
    );
}

#[test]
fn flags_override_the_target() {
    let source = "target triple = \"x86_64\"
define i16 @f() {
  %bits = bitcast <2 x i8> <i8 1, i8 0> to i16
  ret i16 %bits
}";
    let output = opt("-instsimplify -mtriple=armeb -data-layout=E", source).output;
    assert!(output.starts_with("target datalayout = \"E\"\ntarget triple = \"armeb\"\n"));
    assert!(output.contains("ret i16 256"));
    assert_eq!(opt("-disable-output", source).output, "");
}

#[test]
fn a_broken_function_is_reported_as_llvm_does() {
    let source = "define i8 @f() {\n  ret i16 0\n}";
    let run = opt("-disable-verify -passes=verify", source);
    let report = "Function return type does not match operand type of return inst!
  ret i16 0
in function f
LLVM ERROR: Broken function found, compilation aborted!
Stack dump:
0.\tProgram arguments: opt -disable-verify -passes=verify
1.\tRunning pass 'Module Verifier' on function '@f'
";
    assert_eq!(
        (run.outcome, run.errors.as_str()),
        (Outcome::Crashed, report)
    );
    let run = opt("-disable-verify -verify-each -dce", source);
    assert!(
        run.errors.contains("found after pass \"dce\"")
            && run.errors.contains("Running pass 'dce'")
    );
}

#[test]
fn other_encodings_are_read_or_named() {
    let latin1 = b"; caf\xe9\n@s = constant [1 x i8] c\"\xe9\"";
    assert!(opt("", latin1).output.contains(r#"c"\E9""#));
    assert!(opt("", b"BC\xc0\xde").errors.contains("llvm-dis"));
    assert!(opt("", b"\xff\xfe;\0").errors.contains("UTF-16"));
}
