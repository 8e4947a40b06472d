//! `firstbad reduce`, with scripts as compilers and, where marked, with LLVM.

use std::fs;
use std::process::Stdio;

use crate::toy::{CRASH, OTHER_CRASH, Ran, Toy, eventually};

const VARIED: &str = include_str!("../inputs/varied.ll");

/// A toy whose `cc` crashes on `add nuw`, and in another way on what has no `trunc`.
fn toy() -> Toy {
    let toy = Toy::new(0, |_, _| {});
    let compiler = format!(
        "#!/bin/sh\ncksum <\"$1\" >>\"$TOY/runs.log\"\n\
         grep -q trunc \"$1\" || {{ {OTHER_CRASH} }}\ngrep -q 'add nuw' \"$1\" || exit 0\n{CRASH}"
    );
    toy.write("cc", compiler);
    toy.write("in.ll", VARIED);
    toy
}

fn reduce(toy: &Toy, arguments: &[&str]) -> Ran {
    let usual = ["reduce", "--json", "in.ll", "-o", "out.ll"];
    Ran::of(&mut toy.firstbad(&[&usual, arguments].concat()))
}

fn read(toy: &Toy, name: &str) -> String {
    fs::read_to_string(toy.path(name)).unwrap_or_default()
}

#[test]
fn holds_the_first_failure_and_tests_nothing_twice() {
    let toy = toy();
    let ran = reduce(&toy, &["-j", "1", "--", "./cc", "{}"]);
    assert_eq!((ran.status, &ran.json["finished"]), (0, &true.into()));
    assert_eq!(ran.json["after"]["instructions"], 3);
    let reduced = read(&toy, "out.ll");
    assert!(reduced.starts_with("; RUN: ./cc %s\n"), "{reduced}");
    assert!(reduced.contains("trunc") && reduced.contains("add nuw"));
    assert!(!reduced.contains('!') && !reduced.contains("declare"));

    let log = read(&toy, "runs.log");
    let distinct: std::collections::BTreeSet<&str> = log.lines().collect();
    assert_eq!(distinct.len(), log.lines().count());

    reduce(&toy, &["-j", "5", "--", "./cc", "{}"]);
    assert_eq!(read(&toy, "out.ll"), reduced);
    // The result states its own command, and there is nothing more to take from it.
    toy.write(
        "in.ll",
        format!("\u{feff}{}", reduced.replace('\n', "\r\n")),
    );
    reduce(&toy, &[]);
    assert_eq!(read(&toy, "out.ll"), reduced);
}

#[test]
fn takes_a_script_of_llvm_reduce() {
    let toy = toy();
    toy.write("wanted.sh", "#!/bin/sh\ngrep -q \"$1\" \"$2\"\n");
    let ran = reduce(&toy, &["--test", "wanted.sh", "--test-arg", "landingpad"]);
    assert_eq!(ran.status, 0);
    let reduced = read(&toy, "out.ll");
    assert!(reduced.contains("landingpad") && !reduced.contains("RUN"));
    assert!(ran.json["after"]["instructions"].as_u64().unwrap() <= 4);

    reduce(&toy, &["--test", "wanted.sh", "--test-arg", "fmul"])
        .assert_refuses("does not find the input interesting");
}

#[test]
fn says_what_is_wrong_with_a_request() {
    let toy = toy();
    for (arguments, complaint) in [
        (&[][..], "not a file with a `RUN:` line"),
        (&["--", "true", "{}"], "passes, so there is no failure"),
        (&["--", "./cc"], "does not mention the input"),
        (&["--", "./missing", "{}"], "cannot be run"),
        (&["--test", "missing.sh"], "missing or not executable"),
    ] {
        reduce(&toy, arguments).assert_refuses(complaint);
    }
    assert!(!toy.path("out.ll").exists());
}

/// The script stalls for good on the first candidate that has lost its loop.
fn stalling_toy() -> Toy {
    let toy = toy();
    let script = "#!/bin/sh\ngrep -q trunc \"$1\" || exit 1\ngrep -q switch \"$1\" && exit\n\
                  touch \"$TOY/stalled\"; sleep 600\n";
    toy.write("stall.sh", script);
    toy
}

