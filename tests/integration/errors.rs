//! Each mistake gets one clear error, and leaves nothing wrong behind.

use crate::toy::{BUILD, Ran, Toy};

#[test]
fn a_bad_revision_or_repository() {
    let toy = Toy::with_bug(|_, _| {});
    toy.bisect(&["--good", "v9.9", "crash.c"])
        .assert_refuses("`v9.9` is not a commit");
    toy.bisect(&["--good", "HEAD", "crash.c"])
        .assert_refuses("are both");
    toy.bisect(&["--repo", "nowhere", "crash.c"])
        .assert_refuses("cannot open a git repository");
    let ran = toy.bisect(&["missing.c"]);
    ran.assert_refuses("cannot read missing.c");
    assert!(ran.json["error"].is_string());
}

#[test]
fn a_misspelt_config_key_or_value() {
    let toy = Toy::with_bug(|_, _| {});
    toy.write(
        "firstbad.toml",
        "\u{feff}bin = 'out'\r\n  biuld = 'make'\r\n",
    );
    toy.bisect_all(&[])
        .assert_refuses("firstbad.toml:2:3: unknown field `biuld`");
    toy.write("firstbad.toml", "timeout = 'soon'");
    toy.bisect_all(&[]).assert_refuses("firstbad.toml:1:11: ");
    toy.write("firstbad.toml", "artifacts = ['../out']");
    toy.bisect_all(&[]).assert_refuses("not inside the build");
}

#[test]
fn settings_come_from_the_file_unless_a_flag_overrides_them() {
    let toy = Toy::with_bug(|_, _| {});
    let settings = "repo = '../repo'\nbuild = 'exit 3'\nbin = 'out'\ncorpus = ['.']\n[substitutions]\n'%cc' = 'cc -O2'";
    toy.write("ci/settings.toml", settings);
    toy.write("ci/a.c", "// RUN: %cc %s");
    let flags = ["bisect", "--json", "--config", "ci/settings.toml"];
    Ran::of(&mut toy.firstbad(&flags)).assert_refuses("exits with status 3");
    Ran::of(toy.firstbad(&flags).args(["--build", BUILD])).assert_blames(&toy.commits[40]);
}

#[test]
fn a_missing_tool() {
    let toy = Toy::with_bug(|_, _| {});
    toy.bisect_all(&["--build", "no-such-make"])
        .assert_refuses("no-such-make: ");
    toy.bisect_all(&["--artifact", "out/llc"])
        .assert_refuses("leaves no `out/llc`");
    toy.write("crash.c", "// RUN: cc %s | NoSuchCheck %s");
    toy.bisect_all(&[])
        .assert_refuses("`NoSuchCheck`, which is neither in the build nor on PATH");
}

#[test]
fn the_systems_compiler_is_never_tested_in_place_of_the_builds() {
    let toy = Toy::with_hidden_bug(|n, files| {
        files.set("build.sh", if n == 32 { "rm -rf out" } else { BUILD })
    });
    toy.bisect_all(&["--build", "true"])
        .assert_refuses("would test the system's compiler");
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(
        ran.step(&toy.commits[32])["detail"],
        "this build has no `cc`"
    );
}

#[test]
fn a_malformed_run_line() {
    let toy = Toy::with_bug(|_, _| {});
    toy.write("crash.c", "\n// RUN: cc 'open");
    toy.bisect_all(&[])
        .assert_refuses("crash.c:2:12: this quotation is never closed");
    toy.write("crash.c", "int main;");
    toy.bisect_all(&[])
        .assert_refuses("no `RUN:` line in crash.c");
}

#[test]
fn a_test_that_cannot_start_is_a_set_up_error_and_is_not_remembered() {
    let toy = Toy::with_bug(|_, files| files.set("check.sh", "#!/bin/sh\n. \"$TOY/helper\"; cc"));
    let ask = || toy.bisect(&["--good", &toy.commits[0], "--", "./check.sh"]);
    for status in [126, 127] {
        toy.write("helper", format!("echo cannot go on >&2; exit {status}"));
        let ran = ask();
        ran.assert_refuses(&format!("exit status {status}\ncannot go on"));
    }
    toy.bisect(&["--", "sh", "tset.sh"])
        .assert_refuses("tset.sh");
    toy.write("helper", "");
    ask().assert_blames(&toy.commits[40]);
}

#[test]
fn a_test_that_cannot_start_at_one_commit_skips_it() {
    let toy = Toy::new(64, |n, files| {
        files.keep(n == 32, "src/a.sh", "exit 127\n");
        files.keep(n >= 40, "src/bug.sh", "kill -SEGV $$\n");
    });
    let ran = toy.bisect(&["--good", &toy.commits[0], "--", "out/cc"]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.json["signature"]["kind"], "crash");
    assert_eq!(ran.step(&toy.commits[32])["verdict"], "untestable");
}
