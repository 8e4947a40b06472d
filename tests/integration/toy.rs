//! A repository whose compiler is a shell script, glued together from `src/*.sh` by `build.sh`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Oid, Repository, Signature, Time};
use serde_json::Value;
use tempfile::TempDir;

pub const BUILD: &str = "mkdir -p out && cat src/*.sh > out/cc && chmod +x out/cc\n";

/// An assertion whose line number and address differ on every run.
pub const CRASH: &str = "echo \"cc: /b/$$/fold.cpp:$$: void fold(): Assertion \\`Width == 32' failed.\" >&2; kill -ABRT $$\n";
pub const OTHER_CRASH: &str = "echo \"LLVM ERROR: ran out of registers at 0x$$\" >&2; exit 1\n";

pub struct Toy {
    folder: TempDir,
    pub repo: PathBuf,
    /// The mainline.
    pub commits: Vec<String>,
}

/// The files of the next commit.
#[derive(Clone, Default)]
pub struct Files {
    entries: BTreeMap<String, (FileMode, String)>,
    pub subject: Option<String>,
    pub merges: Option<String>,
}

impl Files {
    pub fn set(&mut self, path: &str, content: &str) {
        self.entries
            .insert(path.into(), (FileMode::BlobExecutable, content.into()));
    }

    pub fn remove(&mut self, path: &str) {
        self.entries.remove(path);
    }

    /// The file exists while `present` holds.
    pub fn keep(&mut self, present: bool, path: &str, content: &str) {
        if present {
            self.set(path, content)
        } else {
            self.remove(path)
        }
    }

    pub fn link(&mut self, path: &str, commit: &str) {
        self.entries
            .insert(path.into(), (FileMode::Commit, commit.into()));
    }

    /// What commit `n` of every toy has.
    pub fn usual(n: usize) -> Self {
        let mut files = Self::default();
        files.set("build.sh", BUILD);
        files.set("src/00.sh", "#!/bin/sh\n");
        (0..=n).for_each(|note| files.set(&format!("notes/{note}"), ""));
        files
    }
}

impl Toy {
    /// Commits 0 to 64, with the bug from 40 on and whatever `edit` adds.
    pub fn with_bug(edit: impl Fn(usize, &mut Files)) -> Self {
        Self::new(64, |n, files| {
            files.keep(n >= 40, "src/bug.sh", CRASH);
            edit(n, files);
        })
    }

    /// The same, but no diff gives commit 40 away, so the search has to halve: 32 comes first.
    pub fn with_hidden_bug(edit: impl Fn(usize, &mut Files)) -> Self {
        Self::new(64, |n, files| {
            for step in 1..=n {
                files.set(
                    &format!("src/s{step}.sh"),
                    &format!("n=$((n + {}))\n", u8::from(step == 40)),
                );
            }
            files.set("src/z.sh", &format!("if [ \"$n\" = 1 ]; then {CRASH} fi\n"));
            edit(n, files);
        })
    }

