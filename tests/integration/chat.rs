//! `/bisect`, from a signed request to the delivered report.

use std::fs;

use serde_json::json;

use crate::served::{Served, project, query, settled, with_bug};
use crate::stand_in::{BOT_TOKEN, Fault, SECRET, Signed, StandIn, text};
use crate::toy::{Ran, Toy, eventually};

pub const DOORS: &str = "
[github]
repository = 'toy/cc'
issues = false
[slack]
allow = ['U1', 'U2']
[discord]
allow = ['55']
";

/// The lists in which the three doors' answers land.
const CHANNELS: [&str; 3] = ["comments 7", "slack C1", "discord 1"];

pub fn configure(toy: &Toy, top: &str, tables: &str) {
    let settings = fs::read_to_string(toy.path("firstbad.toml")).unwrap();
    toy.write("firstbad.toml", format!("{top}\n{settings}{tables}"));
}

/// Commit 2 of 3 breaks `crash.c`.
pub fn broken(top: &str, tables: &str) -> Toy {
    let mut toy = project();
    toy.extend(3, |n, files| {
        with_bug(n, files, n >= 2);
        files.subject = Some(format!("c{n}: fixes #1 for @all <!channel> ```"));
    });
    configure(&toy, top, tables);
    toy
}

pub fn await_empty_outbox(toy: &Toy) {
    let unfinished = "SELECT key FROM outbox WHERE is_pending
                      UNION ALL SELECT key FROM requests WHERE is_waiting OR outcome IS NULL";
    eventually(|| query(toy, unfinished).is_empty());
}

fn jobs_asked_for(toy: &Toy) -> usize {
    query(toy, "SELECT DISTINCT job || '' FROM requests WHERE job").len()
}

fn from_each_door(stand_in: &StandIn, words: &str) -> [Signed; 3] {
    let comment = stand_in.comment("writer", &format!("Let us see.\r\n/bisect {words}\r\n"));
    [
        Signed::github("issue_comment", &comment),
        Signed::slack("U1", words),
        Signed::discord(&Signed::interaction(words), 0),
    ]
}

/// The reply to a Slack command: in the response, or on a busy machine in the channel.
#[track_caller]
pub fn assert_told(stand_in: &StandIn, served: &Served, words: &str, part: &str) {
    let reply = text(&Signed::slack("U1", words).send(served).json()["text"]);
    if reply.starts_with("Received") && !part.contains("job ") {
        stand_in.await_post("slack C1", part);
    } else {
        assert!(
            reply.contains(part) || reply.starts_with("Received"),
            "{words}: {reply}"
        );
    }
}

#[test]
fn each_door_gets_its_report_after_a_restart_and_all_share_one_job() {
    let (toy, stand_in) = (
        broken("", &format!("{DOORS}private = true")),
        StandIn::start(),
    );
    toy.write("hold", "");
    let served = stand_in.serve(&toy, &[]);
    let requests = from_each_door(&stand_in, &format!("“crash” {}…main", toy.short(0)));
    let replies = requests.each_ref().map(|request| request.send(&served));
    assert!(replies.iter().all(|reply| reply.status / 100 == 2));
    assert_eq!(replies[2].json()["type"], 4);
    for channel in CHANNELS {
        stand_in.await_post(channel, "Bisect corpus/crash.c");
    }
    drop(served);

    fs::remove_file(toy.path("hold")).unwrap();
    let served = stand_in.serve(&toy, &[]);
    await_empty_outbox(&toy);
    // Each is still fresh, and its job has ended.
    for request in &requests {
        assert_eq!(request.send(&served).status, 200);
    }
    await_empty_outbox(&toy);
    assert_eq!(jobs_asked_for(&toy), 1);
    for channel in CHANNELS {
        assert_eq!(stand_in.posts(channel, "").len(), 2, "{channel}");
        assert_eq!(stand_in.posts(channel, "Finished").len(), 1);
        let report = stand_in.await_post(channel, &toy.commits[2]).to_string();
        assert!(report.contains("Revert: verified"), "{report}");
        assert!(
            !report.contains("@all") && !report.contains("#1"),
            "{report}"
        );
        // Only Discord has been called private.
        assert_eq!(report.contains("Width == 32"), channel == "discord 1");
    }
    let log = fs::read_to_string(toy.path("serve.log")).unwrap();
    assert!(!log.contains(BOT_TOKEN) && !log.contains(SECRET));
}

