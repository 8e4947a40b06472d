//! What an automatic triage puts on GitHub and in a channel, and when it holds back.

use std::fs;

use serde_json::json;

use crate::chat::{await_empty_outbox, configure};
use crate::served::{only_on, project, query, settled, until, with_bug};
use crate::stand_in::{Fault, StandIn, text};
use crate::toy::{CRASH, Toy, eventually};

/// Everything is switched on. The toy's commits are years old.
pub fn reporting(more: &str) -> Toy {
    let toy = project();
    toy.git(&["clone", "--bare", ".", "../remote.git"]);
    let tables = format!(
        "[github]\nrepository = 'toy/cc'\npush-url = '{}'\n\
         commit-status = true\npr-comment = true\nrevert-pr = true\n{more}",
        toy.path("remote.git").display()
    );
    configure(&toy, "", &tables);
    toy
}

pub const ANY_AGE: &str = "max-age = '1000years'\n";

/// The remote has the commits before the service sees them.
pub fn land(toy: &mut Toy, last: usize, edit: impl Fn(usize, &mut crate::toy::Files)) {
    toy.write("hold", "");
    toy.extend(last, edit);
    toy.git(&["push", "../remote.git", "main"]);
    fs::remove_file(toy.path("hold")).unwrap();
}

#[test]
fn a_culprit_gets_one_of_each_and_its_fix_closes_them() {
    let mut toy = reporting(&format!("{ANY_AGE}[slack]\nannounce = 'C9'"));
    toy.write("corpus/crash.c", "// RUN: cc %s private-flag\n");
    let stand_in = StandIn::start();
    let served = stand_in.serve(&toy, &[]);
    settled(&toy);
    land(&mut toy, 1, |n, files| with_bug(n, files, false));
    settled(&toy);
    toy.write("hold", "");
    toy.extend(2, |n, files| {
        with_bug(1, files, true);
        files.subject = Some(format!("Fixes #{n}, says @all"));
    });
    let (culprit, statuses) = (
        toy.commits[2].clone(),
        format!("statuses {}", toy.commits[2]),
    );
    let lists = ["issues", &statuses, "comments 9", "pulls"];
    for list in lists {
        stand_in.fail(list, &[Fault::LostReply]);
    }
    land(&mut toy, 2, |_, _| {});

    let pull = stand_in.await_post("pulls", &culprit);
    assert_eq!(
        (&pull["draft"], &pull["base"]),
        (&json!(true), &json!("main"))
    );
    let in_remote = |arguments: &[&str]| toy.git_in(&toy.path("remote.git"), arguments);
    let branch = text(&pull["head"]);
    assert_eq!(in_remote(&["diff", &toy.commits[1], &branch]), "");
    let message = in_remote(&["log", "-1", "--format=%B", &branch]);
    assert!(
        message.starts_with("Revert \"Fixes #\u{2060}2, says @\u{2060}all"),
        "{message}"
    );
    stand_in.await_post("issues", &text(&pull["html_url"]));
    drop(served);

    let _served = stand_in.serve(&toy, &[]);
    land(&mut toy, 3, |n, files| with_bug(n, files, false));
    let issue = stand_in.await_post("issues", &format!("Fixed by {}", toy.short(3)));
    assert_eq!(issue["state"], "closed");
    stand_in.await_post("pulls", "\"closed\"");
    stand_in.await_post("slack C9", "Regression 1 is closed");
    await_empty_outbox(&toy);
    for list in lists {
        assert_eq!(stand_in.posts(list, "").len(), 1, "{list}");
    }
    assert_eq!(stand_in.posts("slack C9", "Regression 1 is open").len(), 1);
    assert_eq!(stand_in.posts("slack C9", &culprit).len(), 1);
    let world = stand_in.world();
    let posts = world.items.iter().map(|item| item.value.to_string());
    for post in posts.chain([message]) {
        assert!(
            !["private-flag", "Width", "build.sh"]
                .iter()
                .any(|part| post.contains(part)),
            "{post}"
        );
    }
}

#[test]
fn a_blame_is_taken_back_everywhere_and_can_be_laid_again() {
    let mut toy = reporting(&format!("{ANY_AGE}[slack]\nannounce = 'C9'"));
    let stand_in = StandIn::start();
    let _served = stand_in.serve(&toy, &[]);
    settled(&toy);
    // The draft is still waiting to go out when the culprit leaves the branch.
    stand_in.fail("pulls", &[Fault::Status(403); 100]);
    land(&mut toy, 1, |n, files| with_bug(n, files, true));
    let culprit = toy.commits[1].clone();
    let statuses = format!("statuses {culprit}");
    for list in [&statuses, "comments 9", "slack C9"] {
        stand_in.await_post(
            list,
            if list == statuses {
                "failure"
            } else {
                &culprit
            },
        );
    }
    let states = || -> Vec<String> {
        let posts = stand_in.posts(&statuses, "");
        posts.iter().map(|status| text(&status["state"])).collect()
    };

    // Another commit with the same fault takes its place, so the regression stays open.
    let mut files = crate::toy::Files::usual(2);
    with_bug(2, &mut files, true);
    let other = toy.commit(Some(&toy.commits[0]), &files);
    toy.write("hold", "");
    toy.git(&["update-ref", "refs/heads/main", &other]);
    for list in ["issues", &statuses, "comments 9", "slack C9"] {
        stand_in.await_post(list, "no longer blamed");
    }
    await_empty_outbox(&toy);
    assert_eq!(states(), ["failure", "success"]);
    assert!(stand_in.posts("comments 9", "Culprit").is_empty());
    assert!(stand_in.posts("slack C9", "Culprit").is_empty());
    assert!(stand_in.posts("pulls", "").is_empty());

    stand_in.fail("pulls", &[]);
    toy.git(&["update-ref", "refs/heads/main", &culprit]);
    until(&toy, |status| status["tip"] == culprit);
    fs::remove_file(toy.path("hold")).unwrap();
    stand_in.await_post("pulls", &culprit);
    stand_in.await_post("comments 9", "Culprit");
    await_empty_outbox(&toy);
    assert_eq!(states(), ["failure", "success", "failure"]);
    assert_eq!(stand_in.posts("comments 9", "").len(), 1);
    assert_eq!(stand_in.await_post("issues", &culprit)["state"], "open");
}

