//! The soak, which is run by hand: a long history is pushed to the service while every kind of
//! fault befalls it. `docs/limits.md` has the command and the figures.
//!
//! Each round is 50 commits. One of them breaks a reproducer, and one of the next round mends it.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::chat::await_empty_outbox;
use crate::isolated::{fill_disk, isolated, mount_disk, start_loopback};
use crate::served::{Served, log, milestones, only_on, query, size};
use crate::stand_in::{Fault, Signed, StandIn};
use crate::toy::{Files, Toy, eventually};

const ROUND: usize = 50;
const REPRODUCERS: usize = 5;
const STORE_LIMIT: u64 = 500_000;
const CHANNELS: [&str; 3] = ["comments 7", "slack C1", "discord 1"];

const SETTINGS: &str = "
state = 'disk/state'
corpus = ['corpus']
build = 'sh build.sh'
artifacts = ['out/cc']
min-timeout = '2s'
store-limit = '500kB'
[serve]
listen = '127.0.0.1:0'
poll = '2s'
public = true
[github]
repository = 'toy/cc'
poll = '1d'
daily-cap = 100
[slack]
allow = ['U1']
announce = 'NEWS'
[discord]
allow = ['55']
";

#[derive(Clone, Copy, Debug)]
enum Mishap {
    /// Only the first round has this, so that memory is that of one process.
    KilledWithRemoteAway,
    FullDisk,
    RemoteAway,
    CorruptBuilds,
    DeletedWorktree,
    ClockAhead,
    Runaways,
    ClockBack,
}

const IN_TURN: [Mishap; 7] = [
    Mishap::FullDisk,
    Mishap::RemoteAway,
    Mishap::CorruptBuilds,
    Mishap::DeletedWorktree,
    Mishap::ClockAhead,
    Mishap::Runaways,
    Mishap::ClockBack,
];

/// A planted regression.
struct Bug {
    /// From its culprit up to its fix.
    commits: Range<usize>,
    reproducer: String,
    fault: String,
}

struct Soak {
    toy: Toy,
    stand_in: StandIn,
    served: Option<Served>,
    bugs: Vec<Bug>,
    random: fastrand::Rng,
    /// How many seconds the service's clock is ahead.
    clock: i64,
}

#[test]
#[ignore = "needs root and libfaketime, and takes minutes; see docs/limits.md"]
fn every_regression_is_reported_once() {
    isolated(|| {
        let (rounds, started) = (size("FIRSTBAD_TEST_ROUNDS", 40), Instant::now());
        let mut soak = Soak::start(rounds);
        let mut samples = Vec::new();
        println!("round  memory/kB  files  state/kB  database/kB  mirror/kB  builds/kB  mishap");
        for round in 0..rounds {
            let mishap = match round {
                0 => Mishap::KilledWithRemoteAway,
                _ => IN_TURN[(round - 1) % IN_TURN.len()],
            };
            soak.play(round, mishap);
            let (memory, files) = (soak.served().memory()[0], soak.served().open_files());
            let [state, database, mirror, builds] = ["", "firstbad.db", "mirror.git", "builds"]
                .map(|part| bytes_in(&soak.toy.path("disk/state").join(part)) / 1000);
            println!(
                "{round:5} {memory:10} {files:6} {state:9} {database:12} {mirror:10} {builds:10}  {mishap:?}"
            );
            // Beside the builds, the store has a short label for each.
            assert!(builds * 1000 <= STORE_LIMIT * 11 / 10);
            samples.push(memory);
        }
        soak.push_up_to(rounds * ROUND + 1);
        soak.await_idle();
        soak.check();

        let median = |quarter: usize| {
            let mut part = samples[quarter * rounds / 4..(quarter + 1) * rounds / 4].to_vec();
            part.sort_unstable();
            part[part.len() / 2]
        };
        let (early, late, served) = (median(1), median(3), soak.served());
        println!(
            "{} commits, {rounds} regressions, each reported once, in {:.0?} ({:.0?} of the service's own CPU)",
            soak.toy.commits.len() - 1,
            started.elapsed(),
            served.cpu_time()
        );
        let peak = served.memory()[1];
        println!(
            "Memory: {early} kB in the second quarter, {late} in the last, {peak} at the peak"
        );
        assert!(late <= early * 11 / 10);
    });
}

