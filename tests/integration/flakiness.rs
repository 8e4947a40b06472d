//! Failures that come and go, and hangs.

use crate::toy::{CRASH, Toy, eventually, is_running};

/// Fails in about `percent` of runs, drawn from a sequence that `seed` starts.
fn sometimes(percent: u32, seed: u32) -> String {
    format!(
        "state={seed}; [ -f \"$TOY/state\" ] && read state <\"$TOY/state\"
         state=$(( (state * 1103515245 + 12345) % 2147483648 )); echo $state >\"$TOY/state\"
         if [ $(( state / 65536 % 100 )) -lt {percent} ]; then {CRASH} fi\n"
    )
}

fn seeds() -> std::ops::Range<u32> {
    0..std::env::var("FIRSTBAD_SEEDS").map_or(4, |count| count.parse().unwrap())
}

fn storing_on_odd(seed: u32) -> &'static [&'static str] {
    if seed % 2 == 1 {
        &["--artifact", "out"]
    } else {
        &[]
    }
}

#[test]
fn finds_a_failure_that_shows_one_time_in_five() {
    for seed in seeds() {
        let toy = Toy::new(64, |n, files| {
            files.keep(n >= 40, "src/bug.sh", &sometimes(20, seed))
        });
        toy.bisect_all(storing_on_odd(seed))
            .assert_blames(&toy.commits[40]);
    }
}

#[test]
fn a_failure_that_was_always_flaky_blames_nobody() {
    for seed in seeds() {
        let toy = Toy::new(64, |_, files| files.set("src/bug.sh", &sometimes(10, seed)));
        toy.bisect_all(storing_on_odd(seed))
            .assert_blames_nobody("flaky");
    }
}

#[test]
fn a_commit_that_stops_being_testable_ends_the_search() {
    let toy = Toy::with_bug(|n, files| {
        files.keep(n == 40, "src/a.sh", "mkdir \"$TOY/ran\" 2>&- || exit 125\n");
    });
    let ran = toy.bisect_all(&[]);
    ran.assert_blames_nobody("suspects");
    assert_eq!(
        ran.json["suspects"],
        serde_json::json!(toy.commits[40..=41])
    );
}

const HANG: &str = "trap '' TERM
    sleep 600 & echo $! >>\"$TOY/pids\"
    setsid env -i sleep 600 & echo $! >>\"$TOY/pids\"
    echo $$ >>\"$TOY/pids\"; wait\n";

#[test]
fn bisects_a_hang_and_leaves_no_process_behind() {
    let toy = Toy::new(64, |n, files| files.keep(n >= 40, "src/bug.sh", HANG));
    let ran = toy.bisect_all(&["--timeout", "300ms"]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.json["signature"]["kind"], "hang");
    let pids = std::fs::read_to_string(toy.path("pids")).unwrap();
    eventually(|| !pids.lines().any(is_running));
}

#[test]
fn a_hang_on_the_way_to_a_crash_is_untestable() {
    let toy = Toy::with_hidden_bug(|n, files| files.keep(n == 32, "src/a.sh", HANG));
    let ran = toy.bisect_all(&["--timeout", "1s"]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.step(&toy.commits[32])["verdict"], "untestable");
}

#[test]
fn one_slow_run_is_not_a_hang() {
    let toy = Toy::new(4, |_, files| {
        files.set(
            "src/a.sh",
            "mkdir \"$TOY/was-slow\" 2>&- && sleep 600; true\n",
        )
    });
    toy.bisect_all(&["--timeout", "1s"])
        .assert_blames_nobody("passes");
}
