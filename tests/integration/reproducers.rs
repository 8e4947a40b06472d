//! Reproducers as people write them, replayed on one commit.

use std::collections::BTreeMap;

use crate::toy::{BUILD, CRASH, Ran, Toy};

const COMPILER: &str = r#"case $1 in
    --crash) kill -SEGV $$ ;;
    --reject) echo "x.c:1:1: error: no" >&2; exit 1 ;;
    --skip) exit 125 ;;
    --env) env ;;
    *) cat "$@" ;;
esac
"#;

fn replay(toy: &Toy, arguments: &[&str]) -> Ran {
    let flags = [
        "replay", "--json", "--repo", "repo", "--build", BUILD, "--bin", "out",
    ];
    Ran::of(
        toy.firstbad(&flags)
            .args(arguments)
            .env("FIRSTBAD_SLACK_SIGNING_SECRET", "hush"),
    )
}

/// Each case is a file and what it comes to: `passes`, `untestable`, or its kind of failure.
fn check(cases: &[(&str, &str)]) {
    let toy = Toy::new(1, |_, files| files.set("src/main.sh", COMPILER));
    toy.write("my tests/Inputs/data.txt", "; RUN: this is data\n");
    for (index, (source, _)) in cases.iter().enumerate() {
        toy.write(&format!("my tests/{index:02}.ll"), source);
    }
    let ran = replay(&toy, &["my tests", "--feature", "asserts"]);
    let results = ran.json["results"].as_array().unwrap();
    let verdicts = results.iter().map(|r| {
        r["signature"]["kind"]
            .as_str()
            .or(r["verdict"].as_str())
            .unwrap()
    });
    let found: BTreeMap<_, _> = cases.iter().map(|case| case.0).zip(verdicts).collect();
    assert_eq!(found, cases.iter().copied().collect());
}

#[test]
fn run_lines_mean_what_they_mean_in_lit() {
    check(&[
        ("; RUN: cc %s | grep -q marker\nmarker", "passes"),
        ("; RUN: cc < %s > %t \\\n; RUN:   && cmp %s %t", "passes"),
        ("; RUN: cc %S/Inputs/*.txt | grep -q data", "passes"),
        ("; RUN: cc --reject 2>&1 | grep -q error", "other"),
        ("; RUN: not cc --reject 2>&1 | grep -q error", "passes"),
        ("; RUN: not cc %s", "unexpected-pass"),
        ("; RUN: not cc --crash", "crash"),
        ("; RUN: not --crash cc --crash", "passes"),
        ("; RUN: cc --crash | grep never", "crash"),
        ("; RUN: cc --reject || cc %s", "passes"),
        (
            "; RUN: cc %s\n; RUN: cc --crash\n; RUN: cc --reject",
            "crash",
        ),
        ("; RUN: cd %T && cc %s > here\n; RUN: cmp here %s", "passes"),
        ("; RUN: env A=b cc --env | grep -qx A=b", "passes"),
        ("; RUN: cc --env | not grep hush", "passes"),
        ("; RUN: cc %s | not grep -x '$HOME; a'", "passes"),
        ("; RUN: cc --skip", "untestable"),
        ("; XFAIL: *\n; RUN: cc --crash", "passes"),
        ("; XFAIL: *\n; RUN: cc %s", "unexpected-pass"),
        ("; XFAIL: other\n; RUN: cc --crash", "crash"),
        ("; REQUIRES: asserts\n; RUN: cc --crash", "crash"),
        ("; REQUIRES: asserts, gpu\n; RUN: cc --crash", "untestable"),
        ("; UNSUPPORTED: asserts\n; RUN: cc --crash", "untestable"),
        ("\u{feff}; RUN: cc %s \\\r\n; RUN: %s\r\n\r\n", "passes"),
    ]);
}

#[test]
fn an_expected_output_is_compared_whatever_its_line_endings() {
    let toy = Toy::new(1, |_, files| files.set("src/main.sh", COMPILER));
    for (name, expected) in [("right", "\u{feff}1\r\n2 \r\n\r\n"), ("wrong", "1\n3\n")] {
        toy.write(&format!("corpus/{name}.c"), "1\n2\n");
        toy.write(&format!("corpus/{name}.expect"), expected);
    }
    let ran = replay(&toy, &["corpus", "--run", "cc %s"]);
    assert_eq!(ran.status, 1);
    assert_eq!(ran.json["results"][0]["verdict"], "passes");
    assert_eq!(ran.json["results"][1]["signature"]["kind"], "wrong-output");
}

#[test]
fn failures_are_grouped_by_signature_and_not_run_twice() {
    let toy = Toy::new(1, |_, files| {
        files.set("src/main.sh", &format!("echo >>\"$TOY/runs\"\n{COMPILER}"))
    });
    for (name, flag) in [("a", "--crash"), ("b", "--reject"), ("c", "--crash")] {
        toy.write(&format!("corpus/{name}.c"), format!("// RUN: cc {flag} %s"));
    }
    for _ in 0..2 {
        let groups = &replay(&toy, &["corpus"]).json["groups"];
        assert_eq!(
            groups[0]["reproducers"],
            serde_json::json!(["corpus/a.c", "corpus/c.c"])
        );
        assert_eq!(groups[1]["reproducers"], serde_json::json!(["corpus/b.c"]));
        assert_eq!(std::fs::read(toy.path("runs")).unwrap().len(), 3);
    }
}

