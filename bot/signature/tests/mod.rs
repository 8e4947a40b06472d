//! Tests of how runs end. Logs are in `fixtures`, and pairs of failures in `pairs`.

mod fixtures;
mod pairs;

use std::process::Command;

use super::{Ending, Kind, Signature};

fn run(ending: Ending, log: &str) -> Signature {
    Signature::of_run(ending, log.as_bytes())
}

#[test]
fn an_excerpt_shows_the_failure_and_no_bystander() {
    let log = "a.c:2: int x y;\n             ^ expected ';'";
    let marked = Signature::of_streams(Ending::Exit(1), log.as_bytes(), b"");
    assert_eq!(
        (&*marked.title, &*marked.excerpt),
        ("Failed: expected ';'", log)
    );
    assert_eq!(
        run(Ending::Exit(3), "ld: NOTE: this is deprecated").excerpt,
        ""
    );
}

#[test]
fn a_signal_has_one_key_however_it_is_reported() {
    let reports = [
        (Ending::Signal(11), ""),
        (Ending::Exit(139), "compiling 3 functions"),
        (
            Ending::Exit(139),
            "t.sh: line 2: 4711 Segmentation fault      (core dumped) cc t.c",
        ),
        (Ending::Exit(1), "Segmentation fault: 11"),
        (Ending::Exit(1), "zsh: segmentation fault  cc t.c"),
        (Ending::Exit(2), "make: *** [Makefile:4: t.o] Error 139"),
        (
            Ending::Exit(1),
            "clang: error: unable to execute command: Segmentation fault",
        ),
        (Ending::Exit(1), "Exit Code: -11"),
        (
            Ending::Exit(2),
            "Segmentation fault\nFileCheck error: '<stdin>' is empty.",
        ),
    ];
    for (ending, log) in reports {
        assert_eq!(run(ending, log).key, "crash | SIGSEGV", "{log}");
    }
    assert!(!run(Ending::Signal(11), "").matches(&run(Ending::Signal(6), "")));
}

#[test]
fn a_broken_pipe_yields_to_the_command_that_left() {
    let log = "llc: Unknown command line argument '-odd'.";
    assert_eq!(run(Ending::Exit(141), log).kind, Kind::Rejected);
}

#[test]
fn every_hang_is_the_same() {
    let hang = run(Ending::TimedOut, "error: still folding");
    assert_eq!(hang.kind, Kind::Hang);
    assert!(hang.matches(&run(Ending::Exit(124), "")));
    assert!(hang.matches(&run(Ending::Signal(24), "round 9000")));
    assert!(!hang.matches(&run(Ending::Signal(9), "")));
}

#[test]
fn every_wrong_output_is_the_same() {
    let wrong = Signature::wrong_output("a\n1\n", "a\n");
    assert_eq!(
        wrong.excerpt,
        "line 2: expected \"1\"\nline 2: got the end of the output"
    );
    assert!(wrong.matches(&run(Ending::Exit(1), "1c1\n< 3\n---\n> 4")));
    assert!(wrong.matches(&run(Ending::Exit(1), "miscompile: @f differs")));
    assert!(!wrong.matches(&Signature::unexpected_pass()));
}

#[test]
fn chatter_leaves_only_the_exit_status() {
    let chatter = [
        "",
        "built 3 files in 2s",
        "warning: this may fail\n0 errors",
        "+ cc -Werror bug.c",
        "  br label %\"assert failed\"\npanic:    ; preds = %2\n; call core::Error",
        "@text = constant [13 x i8] c\"LLVM ERROR: x\"\n  unreachable",
    ];
    for log in chatter {
        assert_eq!(
            run(Ending::Exit(3), log).key,
            "other | exit status 3",
            "{log}"
        );
    }
    assert!(!run(Ending::Exit(3), "").matches(&run(Ending::Exit(4), "")));
}

#[test]
fn only_a_refusal_is_rejected() {
    let is_rejected = |log| run(Ending::Exit(1), log).kind == Kind::Rejected;
    assert!(is_rejected("toycc: syntax error near 'vec'"));
    assert!(is_rejected("error: unknown option --fast"));
    assert!(!is_rejected("error: expected 3, got 4"));
    assert!(!is_rejected("cat: out: Invalid argument"));
    assert!(!is_rejected("t.c:3: error: internal error: bad register"));
    assert!(!is_rejected("t.c:3:1: error: expected ';'\nStack dump:"));
}

#[test]
fn a_stack_belongs_to_the_job_that_printed_it() {
    let first = run(
        Ending::Exit(1),
        "LLVM ERROR: no lanes\nFAILED: b.o\nStack dump:\n1.\tRunning pass 'gvn' on function '@f'",
    );
    assert_eq!(first.key, "fatal | no lanes");
    let silent = run(
        Ending::Exit(1),
        "Stack dump:\n1.\tRunning pass 'gvn' on function '@f'\nFAILED: b.o\nLLVM ERROR: no lanes",
    );
    assert_eq!(silent.key, "crash | gvn");
}

#[test]
fn endless_recursion_is_known_by_its_cycle() {
    let overflow = |cycle: [&str; 2]| {
        let frames = (0..256).map(|depth| format!("#{depth} 0x{0} {0}()\n", cycle[depth % 2]));
        run(
            Ending::Signal(11),
            &format!("Stack dump:\n{}", String::from_iter(frames)),
        )
    };
    assert_eq!(overflow(["term", "sum"]).key, "stack-overflow | sum | term");
    assert_eq!(overflow(["sum", "term"]).key, "stack-overflow | sum | term");
    assert!(overflow(["sum", "term"]).matches(&run(Ending::Signal(11), "")));
    assert!(!overflow(["sum", "term"]).matches(&overflow(["sum", "block"])));
}

#[test]
#[ignore = "needs LLVM; run .ci/full"]
fn every_llvm_release_gives_the_same_keys() {
    const BROKEN: &str = "define i8 @f() {\n%a = add i8 %b, 1\n%b = add i8 1, 1\nret i8 %a\n}";
    let cases = [
        (
            "-disable-verify -passes=verify",
            "verifier | Instruction does not dominate all uses",
        ),
        (
            "-passes=verify",
            "rejected | Instruction does not dominate all uses",
        ),
        (
            "-disable-verify -passes=odd",
            "rejected | unknown pass name 'odd'",
        ),
    ];
    for release in [13, 14, 15, 16, 19, 22] {
        for (flags, key) in cases {
            let script = format!("echo '{BROKEN}' | opt-{release} -disable-output {flags}");
            let output = Command::new("sh").args(["-c", &script]).output().unwrap();
            let ending = Ending::Exit(output.status.code().unwrap());
            assert_eq!(
                Signature::of_run(ending, &output.stderr).key,
                key,
                "{script}"
            );
        }
    }
}