#[test]
fn every_report_arrives_once_whatever_goes_wrong() {
    use Fault::{LateError, Limit, LostReply, Silence, Status};
    let (toy, stand_in) = (broken("", DOORS), StandIn::start());
    for (channel, limit) in CHANNELS.into_iter().zip([403, 429, 429]) {
        // For the progress message and the verdict, and on GitHub then for the reply to `help`.
        let faults = [
            Status(500),
            Status(403),
            Limit(limit),
            LostReply,
            Silence,
            LateError,
        ];
        stand_in.fail(channel, &faults);
    }
    let served = stand_in.serve(&toy, &[]);
    for request in from_each_door(&stand_in, "crash.c") {
        request.send(&served);
    }
    // Each door's second post has now been made, and the service has not heard so.
    eventually(|| CHANNELS.iter().all(|c| stand_in.posts(c, "").len() == 2));
    drop(served);
    let in_doubt = "SELECT key FROM outbox WHERE sent IS NOT NULL AND receipt IS NULL";
    assert!(query(&toy, in_doubt).len() >= 3);

    let _served = stand_in.serve(&toy, &[]);
    stand_in.comment("writer", "/bisect help");
    stand_in.await_post("comments 7", "/bisect NAME");
    await_empty_outbox(&toy);
    for channel in CHANNELS {
        assert_eq!(
            stand_in.posts(channel, &toy.commits[2]).len(),
            1,
            "{channel}"
        );
        assert_eq!(stand_in.posts(channel, "Job ").len(), 1, "{channel}");
    }
    assert_eq!(stand_in.posts("comments 7", "/bisect NAME").len(), 1);
    assert_eq!(stand_in.world().impatient, 0);
}

#[test]
fn forged_stale_and_unauthorised_requests_start_nothing() {
    let (toy, stand_in) = (broken("", DOORS), StandIn::start());
    let served = stand_in.serve(&toy, &[]);
    let event = |login: &str, body: &str| {
        json!({
            "action": "created",
            "comment": { "id": fastrand::u32(..), "body": body, "user": { "login": login } },
            "issue": { "number": 7 },
            "repository": { "full_name": "toy/cc" },
        })
    };
    let (command, interaction) = (
        event("writer", "/bisect crash.c"),
        Signed::interaction("crash.c"),
    );
    let mut refused = Vec::new();
    for genuine in [
        Signed::github("issue_comment", &command),
        Signed::slack("U1", "crash.c"),
        Signed::discord(&interaction, 0),
    ] {
        let (body, headers) = (
            genuine.body.replace("crash", "good"),
            genuine.headers[1..].to_vec(),
        );
        refused.extend([
            Signed {
                body,
                ..genuine.clone()
            },
            Signed { headers, ..genuine },
        ]);
    }
    for age in [400, -400] {
        refused.extend([
            Signed::slack_in("C1", "U1", "crash.c", age),
            Signed::discord(&interaction, age),
        ]);
    }
    for request in refused {
        assert_eq!(request.send(&served).status, 401, "{}", request.body);
    }
    let ping = Signed::discord(&json!({ "type": 1 }), 0).send(&served);
    assert_eq!(ping.json(), json!({ "type": 1 }));

    let (mut edited, mut elsewhere, mut roleless) = (command.clone(), command, interaction);
    edited["action"] = "edited".into();
    elsewhere["repository"]["full_name"] = "other/cc".into();
    roleless["member"]["roles"] = json!([]);
    for payload in [
        edited,
        elsewhere,
        event("writer", "> /bisect crash.c"),
        event("writer", "<!-- firstbad:1 -->\n/bisect crash.c"),
        event("firstbad[bot]", "/bisect crash.c"),
        event("stranger", "/bisect crash.c"),
        event("stranger", "/bisect crash.c please"),
    ] {
        assert_eq!(
            Signed::github("issue_comment", &payload)
                .send(&served)
                .status
                / 100,
            2
        );
    }
    assert_eq!(Signed::slack("U3", "crash.c").send(&served).status, 200);
    assert_eq!(Signed::discord(&roleless, 0).send(&served).status, 200);
    await_empty_outbox(&toy);
    assert_eq!(query(&toy, "SELECT outcome FROM requests"), ["refused"; 4]);
    assert_eq!(stand_in.posts("comments 7", "not allowed").len(), 1);
    assert_eq!(stand_in.world().items.len(), 1);
}

