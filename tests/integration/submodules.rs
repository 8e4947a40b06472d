//! Downstream teams: a pinned submodule, and patches on top.

use crate::toy::{CRASH, Toy};

const BUILD: &str = "[ ! -e extra ] || [ -e extra/build.sh ] || exit 9
    [ ! -e extra ] || grep -q extra .gitmodules || exit 9
    mkdir -p out && cat src/00.sh llvm/src/*.sh > out/cc && chmod +x out/cc";

/// Pins `inner` at 10, and from commit 40 at 60. Commit 32 pins a commit that does not exist.
fn downstream_of(inner: &Toy) -> Toy {
    let module = |name| {
        format!(
            "[submodule \"{name}\"]\npath = {name}\nurl = \"{}\"\n",
            inner.repo.display()
        )
    };
    Toy::new(64, |n, files| {
        files.set("build.sh", BUILD);
        files.link(
            "llvm",
            match n {
                32 => "1234567890123456789012345678901234567890",
                ..40 => &inner.commits[10],
                _ => &inner.commits[60],
            },
        );
        files.set(".gitmodules", &module("llvm"));
        if n < 50 {
            files.link("extra", &inner.commits[0]);
            files.set(".gitmodules", &(module("llvm") + &module("extra")));
        }
    })
}

#[test]
fn goes_on_into_the_submodule() {
    let inner = Toy::new(64, |n, files| files.keep(n >= 27, "src/bug.sh", CRASH));
    let toy = downstream_of(&inner);
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.json["submodule"]["culprit"], inner.commits[27]);
    assert_eq!(
        ran.json["revert"]["status"], "verified",
        "a leftover `extra` fails the build"
    );
    assert_eq!(ran.step(&toy.commits[32])["verdict"], "untestable");
}

#[test]
fn uses_the_users_own_copy_when_the_remote_is_away() {
    let inner = Toy::new(64, |n, files| files.keep(n >= 27, "src/bug.sh", CRASH));
    let toy = downstream_of(&inner);
    toy.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "update",
        "--init",
    ]);
    std::fs::rename(&inner.repo, inner.path("offline")).unwrap();
    let ran = toy.bisect(&[
        "--good",
        &toy.commits[33],
        "--skip-submodule",
        "extra",
        "--build",
        &BUILD[BUILD.find("mkdir").unwrap()..],
        "crash.c",
    ]);
    assert_eq!(ran.json["submodule"]["culprit"], inner.commits[27]);
}

#[test]
fn patches_apply_to_every_probe_and_are_part_of_the_build_key() {
    let inner = Toy::new(64, |n, files| {
        files.set("src/a.sh", "trigger=off\n");
        files.keep(
            n >= 27,
            "src/bug.sh",
            &format!("if [ $trigger = on ]; then {CRASH} fi\n"),
        );
    });
    let toy = downstream_of(&inner);
    let patch = |value| {
        let edit = format!(
            "--- a/llvm/src/a.sh\n+++ b/llvm/src/a.sh\n@@ -1 +1 @@\n-trigger=off\n+trigger={value}\n"
        );
        toy.write(
            "ours.patch",
            edit + "--- /dev/null\n+++ b/added\n@@ -0,0 +1 @@\n+new\n",
        );
        toy.bisect_all(&["--patch", "ours.patch"])
    };
    let ran = patch("on");
    ran.assert_blames(&toy.commits[40]);
    assert_eq!(ran.json["submodule"]["culprit"], inner.commits[27]);
    patch("never").assert_blames_nobody("passes");
}