impl Soak {
    fn start(rounds: usize) -> Self {
        start_loopback();
        let mut random = fastrand::Rng::with_seed(9);
        let bug = |round| Bug::plant(round, rounds, &mut random);
        let bugs: Vec<Bug> = (0..rounds).map(bug).collect();
        let toy = Toy::new(0, |_, files| *files = files_at(0, &bugs));
        toy.git(&["clone", "--bare", ".", "../remote.git"]);
        let remote = toy.path("remote.git");
        let settings = format!("repo = 'file://{}'{SETTINGS}", remote.display());
        toy.write("firstbad.toml", settings);
        for n in 0..REPRODUCERS {
            toy.write(&format!("corpus/case-{n}.c"), "// RUN: cc %s\n");
        }
        mount_disk(&toy.path("disk"), "64m");
        let mut soak = Self {
            toy,
            stand_in: StandIn::start(),
            served: None,
            bugs,
            random,
            clock: 0,
        };
        soak.move_clock(0);
        soak.serve();
        soak.await_idle();
        soak
    }

    fn serve(&mut self) {
        let mut command = self.stand_in.connect(Served::command(&self.toy, &[]));
        command.env("FAKETIME_TIMESTAMP_FILE", self.toy.path("clock"));
        command.envs([
            ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"),
            ("FAKETIME_ONLY_CMDS", "firstbad"),
            ("FAKETIME_CACHE_DURATION", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
            ("NO_FAKE_STAT", "1"),
        ]);
        self.served = Some(Served::of(&self.toy, command));
    }

    fn served(&self) -> &Served {
        self.served.as_ref().unwrap()
    }

    /// The mishap strikes at some moment after the culprit was pushed.
    fn play(&mut self, round: usize, mishap: Mishap) {
        let faults = [Fault::Status(500), Fault::LostReply, Fault::Limit(429)];
        let (channel, fault) = (CHANNELS[round % 3], faults[self.random.usize(..3)]);
        for list in [channel, "issues", "slack NEWS"] {
            self.stand_in.fail(list, &[fault]);
        }
        let culprit = self.bugs[round].commits.start;
        self.push_up_to(culprit + 3);
        sleep(Duration::from_millis(self.random.u64(..1500)));
        self.suffer(mishap, (round + 1) * ROUND);
        self.await_status(|status| status["tip"] == *self.toy.commits.last().unwrap());
        self.ask(round);
        self.await_idle();
        let culprit = &self.toy.commits[culprit];
        self.stand_in.await_post("issues", culprit);
        self.stand_in.await_post(channel, culprit);
    }

    /// Commits up to number `last` are pushed meanwhile.
    fn suffer(&mut self, mishap: Mishap, last: usize) {
        let state = self.toy.path("disk/state");
        let (remote, away) = (self.toy.path("remote.git"), self.toy.path("away"));
        match mishap {
            Mishap::KilledWithRemoteAway | Mishap::RemoteAway => {
                fs::rename(&remote, &away).unwrap();
                if matches!(mishap, Mishap::KilledWithRemoteAway) {
                    self.served = None;
                    self.serve();
                }
                self.await_status(|status| status["poll_error"].is_string());
                fs::rename(&away, &remote).unwrap();
            }
            Mishap::FullDisk => {
                let (ballast, since) = (self.toy.path("disk/ballast"), Instant::now());
                fill_disk(&ballast);
                self.push_up_to(last);
                eventually(|| {
                    fill_disk(&ballast);
                    since.elapsed().as_secs() > 6 && self.served().get("/healthz").status == 503
                });
                fs::remove_file(ballast).unwrap();
            }
            Mishap::CorruptBuilds => {
                for entry in fs::read_dir(state.join("builds")).unwrap().flatten() {
                    let mut bytes = fs::read(entry.path()).unwrap_or_default();
                    if let Some(at) = self.random.choice(0..bytes.len()) {
                        bytes[at] ^= 0x55;
                        let file = fs::File::options().write(true).open(entry.path());
                        let _ =
                            file.and_then(|mut file| std::io::Write::write_all(&mut file, &bytes));
                    }
                }
            }
            Mishap::DeletedWorktree => {
                for part in ["work/tree", "work/aside", "work"] {
                    let _ = fs::remove_dir_all(state.join(part));
                    sleep(Duration::from_millis(self.random.u64(..700)));
                }
            }
            Mishap::ClockAhead => self.move_clock(3 * 86_400),
            Mishap::ClockBack => self.move_clock(-4 * 86_400),
            Mishap::Runaways => self.host_runaways(),
        }
        self.push_up_to(last);
    }

    fn move_clock(&mut self, seconds: i64) {
        self.clock += seconds;
        let draft = self.toy.write("clock.new", format!("{:+}\n", self.clock));
        fs::rename(draft, self.toy.path("clock")).unwrap();
        if self.served.is_some() {
            self.await_status(|status| {
                let polled: jiff::Timestamp = status["polled"].as_str().unwrap().parse().unwrap();
                (polled.as_second() - jiff::Timestamp::now().as_second() - self.clock).abs() < 600
            });
        }
    }

    /// They stay for one replay, since each costs seconds.
    fn host_runaways(&self) {
        self.await_idle();
        let forks = "sh -c 'for n in $(seq 9000); do sleep 600 & done; wait'";
        let runaways = [("forks", forks), ("writes", "yes >%t")].map(|(name, script)| {
            let line = format!("// RUN: cc %s && {script}\n");
            self.toy.write(&format!("corpus/{name}.c"), line)
        });
        self.await_status(|status| status["reproducers"]["untestable"] == 2);
        runaways.iter().for_each(|f| fs::remove_file(f).unwrap());
        self.await_status(|status| status["reproducers"]["untestable"] == 0);
    }

    /// In pushes of one to ten commits, each with its webhook.
    fn push_up_to(&mut self, last: usize) {
        while self.toy.commits.len() <= last {
            let first = self.toy.commits.len();
            for n in first..=last.min(first + self.random.usize(..10)) {
                let files = files_at(n, &self.bugs);
                let id = self.toy.commit(self.toy.commits.last(), &files);
                self.toy.commits.push(id);
            }
            let tip = format!("{}:refs/heads/main", self.toy.commits.last().unwrap());
            self.toy.git(&["push", "../remote.git", &tip]);
            Signed::github("push", &json!({})).send(self.served());
            sleep(Duration::from_millis(self.random.u64(..400)));
        }
    }

    /// Asks about the round's bug through one of the three doors, as of the service's clock.
    fn ask(&self, round: usize) {
        let (bug, good) = (&self.bugs[round], self.toy.short(round * ROUND));
        let words = format!("{} {good}..main", bug.reproducer);
        let request = match round % 3 {
            0 => {
                let comment = self.stand_in.comment("writer", &format!("/bisect {words}"));
                Signed::github("issue_comment", &comment)
            }
            1 => Signed::slack_in("C1", "U1", &words, -self.clock),
            _ => Signed::discord(&Signed::interaction(&words), -self.clock),
        };
        // As a service does that has heard no answer.
        for _ in 0..2 {
            assert_eq!(request.send(self.served()).status / 100, 2);
        }
    }

    #[track_caller]
    fn await_status(&self, holds: impl Fn(&Value) -> bool) {
        let since = Instant::now();
        loop {
            let status = self.served().api("/status");
            if holds(&status) {
                return;
            }
            assert!(since.elapsed().as_secs() < 400, "{status:#}");
            sleep(Duration::from_millis(500));
        }
    }

    #[track_caller]
    fn await_idle(&self) {
        self.await_status(|status| {
            status["last_tested"]["commit"] == *self.toy.commits.last().unwrap()
                && (&status["untested"], &status["jobs"]) == (&json!(0), &json!([]))
        });
    }

    fn check(&self) {
        let (toy, posts) = (&self.toy, |list, part| self.stand_in.posts(list, part));
        std::os::unix::fs::symlink(toy.path("disk/state"), toy.path("state")).unwrap();
        let mut changes = Vec::new();
        for (round, bug) in self.bugs.iter().enumerate() {
            let Range { start, end } = bug.commits;
            let (culprit, fix) = (&toy.commits[start], &toy.commits[end]);
            let found = self.served().api(&format!("/regressions/{}", round + 1));
            let facts = ["/culprit", "/fixed_by", "/revert/status", "/state"];
            let facts = facts.map(|fact| found.pointer(fact).unwrap());
            assert_eq!(facts, [culprit.as_str(), fix, "verified", "closed"]);
            eventually(|| (posts("issues", culprit).iter()).all(|i| i["state"] == "closed"));
            let name = &bug.reproducer;
            changes.extend(
                [(start, "fails"), (end, "passes")]
                    .map(|(n, state)| format!("{n:04} corpus/{name} {state}")),
            );
        }
        await_empty_outbox(toy);
        for (round, bug) in self.bugs.iter().enumerate() {
            for list in ["issues", "slack NEWS", CHANNELS[round % 3]] {
                let culprit = &toy.commits[bug.commits.start];
                assert_eq!(posts(list, culprit).len(), 1, "{list}, round {round}");
            }
        }
        assert_eq!(posts("issues", "").len(), self.bugs.len());
        for kind in ["opened", "reported", "closed"] {
            let count = milestones(toy).into_iter().filter(|m| m.ends_with(kind));
            assert_eq!(count.count(), self.bugs.len(), "{kind}");
        }
        // Every reproducer has its true verdict on every commit.
        changes.sort();
        let recorded = "SELECT format('%04d %s %s', position - 1, name, c.state) AS change
            FROM changes c JOIN reproducers ON id = reproducer WHERE position > 1 ORDER BY change";
        assert_eq!(query(toy, recorded), changes);
        let failed = query(toy, "SELECT error FROM jobs WHERE state != 'done'");
        assert_eq!(failed, [""; 0]);
        assert!(!log(toy).contains("panicked"));
    }
}

/// The log's warnings explain most failures.
impl Drop for Soak {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = log(&self.toy);
            let is_telling = |line: &&str| line.contains("WARN") || !line.starts_with('{');
            log.lines()
                .filter(is_telling)
                .for_each(|l| eprintln!("{l}"));
        }
    }
}