#[test]
fn works_inside_the_checkout_with_no_flags_as_git_bisect_run_does() {
    let toy = Toy::with_bug(|_, _| {});
    toy.write(
        "repo/check.sh",
        "#!/bin/sh\ncd \"$(dirname \"$0\")\" && sh build.sh && out/cc && cat input.c",
    );
    toy.write("repo/input.c", "");
    toy.write(
        "repo/out/cc",
        "#!/bin/sh\n# The user's own build, which must not be used.\nexit 3",
    );
    let mut command = toy.firstbad(&["bisect", "--json", "--", "./check.sh"]);
    Ran::of(command.current_dir(&toy.repo)).assert_blames(&toy.commits[40]);
}

#[test]
fn a_tracked_marker_file_is_not_lent_to_commits_that_lack_it() {
    let toy = Toy::with_bug(|_, _| {});
    let mut command = toy.firstbad(&["bisect", "--json", "--", "test", "!", "-f", "src/bug.sh"]);
    Ran::of(command.current_dir(&toy.repo)).assert_blames(&toy.commits[40]);
}

#[test]
fn a_tracked_test_is_lent_to_the_commits_before_it() {
    let toy = Toy::new(16, |n, files| {
        files.keep(
            n >= 5,
            "src/bug.sh",
            &format!("if [ -f \"$1\" ]; then {CRASH} fi"),
        );
        files.keep(n >= 12, "tests/vec.c", "");
    });
    for (folder, command) in [
        ("", ["out/cc", "tests/vec.c"]),
        ("tests", ["../out/cc", "vec.c"]),
    ] {
        toy.write(
            "repo/out/cc",
            "#!/bin/sh\n# The user's own build, which must not be used.",
        );
        let mut bisect = toy.firstbad(&["bisect", "--json", "--build", BUILD, "--"]);
        Ran::of(bisect.args(command).current_dir(toy.repo.join(folder)))
            .assert_blames(&toy.commits[5]);
    }
}

#[test]
fn the_checkout_never_completes_a_stored_compiler() {
    let toy = Toy::new(4, |_, files| {
        files.set("toycc", "#!/bin/sh\n. lib/fold.sh");
        files.set("lib/fold.sh", CRASH);
    });
    let mut command = toy.firstbad(&["bisect", "--artifact", "toycc", "--", "./toycc"]);
    Ran::of(command.current_dir(&toy.repo)).assert_refuses("--artifact");
}

#[test]
fn finds_the_builds_tools_without_being_told_where() {
    let toy = Toy::with_bug(|_, files| files.set("build.sh", &BUILD.replace("out", "build/bin")));
    let flags = [
        "bisect",
        "--json",
        "--repo",
        "repo",
        "--build",
        "sh build.sh",
        "crash.c",
    ];
    Ran::of(&mut toy.firstbad(&flags)).assert_blames(&toy.commits[40]);
}

#[test]
fn a_stored_program_loads_its_own_builds_library() {
    let build = "mkdir -p out lib && cc -shared -fPIC -o lib/libfold.so fold.c &&
        cc -o out/cc main.c -Llib -lfold -Xlinker -rpath -Xlinker \"$PWD/lib\"";
    let toy = Toy::new(8, |n, files| {
        files.set("build.sh", build);
        files.set(
            "main.c",
            "int fold(void); int main(int n, char **v) { return n > 2 && fold(); }",
        );
        files.set(
            "fold.c",
            &format!("int fold(void) {{ return {}; }}", u8::from(n >= 5)),
        );
    });
    for n in 0..=8 {
        let flags = [
            "replay",
            "--repo",
            "repo",
            "--build",
            "sh build.sh",
            "--artifact",
            "out/cc",
            "crash.c",
        ];
        assert_eq!(
            Ran::of(toy.firstbad(&flags).args(["--rev", &toy.commits[n]])).status,
            0
        );
    }
    toy.write("crash.c", "// RUN: cc -O2 %s");
    toy.bisect_all(&["--build", "sh build.sh", "--artifact", "out/cc"])
        .assert_blames(&toy.commits[5]);
}

#[test]
fn signature_reads_a_log() {
    let toy = Toy::new(0, |_, _| {});
    let keys = [0, 1].map(|_| {
        let log = toy
            .sealed("sh")
            .args(["-c", CRASH])
            .output()
            .unwrap()
            .stderr;
        toy.write(
            "ci.log",
            [b"\x1b[1mFAILED:\x1b[0m x.o\r\n", log.as_slice()].concat(),
        );
        let ran = Ran::of(&mut toy.firstbad(&["signature", "ci.log", "--json"]));
        assert_eq!((ran.status, &ran.json["kind"]), (0, &"assertion".into()));
        ran.json["key"].clone()
    });
    assert_eq!(keys[0], keys[1]);
    toy.write("ci.log", "[1/1] Linking\n");
    assert_eq!(
        Ran::of(&mut toy.firstbad(&["signature", "ci.log"])).status,
        1
    );
}
