//! What `firstbad serve` does about commits with nobody's help.

use std::fs;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;

use crate::served::{
    Served, milestones, only_on, project, query, settled, status, until, with_bug,
};
use crate::toy::{OTHER_CRASH, Ran, Toy, eventually};

fn fixed_by(toy: &Toy) -> Vec<String> {
    query(
        toy,
        "SELECT fixed_by FROM regressions WHERE state = 'closed' ORDER BY id",
    )
}

#[test]
fn a_bad_push_opens_one_report_and_its_revert_closes_it() {
    let mut toy = project();
    let remote = format!("file://{}", toy.path("remote.git").display());
    toy.git(&["clone", "--bare", ".", "../remote.git"]);
    let _served = Served::start(&toy, &["--repo", &remote]);
    assert_eq!(settled(&toy)["reproducers"]["passes"], 2);
    let push = |toy: &mut Toy, last| {
        toy.extend(last, |n, files| {
            with_bug(n, files, (4..8).contains(&n) || n >= 10)
        });
        toy.git(&["push", "../remote.git", "main"]);
        settled(toy)["regressions"].clone()
    };
    assert_eq!(push(&mut toy, 2), json!([]));

    let open = push(&mut toy, 6);
    assert_eq!(open[0]["culprit"], toy.commits[4]);
    assert_eq!(open[0]["revert"]["status"], "verified");
    assert_eq!(open[0]["new"], toy.commits[6]);
    assert_eq!(open[0]["reproducers"], json!(["corpus/crash.c"]));

    assert_eq!(push(&mut toy, 9), json!([]));
    assert_eq!(fixed_by(&toy), [toy.commits[8].clone()]);
    assert_eq!(
        milestones(&toy),
        ["1 opened", "1 reported", "1 closed", "1 fix-found"]
    );

    let relanded = push(&mut toy, 10);
    assert_eq!(
        (&relanded[0]["id"], &relanded[0]["culprit"]),
        (&json!(1), &json!(toy.commits[10]))
    );
    let changes =
        "SELECT (position - 1) || ' ' || c.state FROM changes c JOIN reproducers ON id = reproducer
                   WHERE name = 'corpus/crash.c' ORDER BY position";
    assert_eq!(
        query(&toy, changes),
        ["0 passes", "4 fails", "8 passes", "10 fails"]
    );
}

#[test]
fn regressions_end_up_grouped_by_culprit() {
    let mut toy = project();
    toy.write("corpus/other.c", "// RUN: cc %s\n");
    toy.write("corpus/twin.c", "// RUN: cc %s\n");
    let _served = Served::start(&toy, &[]);
    settled(&toy);
    // One commit causes two signatures, and two commits cause the same one.
    toy.extend(4, |n, files| {
        with_bug(n, files, n >= 2);
        files.keep(n >= 2, "src/other.sh", &only_on("other.c", OTHER_CRASH));
        files.keep(n >= 4, "src/twin.sh", &only_on("twin.c", crate::toy::CRASH));
    });
    let status = settled(&toy);
    let open = status["regressions"].as_array().unwrap().iter();
    let open: Vec<_> = open
        .map(|r| json!([r["culprit"], r["reproducers"]]))
        .collect();
    let expected = [
        json!([toy.commits[4], ["corpus/twin.c"]]),
        json!([toy.commits[2], ["corpus/crash.c", "corpus/other.c"]]),
    ];
    assert_eq!(open, expected);
    assert_eq!(
        milestones(&toy)
            .iter()
            .filter(|m| m.ends_with("reported"))
            .count(),
        2
    );
}

#[test]
fn a_broken_build_is_a_regression() {
    let mut toy = project();
    let _served = Served::start(&toy, &[]);
    settled(&toy);
    let edit = |n, files: &mut crate::toy::Files| {
        with_bug(n, files, false);
        if (2..4).contains(&n) {
            files.set(
                "build.sh",
                "echo 'fold.cpp:3:1: error: no type named Width' >&2; exit 1\n",
            );
        }
    };
    toy.extend(3, edit);
    let open = &settled(&toy)["regressions"][0];
    assert_eq!(open["culprit"], toy.commits[2]);
    assert_eq!(open["revert"]["status"], "verified");
    assert!(open["title"].as_str().unwrap().contains("no type named"));
    toy.extend(5, edit);
    assert_eq!(settled(&toy)["regressions"], json!([]));
    assert_eq!(fixed_by(&toy), [toy.commits[4].clone()]);
}

