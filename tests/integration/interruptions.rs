//! Searches that are cut short, and go on.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::toy::{BUILD, Toy, eventually, is_running};

#[test]
fn resumes_after_a_signal_with_no_build_repeated_and_no_child_left() {
    let stalls_on_fourth = format!(
        "if [ $(wc -l <\"$TOY/builds.log\") = 4 ]; then
           sleep 600 & a=$!; setsid sleep 600 & echo $a $! $$ >\"$TOY/p\"; mv \"$TOY/p\" \"$TOY/pids\"; wait
         fi\n{BUILD}"
    );
    for signal in [Signal::KILL, Signal::INT, Signal::TERM] {
        let toy = Toy::with_hidden_bug(|_, files| files.set("build.sh", &stalls_on_fourth));
        let mut command = toy.bisect_command(&["--good", &toy.commits[0], "crash.c"]);
        let mut child = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually(|| toy.path("pids").exists());
        kill_process(Pid::from_child(&child), signal).unwrap();
        let status = child.wait().unwrap();
        assert_eq!(status.code(), (signal != Signal::KILL).then_some(130));
        let pids = std::fs::read_to_string(toy.path("pids")).unwrap();
        eventually(|| !pids.split_whitespace().any(is_running));

        toy.bisect_all(&[]).assert_blames(&toy.commits[40]);
        let built = toy.built();
        assert!(built[4..].iter().all(|commit| !built[..3].contains(commit)));
    }
}

#[test]
fn a_budget_gives_the_narrowed_range_and_can_be_continued() {
    let toy = Toy::with_hidden_bug(|_, _| {});
    let ran = toy.bisect_all(&["--max-probes", "3"]);
    ran.assert_blames_nobody("suspects");
    assert_eq!(
        ran.json["suspects"],
        serde_json::json!(toy.commits[33..=40])
    );
    assert_eq!(toy.built().len(), 5);
    toy.bisect_all(&[]).assert_blames(&toy.commits[40]);
    assert!(toy.built().len() <= 11);
}

#[test]
fn two_commands_on_one_state_take_turns() {
    let toy = Toy::with_bug(|_, _| {});
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| toy.bisect_all(&[]).assert_blames(&toy.commits[40]));
        }
    });
    assert!(toy.built().len() <= 11);
}