/// Returns what it printed.
fn interrupt_when(toy: &Toy, arguments: &[&str], happened: impl Fn() -> bool) -> String {
    let mut command = toy.firstbad(&[&["reduce"], arguments].concat());
    let child = command.stdout(Stdio::piped()).spawn().unwrap();
    eventually(happened);
    let id = child.id().to_string();
    let signalled = toy.sealed("sh").args(["-c", "kill -INT $0", &id]).status();
    assert!(signalled.unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn an_interrupt_leaves_the_best_so_far() {
    let toy = stalling_toy();
    let arguments = ["in.ll", "-o", "out.ll", "--test", "stall.sh"];
    let said = interrupt_when(&toy, &arguments, || toy.path("stalled").exists());
    assert!(said.contains("out.ll holds"));
    let best = read(&toy, "out.ll");
    assert!(best.contains("trunc") && best.len() < VARIED.len() * 3 / 4);
}

#[test]
fn a_budget_leaves_the_best_so_far() {
    let toy = stalling_toy();
    let ran = reduce(&toy, &["--test", "stall.sh", "--budget", "1s"]);
    assert_eq!((ran.status, &ran.json["finished"]), (0, &false.into()));
    assert!(read(&toy, "out.ll").contains("switch"));
}

#[test]
fn a_miscompile_is_not_reduced_to_a_wrong_or_undefined_program() {
    let toy = toy();
    // It "miscompiles" any division, unless its passes are turned off.
    let opt = "#!/bin/sh\ncase $* in *limit=0*) exit;; esac\ngrep udiv \"$1\"; true\n";
    toy.write("bin/opt", opt);
    toy.write("bin/lli", "#!/bin/sh\n! grep -q udiv\n");
    let program = "; RUN: opt %s | lli\ndefine i32 @main() {\n  %slot = alloca i32\n  \
                   store i32 3, ptr %slot\n  %n = load i32, ptr %slot\n  %q = udiv i32 2, %n\n  \
                   %unused = mul i32 %q, %n\n  ret i32 %q\n}\n";
    toy.write("in.ll", program);
    assert_eq!(reduce(&toy, &["--bin", "bin"]).status, 0);
    let reduced = read(&toy, "out.ll");
    assert!(reduced.contains("store i32 3") && reduced.contains("udiv i32 2, %n"));
    assert!(!reduced.contains("mul"));

    toy.write("in.ll", program.replace("store i32 3", "store i32 0"));
    reduce(&toy, &["--bin", "bin"]).assert_refuses("has undefined behaviour");
}

fn reduce_with_llvm(release: u8, input: &str) -> (Toy, Ran) {
    let toy = Toy::new(0, |_, _| {});
    toy.write("in.ll", input);
    let bin = format!("/usr/lib/llvm-{release}/bin");
    let ran = reduce(&toy, &["--bin", &bin, "--timeout", "3s"]);
    assert_eq!(ran.status, 0);
    (toy, ran)
}

/// Type promotion in LLVM 14 to 16 widens the operand of the cast, and not its result.
const BREAKS_TYPE_PROMOTION: &str = "; RUN: llc -O2 -mtriple=aarch64 %s -o - | FileCheck %s
; CHECK: strb
define void @mark(i8 zeroext %from, i8 zeroext %to, i8* %marks) {
entry:
  br label %loop
loop:
  %at = phi i8 [ %from, %entry ], [ %same, %loop ]
  %index = zext i8 %at to i64
  %mark = getelementptr i8, i8* %marks, i64 %index
  store volatile i8 1, i8* %mark
  %next = or i8 %at, 3
  %same = bitcast i8 %next to i8
  %more = icmp ult i8 %next, %to
  br i1 %more, label %loop, label %done
done:
  ret void
}
";

#[test]
#[ignore = "needs LLVM; run .ci/full"]
fn names_the_pass_that_broke_what_the_verifier_refuses() {
    let (toy, ran) = reduce_with_llvm(16, BREAKS_TYPE_PROMOTION);
    assert_eq!(ran.json["signature"]["pass"], "Module Verifier");
    assert_eq!(ran.json["guilty_pass"], "Type Promotion");
    assert_eq!(ran.json["commands"][0], "llc -mtriple=aarch64 %s -o -");
    let mut oldest = toy.sealed("llvm-as-13");
    assert!(oldest.arg("out.ll").status().unwrap().success());

    let mut assemble = toy.sealed("llvm-as-16");
    assert!(assemble.arg("in.ll").status().unwrap().success());
    let command = [
        "reduce",
        "--json",
        "in.bc",
        "-o",
        "again.ll",
        "--",
        "llc-16",
        "-mtriple=aarch64",
        "{}",
    ];
    let from_bitcode = Ran::of(&mut toy.firstbad(&command));
    assert_eq!(from_bitcode.json["guilty_pass"], "Type Promotion");
}

#[test]
#[ignore = "needs LLVM; run .ci/full"]
fn cuts_a_pipeline_down_to_the_pass_that_hangs() {
    let input = "; RUN: opt -O2 -disable-output %s\n@a = external global i8\n\
                 @b = external global i8\ndefine i16 @f(i16 %x) {\n\
                 %1 = shl i16 5, ptrtoint (ptr @a to i16)\n\
                 %2 = shl i16 %1, ptrtoint (ptr @b to i16)\n\
                 %3 = mul i16 %2, %x\nret i16 %3\n}\n";
    let (_, ran) = reduce_with_llvm(19, input);
    assert_eq!(ran.json["guilty_pass"], "InstCombinePass");
    let command = "opt -passes=instcombine -disable-output %s";
    assert_eq!(ran.json["commands"][0], command);
}

#[test]
#[ignore = "needs LLVM; run .ci/full"]
fn leaves_what_it_cannot_read_to_llvm_reduce() {
    let too_deep = format!("{}i8{}", "[1 x ".repeat(200), "]".repeat(200));
    let unknown = format!("@other = global {too_deep} zeroinitializer\n");
    let (toy, ran) = reduce_with_llvm(16, &format!("{BREAKS_TYPE_PROMOTION}{unknown}"));
    assert!(ran.json["after"]["instructions"].is_null());
    let reduced = read(&toy, "out.ll");
    assert!(reduced.contains("bitcast") && !reduced.contains("@other"));
}

#[test]
#[ignore = "needs C-Vise; run .ci/full"]
fn leaves_c_to_cvise() {
    let toy = Toy::new(0, |_, _| {});
    toy.write(
        "cc",
        format!("#!/bin/sh\ngrep -q needle \"$1\" || exit 0\n{CRASH}"),
    );
    toy.write("in.c", "// RUN: ./cc %s\nint hay;\nint needle;\n");
    // It would go on for minutes, trying each of its passes on what is left.
    let has_shrunk =
        || read(&toy, "out.c").contains("needle") && !read(&toy, "out.c").contains("hay");
    interrupt_when(&toy, &["in.c", "-o", "out.c"], has_shrunk);
    assert!(has_shrunk() && read(&toy, "out.c").starts_with("// RUN: ./cc %s\n"));
}