#[test]
fn the_tip_comes_first_and_equal_artifacts_cost_no_replay() {
    let mut toy = project();
    let _served = Served::start(&toy, &[]);
    settled(&toy);
    let runs = fs::read(toy.path("runs.log")).unwrap();
    toy.extend(3, |_, files| with_bug(0, files, false));
    settled(&toy);
    assert_eq!(toy.built(), [0, 3, 2, 1].map(|n| toy.commits[n].clone()));
    assert_eq!(fs::read(toy.path("runs.log")).unwrap(), runs);
}

#[test]
fn corpus_changes_count_without_a_restart() {
    let mut toy = project();
    fs::remove_file(toy.path("corpus/crash.c")).unwrap();
    toy.extend(3, |n, files| with_bug(n, files, n >= 2));
    let _served = Served::start(&toy, &[]);
    assert_eq!(settled(&toy)["regressions"], json!([]));

    // Neither of these may stop the others.
    toy.write("corpus/unreadable.c", "// RUN: cc 'oops\n");
    toy.write("corpus/no-tool.c", "// RUN: no-such-tool %s\n");
    toy.write("corpus/crash.c", "\u{feff}// RUN: cc %s\r\n");
    let status = until(&toy, |status| {
        status["regressions"][0]["culprit"] == toy.commits[2]
    });
    assert_eq!(status["reproducers"]["untestable"], 2);
    toy.extend(4, |n, files| with_bug(n, files, true));
    settled(&toy);
    assert_eq!(
        query(&toy, "SELECT title FROM jobs"),
        ["Bisect corpus/crash.c"]
    );

    fs::remove_file(toy.path("corpus/crash.c")).unwrap();
    until(&toy, |status| status["regressions"] == json!([]));
}

#[test]
fn a_flaky_reproducer_is_marked_and_raises_no_alarm() {
    let mut toy = project();
    let every_other_run =
        "if rm \"$TOY/flip\" 2>/dev/null; then exit 0; fi; : >\"$TOY/flip\"; exit 1";
    let flaky = toy.write("flaky.sh", format!("#!/bin/sh\n{every_other_run}\n"));
    toy.write(
        "corpus/flaky.c",
        format!("// RUN: cc %s && sh '{}'\n", flaky.display()),
    );
    let _served = Served::start(&toy, &[]);
    settled(&toy);
    toy.extend(2, |n, files| with_bug(n, files, false));
    let status = settled(&toy);
    assert_eq!(
        (&status["regressions"], &status["reproducers"]["flaky"]),
        (&json!([]), &json!(1))
    );
    assert_eq!(status["quiet"][0]["state"], "flaky");
    assert_eq!(query(&toy, "SELECT title FROM jobs").len(), 1);
}

#[test]
fn a_rewritten_culprit_is_found_again() {
    let mut toy = project();
    let _served = Served::start(&toy, &[]);
    settled(&toy);
    toy.extend(2, |n, files| with_bug(n, files, n >= 1));
    assert_eq!(settled(&toy)["regressions"][0]["culprit"], toy.commits[1]);
    toy.commits.truncate(1);
    toy.extend(2, |n, files| with_bug(n, files, n >= 2));
    assert_eq!(settled(&toy)["regressions"][0]["culprit"], toy.commits[2]);
    assert_eq!(
        query(&toy, "SELECT id FROM commits ORDER BY position"),
        toy.commits
    );
}

#[test]
fn a_signed_push_is_tested_at_once() {
    let mut toy = project();
    let mut command = Served::command(&toy, &["--poll", "1h"]);
    command.env("FIRSTBAD_GITHUB_WEBHOOK_SECRET", "s");
    let served = Served::of(&toy, command);
    settled(&toy);
    toy.extend(1, |n, files| with_bug(n, files, false));
    let push = |secret: &[u8]| {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(secret)
            .unwrap()
            .chain_update("{}");
        let signature = format!("sha256={}", hex::encode(mac.finalize().into_bytes()));
        let headers = [
            ("x-github-event", "push"),
            ("x-hub-signature-256", &signature),
        ];
        served.send("POST", "/hooks/github", &headers, "{}").status
    };
    assert_eq!(served.send("POST", "/hooks/github", &[], "{}").status, 401);
    assert_eq!(push(b"wrong"), 401);
    assert_eq!(status(&toy)["tip"], toy.commits[0]);
    assert_eq!(push(b"s"), 202);
    settled(&toy);
}

