//! What an untrusted reproducer can and cannot do.
//!
//! The toy compiler here runs its input as a script, like a compiler that has been taken over. Each
//! attempt is also made by a trusted file, to show that it would work outside the sandbox.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::Value;

use crate::toy::{Ran, Toy};

const MARK: &str = "# ORIGIN: untrusted\n";

fn obedient_compiler() -> Toy {
    let toy = Toy::new(0, |_, files| files.set("src/01.sh", "exec bash \"$1\"\n"));
    let settings = "repo = 'repo'\nstate = 'state'\nbuild = 'sh build.sh'\nbin = 'out'\n\
                    [sandbox]\nmemory = '100MB'\ndisk = '1MB'\nprocesses = 16\n";
    toy.write("firstbad.toml", settings);
    toy
}

/// The result of each file, in order.
fn replay(toy: &Toy, files: &[String]) -> Vec<Value> {
    let mut command = toy.firstbad(&["replay", "--json"]);
    for (n, file) in files.iter().enumerate() {
        command.arg(toy.write(&format!("tests/{n}.test"), file));
    }
    command.env("PLANTED", "a secret");
    let results = Ran::of(&mut command).json["results"].clone();
    results.as_array().unwrap().clone()
}

fn script(body: &str) -> String {
    format!("# RUN: cc %s\n{body}\n")
}

#[test]
#[ignore = "needs bubblewrap; run .ci/full"]
fn it_reads_no_secret_writes_nothing_outside_and_reaches_no_listener() {
    let toy = obedient_compiler();
    toy.write("secret", "a secret\n");
    toy.write("tests/neighbour", "a secret\n");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (top, port) = (toy.path(""), listener.local_addr().unwrap().port());
    let top = top.display();
    let attempts = [
        script(&format!("grep secret '{top}/secret'")),
        script(&format!("test -r '{top}/state/firstbad.db'")),
        script(&format!("ls '{top}/state/mirror.git'")),
        script("test -n \"$PLANTED\""),
        script("cat /proc/*/environ | grep -q PLANTED=; exit $?"),
        script(&format!("echo > '{top}/written'")),
        script("echo > \"$(dirname \"$(command -v cc)\")/written\""),
        script(&format!("echo > /dev/tcp/127.0.0.1/{port}")),
        // These are carried out by firstbad's own shell.
        script(&format!("# RUN: grep secret < '{top}/secret'")),
        script(&format!("# RUN: cc %s > '{top}/redirected'")),
        script("# RUN: grep secret %S/neighbour"),
        script("# RUN: grep secret %S/../sec*"),
        script(&format!("# RUN: cd '{top}' && grep secret secret")),
    ];
    let untrusted: Vec<String> = attempts.iter().map(|a| format!("{MARK}{a}")).collect();
    for (result, attempt) in replay(&toy, &untrusted).iter().zip(&attempts) {
        assert_ne!(result["verdict"], "passes", "{attempt}");
        assert!(!result.to_string().contains("sandbox does not work"));
    }
    let written = ["written", "redirected", "state/work/tree/out/written"];
    assert!(written.iter().all(|name| !toy.path(name).exists()));
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    for (result, attempt) in replay(&toy, &attempts).iter().zip(&attempts) {
        assert_eq!(result["verdict"], "passes", "{attempt}");
    }
    assert!(written.iter().all(|name| toy.path(name).exists()));
    listener.accept().unwrap();
}

#[test]
#[ignore = "needs bubblewrap; run .ci/full"]
fn it_reads_nothing_that_a_trusted_reproducer_left_in_the_build() {
    for artifacts in ["", "artifacts = ['out']\n"] {
        let mut toy = obedient_compiler();
        let settings = std::fs::read_to_string(toy.path("firstbad.toml")).unwrap();
        toy.write("firstbad.toml", format!("jobs = 1\n{artifacts}{settings}"));
        let look = |path| script(&format!("cat \"$(dirname \"$(command -v cc)\")/{path}\""));
        let mut files = vec![script("echo private | tee left > out/left")];
        for path in ["left", "../left"] {
            files.extend([look(path), format!("{MARK}{}", look(path))]);
        }
        files.push(format!("{MARK}{}", look("cc")));
        let passing = |toy: &Toy, files: &[String]| -> Vec<bool> {
            let results = replay(toy, files).into_iter();
            results.map(|one| one["verdict"] == "passes").collect()
        };
        let expected = [true, true, false, true, false, true];
        assert_eq!(passing(&toy, &files), expected);
        // A worktree keeps them through the next build.
        toy.extend(1, |_, files| {
            files.set("src/01.sh", "exec bash -- \"$1\"\n")
        });
        let is_kept = artifacts.is_empty();
        let expected = [is_kept, false, is_kept, false, true];
        assert_eq!(passing(&toy, &files[1..]), expected);
    }
}

