//! Clones that lack history or files, and remotes that change.

use std::fs;

use crate::toy::{BUILD, CRASH, Ran, Toy, eventually};

fn clone(toy: &Toy, options: &[&str]) {
    toy.git(&["config", "uploadpack.allowFilter", "true"]);
    let clone = toy.path("clone");
    toy.git(&[&["clone", &url(toy), clone.to_str().unwrap()], options].concat());
}

fn url(toy: &Toy) -> String {
    format!("file://{}", toy.repo.display())
}

fn rewrite_from_30(toy: &mut Toy) {
    toy.commits.truncate(30);
    toy.extend(64, |n, files| {
        files.set("rewritten", "");
        files.keep(n >= 45, "src/bug.sh", CRASH);
        files.subject = (n == 45).then(|| "c40".into());
    });
    toy.git(&["reflog", "expire", "--expire=now", "--all"]);
    toy.git(&["gc", "--quiet", "--prune=now"]);
}

#[test]
fn after_a_force_push_the_culprit_is_on_the_current_branch() {
    for is_remote in [true, false] {
        let mut toy = Toy::with_bug(|_, _| {});
        let place = if is_remote { url(&toy) } else { "repo".into() };
        toy.bisect_all(&["--repo", &place])
            .assert_blames(&toy.commits[40]);
        let old_tip = toy.commits[64].clone();
        rewrite_from_30(&mut toy);
        for bad in ["main", &old_tip] {
            let ran = toy.bisect_all(&["--repo", &place, "--bad", bad]);
            ran.assert_blames(&toy.commits[45]);
            ran.assert_notes("rewritten");
        }
    }
}

#[test]
fn a_shallow_single_branch_clone_is_completed_without_touching_it() {
    let toy = Toy::with_bug(|_, _| {});
    toy.git(&["branch", "release", &toy.commits[50]]);
    clone(&toy, &["--depth", "10", "--branch", "release"]);
    for ends in [
        &["--good", &toy.commits[0], "--bad", "main"][..],
        &["--good", "HEAD~30"],
        &[],
    ] {
        let ran = toy.bisect(&[ends, &["--repo", "clone", "--state", "state", "crash.c"]].concat());
        ran.assert_blames(&toy.commits[40]);
        fs::remove_dir_all(toy.path("state")).unwrap();
    }
    assert_eq!(
        toy.git_in(&toy.path("clone"), &["rev-list", "--count", "--all"]),
        "10"
    );
}

#[test]
fn the_commit_at_a_shallow_cut_is_never_blamed() {
    let toy = Toy::with_bug(|_, _| {});
    clone(&toy, &["--depth", "10"]);
    fs::rename(&toy.repo, toy.path("offline")).unwrap();
    toy.bisect(&["--repo", "clone", "crash.c"])
        .assert_refuses("shallow clone lacks older commits");
}

#[test]
fn a_partial_clone_pauses_while_its_remote_is_away() {
    for filter in ["--filter=blob:none", "--filter=tree:0"] {
        let toy = Toy::with_bug(|n, files| files.set("era", &(n / 30).to_string()));
        clone(&toy, &[filter]);
        fs::rename(&toy.repo, toy.path("offline")).unwrap();
        let mut command =
            toy.bisect_command(&["--good", &toy.commits[0], "--repo", "clone", "crash.c"]);
        command.env("GIT_TRACE", toy.write("trace", ""));
        let tries = || {
            fs::read_to_string(toy.path("trace"))
                .unwrap()
                .matches("git fetch")
                .count()
        };
        let ran = std::thread::scope(|scope| {
            let bisecting = scope.spawn(|| Ran::of(&mut command));
            eventually(|| tries() >= 2);
            fs::rename(toy.path("offline"), &toy.repo).unwrap();
            bisecting.join().unwrap()
        });
        ran.assert_blames(&toy.commits[40]);
        assert!(!ran.json["steps"].to_string().contains("untestable"));
    }
}

#[test]
fn a_partial_clone_needs_its_remote_only_at_the_start() {
    let goes_offline = format!("mv \"$TOY/repo\" \"$TOY/offline\"; {BUILD}");
    let toy = Toy::with_hidden_bug(|n, files| {
        files.set("build.sh", if n == 32 { &goes_offline } else { BUILD })
    });
    clone(&toy, &["--filter=blob:none"]);
    let ran = toy.bisect_all(&["--repo", "clone"]);
    ran.assert_blames(&toy.commits[40]);
    assert!(toy.path("offline").exists() && !ran.json["steps"].to_string().contains("untestable"));
}

#[test]
fn a_filter_that_fails_once_gives_no_verdict() {
    let toy = Toy::with_hidden_bug(|n, files| {
        files.set(".gitattributes", "src/data.sh filter=large\n");
        files.set("src/data.sh", &format!("pointer {n}\n"));
    });
    let smudge =
        "read line; [ \"$line\" = 'pointer 32' ] && mkdir \"$TOY/failed\" && exit 1; echo true";
    toy.git(&["config", "filter.large.smudge", smudge]);
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[40]);
    assert!(toy.path("failed").exists());
    assert_eq!(ran.step(&toy.commits[32])["verdict"], "passes");
    assert!(!ran.stdout.contains("pointer: not found"));
}

#[test]
fn lfs_without_git_lfs_is_refused_by_name() {
    let toy = Toy::with_bug(|_, files| files.set(".gitattributes", "*.bin filter=lfs\n"));
    toy.bisect_all(&[]).assert_refuses("Git LFS");
}

#[test]
fn works_on_sha256_and_from_a_linked_worktree() {
    let toy = Toy::with_bug(|_, _| {});
    let sha256 = toy.path("sha256");
    toy.git(&[
        "init",
        "--object-format=sha256",
        "-b",
        "main",
        sha256.to_str().unwrap(),
    ]);
    let convert = "git -C repo fast-export main | git -C sha256 fast-import --quiet";
    assert!(
        toy.sealed("sh")
            .args(["-c", convert])
            .status()
            .unwrap()
            .success()
    );
    toy.git_in(
        &sha256,
        &["worktree", "add", "--detach", "../linked", "main"],
    );
    let ran = toy.bisect(&["--repo", "linked", "crash.c"]);
    ran.assert_blames(&toy.git_in(&sha256, &["rev-parse", "main~24"]));
}
