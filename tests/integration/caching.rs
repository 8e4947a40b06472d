//! Nothing is built or run twice without reason, and nothing stale is ever an answer.

use crate::toy::{BUILD, CRASH, Ran, Toy};

/// Crashes on inputs that mention `early` from commit 20, and `late` from commit 40.
fn two_bugs() -> Toy {
    Toy::new(64, |n, files| {
        files.keep(
            n >= 20,
            "src/early.sh",
            "if grep -q early \"$1\"; then echo 'LLVM ERROR: too early' >&2; exit 1; fi\n",
        );
        files.keep(
            n >= 40,
            "src/late.sh",
            &format!("if grep -q late \"$1\"; then {CRASH} fi\n"),
        );
    })
}

#[test]
fn asked_again_it_builds_nothing() {
    for storing in [&[][..], &["--artifact", "out/cc"]] {
        let toy = Toy::with_bug(|_, _| {});
        toy.bisect_all(storing).assert_blames(&toy.commits[40]);
        let built = toy.built();
        let again = toy.bisect_all(storing);
        again.assert_blames(&toy.commits[40]);
        assert_eq!(again.json["revert"]["status"], "verified");
        assert_eq!(toy.built(), built);
    }
}

#[test]
fn a_new_reproducer_uses_the_stored_builds() {
    let toy = Toy::with_bug(|_, _| {});
    toy.bisect_all(&["--artifact", "out"]);
    toy.write("crash.c", "// RUN: cc -O2 %s\n");
    let ran = toy.bisect_all(&["--artifact", "out"]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.json["builds"], 0);
}

#[test]
fn a_changed_input_or_script_gets_a_new_answer() {
    let toy = two_bugs();
    let ask = || toy.bisect(&["--good", &toy.commits[0], "--", "./check.sh"]);
    toy.write("check.sh", "#!/bin/sh\ncc \"$(dirname \"$0\")/one.c\"");
    toy.write("one.c", "late");
    ask().assert_blames(&toy.commits[40]);
    toy.write("one.c", "early");
    ask().assert_blames(&toy.commits[20]);
    toy.write("check.sh", "#!/bin/sh\ncc two.c");
    toy.write("two.c", "late");
    ask().assert_blames(&toy.commits[40]);
}

#[test]
fn so_does_an_input_that_no_name_in_the_script_points_to() {
    for storing in [&[][..], &["--artifact", "out"]] {
        let toy = two_bugs();
        toy.write(
            "check.sh",
            "#!/bin/sh\ncc \"$(dirname \"$0\")/$(printenv CASE | tr a-z A-Z)\"",
        );
        let ask = |case: &str| {
            let arguments = [storing, &["--good", &toy.commits[0], "--", "./check.sh"]].concat();
            Ran::of(toy.bisect_command(&arguments).env("CASE", case))
        };
        toy.write("ONE", "late");
        toy.write("TWO", "late");
        ask("one").assert_blames(&toy.commits[40]);
        assert_eq!(ask("one").json["builds"], 0);
        toy.write("ONE", "early");
        ask("one").assert_blames(&toy.commits[20]);
        ask("two").assert_blames(&toy.commits[40]);
    }
}

#[test]
fn a_changed_build_command_or_build_script_gets_a_new_answer() {
    let toy = two_bugs();
    toy.write("crash.c", "// RUN: cc %s\nearly late");
    let build = format!("sh '{}'", toy.write("make.sh", BUILD).display());
    toy.bisect_all(&["--build", &build])
        .assert_blames(&toy.commits[20]);
    toy.write("make.sh", format!("rm -f src/early.sh; {BUILD}"));
    toy.bisect_all(&["--build", &build])
        .assert_blames(&toy.commits[40]);
    toy.bisect_all(&["--build", BUILD])
        .assert_blames(&toy.commits[20]);
}

#[test]
fn a_changed_host_compiler_is_no_commits_fault() {
    let toy = Toy::new(64, |_, files| {
        files.set("build.sh", &format!("{BUILD}gcc >>out/cc"))
    });
    let path = format!(
        "{}:{}",
        toy.path("host").display(),
        std::env::var("PATH").unwrap()
    );
    let ask = |bad: usize| {
        let arguments = [
            "--artifact",
            "out",
            "--good",
            &toy.commits[0],
            "--bad",
            &toy.commits[bad],
            "crash.c",
        ];
        Ran::of(toy.bisect_command(&arguments).env("PATH", &path))
    };
    toy.write("host/gcc", "#!/bin/sh\necho true");
    ask(30).assert_blames_nobody("passes");
    toy.write("host/gcc", "#!/bin/sh\necho 'kill -SEGV $$'");
    ask(64).assert_blames_nobody("no-good-commit");
}

