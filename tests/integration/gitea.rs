//! The whole way round with a real forge: its webhook, its git server and its API.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::chat::configure;
use crate::served::{Served, agent, only_on, project, settled};
use crate::stand_in::{SECRET, text};
use crate::toy::{CRASH, Files, Ran, Toy, eventually};

/// Gitea does not run as root.
const NOBODY: u32 = 65_534;

struct Gitea {
    server: Child,
    url: String,
    token: String,
    _folder: TempDir,
}

impl Gitea {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path();
        fs::set_permissions(home, fs::Permissions::from_mode(0o777)).unwrap();
        // Another user may not be able to reach it where it is.
        fs::copy(which::which("gitea").unwrap(), home.join("gitea")).unwrap();
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let url = format!("http://127.0.0.1:{port}");
        let settings = format!(
            "WORK_PATH = {}\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\n\
             OFFLINE_MODE = true\nDISABLE_SSH = true\n[database]\nDB_TYPE = sqlite3\n\
             [security]\nINSTALL_LOCK = true\n[webhook]\nALLOWED_HOST_LIST = loopback\n\
             [cron.update_checker]\nENABLED = false\n",
            home.display()
        );
        fs::write(home.join("app.ini"), settings).unwrap();
        fs::set_permissions(home.join("app.ini"), fs::Permissions::from_mode(0o666)).unwrap();
        let gitea = |arguments: &str| {
            let mut command = Command::new(home.join("gitea"));
            command
                .current_dir(home)
                .env("HOME", home)
                .env("USER", "git");
            command
                .arg("--config")
                .arg(home.join("app.ini"))
                .args(arguments.split(' '));
            if rustix::process::geteuid().is_root() {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        let run = |arguments: &str| {
            let ran = Ran::of(&mut gitea(arguments));
            assert_eq!(ran.status, 0);
            ran.stdout.lines().last().unwrap_or_default().to_owned()
        };
        run("migrate");
        run(
            "admin user create --username toy --password a-long-password --email toy@example.com --must-change-password=false",
        );
        let started = Self {
            token: run("admin user generate-access-token --username toy --scopes all --raw"),
            server: gitea("web").stdout(Stdio::null()).spawn().unwrap(),
            url,
            _folder: folder,
        };
        eventually(|| {
            agent()
                .get(format!("{}/api/healthz", started.url))
                .call()
                .is_ok()
        });
        started
    }

    fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/api/v1{path}", self.url))
            .header("authorization", format!("token {}", self.token))
            .header("content-type", "application/json");
        let mut response = agent()
            .run(request.body(body.to_string()).unwrap())
            .unwrap();
        let body = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{path}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// The first of a list in the repository that has `part` in it.
    #[track_caller]
    fn await_item(&self, list: &str, part: &str) -> Value {
        let find = || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            let all = self.call("GET", &format!("/repos/toy/cc/{list}"), &Value::Null);
            (all.as_array().unwrap().iter())
                .find(|item| item.to_string().contains(part))
                .cloned()
        };
        (0..600).find_map(|_| find()).expect(part)
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[test]
#[ignore = "needs Gitea; run .ci/full"]
fn a_push_brings_a_revert_branch_and_a_rejected_push_is_reported() {
    let (mut toy, gitea) = (project(), Gitea::start());
    gitea.call(
        "POST",
        "/user/repos",
        &json!({ "name": "cc", "default_branch": "main" }),
    );
    let remote = format!("{}/toy/cc.git", gitea.url);
    let writable = remote.replace("://", &format!("://toy:{}@", gitea.token));
    toy.git(&["push", &writable, "main"]);
    let tables = "[github]\nrepository = 'toy/cc'\npoll = '1s'\nmax-age = '1000years'\n\
                  commit-status = true\nrevert-pr = true";
    configure(&toy, "", tables);
    // Only the webhook can tell it of a push.
    let mut command = Served::command(&toy, &["--repo", &remote, "--poll", "1day"]);
    command.env("FIRSTBAD_GITHUB_API_URL", format!("{}/api/v1", gitea.url));
    command.env("FIRSTBAD_GITHUB_TOKEN", &gitea.token);
    command.env("FIRSTBAD_GITHUB_WEBHOOK_SECRET", SECRET);
    let served = Served::of(&toy, command);
    let url = format!("{}/hooks/github", served.url);
    let config = json!({ "url": url, "content_type": "json", "secret": SECRET });
    let hook = json!({ "type": "gitea", "active": true, "events": ["push"], "config": config });
    gitea.call("POST", "/repos/toy/cc/hooks", &hook);
    settled(&toy);

    let push = |toy: &mut Toy, last: usize| {
        toy.extend(last, |n, files: &mut Files| {
            files.keep(n >= 2, "src/a.sh", &only_on("crash.c", CRASH));
            files.keep(n >= 4, "src/b.sh", &only_on("good.c", "kill -SEGV $$"));
        });
        toy.git(&["push", &writable, "main"]);
    };
    push(&mut toy, 3);
    let branch = format!("firstbad/revert-{}", toy.short(2));
    gitea.await_item("pulls", &branch);
    toy.git(&["fetch", &remote, &branch]);
    let undone = toy.git(&["diff", "--name-status", "main", "FETCH_HEAD"]);
    assert_eq!(undone, "D\tnotes/2\nD\tsrc/a.sh");
    gitea.await_item(&format!("statuses/{}", toy.commits[2]), "Breaks");

    let rule = json!({ "rule_name": "firstbad/*", "enable_push": false });
    gitea.call("POST", "/repos/toy/cc/branch_protections", &rule);
    push(&mut toy, 4);
    let issue = gitea.await_item("issues", "was rejected");
    assert!(text(&issue["title"]).contains(toy.short(4)));
    assert!(text(&issue["body"]).contains("protected branch"), "{issue}");
    assert!(
        !toy.git(&["ls-remote", &remote])
            .contains(&format!("revert-{}", toy.short(4)))
    );

    // No webhook is set for comments.
    let comments = format!("issues/{}/comments", issue["number"]);
    gitea.call(
        "POST",
        &format!("/repos/toy/cc/{comments}"),
        &json!({ "body": "/bisect crash.c" }),
    );
    gitea.await_item(&comments, &toy.commits[2]);
    assert!(
        !fs::read_to_string(toy.path("serve.log"))
            .unwrap()
            .contains(&gitea.token)
    );
}
