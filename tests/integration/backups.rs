//! State folders that were copied or restored.

use std::fs;

use crate::served::{Served, project, settled, status, with_bug};
use crate::toy::{CRASH, Ran, Toy};

/// The compiler finds its own parts by the path at which it was built, as with a run path.
const BAKES_ITS_PATH: &str = r#"mkdir -p out && cat src/*.sh >out/parts &&
printf '#!/bin/sh\n. "%s/out/parts"\n' "$PWD" >out/cc && chmod +x out/cc"#;

#[test]
fn a_copy_at_another_path_never_runs_the_builds_of_the_original() {
    let toy = Toy::new(8, |n, files| {
        files.set("build.sh", BAKES_ITS_PATH);
        files.keep(n >= 5, "src/bug.sh", CRASH);
    });
    let replay = |state, n: usize, file| {
        let mut command = toy.firstbad(&["replay", "--json", "--repo", "repo", "--state", state]);
        command.args(["--build", "sh build.sh", "--artifact", "out", file]);
        let ran = Ran::of(command.args(["--rev", &toy.commits[n]]));
        let verdict = ran.json["results"][0]["verdict"].as_str().unwrap();
        format!("{verdict} after {} builds", ran.json["builds"])
    };
    assert_eq!(replay("state", 0, "crash.c"), "passes after 1 builds");
    assert_eq!(replay("state", 8, "crash.c"), "fails after 1 builds");
    let mut copy = toy.sealed("cp");
    assert!(
        copy.args(["-a", "state", "copy"])
            .status()
            .unwrap()
            .success()
    );

    toy.write("new.c", "// RUN: cc %s\n");
    assert_eq!(replay("copy", 0, "new.c"), "passes after 1 builds");
    assert_eq!(replay("copy", 0, "crash.c"), "passes after 0 builds");
    // Back where they were made, the first builds are good again.
    fs::remove_dir_all(toy.path("state")).unwrap();
    fs::rename(toy.path("copy"), toy.path("state")).unwrap();
    assert_eq!(replay("state", 8, "new.c"), "fails after 0 builds");
}

#[test]
#[ignore = "needs sqlite3; run .ci/full"]
fn the_documented_backup_of_a_running_service_is_restored_elsewhere() {
    let mut toy = project();
    let served = Served::start(&toy, &[]);
    settled(&toy);
    toy.extend(4, |n, files| with_bug(n, files, n >= 2));
    let before = settled(&toy);
    assert_eq!(before["regressions"][0]["culprit"], toy.commits[2]);

    let docs = include_str!("../../docs/install.md");
    let script = docs.split("## Backup").nth(1).unwrap();
    let script = script.split("```").nth(1).unwrap().strip_prefix("sh");
    let mut backup = toy.sealed("sh");
    backup.env("STATE", "state").env("BACKUP", "elsewhere");
    assert_eq!(Ran::of(backup.args(["-ec", script.unwrap()])).status, 0);
    served.terminate();
    fs::remove_dir_all(toy.path("state")).unwrap();
    let settings = fs::read_to_string(toy.path("firstbad.toml")).unwrap();
    toy.write(
        "firstbad.toml",
        settings.replace("\"state\"", "\"elsewhere\""),
    );

    let _served = Served::start(&toy, &[]);
    let restored = &settled(&toy)["regressions"];
    assert_eq!(restored.as_array().unwrap().len(), 1);
    assert_eq!(restored[0]["id"], before["regressions"][0]["id"]);
    assert_eq!(restored[0]["culprit"], toy.commits[2]);
    toy.extend(6, |n, files| with_bug(n, files, false));
    settled(&toy);
    assert_eq!(status(&toy)["regressions"], serde_json::json!([]));
}