#[test]
fn mistakes_limits_and_the_other_verbs() {
    let mut toy = broken(
        "",
        &format!("{DOORS}[chat]\nqueued-per-user = 1\nhourly-per-user = 3"),
    );
    let side = toy.commit(Some(&toy.commits[0]), &crate::toy::Files::usual(9));
    toy.git(&["branch", "side", &side]);
    let stand_in = StandIn::start();
    toy.write("hold", "");
    let served = stand_in.serve(&toy, &[]);
    let told = |words: &str, part: &str| assert_told(&stand_in, &served, words, part);
    told("help", "/bisect fix");
    told("crsh.c", "try `/bisect corpus/crash.c`");
    told("stauts", "try `/bisect status`");
    told("", "there is no input");
    told("crash.c ..side", "`side` is not a commit of main");
    told("```// RUN: sh -c 'cc %s'```", "may not run `sh`");
    told("https://example.org/crash.c", "is not an issue");
    let both = "try `/bisect fix corpus/crash.c` alone, or `/bisect fix -- cc -O1 {}` with";
    told("fix crash.c -- cc -O1 {}", both);
    told("crash.c ```// RUN: cc %s```", "cannot take a code block");
    let (wide, many) = ("x".repeat(3000), "%{a}".repeat(3000));
    let vast = format!("```// DEFINE: %{{a}} = {wide}\n// RUN: cc {many}```");
    told(&vast, "4 MiB of commands");
    assert!(!toy.path("state/inputs").exists());
    told("crash.c", "Queued as job ");
    told("corpus/crash.c", "Joined job ");
    told("good.c", "limit of 1 jobs in the queue");
    told("status", "Bisect corpus/crash.c");
    let hunch = r#"INSERT INTO job_events
        SELECT NULL, max(job), 0, '{"provisional":"A revert cures it."}', NULL FROM requests"#;
    query(&toy, hunch);
    let progress = stand_in.await_post("slack C1", "A revert cures it.");
    assert!(text(&progress["text"]).starts_with("*Job "));
    told("cancel", "Cancelled");
    stand_in.await_post("slack C1", "Cancelled.");

    fs::remove_file(toy.path("hold")).unwrap();
    told("redo", "Queued as job ");
    stand_in.await_post("slack C1", &toy.commits[2]);
    settled(&toy);
    toy.extend(5, |n, files| with_bug(n, files, n < 5));
    told("fix crash.c", "Queued as job ");
    told("good.c", "limit of 3 requests");
    stand_in.await_post("slack C1", &format!("Fixed by: {}", toy.short(5)));

    // Where the bot has not been invited, it writes to whoever asked.
    Signed::slack_in("CLOSED", "U2", "good.c", 0).send(&served);
    stand_in.await_post("slack U2", "Job ");
}

#[test]
fn a_dry_run_shows_what_it_would_post() {
    let (toy, stand_in) = (
        broken("publishable = ['corpus/c*']", DOORS),
        StandIn::start(),
    );
    let served = stand_in.serve(&toy, &["--dry-run"]);
    let [comment, slack, discord] = from_each_door(&stand_in, "crash.c");
    for request in [&comment, &slack, &discord] {
        request.send(&served);
    }
    await_empty_outbox(&toy);
    let shown = Ran::of(&mut toy.firstbad(&["outbox"])).stdout;
    assert_eq!(shown.matches("Revert: verified").count(), 3);
    assert!(shown.contains("Width == 32") && shown.contains("not sent"));
    // The reproducer is publishable, and the build is not.
    assert!(shown.contains("git checkout") && !shown.contains("build.sh"));
    served.terminate();
    assert!(stand_in.world().items.iter().all(|item| !item.is_bots));

    // The comment has yet to be answered, and nothing that the dry run made is sent.
    let served = stand_in.serve(&toy, &[]);
    comment.send(&served);
    stand_in.await_post("comments 7", &toy.commits[2]);
    await_empty_outbox(&toy);
    let posted = stand_in.world().items.iter().filter(|i| i.is_bots).count();
    assert_eq!(posted, 2);
}

