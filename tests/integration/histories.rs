//! Histories on which plain bisection names the wrong commit.

use serde_json::json;

use crate::toy::{BUILD, CRASH, Files, OTHER_CRASH, Toy};

const REJECTION: &str = "echo \"$1:1:3: error: expected top-level entity\" >&2; exit 1\n";

#[test]
fn finds_the_culprit_and_leaves_the_checkout_alone() {
    let toy = Toy::with_hidden_bug(|_, _| {});
    toy.write("repo/src/00.sh", "unsaved work");
    let snapshot = || {
        let files = walkdir::WalkDir::new(&toy.repo)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        let stamp = |f: walkdir::DirEntry| (std::fs::read(f.path()).ok(), f.into_path());
        files.map(stamp).collect::<Vec<_>>()
    };
    let before = snapshot();
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.json["signature"]["kind"], "assertion");
    assert_eq!(ran.json["revert"]["status"], "verified");
    assert_eq!(ran.step(&toy.commits[39])["verdict"], "passes");
    assert_eq!(ran.json["builds"], toy.built().len());
    assert!(
        toy.built().len() <= 11,
        "two ends, six halvings, the proof and the revert"
    );
    assert!(before == snapshot());
}

#[test]
fn an_object_left_by_a_later_commit_is_not_blamed_on_an_earlier_one() {
    let links_every_object =
        "mkdir -p out obj; cp src/*.sh obj; cat obj/*.sh > out/cc; chmod +x out/cc";
    let toy = Toy::with_bug(|_, files| files.set("build.sh", links_every_object));
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[40]);
    ran.assert_notes("clean builds");
    assert_eq!(ran.json["revert"]["status"], "verified");
    assert_eq!(toy.bisect_all(&[]).json["builds"], 0);
}

#[test]
fn objects_dated_in_the_future_are_not_trusted() {
    let build = format!("[ out/cc -nt src/00.sh ] && exit 0\n{BUILD}touch -t 209901010000 out/cc");
    let toy = Toy::with_bug(|_, files| files.set("build.sh", &build));
    toy.bisect_all(&["--artifact", "out"])
        .assert_blames(&toy.commits[40]);
}

#[test]
fn a_missed_dependency_does_not_move_the_blame_to_the_next_rebuild() {
    // The "header" changes at 40, but is only read again when `unit` changes: at 20, 45 and 50.
    let build = "mkdir -p out; cmp -s unit out/unit || { cp unit out/unit; cat src/*.sh > out/cc; chmod +x out/cc; }";
    let toy = Toy::with_bug(|n, files| {
        files.set("build.sh", build);
        files.set(
            "unit",
            &[20, 45, 50]
                .iter()
                .filter(|&&at| n >= at)
                .count()
                .to_string(),
        );
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[40]);
}

#[test]
fn a_change_to_the_build_rules_is_not_blamed_for_linking_a_leftover_object() {
    let compile = "mkdir -p out obj; cp src/*.sh obj; touch out/cc; chmod +x out/cc";
    let toy = Toy::with_bug(|n, files| {
        let objects = if n < 6 { "obj/00.sh" } else { "obj/*.sh" };
        files.set("build.sh", &format!("{compile}; cat {objects} > out/cc"));
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[40]);
}

#[test]
fn a_half_written_build_that_passes_on_retry_proves_nothing() {
    let toy = Toy::with_bug(|n, files| {
        let up_to_date = format!(
            "[ -f out/made-{n} ] && exit 0; rm -f out/made-*; mkdir -p out; touch out/made-{n}"
        );
        let breaks_off = "mkdir \"$TOY/once\" && { cat src/00.sh >out/cc; exit 1; }";
        files.set(
            "build.sh",
            &format!(
                "{up_to_date}\n{}\n{BUILD}",
                if n == 40 { breaks_off } else { "" }
            ),
        );
    });
    toy.bisect_all(&["--artifact", "out/cc"])
        .assert_blames(&toy.commits[40]);
}

#[test]
fn a_guard_that_hid_the_bug_for_a_while_is_found() {
    let toy = Toy::new(64, |n, files| {
        let guard = if (36..40).contains(&n) {
            "exit 0\n"
        } else {
            ""
        };
        files.set(
            "src/a.sh",
            &format!(
                "{guard}: 1\n: 2\n: 3\n: 4\n{}",
                if n >= 20 { CRASH } else { "" }
            ),
        );
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[40]);
}

#[test]
fn plain_messages_tell_failures_apart() {
    for (earlier, later) in [
        ("boom in parser", "boom in codegen"),
        (
            "stuck in parser\ncompilation failed",
            "stuck in codegen\ncompilation failed",
        ),
        ("error E101", "error E202"),
        ("bug 1", "bug 2"),
    ] {
        let toy = Toy::new(8, |n, files| {
            let message = if n < 6 { earlier } else { later };
            files.keep(n >= 3, "src/a.sh", &format!("echo '{message}' >&2; exit 1"));
        });
        assert_eq!(
            toy.bisect_all(&[]).json["suspects"],
            json!([toy.commits[3], toy.commits[6]])
        );
    }
}

fn with_side_branch(side_is_buggy: impl Fn(usize) -> bool) -> (Toy, Vec<String>) {
    let mut toy = Toy::new(39, |_, _| {});
    let mut side = vec![toy.commits[30].clone()];
    for n in 1..=8 {
        let mut files = Files::usual(30);
        files.set("side", &n.to_string());
        files.keep(side_is_buggy(n), "src/bug.sh", CRASH);
        side.push(toy.commit(side.last(), &files));
    }
    toy.extend(64, |n, files| {
        files.set("side", "8");
        files.set("src/bug.sh", CRASH);
        files.merges = (n == 40).then(|| side[8].clone());
    });
    (toy, side)
}

#[test]
fn goes_into_a_merged_branch() {
    let (toy, side) = with_side_branch(|n| n >= 5);
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&side[5]);
    assert_eq!(ran.json["landed_through"], toy.commits[40]);
    assert_eq!(ran.json["revert"]["with"], json!(side[6..]));
    assert_eq!(ran.json["revert"]["status"], "verified");
}

#[test]
fn blames_a_merge_whose_parents_both_pass() {
    let (toy, side) = with_side_branch(|_| false);
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.step(&toy.commits[39])["verdict"], "passes");
    assert_eq!(ran.step(&side[8])["verdict"], "passes");
}

#[test]
fn a_branch_that_left_before_the_good_commit_is_searched_too() {
    let (toy, side) = with_side_branch(|n| n >= 1);
    toy.bisect(&["--good", &toy.commits[35], "crash.c"])
        .assert_blames(&side[1]);
}

#[test]
fn an_unrelated_crash_is_listed_apart() {
    let toy = Toy::with_hidden_bug(|n, files| {
        files.keep((28..=35).contains(&n), "src/a.sh", OTHER_CRASH)
    });
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[40]);
    ran.assert_notes("ran out of registers");
}

