//! Writes the demo's commits.
//!
//! The first commit is the optimizer without some of its module comments and tests. The harmless
//! commits put those back one at a time, so each is a real change with a true subject.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{OPTIMIZER, embedded, faults, write};
use crate::error::advise;
use crate::repo::{Id, git, run_git};
use crate::{process, text};

const LAST_COMMIT: usize = 72;

/// Where the history is not harmless.
const PLOT: [(usize, Twist); 9] = [
    (9, Twist::Land("silent-miscompile")),
    (17, Twist::Land("constant-fold-scalable-bitcast")),
    (24, Twist::Revert("silent-miscompile")),
    (29, Twist::Land("instcombine-bitcast-phi")),
    (36, Twist::BreakTheBuild),
    (43, Twist::Land("type-promotion-bitcast")),
    (50, Twist::Land("constant-fold-vector-gep-ptrtoint")),
    (57, Twist::Land("silent-miscompile")),
    (65, Twist::Land("addrspacecast-canonicalization")),
];

/// A reproducer that each fault breaks.
const REPRODUCERS: [(&str, &str); 6] = [
    ("addrspacecast-canonicalization", "gpu-shared-tile-decay.ll"),
    ("constant-fold-scalable-bitcast", "sve-sign-mask-splat.ll"),
    (
        "constant-fold-vector-gep-ptrtoint",
        "vectorized-offsetof.ll",
    ),
    ("instcombine-bitcast-phi", "union-stored-both-ways.ll"),
    ("silent-miscompile", "signed-sample-to-byte.ll"),
    ("type-promotion-bitcast", "ctype-narrow-aarch64.ll"),
];