#[test]
fn a_failed_builds_log_goes_only_to_a_private_place() {
    let mut toy = project();
    toy.extend(1, |_, files| {
        files.set("build.sh", "echo inner-workings; exit 1")
    });
    let tables = format!("{DOORS}private = true");
    configure(&toy, "publishable = ['corpus/*']", &tables);
    let stand_in = StandIn::start();
    let served = stand_in.serve(&toy, &[]);
    for request in from_each_door(&stand_in, "crash.c") {
        request.send(&served);
    }
    for channel in CHANNELS {
        let post = stand_in.await_post(channel, "does not build").to_string();
        assert_eq!(post.contains("inner-workings"), channel == "discord 1");
    }
}

#[test]
fn polling_runs_no_comment_that_was_edited() {
    let (toy, stand_in) = (broken("", DOORS), StandIn::start());
    stand_in.comment("writer", "/bisect crash.c");
    let later = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(1);
    stand_in.world().items[0].value["updated_at"] = json!(later);
    stand_in.comment("writer", "/bisect help");
    let _served = stand_in.serve(&toy, &[]);
    stand_in.await_post("comments 7", "/bisect NAME");
    assert_eq!(query(&toy, "SELECT outcome FROM requests"), ["answered"]);
}

#[test]
fn a_request_that_the_service_keeps_dying_of_is_given_up() {
    let (toy, stand_in) = (broken("", DOORS), StandIn::start());
    // The service is killed each time that it asks who this is.
    stand_in.comment("silent", "/bisect crash.c");
    let asked = || {
        let calls = stand_in.world().calls.clone();
        let paths = calls.iter().map(|call| text(&call["path"]));
        paths.filter(|path| path.contains("/silent/")).count()
    };
    for tries in 1..=3 {
        let _served = stand_in.serve(&toy, &[]);
        eventually(|| asked() == tries);
    }
    stand_in.comment("writer", "/bisect help");
    let _served = stand_in.serve(&toy, &[]);
    stand_in.await_post("comments 7", "stopped 3 times");
    stand_in.await_post("comments 7", "/bisect NAME");
    assert_eq!(asked(), 3);
}

#[test]
#[ignore = "needs bubblewrap; run .ci/full"]
fn old_inputs_go_but_for_those_that_are_needed() {
    let (toy, stand_in) = (broken("", DOORS), StandIn::start());
    toy.write("hold", "");
    let served = stand_in.serve(&toy, &[]);
    let stored = || -> Vec<_> {
        let folders = fs::read_dir(toy.path("state/inputs")).into_iter().flatten();
        folders.map(|entry| entry.unwrap().path()).collect()
    };
    let send = |text: &str, jobs: usize| {
        Signed::slack("U1", &format!("```// RUN: cc %s\n{text}```")).send(&served);
        eventually(|| jobs_asked_for(&toy) == jobs);
    };
    send("queued", 1);
    let queued = stored().remove(0);
    let linked = toy.write("state/inputs/linked/a.c", "// RUN: cc %s\n");
    std::os::unix::fs::symlink(&linked, toy.path("corpus/a.c")).unwrap();
    let oldest = toy.write("state/inputs/oldest/a.c", "");
    let folder = fs::File::open(oldest.parent().unwrap()).unwrap();
    folder.set_modified(std::time::UNIX_EPOCH).unwrap();
    for n in 0..1005 {
        toy.write(&format!("state/inputs/{n}/a.c"), "");
    }
    send("new", 2);
    assert!(queued.exists() && linked.exists() && !oldest.exists());
    assert_eq!(stored().len(), 1002);
}