#[test]
fn a_failure_that_changes_kind_gives_both_changes() {
    let toy = Toy::with_bug(|n, files| files.keep((28..=39).contains(&n), "src/a.sh", OTHER_CRASH));
    let ran = toy.bisect_all(&[]);
    ran.assert_blames_nobody("suspects");
    assert_eq!(
        ran.json["suspects"],
        json!([toy.commits[28], toy.commits[40]])
    );
    ran.assert_notes("may hide");
}

#[test]
fn a_later_crash_that_hides_the_failure_for_a_while_changes_nothing() {
    let toy = Toy::with_hidden_bug(|n, files| {
        files.keep((46..=52).contains(&n), "src/a.sh", OTHER_CRASH)
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[40]);
}

#[test]
fn follows_a_bug_whose_wording_drifts() {
    let wording = |text| {
        format!("echo \"cc: f.cpp:1: void fold(): Assertion \\`{text}' failed.\" >&2; exit 134")
    };
    let toy = Toy::with_bug(|n, files| {
        match n {
        40..50 => files.set("src/bug.sh", &wording("From.bits() == To.bits() && \\\"Cannot bitcast between types of different sizes\\\"")),
        50.. => files.set("src/bug.sh", &wording("From.bits() == To.bits() && \\\"cannot bitcast between types of different sizes!\\\"")),
        _ => {}
    }
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[40]);
}

#[test]
fn a_culprit_in_an_unbuildable_stretch_gives_suspects() {
    let toy = Toy::with_bug(|n, files| {
        if (38..=43).contains(&n) {
            files.set("build.sh", "exit 1");
        }
    });
    let ran = toy.bisect_all(&[]);
    ran.assert_blames_nobody("suspects");
    assert_eq!(ran.json["suspects"], json!(toy.commits[38..=44]));
    assert_eq!(toy.bisect_all(&[]).json["builds"], 0);
}

#[test]
fn an_unbuildable_stretch_elsewhere_is_stepped_over() {
    let toy = Toy::with_hidden_bug(|n, files| {
        if (28..=36).contains(&n) {
            files.set("build.sh", "exit 1");
        }
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[40]);
}

#[test]
fn a_build_that_fails_once_is_tried_again() {
    let build = format!("mkdir \"$TOY/failed-once\" && exit 1\n{BUILD}");
    let toy = Toy::with_bug(|n, files| {
        if n == 39 {
            files.set("build.sh", &build);
        }
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[40]);
}

#[test]
fn swapped_or_untrue_ends_are_diagnosed_from_the_ends_alone() {
    let toy = Toy::new(64, |n, files| {
        files.keep((10..50).contains(&n), "src/bug.sh", CRASH)
    });
    let ask = |good: usize, bad: usize| {
        let before = toy.built().len();
        let ran = toy.bisect(&[
            "--good",
            &toy.commits[good],
            "--bad",
            &toy.commits[bad],
            "crash.c",
        ]);
        let is_end = |id: &String| [&toy.commits[good], &toy.commits[bad]].contains(&id);
        assert!(toy.built()[before..].iter().all(is_end));
        ran
    };
    ask(40, 0).assert_refuses("swapped");
    let fixed = ask(20, 64);
    fixed.assert_blames_nobody("passes");
    fixed.assert_notes("--find-fix");
    ask(15, 45).assert_blames_nobody("no-good-commit");
    let passing = ask(0, 60);
    passing.assert_blames_nobody("passes");
    passing.assert_notes("both ends");
}

#[test]
fn finds_a_fix_with_the_ends_either_way_round_or_missing() {
    let toy = Toy::new(64, |n, files| files.keep(n < 40, "src/bug.sh", CRASH));
    let (old, new) = (toy.commits[0].as_str(), toy.commits[64].as_str());
    for ends in [
        &["--good", old, "--bad", new][..],
        &["--good", new, "--bad", old],
        &["--bad", old],
        &[],
    ] {
        let ran = toy.bisect(&[ends, &["--find-fix", "crash.c"]].concat());
        ran.assert_blames(&toy.commits[40]);
        assert_eq!(ran.json["revert"]["status"], "not-tried");
    }
    let unfixed = toy.bisect(&[
        "--find-fix",
        "--good",
        old,
        "--bad",
        &toy.commits[30],
        "crash.c",
    ]);
    unfixed.assert_blames_nobody("no-good-commit");
}

#[test]
fn searches_back_past_compilers_that_reject_the_input() {
    let toy = Toy::with_bug(|n, files| files.keep(n < 36, "src/a.sh", REJECTION));
    toy.bisect(&["crash.c"]).assert_blames(&toy.commits[40]);
}

#[test]
fn a_failure_as_old_as_the_syntax_blames_nobody() {
    let toy = Toy::new(64, |n, files| {
        files.set("src/a.sh", if n < 36 { REJECTION } else { CRASH })
    });
    let ran = toy.bisect(&["crash.c"]);
    ran.assert_blames_nobody("no-good-commit");
    ran.assert_notes("fails as far back as testable");
}

#[test]
fn a_failure_as_old_as_the_repository_blames_nobody() {
    let toy = Toy::new(64, |_, files| files.set("src/a.sh", CRASH));
    toy.bisect(&["crash.c"])
        .assert_blames_nobody("no-good-commit");
}

#[test]
fn a_new_rejection_is_a_regression() {
    let toy = Toy::new(64, |n, files| files.keep(n >= 40, "src/a.sh", REJECTION));
    toy.bisect(&["crash.c"]).assert_blames(&toy.commits[40]);
}

#[test]
fn names_the_reland_and_cites_the_first_landing() {
    for (landed, reverted) in [(20, 36), (8, 39), (2, 4)] {
        let toy = Toy::new(64, |n, files| {
            files.keep(
                (landed..reverted).contains(&n) || n >= 40,
                "src/bug.sh",
                CRASH,
            )
        });
        let ran = toy.bisect_all(&[]);
        ran.assert_blames(&toy.commits[40]);
        let earlier = json!([{ "landed": toy.commits[landed], "reverted": toy.commits[reverted] }]);
        assert_eq!(ran.json["relandings"], earlier);
        assert_eq!(ran.json["revert"]["status"], "verified");
    }
}

#[test]
fn a_short_fix_in_another_file_is_exposed_by_the_revert_that_does_not_help() {
    let toy = Toy::new(64, |n, files| {
        files.keep(
            n >= 20,
            "src/b.sh",
            &format!("[ \"$mended\" ] || {{ {CRASH} }}\n"),
        );
        files.keep(n >= 49, "src/a.sh", "mended=yes\n");
        files.keep(n >= 50, "src/c.sh", CRASH);
    });
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[50]);
    ran.assert_notes("earlier break");
}

#[test]
fn a_commit_that_changes_nothing_is_never_blamed_or_built() {
    let toy = Toy::with_bug(|n, files| {
        (n / 8 * 8 + 1..=n).for_each(|note| files.remove(&format!("notes/{note}")))
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[40]);
    assert!(toy.built().len() <= 8);
}
