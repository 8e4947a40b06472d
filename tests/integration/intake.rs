//! `firstbad add`, with a compiler that wraps the system's preprocessor, and with clang.

use std::fs;

use crate::toy::{CRASH, Ran, Toy};

/// A project whose `gcc` crashes on a word that only its header and a `-D` bring together.
fn project() -> Toy {
    let toy = Toy::new(0, |_, _| {});
    let compiler = format!(
        "#!/bin/sh\ncase \" $* \" in *' -E '*) PATH='{}' exec cc \"$@\";; esac\n\
         for word; do case $word in *.i) grep -q 'int wide = 64' \"$word\" && {{ {CRASH} }};; \
         esac; done\nexit 0\n",
        std::env::var("PATH").unwrap()
    );
    toy.write("tools/gcc", compiler);
    toy.write("project/include/wide.h", "int wide = WIDTH;\n");
    toy.write("project/src/fold.c", "#include <wide.h>\nint other;\n");
    fs::create_dir_all(toy.path("project/build")).unwrap();
    toy
}

fn add(toy: &Toy, arguments: &[&str]) -> Ran {
    let usual = ["add", "--json", "--bin", "tools", "--no-reduce"];
    Ran::of(&mut toy.firstbad(&[&usual, arguments].concat()))
}

const COMMAND: &str = "/ci/tools/gcc -DWIDTH=64 -I/ci/job/include -O2 -Wall -MD -MT fold.o \
                       -MF fold.o.d -fprofile-use=/ci/profile -o fold.o -c /ci/job/src/fold.c";
const ASSERTION: &str = "cc: /b/7/fold.cpp:7: void fold(): Assertion `Width == 32' failed.";

#[track_caller]
fn assert_added(toy: &Toy, ran: &Ran, path: &str) {
    assert_eq!((ran.status, &ran.json["added"]), (0, &path.into()));
    let added = fs::read_to_string(toy.path(path)).unwrap();
    let expected = "// RUN: gcc -O2 -c %s -w -o /dev/null\nint wide = 64;\nint other;\n";
    assert_eq!(added.replace("\n\n", "\n"), expected);
}

#[test]
fn takes_a_log_from_another_machine_and_then_knows_the_failure() {
    let toy = project();
    let lines = [
        "ninja: Entering directory `/ci/job/build'",
        "\x1b[31mFAILED: \x1b[0mtypo.o",
        "/ci/tools/gcc -c /ci/job/src/typo.c",
        "/ci/job/src/typo.c:1:1: error: unknown type name 'itn'",
        "FAILED: fold.o",
        &format!("ccache {COMMAND}"),
        ASSERTION,
        "ninja: build stopped: subcommand failed.",
    ];
    let stamped = lines.map(|line| format!("2026-03-01T10:00:00.1234567Z {line}\r\n"));
    toy.write("ci.log", stamped.concat());
    add(&toy, &["ci.log"]).assert_refuses("/ci/job/src/fold.c, which is not here");
    assert_added(
        &toy,
        &add(&toy, &["ci.log", "-C", "project"]),
        "corpus/fold.i",
    );

    let make =
        format!("{COMMAND}\ngcc -c b.c\n{ASSERTION}\nmake: *** [Makefile:2: fold.o] Error 1");
    toy.write("project/make.log", make);
    let again = add(&toy, &["project/make.log"]);
    assert_eq!(
        (again.status, &again.json["duplicate_of"]),
        (1, &"corpus/fold.i".into())
    );
    assert_added(
        &toy,
        &add(&toy, &["project/make.log", "--force"]),
        "corpus/fold-2.i",
    );
}