    pub fn new(last: usize, edit: impl Fn(usize, &mut Files)) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("first bäd ")
            .tempdir()
            .unwrap();
        let repo = folder.path().canonicalize().unwrap().join("repo");
        let mut options = git2::RepositoryInitOptions::new();
        Repository::init_opts(&repo, options.initial_head("main").unwrap()).unwrap();
        let mut toy = Self {
            folder,
            repo,
            commits: Vec::new(),
        };
        toy.write("crash.c", "// RUN: cc %s\n");
        toy.extend(last, edit);
        toy
    }

    /// Adds commits to `main` up to number `last`.
    pub fn extend(&mut self, last: usize, edit: impl Fn(usize, &mut Files)) {
        for n in self.commits.len()..=last {
            let mut files = Files::usual(n);
            edit(n, &mut files);
            files.subject.get_or_insert(format!("c{n}"));
            let id = self.commit(self.commits.last(), &files);
            self.commits.push(id);
        }
        self.git(&["update-ref", "refs/heads/main", &self.commits[last]]);
        self.git(&["reset", "--hard"]);
    }

    pub fn commit(&self, parent: Option<&String>, files: &Files) -> String {
        let git = Repository::open(&self.repo).unwrap();
        let mut update = TreeUpdateBuilder::new();
        for (path, (mode, content)) in &files.entries {
            let id = match mode {
                FileMode::Commit => Oid::from_str(content),
                _ => git.blob(content.as_bytes()),
            };
            update.upsert(path, id.unwrap(), *mode).unwrap();
        }
        let empty = git
            .find_tree(git.treebuilder(None).unwrap().write().unwrap())
            .unwrap();
        let tree = git
            .find_tree(update.create_updated(&git, &empty).unwrap())
            .unwrap();
        let find = |id: &String| git.find_commit(Oid::from_str(id).unwrap()).unwrap();
        let parents: Vec<_> = parent.into_iter().chain(&files.merges).map(find).collect();
        let time = parents
            .iter()
            .map(|p| p.time().seconds() + 60)
            .max()
            .unwrap_or(1_700_000_000);
        let author = Signature::new("Toy author", "toy@example.com", &Time::new(time, 0)).unwrap();
        let subject = files.subject.as_deref().unwrap_or("side");
        let parents: Vec<_> = parents.iter().collect();
        git.commit(None, &author, &author, subject, &tree, &parents)
            .unwrap()
            .to_string()
    }

    /// A path beside the repository.
    pub fn path(&self, name: &str) -> PathBuf {
        self.repo.with_file_name(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        self.git_in(&self.repo, arguments)
    }

    pub fn git_in(&self, folder: &Path, arguments: &[&str]) -> String {
        let mut command = self.sealed("git");
        command.args(["-c", "user.name=Toy", "-c", "user.email=toy@example.com"]);
        let output = command
            .current_dir(folder)
            .args(arguments)
            .output()
            .unwrap();
        assert!(output.status.success(), "git {arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// A command that sees none of the developer's settings. `$TOY` is the folder of the toy.
    pub fn sealed(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let home = self.folder.path();
        command
            .current_dir(home)
            .env("HOME", home)
            .env("TOY", home)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
            .env_remove("XDG_DATA_HOME")
            .env_remove("XDG_CONFIG_HOME");
        // Nor any of their tokens.
        let names = std::env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.to_string_lossy().starts_with("FIRSTBAD_")) {
            command.env_remove(name);
        }
        command
    }

    pub fn firstbad(&self, arguments: &[&str]) -> Command {
        let mut command = self.sealed(env!("CARGO_BIN_EXE_firstbad"));
        command.args(arguments);
        command
    }

    /// `firstbad bisect --json` with the usual flags, except those that `arguments` has.
    pub fn bisect_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.firstbad(&["bisect", "--json", "--bin", "out"]);
        for (flag, value) in [
            ("--repo", "repo"),
            (
                "--build",
                "git rev-parse HEAD >>\"$TOY/builds.log\"; sh build.sh",
            ),
        ] {
            if !arguments.contains(&flag) {
                command.args([flag, value]);
            }
        }
        command.args(arguments);
        command
    }

    pub fn bisect(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.bisect_command(arguments))
    }

    /// Bisects `crash.c` from commit 0.
    pub fn bisect_all(&self, arguments: &[&str]) -> Ran {
        self.bisect(&[&["--good", &self.commits[0], "crash.c"], arguments].concat())
    }

    /// The commits built so far, in order.
    pub fn built(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("builds.log")).unwrap_or_default();
        log.lines().map(str::to_owned).collect()
    }

    pub fn short(&self, n: usize) -> &str {
        &self.commits[n][..12]
    }
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub json: Value,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let Output {
            status,
            stdout,
            stderr,
        } = command.output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        // Shown only if the test fails.
        println!("{stderr}\n{stdout}");
        assert!(!stderr.contains("panicked at bot/"));
        let json = serde_json::from_str(&stdout).unwrap_or_default();
        Self {
            status: status.code().unwrap(),
            stdout,
            stderr,
            json,
        }
    }

    #[track_caller]
    pub fn assert_blames(&self, commit: &str) {
        assert_eq!((self.status, &self.json["outcome"]), (0, &"culprit".into()));
        assert_eq!(self.json["culprit"], commit);
        assert!(self.json["confidence"].as_f64().unwrap() >= 0.999);
    }

    #[track_caller]
    pub fn assert_blames_nobody(&self, outcome: &str) {
        assert_eq!((self.status, &self.json["outcome"]), (1, &outcome.into()));
        assert_eq!(self.json["culprit"], Value::Null);
        assert_eq!(self.json["revert"]["status"], "not-tried");
        assert_eq!(self.json["revert"]["patch"], Value::Null);
    }

    #[track_caller]
    pub fn assert_notes(&self, text: &str) {
        assert!(
            self.json["notes"].to_string().contains(text),
            "no note says {text}"
        );
    }

    #[track_caller]
    pub fn assert_refuses(&self, text: &str) {
        assert_eq!(self.status, 2);
        assert_eq!(self.stderr.matches("error:").count().min(1), 1);
        assert!(self.stderr.contains(text), "the error does not say {text}");
    }

    pub fn step(&self, commit: &str) -> &Value {
        let steps = self.json["steps"].as_array().unwrap();
        steps
            .iter()
            .find(|step| step["commit"] == commit)
            .expect("it was tested")
    }
}

/// Waits for something that another process is about to do.
#[track_caller]
pub fn eventually(happened: impl Fn() -> bool) {
    for _ in 0..3000 {
        if happened() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    panic!("it never happened");
}

pub fn is_running(pid: &str) -> bool {
    let state = fs::read_to_string(format!("/proc/{pid}/stat"));
    state.is_ok_and(|state| !state.contains(") Z "))
}
