//! The revert, and the report that carries it.

use serde_json::json;

use crate::toy::{BUILD, CRASH, Files, OTHER_CRASH, Ran, Toy};

#[test]
fn the_report_has_what_a_revert_needs_and_its_patch_applies() {
    let toy = Toy::with_bug(|n, files| {
        files.keep(
            n >= 40,
            "src/bug.sh",
            &format!("echo '---' >&2; echo 'diff --git a b' >&2; {CRASH}"),
        );
        files.subject = (n == 40).then(|| "[Fold] Fix #12 \u{1b}[31mfor <8 x i1>".into());
    });
    let flags = [
        "bisect", "--repo", "repo", "--build", BUILD, "--bin", "out", "crash.c",
    ];
    let text = Ran::of(&mut toy.firstbad(&flags)).stdout;
    for expected in [
        &format!("Culprit: {} [Fold] Fix #12 for <8 x i1>", toy.short(40)),
        "Toy author <toy@example.com>",
        "committed 2023-11-14",
        "src/bug.sh (+1 -0)",
        "Width == 32",
        &format!("git checkout {}", toy.commits[40]),
        &format!("parent {}", toy.short(39)),
        "Revert: verified",
        "git am ",
    ] {
        assert!(text.contains(expected), "the report lacks {expected}");
    }

    let json = toy.bisect_all(&[]).json;
    toy.git(&["am", json["revert"]["patch_file"].as_str().unwrap()]);
    assert_eq!(
        toy.git(&["log", "-1", "--format=%B"]),
        json["revert"]["message"].as_str().unwrap().trim()
    );
    assert_eq!(
        toy.git(&["log", "-1", "--format=%s"]),
        "Revert \"[Fold] Fix #\u{2060}12 for <8 x i1>\""
    );
    assert!(!toy.repo.join("src/bug.sh").exists());

    let commands = json["commands"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| line.as_str().unwrap());
    let script = format!(
        "git checkout -q {}\n{BUILD}{}",
        toy.commits[40],
        commands.collect::<Vec<_>>().join("\n")
    );
    let by_hand = toy
        .sealed("sh")
        .current_dir(&toy.repo)
        .args(["-c", &script])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&by_hand.stderr).contains("Width == 32"));
}

#[test]
fn conflicts_in_tests_and_docs_are_left_alone() {
    let toy = Toy::with_bug(|n, files| {
        files.keep(
            n >= 40,
            "test/fold.ll",
            if n < 50 { "old\n" } else { "new\n" },
        );
        files.set("NEWS.md", &format!("release {}\n", n / 10));
    });
    let revert = &toy.bisect_all(&[]).json["revert"];
    assert_eq!(revert["status"], "verified");
    assert_eq!(revert["left_alone"], json!(["NEWS.md", "test/fold.ll"]));
    toy.git(&["am", revert["patch_file"].as_str().unwrap()]);
    assert_eq!(
        toy.git(&["diff", "--name-only", "HEAD^"]),
        "notes/40\nsrc/bug.sh"
    );
}

/// From 40 on, the commits that `reworks` picks change the culprit's line again.
fn reworked(reworks: impl Fn(usize) -> bool) -> Toy {
    Toy::with_bug(|n, files| {
        let round = (41..=n).filter(|&later| reworks(later)).count();
        files.keep(n >= 40, "src/bug.sh", &format!("round={round}; {CRASH}"));
    })
}

#[test]
fn later_commits_that_build_on_the_culprit_go_with_it() {
    let toy = reworked(|n| n == 45 || n == 52);
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.json["revert"]["status"], "verified");
    assert_eq!(ran.json["revert"]["conflicts"], json!(["src/bug.sh"]));
    assert_eq!(
        ran.json["revert"]["with"],
        json!([toy.commits[45], toy.commits[52]])
    );
}

#[test]
fn too_many_such_commits_leave_the_revert_unverified() {
    let toy = reworked(|_| true);
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.json["revert"]["status"], "conflicts");
    assert_eq!(ran.json["revert"]["patch"], json!(null));
    assert!(ran.json["longest_untested"].as_u64().unwrap() <= 3);
}

#[test]
fn a_revert_that_does_not_build_says_so() {
    let toy = Toy::with_bug(|n, files| {
        if n >= 50 {
            files.set("build.sh", &format!("test -f src/bug.sh && {BUILD}"));
        }
    });
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.json["revert"]["status"], "does-not-build");
}

#[test]
fn a_revert_that_does_not_fix_names_the_second_cause() {
    let toy = Toy::with_bug(|n, files| files.keep(n >= 50, "src/second.sh", CRASH));
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.json["revert"]["status"], "does-not-fix");
    ran.assert_notes(toy.short(50));
}

#[test]
fn a_revert_with_nothing_left_to_undo_has_no_patch() {
    let toy = Toy::new(12, |n, files| {
        *files = Files::usual(0);
        files.keep((4..8).contains(&n), "src/bug.sh", CRASH);
        files.keep(
            n >= 8,
            "src/other.sh",
            &format!("# {n}\n# anew\n: ; {CRASH}"),
        );
    });
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[4]);
    assert_eq!(ran.json["revert"]["status"], "does-not-fix");
    assert_eq!(ran.json["revert"]["patch"], json!(null));
}

#[test]
fn a_revert_that_breaks_the_corpus_says_so() {
    let toy = Toy::with_bug(|n, files| {
        files.keep(
            n >= 40,
            "src/bug.sh",
            &format!("[ \"$1\" = --new ] && exit 0\n{CRASH}"),
        );
        files.set(
            "src/flags.sh",
            &format!("if [ \"$1\" = --new ]; then {OTHER_CRASH} fi\n"),
        );
    });
    toy.write("corpus/feature.c", "// RUN: cc --new");
    let ran = toy.bisect_all(&["--corpus", "corpus"]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.json["revert"]["status"], "breaks-others");
    assert_eq!(ran.json["revert"]["breaks"], json!(["corpus/feature.c"]));
}