#[derive(Clone, Copy)]
enum Twist {
    Land(&'static str),
    Revert(&'static str),
    /// The commit after it mends the build.
    BreakTheBuild,
}

/// The commit that carries a fault to the tip.
pub struct Planted {
    pub fault: &'static str,
    pub reproducer: &'static str,
    pub commit: Id,
}

struct Writer {
    folder: PathBuf,
    commits: Vec<Id>,
    /// The files still to be documented, and the tests still to be added.
    undocumented: Vec<(&'static str, &'static str)>,
    tests: Vec<(&'static str, &'static str)>,
    documented: Vec<String>,
}

pub async fn create(folder: &Path, only: &[String]) -> Result<(Vec<Id>, Vec<Planted>)> {
    let is_wanted = |fault: &str| only.is_empty() || only.iter().any(|name| name == fault);
    let mut writer = Writer::start(folder).await?;
    let mut planted: Vec<Planted> = Vec::new();
    while writer.commits.len() <= LAST_COMMIT {
        let twist = PLOT.iter().find(|(at, _)| *at == writer.commits.len());
        match twist.map(|&(_, twist)| twist) {
            Some(Twist::Land(fault)) if is_wanted(fault) => {
                let message = writer.apply(fault, &[]).await?;
                planted.retain(|earlier| earlier.fault != fault);
                let commit = writer.commit(message).await?;
                let listed = REPRODUCERS.iter().find(|(name, _)| *name == fault);
                let reproducer = listed.context("a fault has no reproducer")?.1;
                planted.push(Planted {
                    fault,
                    reproducer,
                    commit,
                });
            }
            Some(Twist::Revert(fault)) if is_wanted(fault) => {
                let message = writer.apply(fault, &["--reverse"]).await?;
                let subject = message.lines().next().unwrap_or_default();
                writer.commit(&format!("Revert \"{subject}\"")).await?;
            }
            Some(Twist::BreakTheBuild) => writer.break_and_mend().await?,
            _ => writer.do_no_harm().await?,
        }
    }
    Ok((writer.commits, planted))
}

impl Writer {
    async fn start(folder: &Path) -> Result<Self> {
        let is_patched =
            |path: &str| faults().any(|fault| patch_of(fault).contains(&format!("a/{path}\n")));
        let is_plain_module = |&(path, text): &(&str, &str)| {
            path.starts_with("src/") && text.starts_with("//!") && !is_patched(path)
        };
        let all = OPTIMIZER.iter().copied();
        let mut writer = Self {
            folder: folder.to_owned(),
            commits: Vec::new(),
            undocumented: all
                .clone()
                .filter(is_plain_module)
                .take(LAST_COMMIT)
                .collect(),
            tests: all
                .clone()
                .filter(|(path, _)| path.ends_with(".ll"))
                .take(LAST_COMMIT)
                .collect(),
            documented: Vec::new(),
        };
        for file @ (path, text) in all.filter(|file| !writer.tests.contains(file)) {
            let is_kept =
                |line: &&str| !(line.starts_with("//!") && writer.undocumented.contains(&file));
            write(
                &folder.join(path),
                &text
                    .split_inclusive('\n')
                    .filter(is_kept)
                    .collect::<String>(),
            )?;
        }
        let manifest = text::read(&folder.join("Cargo.toml"))?;
        write(
            &folder.join("Cargo.toml"),
            &(manifest + "\n[workspace]\n\n[profile.dev]\ndebug = false\n"),
        )?;
        write(&folder.join(".gitignore"), "/target\n")?;
        writer.lock_dependencies().await?;
        writer
            .git(&["init", "--quiet", "--initial-branch=main"])
            .await?;
        writer.commit("Import the optimizer").await?;
        Ok(writer)
    }

    /// Has cargo cut our own lock file down, so that the demo needs no crate that building
    /// firstbad did not already download.
    async fn lock_dependencies(&self) -> Result<()> {
        write(&self.folder.join("Cargo.lock"), embedded("Cargo.lock"))?;
        let mut cargo = process::command("cargo");
        cargo.arg("tree").current_dir(&self.folder);
        let output = process::run(cargo, Duration::from_secs(600))
            .await
            .map_err(|error| {
                advise(
                    format!("cannot run cargo: {error}"),
                    "the demo builds a compiler written in Rust; install Rust",
                )
            })?;
        ensure!(
            output.succeeded(),
            "cargo failed: {}",
            text::plain(&output.stderr)
        );
        Ok(())
    }

    async fn do_no_harm(&mut self) -> Result<()> {
        let number = self.commits.len();
        let subject = if number.is_multiple_of(7) && !self.documented.is_empty() {
            write(
                &self.folder.join("docs/modules.md"),
                &self.documented.concat(),
            )?;
            format!(
                "[docs] List the {} modules documented so far",
                self.documented.len()
            )
        } else if number.is_multiple_of(3)
            && let Some((path, text)) = self.tests.pop()
        {
            write(&self.folder.join(path), text)?;
            format!("[test] Add {}", path.trim_start_matches("tests/files/"))
        } else {
            self.document(|text| text.to_owned())?.0
        };
        self.commit(&subject).await.map(drop)
    }

    async fn break_and_mend(&mut self) -> Result<()> {
        let (subject, (path, text)) = self.document(|text| text.replacen("//!", "/!", 1))?;
        self.commit(&subject).await?;
        write(&self.folder.join(path), text)?;
        self.commit("Fix the build: a comment lost a slash")
            .await
            .map(drop)
    }

    fn document(
        &mut self,
        typed: impl Fn(&str) -> String,
    ) -> Result<(String, (&'static str, &'static str))> {
        let (path, text) = self
            .undocumented
            .pop()
            .context("the optimizer has too few files")?;
        write(&self.folder.join(path), &typed(text))?;
        let summary = text
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("//!");
        self.documented.push(format!("- `{path}`:{summary}\n"));
        Ok((format!("[NFC] Document {path}"), (path, text)))
    }

    /// Returns the patch's commit message.
    async fn apply(&self, fault: &str, options: &[&str]) -> Result<&'static str> {
        let patch = patch_of(fault);
        write(&self.folder.join(".git/fault.patch"), patch)?;
        self.git(&[&["apply", ".git/fault.patch"], options].concat())
            .await?;
        Ok(patch.split("\ndiff --git").next().unwrap_or(patch))
    }

    async fn commit(&mut self, message: &str) -> Result<Id> {
        self.git(&["add", "--all"]).await?;
        self.git(&["commit", "--quiet", "--message", message])
            .await?;
        let id = Id(self.git(&["rev-parse", "HEAD"]).await?.trim().to_owned());
        self.commits.push(id.clone());
        Ok(id)
    }

    /// Without the user's settings, and with a commit every twenty minutes up to now.
    async fn git(&self, arguments: &[&str]) -> Result<String> {
        let minutes_ago = 20 * (LAST_COMMIT + 1 - self.commits.len().min(LAST_COMMIT)) as i64;
        let date = format!(
            "{} +0000",
            jiff::Timestamp::now().as_second() - 60 * minutes_ago
        );
        let mut command = git(&self.folder, arguments);
        command
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in [
                ("NAME", "firstbad demo"),
                ("EMAIL", "demo@localhost"),
                ("DATE", &date),
            ] {
                command.env(format!("GIT_{role}_{field}"), value);
            }
        }
        Ok(text::decode(&run_git(command).await?.stdout))
    }
}

fn patch_of(fault: &str) -> &'static str {
    embedded(&format!("bot/demo/faults/{fault}.patch"))
}