#[test]
#[ignore = "needs bubblewrap; run .ci/full"]
fn it_has_a_scratch_folder_and_limits_and_its_crashes_are_crashes() {
    let toy = obedient_compiler();
    let bodies = [
        "# RUN: cc %s > %t && grep hello %t\necho hello; echo > a.out",
        "kill -SEGV $$",
        "head -c 300000000 /dev/zero | tail -c 300000000 | sleep 600",
        "for n in $(seq 40); do sleep 600 & done; wait",
        "head -c 2000000 /dev/zero > large",
        "head -c 50000000 /dev/zero",
    ];
    let results = replay(&toy, &bodies.map(|body| format!("{MARK}{}", script(body))));
    assert_eq!(results[0]["verdict"], "passes");
    assert_eq!(results[1]["signature"]["signal"], 11);
    assert!(results[2]["reason"].to_string().contains("of memory"));
    assert!(results[3]["reason"].to_string().contains("16 processes"));
    assert_ne!(results[4]["verdict"], "passes");
    assert_eq!(results[5]["verdict"], "passes");

    let settings = std::fs::read_to_string(toy.path("firstbad.toml")).unwrap();
    toy.write("firstbad.toml", settings + "time = '300ms'\n");
    let results = replay(&toy, &[format!("{MARK}{}", script("sleep 600"))]);
    assert_eq!(results[0]["signature"]["kind"], "hang");
}

#[test]
#[ignore = "needs bubblewrap; run .ci/full"]
fn it_stays_in_the_sandbox_while_it_is_reduced_and_afterwards() {
    let toy = obedient_compiler();
    // It crashes only where it cannot see the folder that `reduce` is started in.
    let hidden = toy.path("firstbad.toml");
    let compiler = format!(
        "#!/bin/sh\ntest -e '{}' || ! grep -q udiv \"$1\" || kill -SEGV $$\n",
        hidden.display()
    );
    toy.write("tools/cc", compiler);
    let function = "define i8 @f(i8 %a) {\n%b = add i8 %a, 1\n%c = udiv i8 %b, %a\nret i8 %c\n}\n";
    toy.write(
        "a.ll",
        format!("; ORIGIN: untrusted\n; RUN: cc %s\n{function}"),
    );
    let ran = Ran::of(&mut toy.firstbad(&["reduce", "a.ll", "-o", "b.ll", "--bin", "tools"]));
    assert_eq!(ran.status, 0);
    let reduced = std::fs::read_to_string(toy.path("b.ll")).unwrap();
    assert!(reduced.starts_with("; ORIGIN: untrusted\n; RUN: cc %s\n"));
    assert!(reduced.contains("udiv") && !reduced.contains("add"));
}

#[test]
fn other_tools_are_refused_and_so_is_everything_without_a_sandbox() {
    let toy = obedient_compiler();
    let body = format!("echo > '{}'", toy.path("written").display());
    let by_shell = format!("{MARK}# RUN: sh %s && cc %s\n{body}\n");
    toy.write("a.test", by_shell);
    Ran::of(&mut toy.firstbad(&["replay", "a.test"])).assert_refuses("may not run `sh`");
    Ran::of(&mut toy.firstbad(&["reduce", "a.test", "-o", "b"])).assert_refuses("may not run `sh`");

    let broken = toy.write("broken/bwrap", "#!/bin/sh\necho forbidden >&2; exit 1\n");
    let path = std::env::var("PATH").unwrap();
    let path = format!("{}:{path}", broken.parent().unwrap().display());
    toy.write("a.test", format!("{MARK}{}", script(&body)));
    let mut command = toy.firstbad(&["replay", "--json", "a.test"]);
    let results = Ran::of(command.env("PATH", path)).json["results"].to_string();
    assert!(results.contains("the sandbox does not work: forbidden"));
    assert!(!toy.path("written").exists());
}
