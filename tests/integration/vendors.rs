//! Our side of each protocol, held against the vendors' own descriptions, examples and signers.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::process::Command;

use serde_json::{Value, json};

use crate::chat::{DOORS, await_empty_outbox, broken};
use crate::delivery::{ANY_AGE, land, reporting};
use crate::served::{Served, query, settled, with_bug};
use crate::stand_in::{Fault, SECRET, Signed, StandIn, discord_key, text};
use crate::toy::Ran;

const ORACLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/oracles");

fn ask(question: &str, input: &Value) -> Value {
    let mut file = tempfile::tempfile().unwrap();
    write!(file, "{input}").unwrap();
    file.rewind().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracles/vendors.mjs");
    let ran = Ran::of(
        Command::new("node")
            .args([script, ORACLES, question])
            .stdin(file),
    );
    assert_eq!(ran.status, 0);
    ran.json
}

#[test]
#[ignore = "needs GitHub's OpenAPI description and openssl; run .ci/full"]
fn an_apps_requests_are_valid_by_githubs_description() {
    let mut toy = reporting(&format!("{ANY_AGE}app-id = 3\nlabels = ['regression']"));
    let key = Ran::of(Command::new("openssl").args(["genrsa", "2048"])).stdout;
    let stand_in = StandIn::start();
    let mut command = stand_in.connect(Served::command(&toy, &[]));
    command.env("FIRSTBAD_GITHUB_APP_KEY_FILE", toy.write("app.pem", key));
    command.env_remove("FIRSTBAD_GITHUB_TOKEN");
    let served = Served::of(&toy, command);
    settled(&toy);
    toy.write("hold", "");
    toy.extend(1, |n, files| with_bug(n, files, true));
    for list in [
        "issues",
        &format!("statuses {}", toy.commits[1]),
        "comments 9",
        "pulls",
    ] {
        stand_in.fail(list, &[Fault::LateError]);
    }
    land(&mut toy, 1, |_, _| {});
    stand_in.await_post("issues", "Draft revert");
    stand_in.comment("writer", "/bisect crash.c");
    stand_in.comment("writer", "/bisect #100");
    stand_in.await_post("comments 7", "Finished");
    assert_eq!(served.act("/regressions/1/accept", "").status, 200);
    stand_in.await_post("pulls", "\"closed\"");
    stand_in.await_post(&format!("statuses {}", toy.commits[1]), "success");
    await_empty_outbox(&toy);

    let mut calls = stand_in.world().calls.clone();
    let edit =
        json!({ "method": "PATCH", "path": "/repos/a/b/issues/1", "body": { "state": "shut" } });
    let create = json!({ "method": "POST", "path": "/repos/a/b/issues", "body": { "body": "" } });
    calls.extend([edit, create]);
    let verdicts = ask("validate", &json!(calls));
    let (ours, controls) = verdicts.as_array().unwrap().split_at(calls.len() - 2);
    assert!(
        controls
            .iter()
            .all(|verdict| verdict["errors"] != json!([]))
    );
    for (call, verdict) in calls.iter().zip(ours) {
        assert_eq!(verdict["errors"], json!([]), "{call}");
    }
    let operations: BTreeSet<String> = ours.iter().map(|v| text(&v["operation"])).collect();
    assert!(operations.len() >= 18, "{operations:#?}");
}

#[test]
#[ignore = "needs the vendors' SDKs; run .ci/full"]
fn the_vendors_examples_and_signatures_are_accepted() {
    let (toy, stand_in) = (broken("", DOORS), StandIn::start());
    let served = stand_in.serve(&toy, &[]);
    let examples = ask("examples", &json!(SECRET));
    let examples = examples.as_array().unwrap();
    assert!(examples.len() >= 20);
    for example in examples {
        let headers = vec![
            ("x-github-event", text(&example["event"])),
            ("x-hub-signature-256", text(&example["signature"])),
        ];
        let (path, body) = ("/hooks/github", text(&example["body"]));
        let is_news = example["event"] == "push" || example["isCommand"] == true;
        let status = Signed {
            path,
            headers,
            body,
        }
        .send(&served)
        .status;
        assert_eq!(status, if is_news { 202 } else { 200 }, "{example}");
    }

    let mut slack = Signed::slack("U1", "“status”");
    let sign = "import sys; from slack_sdk.signature import SignatureVerifier as V; \
                print(V(sys.argv[1]).generate_signature(timestamp=sys.argv[2], body=sys.argv[3]))";
    let mut python = Command::new(format!("{ORACLES}/python/bin/python"));
    let signed = Ran::of(python.args(["-c", sign, SECRET, &slack.headers[1].1, &slack.body]));
    slack.headers[0].1 = signed.stdout.trim().to_owned();
    assert_eq!(slack.send(&served).status, 200);

    let genuine = Signed::discord(&Signed::interaction("status"), 0);
    let body = genuine.body.replace("status", "cancel");
    for (request, is_valid) in [
        (
            Signed {
                body,
                ..genuine.clone()
            },
            false,
        ),
        (genuine, true),
    ] {
        let [(_, signature), (_, timestamp)] = &request.headers[..] else {
            unreachable!()
        };
        let question = json!({ "body": request.body, "signature": signature, "timestamp": timestamp, "key": discord_key() });
        assert_eq!(ask("discord", &question), is_valid);
        assert_eq!(
            request.send(&served).status,
            if is_valid { 200 } else { 401 }
        );
    }
    let commands = examples.iter().filter(|e| e["isCommand"] == true).count();
    assert!(commands > 0);
    crate::toy::eventually(|| query(&toy, "SELECT key FROM requests").len() == commands + 2);
}
