//! A running `firstbad serve` on a toy, and ways to ask it things.

use std::fs::{self, File};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sqlx::{Connection, SqliteConnection};

use crate::toy::{CRASH, Files, Ran, Toy, eventually};

pub const TOKEN: &str = "a-token-for-tests-only";

/// Each run of `cc` adds a line to `runs.log`, and a build waits while the file `hold` exists.
const SETTINGS: &str = r#"
repo = "repo"
state = "state"
corpus = ["corpus"]
build = 'git rev-parse HEAD >>"$TOY/builds.log"; while test -e "$TOY/hold"; do sleep 0.05; done; sh build.sh'
artifacts = ["out/cc"]
[serve]
listen = "127.0.0.1:0"
poll = "200ms"
"#;

pub struct Served {
    child: Child,
    pub url: String,
}

pub struct Reply {
    pub status: u16,
    pub body: String,
    pub headers: ureq::http::HeaderMap,
}

/// A toy with one commit, a corpus of `good.c` and `crash.c`, and a settings file.
pub fn project() -> Toy {
    let toy = Toy::new(0, |n, files| with_bug(n, files, false));
    toy.write("firstbad.toml", SETTINGS);
    toy.write("corpus/good.c", "// RUN: cc %s\n");
    toy.write("corpus/crash.c", "// RUN: cc %s\n");
    toy
}

/// Gives each commit a compiler of its own, which crashes on `crash.c` if `is_buggy`.
pub fn with_bug(n: usize, files: &mut Files, is_buggy: bool) {
    files.set("src/01.sh", "echo >>\"$TOY/runs.log\"\n");
    files.set(&format!("src/version-{n}.sh"), "#\n".repeat(n).as_str());
    files.keep(is_buggy, "src/bug.sh", &only_on("crash.c", CRASH));
}

pub fn only_on(input: &str, fault: &str) -> String {
    format!("case $1 in *{input}) {fault};; esac\n")
}

impl Served {
    pub fn start(toy: &Toy, arguments: &[&str]) -> Self {
        Self::of(toy, Self::command(toy, arguments))
    }

    pub fn command(toy: &Toy, arguments: &[&str]) -> Command {
        let mut command = toy.firstbad(&[&["serve", "--json"], arguments].concat());
        command.env("FIRSTBAD_DASHBOARD_TOKEN", TOKEN);
        command
    }

    /// Without waiting for it to come up.
    pub fn spawn(toy: &Toy, mut command: Command) -> Self {
        let log = File::create(toy.path("serve.log")).unwrap();
        let child = command.stdout(Stdio::null()).stderr(log).spawn().unwrap();
        Self {
            child,
            url: String::new(),
        }
    }

    pub fn of(toy: &Toy, command: Command) -> Self {
        let mut served = Self::spawn(toy, command);
        let url = || {
            let log = fs::read_to_string(toy.path("serve.log")).unwrap();
            assert!(!log.contains("error:"), "{log}");
            url_in(&log)
        };
        eventually(|| url().is_some());
        served.url = url().unwrap();
        served
    }

    pub fn terminate(mut self) -> ExitStatus {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.child.wait().unwrap()
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let mut response = agent().run(request.body(body).unwrap()).unwrap();
        Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.body_mut().read_to_string().unwrap(),
        }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    pub fn api(&self, path: &str) -> Value {
        self.get(&format!("/api{path}")).json()
    }

    /// Posts a form to the API, with the token.
    pub fn act(&self, path: &str, form: &str) -> Reply {
        let bearer = format!("Bearer {TOKEN}");
        let headers = [
            ("authorization", bearer.as_str()),
            ("content-type", "application/x-www-form-urlencoded"),
        ];
        self.send("POST", &format!("/api{path}"), &headers, form)
    }

    /// User and system time so far, where the system tells.
    pub fn cpu_time(&self) -> std::time::Duration {
        let stat =
            fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap_or_default();
        let ticks: u64 = stat
            .split(' ')
            .skip(13)
            .take(2)
            .flat_map(str::parse::<u64>)
            .sum();
        std::time::Duration::from_millis(ticks * 10)
    }

    /// Its resident memory in kB, now and at its peak, where the system tells.
    pub fn memory(&self) -> [u64; 2] {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap_or_default();
        let kilobytes = |name| {
            status
                .split_once(name)?
                .1
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        };
        ["VmRSS:", "VmHWM:"].map(|name| kilobytes(name).unwrap_or(0))
    }

    pub fn open_files(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.child.id())).map_or(0, Iterator::count)
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect(&self.body)
    }
}

pub fn agent() -> ureq::Agent {
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false);
    config.max_redirects(0).build().new_agent()
}

/// The size of a test that is small unless a variable says otherwise.
pub fn size(variable: &str, usual: usize) -> usize {
    std::env::var(variable).map_or(usual, |size| size.parse().unwrap())
}

pub fn log(toy: &Toy) -> String {
    String::from_utf8_lossy(&fs::read(toy.path("serve.log")).unwrap()).into_owned()
}

pub fn url_in(log: &str) -> Option<String> {
    let mut lines = log.lines().flat_map(serde_json::from_str::<Value>);
    lines.find_map(|line| Some(line["url"].as_str()?.to_owned()))
}

/// `kill -9`.
impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn status(toy: &Toy) -> Value {
    Ran::of(&mut toy.firstbad(&["status", "--json"])).json
}

/// Waits until the toy's last commit, and every gap before it, is tested, and no job is left.
#[track_caller]
pub fn settled(toy: &Toy) -> Value {
    let tip = toy.commits.last().unwrap();
    until(toy, |status| {
        status["last_tested"]["commit"] == *tip
            && status["untested"] == 0
            && status["jobs"].as_array().unwrap().is_empty()
    })
}

#[track_caller]
pub fn until(toy: &Toy, holds: impl Fn(&Value) -> bool) -> Value {
    // It gives up only when the service has been silent for long, so that size does not matter.
    let log = toy.path("serve.log");
    while log
        .metadata()
        .unwrap()
        .modified()
        .unwrap()
        .elapsed()
        .unwrap_or_default()
        .as_secs()
        < 600
    {
        let output = toy.firstbad(&["status", "--json"]).output().unwrap();
        let status: Value = serde_json::from_slice(&output.stdout).unwrap();
        if output.status.success() && holds(&status) {
            return status;
        }
        std::thread::sleep(std::time::Duration::from_millis(300));
    }
    let log = fs::read_to_string(log).unwrap();
    panic!("it never happened: {:#}\n{log}", status(toy));
}

/// The first column of a query on the service's database, as text.
pub fn query(toy: &Toy, sql: &str) -> Vec<String> {
    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(toy.path("state/firstbad.db"));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.unwrap().block_on(async {
        let mut connection = SqliteConnection::connect_with(&options).await.unwrap();
        let query = sqlx::query_scalar(sqlx::AssertSqlSafe(sql));
        let rows = query.fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        rows
    })
}

/// Such as `1 opened`, in order.
pub fn milestones(toy: &Toy) -> Vec<String> {
    query(
        toy,
        "SELECT regression || ' ' || kind FROM milestones ORDER BY id",
    )
}
