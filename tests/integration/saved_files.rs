//! Every command gives the same result for files that were saved on Windows, in folders with spaces
//! and other scripts in their names.

use std::fs;

use serde_json::{Value, json};

use crate::served::{Served, settled};
use crate::toy::{Ran, Toy};

const SETTINGS: &str = "repo = '../REPO'
state = 'STATE'
corpus = ['CORPUS']
build = '''
true &&
sh build.sh
'''
artifacts = ['out/cc']
reduce-for = '0s'
[serve]
listen = '127.0.0.1:0'
";

const CRASHES: &str = "; REQUIRES: shell
; RUN: cc \\
; RUN:   %s
define i32 @boom(i32 %a) {
  %b = add i32 %a, 1
  ret i32 %b
}
";

const SCRIPT: &str = "#!/bin/sh\nif cc \"$0\"; then\n  exit 0\nfi\nexit 1 # boom\n";
const LOG: &str = "[1/2] a.o\nLLVM ERROR: cannot select widen\nninja: build stopped.\n";

/// What each command says, when files are written by `save` and each name has this `suffix`.
fn results(save: impl Fn(&str) -> String, suffix: &str) -> Vec<Value> {
    let fault = "grep -q boom \"$1\" && { echo 'LLVM ERROR: cannot select widen' >&2; exit 1; }\n";
    let toy = Toy::new(3, |n, files| {
        files.keep(n >= 2, "src/widen.sh", fault);
        files.set("src/z.sh", "echo one; echo two\n");
    });
    let named = |text: &str| {
        let names = ["REPO", "STATE", "CORPUS", "HOME", "NAME"].into_iter();
        names.fold(text.to_owned(), |text, name| {
            text.replace(name, &format!("{name}{suffix}"))
        })
    };
    toy.git(&["clone", ".", &named("../REPO")]);
    toy.write("tools/cc", format!("#!/bin/sh\n{fault}exit 0\n"));
    let [settings, crashes, .., log] = [
        ("HOME/NAME.toml", named(SETTINGS).as_str()),
        ("HOME/CORPUS/NAME.ll", CRASHES),
        ("HOME/CORPUS/NAME.sh", SCRIPT),
        ("HOME/CORPUS/prints NAME.c", "// RUN: cc %s\n"),
        ("HOME/CORPUS/prints NAME.expect", "one\ntwo\n"),
        ("HOME/NAME.log", LOG),
    ]
    .map(|(name, text)| toy.write(&named(name), save(text)).display().to_string());

    let run = |arguments: &[&str]| Ran::of(toy.firstbad(&["--json"]).args(arguments)).json;
    let each = |list: &Value, field: &str| {
        let fields = list.as_array().unwrap().iter().map(|item| &item[field]);
        json!(fields.collect::<Vec<_>>())
    };
    let replay = |revision| run(&["replay", "--config", &settings, "--rev", revision]);
    let bisected = run(&["bisect", "--config", &settings, &crashes]);
    assert_eq!(bisected["culprit"], toy.commits[2]);
    let verdicts = ["main~2", "main"].map(|revision| each(&replay(revision)["results"], "verdict"));
    let expected = [["passes"; 3], ["fails", "fails", "passes"]];
    assert_eq!(json!(verdicts), json!(expected));
    let repo = named("REPO");
    let suspects = run(&[
        "suspects", "--repo", &repo, "--good", "main~3", "--log", &log,
    ]);
    run(&["reduce", &crashes, "--bin", "tools", "-o", "reduced.ll"]);
    let added = run(&["add", &crashes, "--bin", "tools", "--corpus", "added"]);
    let text = |path: &str| json!(fs::read_to_string(toy.path(path)).unwrap());

    // For `status`, which reads the settings of the folder that it is in.
    toy.write(
        "firstbad.toml",
        named("repo = 'REPO'\nstate = 'HOME/STATE'"),
    );
    let _served = Served::start(&toy, &["--config", &settings]);
    let status = settled(&toy);
    assert_eq!(status["regressions"][0]["culprit"], toy.commits[2]);
    vec![
        bisected["signature"].clone(),
        run(&["signature", &log]),
        each(&suspects["suspects"], "probability"),
        text("reduced.ll"),
        text(added["added"].as_str().unwrap()),
        each(&status["regressions"], "title"),
        status["reproducers"].clone(),
    ]
}

#[test]
fn crlf_a_byte_order_mark_and_odd_paths_change_nothing() {
    let on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(
        results(on_windows, " [copy 2] é检"),
        results(str::to_owned, "")
    );
}

#[test]
fn a_crlf_script_that_asks_for_its_own_file_is_refused() {
    let toy = Toy::new(1, |_, _| {});
    let script = "#!/bin/bash\r\nif [[ $BASH_SOURCE == $0 ]]; then exit 1; fi\r\n";
    toy.write("test.sh", script);
    let ran = Ran::of(&mut toy.firstbad(&["replay", "--repo", "repo", "test.sh"]));
    assert!(ran.stderr.contains("test.sh has CRLF line endings"));
}