#[test]
fn doctor_says_what_is_wrong() {
    let (toy, stand_in) = (broken("", DOORS), StandIn::start());
    let check = |variable: &str, value: &str, name: &str| {
        let mut command = stand_in.connect(toy.firstbad(&["doctor", "--json"]));
        let ran = Ran::of(command.env(variable, value));
        assert!(!ran.stdout.contains(BOT_TOKEN));
        let mut checks = ran.json["checks"].as_array().unwrap().iter();
        let check = checks.find(|check| check["name"] == name).unwrap();
        assert!(check["status"] != "failed" || ran.status == 1);
        format!("{} {}", text(&check["status"]), text(&check["detail"]))
    };
    for (name, variable) in [
        ("github", "FIRSTBAD_GITHUB_TOKEN"),
        ("slack", "FIRSTBAD_SLACK_BOT_TOKEN"),
        ("discord", "FIRSTBAD_DISCORD_BOT_TOKEN"),
    ] {
        assert!(check(variable, BOT_TOKEN, name).starts_with("ok"));
        assert!(check(variable, "wrong", name).contains("401"));
    }
    assert!(check("FIRSTBAD_GITHUB_TOKEN", "", "credentials").starts_with("failed"));
    assert!(check("PATH", "/nowhere", "sandbox").starts_with("failed"));
    toy.write("firstbad.toml", "[slack]\nalow = []");
    assert!(check("A", "", "settings").contains("alow"));
}

#[test]
#[ignore = "needs bubblewrap; run .ci/full"]
fn new_input_comes_by_every_way_and_stays_in_the_sandbox() {
    let mut toy = project();
    // It crashes on the input, unless it can see the planted file.
    let bug = format!(
        "grep -q boom \"$1\" && ! test -e '{}' && {{ {} }}\ntrue\n",
        toy.write("planted", "").display(),
        crate::toy::CRASH
    );
    toy.extend(3, |n, files| files.keep(n >= 2, "src/bug.sh", &bug));
    configure(&toy, "", DOORS);
    let stand_in = StandIn::start();
    let served = stand_in.serve(&toy, &[]);
    let report = "It crashes:\r\n```c\r\nboom 1\r\n```\r\n```\r\n$ /home/a/bin/cc a.c\r\n```";
    let issue = stand_in
        .world()
        .add("issues", json!({ "body": report }), false);
    let file = "/user-attachments/files/1/a.c.txt";
    stand_in
        .world()
        .files
        .insert(file.into(), "\u{feff}boom 2\r\n".into());
    let file = format!("{}{file}", stand_in.url);

    let mut bare = stand_in.comment("writer", "");
    (bare["comment"]["body"], bare["issue"]["body"]) = ("/bisect".into(), report.into());
    Signed::github("issue_comment", &bare).send(&served);
    stand_in.comment("writer", &format!("/bisect -- cc {{}}\n[a.c.txt]({file})"));
    let link = format!("<{}/toy/cc/issues/{}>", stand_in.url, issue["number"]);
    Signed::slack("U1", &link).send(&served);
    Signed::slack("U1", "```// RUN: cc “%s”\nboom 3```").send(&served);
    for url in [file, "http://127.0.0.1:1/a.c".to_owned()] {
        let mut interaction = Signed::interaction("— cc {}");
        let option = json!({ "name": "file", "type": 11, "value": "9" });
        interaction["data"]["options"]
            .as_array_mut()
            .unwrap()
            .push(option);
        interaction["data"]["resolved"] = json!({ "attachments": { "9": { "url": url } } });
        Signed::discord(&interaction, 0).send(&served);
    }
    for (channel, count) in CHANNELS.into_iter().zip([2, 2, 1]) {
        eventually(|| stand_in.posts(channel, &toy.commits[2]).len() == count);
        assert_eq!(stand_in.posts(channel, "Width == 32").len(), count);
    }
    let turned_down = "SELECT key FROM requests WHERE scope = 'discord' AND job IS NULL";
    assert_eq!(query(&toy, turned_down).len(), 1);

    assert_told(&stand_in, &served, "add", "to the corpus");
    eventually(|| settled(&toy)["regressions"][0]["culprit"] == toy.commits[2]);
}
