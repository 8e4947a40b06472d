//! The service stays up through what befalls its remote, its disk and its clock.

use std::fs;

use serde_json::json;

use crate::chat::{DOORS, await_empty_outbox, broken};
use crate::isolated::{fill_disk, isolated, mount_disk, start_loopback, succeed};
use crate::served::{Served, log, milestones, project, query, settled, until, with_bug};
use crate::stand_in::{Fault, Signed, StandIn};
use crate::toy::{Ran, Toy, eventually, is_running};

fn remote(toy: &Toy) -> String {
    format!("file://{}", toy.path("remote").display())
}

fn connect(toy: &Toy) {
    std::os::unix::fs::symlink(&toy.repo, toy.path("remote")).unwrap();
}

#[test]
fn it_comes_up_without_its_remote_and_says_so() {
    let mut toy = project();
    let arguments = ["--repo", &remote(&toy)];
    // A remote that has never answered is more likely mistyped than away.
    let mistyped = Ran::of(&mut Served::command(&toy, &arguments));
    assert!(mistyped.json.to_string().contains("check the address"));
    connect(&toy);
    let first = Served::start(&toy, &arguments);
    settled(&toy);
    drop(first);

    fs::remove_file(toy.path("remote")).unwrap();
    toy.extend(2, |n, files| with_bug(n, files, n >= 2));
    let served = Served::start(&toy, &arguments);
    until(&toy, |status| status["poll_error"].is_string());
    assert!(served.get("/").body.contains("cannot fetch"));
    connect(&toy);
    assert_eq!(settled(&toy)["regressions"][0]["culprit"], toy.commits[2]);
    assert_eq!(log(&toy).matches("The poll failed").count(), 1);
}

#[test]
fn a_job_waits_for_a_remote_that_is_away() {
    let mut toy = project();
    connect(&toy);
    let served = Served::start(&toy, &["--repo", &remote(&toy)]);
    settled(&toy);
    fs::remove_file(toy.path("remote")).unwrap();
    toy.extend(2, |n, files| with_bug(n, files, n >= 1));
    let form = format!("reproducer=corpus/crash.c&bad={}", toy.commits[2]);
    let page = format!("/jobs/{}", served.act("/jobs", &form).json()["id"]);
    eventually(|| served.api(&page)["job"]["error"].is_string());
    assert_eq!(served.api(&page)["job"]["failures"], 0);
    connect(&toy);
    settled(&toy);
    let reports = served.api(&page)["reports"].to_string();
    assert!(reports.contains(toy.short(1)), "{reports}");
}

#[test]
fn a_submodule_whose_remote_is_away_is_no_broken_build() {
    let mut toy = project();
    let _served = Served::start(&toy, &[]);
    settled(&toy);
    let declared = format!("[submodule \"lib\"]\npath = lib\nurl = {}\n", remote(&toy));
    let inner = toy.commits[0].clone();
    toy.extend(1, |n, files| {
        with_bug(n, files, false);
        files.set(".gitmodules", &declared);
        files.link("lib", &inner);
    });
    until(&toy, |status| {
        status["jobs"].to_string().contains("cannot clone")
    });
    connect(&toy);
    assert_eq!(settled(&toy)["reproducers"]["passes"], 2);
    assert_eq!(milestones(&toy), [""; 0]);
}

#[test]
fn nothing_waits_for_a_clock_that_was_set_back_to_catch_up() {
    let limits = format!("{DOORS}[chat]\nhourly-per-user = 1\n");
    let (toy, stand_in) = (broken("", &limits), StandIn::start());
    toy.write("hold", "");
    stand_in.fail("slack C1", &[Fault::Limit(429); 100]);
    let served = stand_in.serve(&toy, &[]);
    Signed::slack("U1", "crash").send(&served);
    eventually(|| !query(&toy, "SELECT key FROM outbox WHERE tries > 0").is_empty());
    served.terminate();

    // As if all that had happened with the clock a year ahead.
    let year = 365 * 86_400;
    let ahead = format!(
        "UPDATE jobs SET not_before = unixepoch() + {year};
         UPDATE commits SET arrived = arrived + {year};
         UPDATE requests SET received = received + {year};
         UPDATE outbox SET not_before = not_before + {year}, tried = tried + {year};
         UPDATE memos SET value = value + {year} WHERE name LIKE 'limited%';"
    );
    query(&toy, &ahead);
    stand_in.fail("slack C1", &[]);
    let served = stand_in.serve(&toy, &["--stale-after", "1s"]);
    until(&toy, |status| status["stalled"] == true);
    fs::remove_file(toy.path("hold")).unwrap();
    stand_in.await_post("slack C1", &toy.commits[2]);
    Signed::slack("U1", "good").send(&served);
    await_empty_outbox(&toy);
    assert_eq!(query(&toy, "SELECT outcome FROM requests"), ["started"; 2]);
}

