//! Deleted folders, wrong clocks and full disks end in recovery or an error, never in a verdict.

use std::fs;
use std::process::Command;

use crate::isolated::{isolated, mount_disk, succeed};
use crate::toy::{BUILD, Files, Ran, Toy};

const STEADY_CRASH: &str = "echo 'LLVM ERROR: out of registers' >&2; kill -ABRT $$\n";

const STORING: [&[&str]; 2] = [
    &["--state", "state"],
    &["--state", "state", "--artifact", "out"],
];

/// Commits 0 to 12, with the bug from 7 on.
pub fn toy(edit: impl Fn(usize, &mut Files)) -> Toy {
    Toy::new(12, |n, files| {
        files.keep(n >= 7, "src/bug.sh", STEADY_CRASH);
        edit(n, files);
    })
}

/// Every commit that was tested got its true verdict, and no result had to be taken back.
#[track_caller]
pub fn assert_unharmed(toy: &Toy, ran: &Ran) {
    ran.assert_blames(&toy.commits[7]);
    assert!(!ran.stderr.contains("disagreed") && !ran.stderr.contains("skipped"));
    for step in ran.json["steps"].as_array().unwrap() {
        let is_buggy = toy.commits[7..].iter().any(|id| step["commit"] == **id);
        assert_eq!(step["verdict"], if is_buggy { "fails" } else { "passes" });
    }
}

/// A script that runs `command` at the third time that it is run.
fn third_time(command: &str) -> String {
    format!("echo >>\"$TOY/count\"; if [ $(wc -l <\"$TOY/count\") = 3 ]; then {command}; fi\n")
}

#[test]
fn whatever_is_deleted_between_commands_is_made_again() {
    for (storing, part) in [
        (0, "work/tree"),
        (0, "work"),
        (1, "work/aside"),
        (1, "builds"),
    ] {
        let toy = toy(|_, _| {});
        toy.bisect_all(&[STORING[storing], &["--max-probes", "1"]].concat());
        fs::remove_dir_all(toy.path("state").join(part)).unwrap();
        assert_unharmed(&toy, &toy.bisect_all(STORING[storing]));
    }
}

#[test]
fn a_worktree_or_slot_that_is_deleted_during_a_build_is_no_broken_commit() {
    for part in ["work/tree", "work"] {
        let delete = third_time(&format!("rm -rf \"$TOY/state/{part}\""));
        let toy = toy(|_, files| files.set("build.sh", &format!("{delete}{BUILD}")));
        assert_unharmed(&toy, &toy.bisect_all(STORING[1]));
    }
}

#[test]
fn one_that_is_deleted_during_a_run_is_no_failure() {
    for (storing, part) in [
        (0, "work/tree"),
        (1, "work/tree"),
        (1, "work"),
        (0, "work/scratch"),
    ] {
        let delete = third_time(&format!("rm -rf \"$TOY/state/{part}\"; kill -SEGV $$"));
        let toy = toy(|_, files| files.set("src/a.sh", &delete));
        let ran = toy.bisect_all(STORING[storing]);
        assert!(ran.stderr.contains("again: its build is gone"));
        assert_unharmed(&toy, &ran);
    }
}

#[test]
fn an_output_dated_in_the_future_is_not_taken_for_up_to_date() {
    // As if the clock had been a day ahead during the first build.
    let build = format!(
        "if [ ! -e out/cc ] || [ -n \"$(find src -newer out/cc)\" ]; then {BUILD} fi
         if mkdir \"$TOY/once\"; then touch -d tomorrow out/cc; fi"
    );
    let toy = toy(|_, files| files.set("build.sh", &build));
    toy.write("good.c", "// RUN: cc %s\n");
    let replay = |commit: usize| {
        let flags = [
            "replay",
            "--repo",
            "repo",
            "--build",
            "sh build.sh",
            "--bin",
            "out",
            "good.c",
        ];
        Ran::of(toy.firstbad(&flags).args(["--rev", &toy.commits[commit]])).status
    };
    assert_eq!([replay(12), replay(0)], [1, 0]);
}

#[test]
fn worktrees_and_scratch_files_do_not_pile_up() {
    let litters = "truncate -s 600M \"litter-$$\"";
    let toy = toy(|_, files| files.set("build.sh", &format!("{BUILD}{litters}")));
    toy.write("state/work/scratch/left-by-a-kill/file", "");
    toy.write("state/work-5/tree/of-a-slot-that-is-no-more", "");
    let counts = "sh build.sh; ls litter-* | wc -l >>\"$TOY/counts\"";
    toy.bisect_all(&["--state", "state", "--build", counts]);
    for commit in &toy.commits[1..6] {
        let flags = [
            "replay", "--repo", "repo", "--state", "state", "--bin", "out", "crash.c",
        ];
        Ran::of(
            toy.firstbad(&flags)
                .args(["--build", counts, "--rev", commit]),
        );
    }
    let counts = fs::read_to_string(toy.path("counts")).unwrap();
    let counts = Vec::from_iter(counts.lines().map(|line| line.parse::<u32>().unwrap()));
    assert!(
        counts.len() > 6 && counts.iter().max() == Some(&6),
        "{counts:?}"
    );
    assert_eq!(
        fs::read_dir(toy.path("state/work/scratch"))
            .unwrap()
            .count(),
        0
    );
    assert!(!toy.path("state/work-5/tree").exists());
}

/// Each build makes 1 MB that is like no other's, and says nothing if that fails.
fn on_small_disk(folder: &str, size: &str) -> Toy {
    let pads = "head -c 1000000 /dev/urandom >out/data 2>/dev/null";
    let toy = toy(|_, files| files.set("build.sh", &format!("{BUILD}{pads}")));
    mount_disk(&toy.path(folder), size);
    toy
}

fn resize(toy: &Toy, folder: &str, size: &str) {
    let options = ["-o", &format!("remount,size={size}")];
    succeed(Command::new("mount").args(options).arg(toy.path(folder)));
}

#[test]
#[ignore = "needs root; run .ci/full"]
fn on_a_disk_that_fills_up_stored_builds_make_room() {
    isolated(|| {
        for (folder, size) in [("state/builds", "2500k"), ("state", "9m")] {
            let toy = on_small_disk(folder, size);
            assert_unharmed(&toy, &toy.bisect_all(STORING[1]));
            let stored = fs::read_dir(toy.path("state/builds")).unwrap().flatten();
            assert!(stored.filter(|entry| entry.path().is_file()).count() < toy.built().len());
            succeed(Command::new("umount").arg(toy.path(folder)));
        }
    });
}

#[test]
#[ignore = "needs root; run .ci/full"]
fn a_disk_too_small_to_build_store_or_restore_is_an_error_until_it_is_mended() {
    isolated(|| {
        for (folder, size, complaint) in [
            ("state/work", "500k", "no space left for"),
            ("state/builds", "500k", "cannot store the build"),
            ("state/work", "1600k", "cannot restore a build"),
        ] {
            let toy = on_small_disk(folder, size);
            toy.bisect_all(STORING[1]).assert_refuses(complaint);
            resize(&toy, folder, "100m");
            assert_unharmed(&toy, &toy.bisect_all(STORING[1]));
            succeed(Command::new("umount").arg(toy.path(folder)));
        }
    });
}
