//! The service when it is killed, and when it is large. Both tests are small unless a variable
//! gives their size; `docs/service.md` has the figures at full size.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::served::{Served, milestones, only_on, project, query, settled, size, with_bug};
use crate::toy::{CRASH, Toy};

#[test]
fn killed_at_random_it_loses_nothing_and_reports_nothing_twice() {
    let (kills, mut random) = (size("FIRSTBAD_TEST_KILLS", 6), fastrand::Rng::with_seed(5));
    // Every fifth commit breaks one more reproducer.
    let culprits: Vec<usize> = (2..=kills).step_by(5).collect();
    let mut toy = project();
    for n in &culprits {
        toy.write(&format!("corpus/bug-{n}.c"), "// RUN: cc %s\n");
    }
    let remote = format!("file://{}", toy.repo.display());
    let arguments = ["--repo", &remote, "--since", &toy.commits[0].clone()];
    let mut requests = Vec::new();
    for round in 1..=kills {
        toy.extend(round, |n, files| {
            with_bug(n, files, false);
            for bug in culprits.iter().filter(|&&bug| bug <= n) {
                files.set(
                    &format!("src/bug-{bug}.sh"),
                    &only_on(&format!("bug-{bug}.c"), CRASH),
                );
            }
        });
        let mut served = Served::spawn(&toy, Served::command(&toy, &arguments));
        // By its log rather than the clock, so that it dies in every phase on any machine.
        let (lines, started) = (random.usize(0..10), Instant::now());
        let log = || fs::read_to_string(toy.path("serve.log")).unwrap();
        while log().lines().count() < lines && started.elapsed() < Duration::from_secs(3) {
            std::thread::sleep(Duration::from_millis(10));
        }
        if let Some(url) = crate::served::url_in(&log()).filter(|_| round % 3 == 0) {
            served.url = url;
            let reply = served.act(
                "/jobs",
                &format!("reproducer=corpus/good.c&bad={}", toy.commits[round]),
            );
            requests.extend(reply.json()["id"].as_i64());
        }
        std::thread::sleep(Duration::from_millis(random.u64(0..300)));
    }

    // The moments that chance is least likely to hit.
    toy.write("state/mirror.git/config.lock", "");
    toy.write("state/mirror.git/refs/heads/main.lock", "");
    let served = Served::start(&toy, &arguments);
    let status = settled(&toy);
    let mut blamed: Vec<&Value> = status["regressions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|r| &r["culprit"])
        .collect();
    blamed.sort_by_key(|id| toy.commits.iter().position(|commit| *id == commit));
    assert_eq!(
        blamed,
        culprits
            .iter()
            .map(|&n| toy.commits[n].as_str())
            .collect::<Vec<_>>()
    );
    assert_eq!(
        milestones(&toy)
            .iter()
            .filter(|m| m.ends_with("reported"))
            .count(),
        culprits.len()
    );
    assert_eq!(
        query(
            &toy,
            "SELECT id FROM commits WHERE tested ORDER BY position"
        ),
        toy.commits
    );
    for id in &requests {
        let job = served.api(&format!("/jobs/{id}"));
        assert_eq!(
            (
                &job["job"]["state"],
                job["reports"].as_array().unwrap().len()
            ),
            (&"done".into(), 1)
        );
    }
    println!(
        "{kills} kills, {} culprits, {} requests",
        culprits.len(),
        requests.len()
    );
    assert!(served.terminate().success());
}

#[test]
fn the_database_grows_with_changes_of_verdict() {
    let size = size("FIRSTBAD_TEST_SCALE", 40);
    let mut toy = project();
    for n in 2..size {
        toy.write(
            &format!("corpus/{}/case-{n}.c", n / 100),
            format!("// RUN: cc %s -DCASE={n}\n"),
        );
    }
    let served = Served::start(&toy, &["--poll", if size > 1000 { "20s" } else { "200ms" }]);
    let rows = |toy: &Toy| {
        settled(toy);
        let counts =
            ["runs", "changes", "surveys"].map(|table| format!("(SELECT count(*) FROM {table})"));
        let rows = query(
            toy,
            &format!("SELECT concat_ws(' ', {})", counts.join(", ")),
        );
        println!(
            "runs, changes, surveys: {rows:?}; {} bytes",
            bytes_in_use(toy)
        );
        rows[0].clone()
    };
    rows(&toy);
    for last in 1..=2 {
        toy.extend(last, |n, files| with_bug(n, files, false));
        // Each test's first pass, and its run on the tip.
        assert_eq!(rows(&toy), format!("{} {} 1", 2 * size, size + 1));
    }
    toy.extend(3, |n, files| with_bug(n, files, true));
    assert_eq!(
        rows(&toy).split(' ').nth(1).unwrap(),
        (size + 2).to_string()
    );

    query(&toy, &LONG_PAST.replace("SIZE", &size.to_string()));
    println!("with {size} commits: {} bytes", bytes_in_use(&toy));
    let (tip, job) = (&toy.commits[3], &served.api("/regressions/1")["job"]);
    let build = served.api(&format!("/commits/{tip}"))["builds"][0]["id"].clone();
    for path in [
        "/",
        "/?show=all&q=case-3",
        "/regressions/1",
        "/reports/1",
        "/reproducers",
        "/reproducers?q=case-3&to=-20",
        &format!("/reproducers?page={}", size / 51),
        "/reproducers/corpus/crash.c",
        "/commits",
        &format!("/commits/{}", toy.commits[0]),
        &format!("/commits/{tip}"),
        &format!("/commits/{tip}/builds/{}", build.as_str().unwrap()),
        "/jobs",
        &format!("/jobs/{job}"),
        "/api/status",
        "/metrics",
    ] {
        let time = |_| {
            let started = Instant::now();
            assert_eq!(served.get(path).status, 200, "{path}");
            started.elapsed()
        };
        let cpu = served.cpu_time();
        let mut times: Vec<Duration> = (0..1 + size / 500).map(time).collect();
        times.sort();
        println!(
            "CPU {:6.1?}, median {:6.1?}, slowest {:6.1?}: {path}",
            (served.cpu_time() - cpu) / times.len() as u32,
            times[times.len() / 2],
            times[times.len() - 1]
        );
    }
    println!("kB resident, now and at the peak: {:?}", served.memory());
}

fn bytes_in_use(toy: &Toy) -> String {
    query(
        toy,
        "SELECT '' || (page_count * page_size) FROM pragma_page_count, pragma_page_size",
    )
    .remove(0)
}

/// Puts SIZE made-up commits before the real ones, each with a build. Every tenth breaks a
/// reproducer for five commits and has a regression, of which one in twenty is left open.
const LONG_PAST: &str = "
    CREATE TEMP TABLE past AS WITH RECURSIVE past(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM past LIMIT SIZE)
        SELECT n, lower(hex(randomblob(20))) AS id FROM past;
    INSERT INTO commits SELECT -n, id, 'Fold one more kind of cast, number ' || n, 'Toy author', 1, 1, 1, NULL FROM past;
    INSERT INTO replays SELECT suite, -n, substr(id, 9), 0, n % 10 / 5 FROM past, (SELECT '' AS suite UNION SELECT '(build)');
    INSERT INTO builds SELECT NULL, n, recipe, past.id, n, 0, past.id, NULL, NULL, artifacts, micros, slot
        FROM past, (SELECT * FROM builds LIMIT 1);
    UPDATE changes SET position = 1 - SIZE WHERE position = 1;
    CREATE TEMP TABLE faults AS SELECT n, past.id, r.id AS reproducer, name, signature
        FROM past JOIN reproducers r ON r.id = n, symptoms WHERE n % 10 = 5 AND n < SIZE - 1;
    INSERT INTO changes SELECT reproducer, -n, 'fails', 'A crash', signature FROM faults;
    INSERT INTO changes SELECT reproducer, 5 - n, 'passes', '', NULL FROM faults;
    INSERT INTO regressions (id, body) SELECT n, json_set(body, '$.finding.culprit.id', faults.id, '$.job', NULL,
        '$.state', iif(n % 200 = 5, 'open', 'closed')) FROM faults, regressions;
    INSERT INTO symptoms SELECT NULL, n, name, n % 200 != 5, signature FROM faults;
    INSERT INTO milestones SELECT NULL, n, time, kind, text FROM faults, milestones;
";