#[test]
fn the_mirror_is_packed() {
    let mut toy = project();
    connect(&toy);
    let _served = Served::start(&toy, &["--repo", &remote(&toy)]);
    settled(&toy);
    // Enough of them in the folder by which their number is estimated.
    let mirror = git2::Repository::open(toy.path("state/mirror.git")).unwrap();
    let blob = |n: u32| mirror.blob(&n.to_le_bytes()).unwrap();
    let is_counted = |n: &u32| {
        let id = git2::Oid::hash_object(git2::ObjectType::Blob, &n.to_le_bytes());
        id.unwrap().to_string().starts_with("17")
    };
    let loose: Vec<_> = (0..).filter(is_counted).take(10).map(blob).collect();
    toy.extend(1, |n, files| with_bug(n, files, true));
    settled(&toy);

    let count = |folder| fs::read_dir(toy.path(folder)).map_or(0, Iterator::count);
    eventually(|| count("state/mirror.git/objects/17") == 0);
    assert!(loose.into_iter().all(|id| mirror.find_blob(id).is_ok()));
}

/// Adds a reproducer that runs `script`, and gives the reason why it cannot be tested.
fn stopped_for(toy: &Toy, script: &str) -> String {
    let file = toy.write("corpus/runaway.c", format!("// RUN: cc %s && {script}\n"));
    until(toy, |status| status["reproducers"]["untestable"] == 1);
    let why = query(toy, "SELECT title FROM reproducers WHERE title != ''").concat();
    fs::remove_file(file).unwrap();
    let status = until(toy, |status| status["reproducers"]["untestable"] == 0);
    assert_eq!(status["reproducers"]["passes"], 2);
    assert_eq!(milestones(toy), [""; 0]);
    why
}

#[test]
#[ignore = "needs room for thousands of processes; run .ci/full"]
fn a_reproducer_that_forks_without_end_is_stopped() {
    let toy = project();
    let _served = Served::start(&toy, &["--timeout", "10m"]);
    settled(&toy);
    let forks = r#"for n in $(seq 5000); do setsid sleep 600 & echo $! >>"$TOY/pids"; done"#;
    let why = stopped_for(&toy, &format!("sh -c '{forks}; sleep 600'"));
    assert_eq!(why, "it ran more than 2000 processes at once");
    let pids = fs::read_to_string(toy.path("pids")).unwrap();
    eventually(|| !pids.lines().any(is_running));
}

#[test]
#[ignore = "needs root; run .ci/full"]
fn a_full_disk_is_an_alarm_until_there_is_room() {
    isolated(|| {
        start_loopback();
        let mut toy = project();
        mount_disk(&toy.path("state"), "32m");
        let served = Served::start(&toy, &[]);
        settled(&toy);
        for writes in ["yes >%t", "sh -c 'yes >out.txt'"] {
            assert!(stopped_for(&toy, writes).contains("was filling the disk"));
        }

        toy.write("hold", "");
        toy.extend(4, |n, files| with_bug(n, files, n >= 3));
        eventually(|| toy.built().contains(&toy.commits[4]));
        // With an empty log, even the smallest change to the database needs room.
        let mut sqlite = toy.sealed("sqlite3");
        let checkpoint = "PRAGMA busy_timeout = 60000; PRAGMA wal_checkpoint(TRUNCATE)";
        succeed(sqlite.args(["state/firstbad.db", checkpoint]));
        eventually(|| {
            fill_disk(&toy.path("state/ballast"));
            let _ = fs::remove_file(toy.path("hold"));
            log(&toy).contains("The queue is held up")
        });
        fill_disk(&toy.path("state/ballast"));
        assert_eq!(served.get("/healthz").status, 503);
        assert!(served.api("/status")["alarms"].to_string().contains("full"));
        fs::remove_file(toy.path("state/ballast")).unwrap();
        let status = settled(&toy);
        assert_eq!(status["regressions"][0]["culprit"], toy.commits[3]);
        assert_eq!(status["alarms"], json!([]));
        assert_eq!(milestones(&toy), ["1 opened", "1 reported"]);
    });
}
