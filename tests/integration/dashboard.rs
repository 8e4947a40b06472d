//! The dashboard over plain HTTP: its API, and who may read and act.

use std::fs;

use serde_json::json;

use crate::served::{Served, TOKEN, milestones, only_on, project, settled, until, with_bug};
use crate::toy::{OTHER_CRASH, Ran, Toy};

/// A service with regression 1 open, and commit 1 to blame.
pub fn broken() -> (Toy, Served) {
    let mut toy = project();
    toy.extend(1, |n, files| with_bug(n, files, true));
    let served = Served::start(&toy, &["--since", &toy.commits[0]]);
    settled(&toy);
    (toy, served)
}

#[test]
fn the_api_and_the_commands_tell_what_the_pages_do() {
    let (toy, served) = broken();
    let culprit = &toy.commits[1];
    assert_eq!(served.api("/status")["regressions"][0]["culprit"], *culprit);
    let found = |query: &str| {
        served.api(&format!("/regressions?{query}"))["regressions"]
            .as_array()
            .unwrap()
            .len()
    };
    let queries = [
        "q=WIDTH",
        "q=crash.c",
        &format!("q={}", toy.short(1)),
        "q=good.c",
        "kind=hang",
        "show=closed",
    ];
    assert_eq!(queries.map(found), [1, 1, 1, 0, 0, 0]);
    assert_eq!(
        served.api("/reproducers?q=crash")["rows"][0]["cells"],
        json!(["fails", "passes"])
    );
    assert_eq!(
        served.api("/reproducers/corpus/crash.c")["changes"][0]["commit"],
        *culprit
    );
    assert_eq!(
        served.api(&format!("/commits/{culprit}"))["changes"][0]["name"],
        "corpus/crash.c"
    );
    assert_eq!(served.api("/commits")["commits"][0]["failing"], 1);
    assert_eq!(served.api("/jobs")["jobs"][0]["state"], "done");
    let metrics = served.get("/metrics").body;
    assert!(
        metrics.contains("firstbad_regressions{state=\"open\"} 1\n")
            && metrics.contains("firstbad_stalled 0\n")
    );
    for missing in [
        "/nothing",
        "/regressions/9",
        "/commits/0000000",
        "/commits/main",
        "/reproducers/x",
        "/api/jobs/99",
        "/reports/1/x",
    ] {
        assert_eq!(served.get(missing).status, 404, "{missing}");
    }
    assert_eq!(served.get("/commits?page=4294967295").status, 200);
    assert_eq!(
        served.get("/reproducers?to=9223372036854775807").status,
        200
    );

    let run = |arguments: &[&str]| Ran::of(&mut toy.firstbad(arguments));
    assert_eq!(
        run(&["report", "1", "--markdown"]).stdout,
        served.get("/reports/1/report.md").body
    );
    assert!(run(&["report"]).stdout.starts_with("Culprit: "));
    run(&["report", "9"]).assert_refuses("there is no regression 9");
    toy.write("revert.patch", served.get("/reports/1/revert.patch").body);
    toy.git(&["am", "../revert.patch"]);
    until(&toy, |status| status["regressions"] == json!([]));
}

#[test]
fn a_silenced_regression_is_quiet_and_another_signature_still_alarms() {
    let (mut toy, served) = broken();
    assert_eq!(
        served
            .act("/regressions/1/snooze", "until=2001-01-01")
            .status,
        400
    );
    assert_eq!(
        served
            .act("/regressions/1/snooze", "until=2999-01-01")
            .status,
        200
    );
    assert_eq!(served.api("/status")["regressions"], json!([]));
    crate::served::query(
        &toy,
        "UPDATE regressions SET body = json_set(body, '$.snoozed_until', 1)",
    );
    assert_eq!(served.api("/status")["regressions"][0]["id"], 1);

    served.act("/regressions/1/accept", "reason=On+purpose.");
    toy.extend(2, |n, files| {
        with_bug(n, files, true);
        files.set("src/another.sh", &only_on("crash.c", OTHER_CRASH));
    });
    let status = settled(&toy);
    assert_eq!(
        (
            &status["regressions"][0]["id"],
            &status["quiet"][0]["state"]
        ),
        (&json!(2), &json!("accepted"))
    );
}

