//! Searches that need Debian's LLVM releases or Git LFS.

use crate::toy::{BUILD, CRASH, Ran, Toy};

#[test]
#[ignore = "needs LLVM; run .ci/full"]
fn bisects_across_llvm_releases() {
    const RELEASES: [u8; 6] = [13, 14, 15, 16, 19, 22];
    let toy = Toy::new(5, |n, files| {
        files.set(
            "build.sh",
            &format!("ln -sfn /usr/lib/llvm-{}/bin out", RELEASES[n]),
        );
    });
    // The parser of LLVM 19 dropped `select` as a constant expression.
    toy.write("crash.c", "; RUN: opt -S %s | FileCheck %s\n; CHECK: @g\n@g = global i8 select (i1 true, i8 1, i8 2)\n");
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[4]);
    assert_eq!(ran.json["signature"]["kind"], "rejected");
    // LLVM 16 brought the `memory` attribute.
    toy.write(
        "crash.c",
        "; RUN: opt -S %s\ndeclare void @f() memory(none)\n",
    );
    toy.bisect_all(&["--find-fix"])
        .assert_blames(&toy.commits[3]);
}

#[test]
#[ignore = "needs Git LFS; run .ci/full"]
fn checks_out_the_files_that_git_lfs_holds() {
    let toy = Toy::new(0, |_, files| files.set("build.sh", BUILD));
    toy.git(&["lfs", "install", "--local"]);
    toy.git(&["lfs", "track", "src/large.sh"]);
    let commits = ["true\n", "true; true\n", CRASH, &format!("true; {CRASH}")].map(|content| {
        toy.write("repo/src/large.sh", content);
        toy.git(&["add", "--all"]);
        toy.git(&["commit", "-m", "Change a large file"]);
        toy.git(&["rev-parse", "HEAD"])
    });
    assert!(
        toy.git(&["show", "HEAD:src/large.sh"])
            .contains("oid sha256:")
    );
    Ran::of(&mut toy.bisect_command(&["--good", &commits[0], "crash.c"]))
        .assert_blames(&commits[2]);
}