#[test]
fn a_suite_whose_time_passed_while_down_runs_once() {
    let mut toy = project();
    toy.write("slow/slow-crash.c", "// RUN: cc %s\n");
    let settings = fs::read_to_string(toy.path("firstbad.toml")).unwrap();
    let suite = "suites.nightly = { corpus = ['slow'], schedule = '0 2 29 2 *' }";
    toy.write("firstbad.toml", settings + suite);
    let served = Served::start(&toy, &[]);
    assert_eq!(settled(&toy)["reproducers"]["passes"], 2);
    served.terminate();

    toy.extend(2, |n, files| with_bug(n, files, n >= 1));
    query(&toy, "UPDATE schedules SET last_due = 0");
    let _served = Served::start(&toy, &[]);
    until(&toy, |status| status["reproducers"]["fails"] == 2);
    let open = &settled(&toy)["regressions"];
    assert_eq!(
        open[0]["reproducers"],
        json!(["corpus/crash.c", "slow/slow-crash.c"])
    );
    let log = fs::read_to_string(toy.path("serve.log")).unwrap();
    assert_eq!(log.matches("Run the suite nightly").count(), 1);

    fs::remove_dir_all(toy.path("slow")).unwrap();
    query(&toy, "UPDATE schedules SET last_due = 0");
    until(&toy, |status| status["jobs"][0]["failures"] == 2);
    query(&toy, "UPDATE jobs SET not_before = 0");
    until(&toy, |status| {
        status["alarms"]
            .to_string()
            .contains("nightly: cannot read the corpus")
    });
    assert_eq!(
        query(
            &toy,
            "SELECT state || failures FROM jobs WHERE kind = 'suite'"
        ),
        ["failed3"]
    );
}

#[test]
fn a_stalled_service_never_looks_green() {
    let mut toy = project();
    let served = Served::start(&toy, &["--stale-after", "1s"]);
    settled(&toy);
    eventually(|| served.get("/healthz").status == 200);
    toy.write("hold", "");
    toy.extend(1, |n, files| with_bug(n, files, false));
    until(&toy, |status| {
        status["alarms"]
            .to_string()
            .contains("Nothing has been tested from")
    });
    let health = served.get("/healthz");
    assert_eq!((health.status, health.body.as_str()), (503, "stalled\n"));
    fs::remove_file(toy.path("hold")).unwrap();
    until(&toy, |status| status["stalled"] == false);

    toy.git(&["branch", "--move", "main", "trunk"]);
    until(&toy, |status| {
        status["alarms"]
            .to_string()
            .contains("main was last fetched")
    });
    assert!(served.terminate().success());
    let ran = Ran::of(&mut toy.firstbad(&["status", "--check"]));
    assert_eq!(ran.status, 1);
    assert!(ran.stdout.contains("STALLED: The service is not running"));
}

#[test]
fn a_second_service_is_refused_and_other_commands_hand_over() {
    let mut toy = project();
    toy.extend(4, |n, files| with_bug(n, files, n >= 3));
    fs::remove_file(toy.path("corpus/crash.c")).unwrap();
    let _served = Served::start(&toy, &[]);
    Ran::of(&mut toy.firstbad(&["serve"])).assert_refuses("already serving");

    let run = |arguments: &[&str]| Ran::of(&mut toy.firstbad(arguments));
    let ran = run(&["bisect", "--json", "crash.c"]);
    ran.assert_blames(&toy.commits[3]);
    assert!(ran.stderr.contains("Handed to the running service") && ran.stderr.contains("proof"));
    assert_eq!(
        run(&["replay", "--json", "crash.c"]).json["results"][0]["verdict"],
        "fails"
    );
    run(&["bisect", "--good", "nonesuch", "crash.c"]).assert_refuses("`nonesuch` is not a commit");
    run(&["bisect", "--build", "make", "crash.c"]).assert_refuses("another --build");
    assert_eq!(settled(&toy)["regressions"], json!([]));
}