#[test]
fn a_request_goes_first_joins_its_twin_and_can_be_cancelled_and_redone() {
    let (mut toy, served) = broken();
    toy.write("hold", "");
    toy.extend(2, |n, files| with_bug(n, files, true));
    until(&toy, |status| status["jobs"][0]["kind"] == "tip");
    let start = || served.act("/jobs", "reproducer=corpus/crash.c").json()["id"].clone();
    let job = start();
    until(&toy, |status| {
        status["jobs"][0]["id"] == job && status["jobs"][0]["state"] == "running"
    });
    assert_eq!(start(), job);
    assert_eq!(served.act(&format!("/jobs/{job}/redo"), "").status, 400);
    assert_eq!(served.act(&format!("/jobs/{job}/cancel"), "").status, 200);
    until(&toy, |status| {
        status["jobs"][0]["kind"] == "tip" && status["jobs"][0]["state"] == "running"
    });
    fs::remove_file(toy.path("hold")).unwrap();
    assert_eq!(served.act("/jobs", "reproducer=/bin/sh").status, 400);

    let first = settled(&toy)["regressions"][0]["job"].clone();
    let built = toy.built().len();
    let again = served.act(&format!("/jobs/{first}/redo"), "").json()["id"].clone();
    assert_eq!(settled(&toy)["regressions"][0]["job"], again);
    assert!(toy.built()[built..].contains(&toy.commits[1]));
    assert_eq!(milestones(&toy), ["1 opened", "1 reported"]);
}

#[test]
fn actions_need_the_token_and_one_of_our_own_pages() {
    let toy = project();
    let served = Served::start(&toy, &[]);
    let form = ("content-type", "application/x-www-form-urlencoded");
    assert_eq!(
        served.send("POST", "/login", &[form], "token=wrong").status,
        401
    );
    let signed_in = served.get(&format!("/login?token={TOKEN}&next=//elsewhere.example"));
    assert_eq!(signed_in.headers["location"], "/");
    let cookie = signed_in.headers["set-cookie"].to_str().unwrap();
    assert!(cookie.contains("HttpOnly") && !cookie.contains(TOKEN));
    let cookie = ("cookie", cookie.split(';').next().unwrap());

    // 400 means that it was let through: there is no such job.
    let cancel =
        |headers: &[(&str, &str)]| served.send("POST", "/jobs/99/cancel", headers, "").status;
    assert_eq!(cancel(&[]), 401);
    assert_eq!(
        cancel(&[("authorization", "Bearer wrong"), ("origin", &served.url)]),
        401
    );
    assert_eq!(cancel(&[cookie]), 403);
    assert_eq!(
        cancel(&[cookie, ("origin", "http://elsewhere.example")]),
        403
    );
    assert_eq!(cancel(&[cookie, ("sec-fetch-site", "same-site")]), 403);
    assert_eq!(cancel(&[cookie, ("origin", &served.url)]), 400);

    let read = |headers: &[(&str, &str)]| served.send("GET", "/", headers, "").status;
    assert_eq!(read(&[("host", "localhost:1")]), 200);
    assert_eq!(read(&[("host", "rebound.example")]), 401);
    assert_eq!(read(&[("x-forwarded-for", "192.0.2.1")]), 401);
    assert_eq!(read(&[("host", "bot.example"), cookie]), 200);
    assert_eq!(served.send("POST", "/hooks/github", &[], "{}").status, 404);
}

#[test]
fn with_a_webhook_pages_are_private_until_published() {
    let toy = project();
    for (arguments, expected) in [(&[][..], 401), (&["--public"], 200)] {
        let mut command = Served::command(&toy, arguments);
        command
            .env("FIRSTBAD_GITHUB_WEBHOOK_SECRET", "s")
            .env_remove("FIRSTBAD_DASHBOARD_TOKEN");
        let served = Served::of(&toy, command);
        for path in ["/", "/commits", "/api/status", "/metrics"] {
            assert_eq!(served.get(path).status, expected, "{path}");
        }
        assert_eq!(served.get("/healthz").status, 200);
        assert_eq!(
            served.send("POST", "/api/jobs/1/cancel", &[], "").status,
            401
        );
        let token = fs::read_to_string(toy.path("state/token")).unwrap();
        let bearer = format!("Bearer {token}");
        assert_eq!(
            served
                .send("GET", "/metrics", &[("authorization", &bearer)], "")
                .status,
            200
        );
        assert!(
            !fs::read_to_string(toy.path("serve.log"))
                .unwrap()
                .contains(&token)
        );
    }
}