#[test]
fn takes_an_entry_of_a_compilation_database() {
    let toy = project();
    let database = serde_json::json!([
        { "directory": "/ci/job/build", "file": "../src/fold.c", "command": COMMAND },
        { "directory": "../src", "file": "sound.c", "arguments": ["gcc", "-c", "sound.c"] },
    ]);
    let path = "project/build/compile_commands.json";
    toy.write(path, format!("\u{feff}{database}"));
    toy.write("project/src/sound.c", "int sound;\n");
    add(&toy, &[path]).assert_refuses("has 2 matching files");
    add(&toy, &[path, "--file", "sound.c"]).assert_refuses("does not show here");
    assert_added(
        &toy,
        &add(&toy, &[path, "--file", "src/fold.c"]),
        "corpus/fold.i",
    );
}

#[test]
fn says_what_is_missing() {
    let toy = project();
    toy.write("quiet.log", format!("CC fold.o\n{ASSERTION}\n"));
    add(&toy, &["quiet.log"]).assert_refuses("found no failed command");
    add(&toy, &["nowhere.log"]).assert_refuses("cannot read nowhere.log");
    add(&toy, &["project/src/fold.c"]).assert_refuses("has no `RUN:` line");
    add(&toy, &["project/src/fold.c", "--", "gcc", "-c", "{}"]).assert_refuses("wide.h");
    toy.write(
        "other.log",
        format!("FAILED: fold.o\n{COMMAND}\nLLVM ERROR: out of registers\n"),
    );
    add(&toy, &["other.log", "-C", "project"]).assert_refuses("the log shows");
}

/// LLVM 19 cannot legalize the one-lane cast for AArch64. LLVM 22 can.
const CRASHES_CLANG: &str = "#include \"lanes.h\"
int count(const char *text) { int n = 0; while (*text++) n += n & 1 ? 3 : 1; return n; }
void soften(lane_bits *from, lane_half *to) { *to = (lane_half)(*from + *from) + *to; }
";
const LANES: &str = "typedef short lane_bits __attribute__((vector_size(BYTES)));
typedef _Float16 lane_half __attribute__((vector_size(BYTES)));
";

#[test]
#[ignore = "needs LLVM; run .ci/full"]
fn a_clang_crash_under_ninja_becomes_a_small_test_that_can_be_bisected() {
    let toy = Toy::new(1, |n, files| {
        let release = [19, 22][n];
        files.set(
            "build.sh",
            &format!("ln -sfn /usr/lib/llvm-{release}/bin out"),
        );
    });
    toy.write("app/soften.c", CRASHES_CLANG);
    toy.write("app/include/lanes.h", LANES);
    let rule = "clang-19 --target=aarch64-linux-gnu -O2 -DBYTES=2 -Iinclude -MD -c $in -o $out";
    toy.write(
        "app/build.ninja",
        format!("rule cc\n  command = {rule}\nbuild a.o: cc soften.c\n"),
    );
    let mut ninja = toy.sealed("ninja");
    let built = ninja.args(["-C", "app"]).env("TMPDIR", toy.path("app"));
    toy.write("ninja.log", built.output().unwrap().stdout);

    let ran = Ran::of(&mut toy.firstbad(&["add", "--json", "ninja.log"]));
    assert_eq!(ran.json["added"], "corpus/soften.ll");
    assert!(
        ran.json["commands"][0]
            .as_str()
            .unwrap()
            .starts_with("llc ")
    );
    assert!(ran.json["after"]["instructions"].as_u64().unwrap() <= 5);
    assert_eq!(ran.json["guilty_pass"], "AArch64 Instruction Selection");
    let fix = toy.bisect(&["--find-fix", "--good", &toy.commits[0], "corpus/soften.ll"]);
    fix.assert_blames(&toy.commits[1]);

    let scripts = glob::glob(&format!("{}/soften-*.sh", toy.path("app").display()));
    let script = scripts.unwrap().next().unwrap().unwrap();
    let pair = Ran::of(&mut toy.firstbad(&["add", "--json", script.to_str().unwrap()]));
    assert_eq!(pair.json["duplicate_of"], "corpus/soften.ll");
}
