//! The refinement check, on the pairs of modules in the `.txt` files beside this one.
//!
//! Blank lines separate cases. In a case, a line that starts with `-` is only in the original, and
//! one with `+` only in the optimized module. Its first line says what the check must find:
//!
//! - `; legal: WHY`: it runs something, and finds no difference;
//! - `; wrong: TEXT`: a counterexample, with this in the report;
//! - `; unsure: TEXT`: it can run nothing, with this in the report.

use firstbad_optimizer::parse::parse;
use firstbad_optimizer::refine::{self, Options, Outcome, Report};
use firstbad_optimizer::verify::verify;

fn check(case: &str, options: &Options) -> Report {
    let [before, after] = [('-', '+'), ('+', '-')].map(|(kept, dropped)| {
        let lines = case.lines().filter(|line| !line.starts_with(dropped));
        let source: String = lines
            .map(|line| format!("{}\n", line.trim_start_matches(kept)))
            .collect();
        let module = parse(&source).unwrap_or_else(|error| panic!("{error} in\n{source}"));
        verify(&module).unwrap_or_else(|broken| panic!("{broken} in\n{source}"));
        module
    });
    refine::check(&before, &after, options)
}

fn check_file(text: &str) {
    let options = Options {
        exhaustive_bits: 8,
        fuel: 5000,
        ..Options::default()
    };
    let mut failures = String::new();
    for case in text.replace("\r\n", "\n").split("\n\n") {
        let (outcome, wanted) = match case.lines().next().and_then(|line| line.split_once(": ")) {
            Some(("; legal", _)) => (Outcome::NoDifference, ""),
            Some(("; wrong", text)) => (Outcome::Counterexample, text),
            Some(("; unsure", text)) => (Outcome::NothingRun, text),
            _ => panic!("no verdict in\n{case}"),
        };
        let report = check(case, &options);
        if report.outcome() != outcome || !report.to_string().contains(wanted) {
            failures += &format!("\n{case}\ngave\n{report}\n");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn values() {
    check_file(include_str!("values.txt"));
}

#[test]
fn floats() {
    check_file(include_str!("floats.txt"));
}

#[test]
fn memory() {
    check_file(include_str!("memory.txt"));
}

#[test]
fn calls() {
    check_file(include_str!("calls.txt"));
}

#[test]
fn threads_do_not_change_the_report() {
    let pair = |n: usize| {
        let changed = n + usize::from(n.is_multiple_of(7));
        format!(
            "define internal i32 @inner{n}(i32 %x) {{\n ret i32 %x\n}}
define i32 @outer{n}(i32 %x) {{
 %y = call i32 @inner{n}(i32 %x)
- %z = add i32 %y, {n}
+ %z = add i32 %y, {changed}
 ret i32 %z\n}}\n"
        )
    };
    let case: String = (0..40).map(pair).collect();
    let [alone, shared] = [1, 4].map(|threads| {
        let options = Options {
            threads,
            ..Options::default()
        };
        check(&case, &options)
    });
    assert_eq!(
        (shared.counterexamples.len(), shared.run_through_callers),
        (6, 40)
    );
    assert_eq!(alone.to_string(), shared.to_string());
}

#[test]
fn narrow_arguments_are_tried_exhaustively() {
    // The one input that differs is near no constant of either version.
    let case = "define i1 @f(i12 %x) {
-  %y = mul i12 %x, 1237
-  %hit = icmp eq i12 %y, 2001
-  ret i1 %hit
+  ret i1 false
}";
    let options = |exhaustive_bits| Options {
        inputs: 16,
        exhaustive_bits,
        ..Options::default()
    };
    assert_eq!(check(case, &options(11)).outcome(), Outcome::NoDifference);
    assert_eq!(check(case, &options(12)).outcome(), Outcome::Counterexample);
}

#[test]
fn internal_functions_run_alone_on_request() {
    let case = "define internal i8 @f(i8 %x) {\n-  ret i8 %x\n+  ret i8 7\n}";
    let options = |include_internal| Options {
        include_internal,
        ..Options::default()
    };
    assert_eq!(check(case, &options(false)).outcome(), Outcome::NothingRun);
    assert_eq!(
        check(case, &options(true)).outcome(),
        Outcome::Counterexample
    );
}

#[test]
fn the_report_starts_with_the_callee_that_is_to_blame() {
    let case = "define i1 @caller() {
  %r = call i1 @flip(i1 true)
  ret i1 %r
}
define i1 @flip(i1 %x) {
-  %r = xor i1 %x, true
-  ret i1 %r
+  ret i1 true
}
define i8 @same(i2 noundef %x) {
  ret i8 0
}
define void @spin() {
  br label %again
again:
  br label %again
}";
    let expected = "\
miscompile: @flip
  input:  i1 %x = true
  before: returns i1 false
  after:  returns i1 true

miscompile: @caller
  before: returns i1 false
  after:  returns i1 true

not run: runs out of fuel
  @spin
2 miscompiled: ran 3 of 4 functions, 1 on every input; inputs that agreed: 5";
    let options = Options {
        inputs: 1,
        fuel: 100,
        ..Options::default()
    };
    let report = check(case, &options).to_string();
    assert_eq!(report, expected);
}