/// Lands commits that `edit` makes, and waits for the issue to give the reason.
fn holds_back(
    settings: &str,
    last: usize,
    edit: impl Fn(usize, &mut crate::toy::Files),
    why: &str,
) {
    let (mut toy, stand_in) = (reporting(settings), StandIn::start());
    let _served = stand_in.serve(&toy, &[]);
    settled(&toy);
    land(&mut toy, last, edit);
    stand_in.await_post("issues", why);
    until(&toy, |status| {
        text(&status["regressions"][0]["held_back"]).contains(why)
    });
    await_empty_outbox(&toy);
    assert_eq!(stand_in.world().items.len(), 1);
}

#[test]
fn it_holds_back_for_an_old_culprit() {
    holds_back(
        "",
        1,
        |n, files| with_bug(n, files, true),
        "older than 14days",
    );
}

#[test]
fn it_holds_back_for_a_new_diagnostic() {
    let diagnostic = only_on(
        "crash.c",
        "echo 'crash.c:1:1: error: no longer allowed' >&2; exit 1",
    );
    let edit = |_, files: &mut crate::toy::Files| files.set("src/strict.sh", &diagnostic);
    holds_back(ANY_AGE, 1, edit, "a new diagnostic");
}

#[test]
fn it_holds_back_without_one_culprit_and_past_the_daily_cap() {
    let mut toy = reporting(&format!("{ANY_AGE}daily-cap = 1"));
    toy.write("corpus/other.c", "// RUN: cc %s\n");
    let stand_in = StandIn::start();
    stand_in.world().is_private = true;
    let _served = stand_in.serve(&toy, &[]);
    settled(&toy);
    let edit = |n: usize, files: &mut crate::toy::Files| {
        files.keep(n >= 1, "src/a.sh", &only_on("crash.c", CRASH));
        files.keep(n >= 2, "src/b.sh", &only_on("other.c", "kill -SEGV $$"));
        files.keep(n >= 3, "src/c.sh", &only_on("good.c", "kill -ILL $$"));
        files.set(
            "build.sh",
            if n == 3 { "exit 1" } else { crate::toy::BUILD },
        );
    };
    let reasons = |toy: &Toy| settled(toy)["regressions"].to_string();
    // Somebody has been quicker with the first.
    let theirs = json!({ "title": "Revert \"c1\"", "body": "" });
    stand_in.world().add("pulls", theirs, false);
    land(&mut toy, 1, edit);
    let issue = stand_in.await_post("issues", "a revert already exists");
    assert!(text(&issue["body"]).contains("Width == 32"));
    land(&mut toy, 2, edit);
    eventually(|| reasons(&toy).contains("the daily cap of 1 is spent"));
    land(&mut toy, 4, edit);
    eventually(|| reasons(&toy).contains("no single confident culprit"));
    assert_eq!(stand_in.posts("issues", "").len(), 1);
    assert!(stand_in.posts("pulls", "").is_empty());
}

#[test]
fn it_holds_back_when_the_tip_is_reverted_or_fixed() {
    let (mut toy, stand_in) = (reporting(ANY_AGE), StandIn::start());
    // The revert lands while the failure is being confirmed.
    let wait = "touch \"$TOY/running\"; while test -e \"$TOY/slow\"; do sleep 0.05; done;";
    let _served = stand_in.serve(&toy, &[]);
    settled(&toy);
    toy.write("slow", "");
    let bug = only_on("crash.c", &format!("{wait} {CRASH}"));
    land(&mut toy, 1, |_, files| files.set("src/bug.sh", &bug));
    eventually(|| toy.path("running").exists());
    let subject = format!("Revert {}", toy.short(1));
    land(&mut toy, 2, |_, files| {
        files.subject = Some(subject.clone())
    });
    until(&toy, |status| status["tip"] == toy.commits[2]);
    fs::remove_file(toy.path("slow")).unwrap();
    settled(&toy);
    let reasons = "SELECT text FROM milestones WHERE kind = 'held-back'";
    eventually(|| {
        query(&toy, reasons)
            .concat()
            .contains("the tip is already fixed")
    });
    await_empty_outbox(&toy);
    // There is an issue if the report was looked at before the regression closed.
    assert!(
        stand_in
            .world()
            .items
            .iter()
            .all(|item| item.list == "issues")
    );
}

#[test]
fn a_stall_is_announced_once_and_so_is_its_end() {
    let (mut toy, stand_in) = (project(), StandIn::start());
    configure(&toy, "", "stale-after = '1s'\n[discord]\nannounce = '9'");
    toy.write("hold", "");
    let _served = stand_in.serve(&toy, &[]);
    stand_in.await_post("discord 9", "has stalled");
    toy.extend(1, |n, files| with_bug(n, files, false));
    assert_eq!(stand_in.posts("discord 9", "").len(), 1);
    fs::remove_file(toy.path("hold")).unwrap();
    stand_in.await_post("discord 9", "at work again");
}
