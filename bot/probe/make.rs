//! Checks sources out in a worktree, and runs the build command there.

use std::time::Instant;

use anyhow::{Result, ensure};
use tokio_util::sync::CancellationToken;

use super::patches::Patched;
use super::request::Plan;
use super::worktree::{Watched, Worktree};
use super::{Build, BuildFailure, Cancelled, Lost, Recipe, Site, inventory, leftovers, logs};
use crate::search::BuildId;
use crate::signature::Ending;
use crate::verdict::Trouble;
use crate::{process, text};

const LOG_LINES_KEPT: usize = 60;

pub struct Maker<'a> {
    pub site: &'a Site,
    pub worktree: &'a mut Worktree,
    pub stop: &'a CancellationToken,
}

impl Maker<'_> {
    /// Sources that do not build are an answer, not an error. A checkout is never cut short, so
    /// that a cancelled build leaves a worktree that can be built on.
    pub async fn make(&mut self, plan: &Plan) -> Result<Build> {
        let started = Instant::now();
        let tree = self.worktree.slot.tree();
        let hosts_tests = self.site.recipe.artifacts.is_empty();
        let clean = plan.clean || hosts_tests && !inventory::file(&tree).exists();
        let mut build = self.worktree.begin(plan.source.clone(), clean).await?;
        if hosts_tests {
            inventory::before_build(&tree).await?;
        }
        if !build.clean {
            leftovers::remove(&tree, &plan.checkout).await?;
        }
        let patched = Patched::take_out(&self.site.recipe.patches, &tree).await?;
        plan.checkout.apply(&tree).await?;
        let watched = Watched::start(&tree)?;
        build.failure = match patched.apply().await {
            Ok(()) => self.run_at_most_twice(&mut build).await?,
            Err(error) => Some(BuildFailure::of_unavailable(error)?),
        };
        let is_whole = watched.is_still_there() && self.worktree.slot.worktree().is_some();
        ensure!(is_whole, "{} was deleted during a build", tree.display());
        if hosts_tests {
            inventory::after_build(&tree).await?;
        }
        build.duration = started.elapsed();
        Ok(build)
    }

    /// A worktree that was rewound has nothing to compile, but what the build command does outside
    /// it, such as installing, is still that of a later build.
    pub async fn catch_up(&mut self, build: &Build) -> Result<()> {
        let is_in_worktree = build.artifacts.is_none() && self.worktree.is_showing(build);
        if !(is_in_worktree && self.worktree.is_rewound()) {
            return Ok(());
        }
        let tree = self.worktree.slot.tree();
        // Under an id of its own, so that the log of the real build stays.
        let again = self.worktree.begin(build.source.clone(), false).await?;
        ensure!(!again.clean, Lost);
        inventory::before_build(&tree).await?;
        ensure!(self.run(again.id).await?.is_none(), Lost);
        inventory::after_build(&tree).await?;
        self.worktree.finish(build)
    }

    /// Some failures are chance.
    async fn run_at_most_twice(&mut self, build: &mut Build) -> Result<Option<BuildFailure>> {
        let started = Instant::now();
        let first = self.run(build.id).await?;
        if first.is_none() || started.elapsed() >= self.site.recipe.time_limit {
            return Ok(first);
        }
        let second = self.run(build.id).await?;
        // It may have passed only by taking a half-written file for finished, so it proves nothing,
        // unless these sources turn out always to need two tries.
        if second.is_none() && !self.worktree.has_needed_two_tries(&build.source) {
            (build.clean, build.after) = (false, None);
        }
        Ok(second)
    }

    async fn run(&self, id: BuildId) -> Result<Option<BuildFailure>> {
        let (recipe, tree) = (&self.site.recipe, self.worktree.slot.tree());
        let Some(script) = &recipe.command else {
            return Ok(None);
        };
        let mut command = process::command("/bin/sh");
        command
            .args(["-c", script])
            .current_dir(&tree)
            .env("PWD", &tree);
        let output = process::run_until(command, recipe.time_limit, self.stop.cancelled()).await?;
        let output = output.ok_or(Cancelled)?;
        let log = text::plain(&[output.stdout.as_slice(), &output.stderr].concat());
        // A log that cannot be kept is no reason to lose the build.
        let _ = logs::keep(&self.site.folder, id, &log);
        Trouble::check_disk(&tree)?;
        if output.succeeded() {
            return Ok(None);
        }
        Trouble::check(log.as_bytes())?;
        Ok(Some(failure(output.ending, &log, recipe)))
    }
}

fn failure(ending: Ending, log: &str, recipe: &Recipe) -> BuildFailure {
    let log = logs::end_of(log, LOG_LINES_KEPT).to_owned();
    // As when the machine runs out of memory.
    let was_killed = log.contains("Killed");
    let (reason, is_lasting) = match ending {
        Ending::Exit(code) => (
            format!("the build exits with status {code}"),
            !matches!(code, 126 | 127 | 137 | 143) && !was_killed,
        ),
        Ending::Signal(signal) => (format!("the build dies of signal {signal}"), false),
        Ending::TimedOut => {
            let limit = humantime::format_duration(recipe.time_limit);
            let reason = format!("the build takes over {limit} (--build-timeout)");
            (reason, false)
        }
    };
    BuildFailure {
        reason,
        log,
        is_lasting,
    }
}