impl Bug {
    /// Each has a signature of its own. One in twenty makes the compiler print without end, for
    /// few commits, since each run then takes its whole time limit.
    fn plant(round: usize, rounds: usize, random: &mut fastrand::Rng) -> Self {
        let name: String = (0..8).map(|_| random.lowercase()).collect();
        let crash = format!("echo 'LLVM ERROR: cannot select {name}' >&2; kill -ABRT $$");
        let flood = "while :; do head -c 4000000 /dev/zero; sleep 0.2; done".to_owned();
        // Culprits are even and fixes odd, so that no commit is both.
        let (culprit, fix, fault) = match round % 21 {
            9 => (46, 1, flood),
            _ => (2 * random.usize(1..20), 2 * random.usize(..25) + 1, crash),
        };
        let (culprit, fix) = (round * ROUND + culprit, (round + 1) * ROUND + fix);
        Self {
            commits: culprit..fix.min(rounds * ROUND + 1),
            reproducer: format!("case-{}.c", round % REPRODUCERS),
            fault,
        }
    }
}

/// Commits change a note, and every third the compiler. Half of the bugs are reverted, and
/// the others are switched off by a later fix.
fn files_at(n: usize, bugs: &[Bug]) -> Files {
    let mut files = Files::usual(0);
    files.subject = Some(format!("c{n}"));
    // A culprit changes nothing else, so that its revert needs no other commit.
    let version = n - usize::from(bugs.iter().any(|bug| bug.commits.start == n));
    files.set("notes/0", &format!("{version}\n"));
    let mut random = fastrand::Rng::with_seed(version as u64 / 3);
    let table: String = (0..4000).map(|_| random.alphanumeric()).collect();
    files.set("src/table.sh", &format!("table={table}\n"));
    for (round, bug) in bugs.iter().enumerate() {
        let (path, code) = (
            format!("src/pass-{round}.sh"),
            only_on(&bug.reproducer, &bug.fault),
        );
        if bug.commits.contains(&n) {
            files.set(&path, &code);
        } else if n >= bug.commits.end && round % 2 == 1 {
            files.set(&path, &format!("# {code}"));
        }
    }
    files
}

fn bytes_in(path: &Path) -> u64 {
    let entries = WalkDir::new(path).into_iter().flatten();
    let found = entries.filter_map(|entry| entry.metadata().ok());
    found.filter(|f| f.is_file()).map(|f| f.len()).sum()
}