#[test]
fn a_changed_system_header_is_no_commits_fault() {
    for storing in [&[][..], &["--artifact", "out"]] {
        let toy = Toy::new(64, |_, files| {
            files.set("build.sh", &format!("{BUILD}cat \"$TOY/header\" >>out/cc"))
        });
        toy.write("header", "true\n");
        toy.bisect_all(&[storing, &["--bad", &toy.commits[30]]].concat())
            .assert_blames_nobody("passes");
        toy.write("header", CRASH);
        let ran = toy.bisect_all(storing);
        ran.assert_blames_nobody("no-good-commit");
        ran.assert_notes("environment changed");
    }
}

#[test]
fn a_stored_proof_does_not_outlive_a_change_of_the_machine() {
    for storing in [&[][..], &["--artifact", "out"]] {
        let toy = Toy::with_bug(|_, files| files.set("src/a.sh", ". \"$TOY/library\"\n"));
        toy.write("library", "true\n");
        toy.bisect_all(storing).assert_blames(&toy.commits[40]);
        toy.write("library", CRASH);
        toy.bisect_all(storing)
            .assert_blames_nobody("no-good-commit");
    }
}

#[test]
fn a_result_can_be_struck_out_and_redone() {
    let toy = Toy::with_bug(|n, files| {
        if n == 39 {
            files.set("build.sh", &format!("[ -f \"$TOY/mended\" ] && {BUILD}"));
        }
    });
    toy.bisect_all(&[]).assert_blames_nobody("suspects");
    toy.write("mended", "");
    toy.bisect_all(&["--redo", &toy.commits[39]])
        .assert_blames(&toy.commits[40]);
}

#[test]
fn stays_within_the_store_limit_and_retries_after_a_full_disk() {
    let toy = Toy::with_hidden_bug(|n, files| {
        let fills_up =
            "if mkdir \"$TOY/was-full\"; then mkdir -p out; echo half >out/cc; touch out/half
            echo 'cat: write error: No space left on device' >&2; exit 1; fi\n";
        let pads = "[ ! -e out/half ] && head -c 100000 /dev/urandom >out/data";
        files.set(
            "build.sh",
            &format!("{}{BUILD}{pads}", if n == 32 { fills_up } else { "" }),
        );
    });
    let ran = toy.bisect_all(&[
        "--artifact",
        "out",
        "--store-limit",
        "310kB",
        "--state",
        "state",
    ]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.step(&toy.commits[32])["verdict"], "passes");
    let stored = std::fs::read_dir(toy.path("state/builds"))
        .unwrap()
        .flatten();
    assert_eq!(stored.filter(|entry| entry.path().is_file()).count(), 3);
}

#[test]
fn a_disk_that_stays_full_is_an_error_and_no_verdict() {
    let toy = Toy::with_hidden_bug(|n, files| {
        if n == 32 {
            files.set(
                "build.sh",
                &format!(
                    "[ -f \"$TOY/room\" ] || {{ echo 'No space left on device'; exit 1; }}\n{BUILD}"
                ),
            );
        }
    });
    toy.bisect_all(&[]).assert_refuses("no space left");
    toy.write("room", "");
    assert_eq!(
        toy.bisect_all(&[]).step(&toy.commits[32])["verdict"],
        "passes"
    );
}

#[test]
fn a_damaged_stored_build_is_made_again() {
    let toy = Toy::with_bug(|_, _| {});
    let flags = ["--artifact", "out", "--state", "state"];
    toy.bisect_all(&flags);
    for entry in std::fs::read_dir(toy.path("state/builds"))
        .unwrap()
        .flatten()
    {
        let _is_a_folder = std::fs::write(entry.path(), "damaged");
    }
    toy.bisect_all(&flags).assert_blames(&toy.commits[40]);
}

#[test]
fn searches_share_their_builds_and_one_culprit_makes_one_report() {
    let toy = two_bugs();
    for (name, text) in [("a", "late"), ("b", "early"), ("c", "later"), ("d", "fine")] {
        toy.write(
            &format!("corpus/{name}.c"),
            format!("// RUN: cc %s\n{text}"),
        );
    }
    let ran = toy.bisect(&["--good", &toy.commits[0], "corpus"]);
    let culprits: Vec<_> = ran
        .json
        .as_array()
        .unwrap()
        .iter()
        .map(|r| r["culprit"].as_str())
        .collect();
    let (early, late) = (
        Some(toy.commits[20].as_str()),
        Some(toy.commits[40].as_str()),
    );
    assert_eq!(culprits, [late, early, late, None]);
    assert_eq!(
        ran.json[0]["reproducers"],
        serde_json::json!(["corpus/a.c", "corpus/c.c"])
    );
    assert!(
        toy.built().len() <= 20,
        "two searches, less the shared ends and first halving"
    );
}
