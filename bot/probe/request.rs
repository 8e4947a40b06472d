//! A piece of work for one slot, as plain data, and how it is carried out: the same on this
//! machine and on a cluster's node.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::execute::Place;
use super::make::Maker;
use super::replay::{self, Task};
use super::slot::Slot;
use super::store::{Pin, Store};
use super::worktree::{Watched, Worktree};
use super::{Build, Cancelled, Lost, Recipe};
use crate::error::{Advice, advise, outage};
use crate::repo::Checkout;
use crate::verdict::Trouble;

const STORE: &str = "builds";

/// How long to wait before each new try after trouble.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_secs(1),
    Duration::from_secs(3),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub site: Site,
    pub slot: usize,
    pub subject: Subject,
    pub tasks: Vec<Task>,
    pub company: Company,
}

/// What all requests of one prober have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    /// Holds the slots and the store.
    pub folder: PathBuf,
    pub recipe: Recipe,
    pub store_limit: u64,
    /// How many tests one request runs at once.
    pub workers: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Subject {
    New(Plan),
    Made(Build),
}

/// A build to be made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// Its [`super::Source::key`].
    pub source: String,
    pub checkout: Checkout,
    pub clean: bool,
    /// Where it belongs in history: its commit's time.
    pub place: i64,
}

/// What else is going on while a request is carried out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Company {
    /// Work in other slots.
    OtherSlots,
    /// Also other shards of one replay, on the build that the slot already shows.
    OtherShards,
    /// Nothing of ours, so that a timeout can be believed.
    Nobody,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub build: Build,
    /// Those of the request, with their runs.
    pub tasks: Vec<Task>,
}

impl Site {
    pub fn slot(&self, number: usize) -> Slot {
        Slot::new(&self.folder, number)
    }

    pub fn store(&self) -> Store {
        Store::at(self.folder.join(STORE), self.store_limit)
    }
}

impl Request {
    /// Fails with [`Cancelled`] soon after `stop`, with [`Lost`] if the build is gone, and
    /// otherwise only for trouble that outlasts several tries. A [`Subject::Made`] is left standing
    /// at the slot's path even if there are no tasks.
    pub async fn carry_out(self, stop: &CancellationToken) -> Result<Answer> {
        let mut worktree = self.take_slot(stop).await?;
        let mut maker = Maker {
            site: &self.site,
            worktree: &mut worktree,
            stop,
        };
        let (build, _pin) = match &self.subject {
            Subject::Made(build) => {
                // Without tasks this may be a cluster's login node, which is not to build.
                if !self.tasks.is_empty() {
                    maker.catch_up(build).await?;
                }
                (build.clone(), None)
            }
            Subject::New(plan) => build_patiently(maker, plan).await?,
        };
        let is_to_run = !self.tasks.is_empty() || matches!(self.subject, Subject::Made(_));
        let mut tries = Tries::on(&self.site);
        let mut tasks = Vec::new();
        while is_to_run && build.failure.is_none() {
            match self.run(&mut worktree, &build, stop).await {
                Ok(done) => {
                    tasks = done;
                    break;
                }
                Err(error) => tries.wait_after(error).await?,
            }
        }
        Ok(Answer { build, tasks })
    }

    async fn take_slot(&self, stop: &CancellationToken) -> Result<Worktree> {
        let (slot, recipe) = (self.site.slot(self.slot), self.site.recipe.key());
        let mut tries = Tries::on(&self.site);
        while !stop.is_cancelled() {
            match Worktree::try_take(&slot, recipe, self.company == Company::OtherShards) {
                Ok(Some(worktree)) => return Ok(worktree),
                Ok(None) => tokio::time::sleep(Duration::from_millis(10)).await,
                Err(error) => tries.wait_after(error).await?,
            }
        }
        Err(Cancelled.into())
    }

    async fn run(
        &self,
        worktree: &mut Worktree,
        build: &Build,
        stop: &CancellationToken,
    ) -> Result<Vec<Task>> {
        match self.company {
            Company::OtherShards => ensure!(worktree.is_showing(build), Lost),
            _ => worktree.show(build, &self.site.store()).await?,
        }
        let (root, scratch) = (&worktree.slot.tree(), &worktree.slot.scratch());
        fs::create_dir_all(scratch)?;
        let watched = [Watched::start(root)?, Watched::start(scratch)?];
        let place = Place {
            root,
            scratch,
            is_root_ours: true,
        };
        let is_alone = self.company == Company::Nobody;
        let runs = replay::run_all(self.tasks.clone(), place, self.site.workers, is_alone);
        let tasks = stop.run_until_cancelled(runs).await.ok_or(Cancelled)?;
        if !(watched.iter().all(Watched::is_still_there) && worktree.is_showing(build)) {
            // Others may be using what is left, so it is only marked as nothing to go by.
            crate::files::remove(&worktree.slot.showing_file())?;
            return Err(Lost.into());
        }
        tasks
    }
}

async fn build_patiently(mut maker: Maker<'_>, plan: &Plan) -> Result<(Build, Option<Pin>)> {
    let mut tries = Tries::on(maker.site);
    loop {
        let attempt = async {
            let mut build = maker.make(plan).await?;
            let pin = store(maker.site, &mut build, plan.place).await?;
            maker.worktree.finish(&build)?;
            anyhow::Ok((build, pin))
        };
        match attempt.await {
            Err(error) if !is_final(&error) => {
                // Whatever was half written must not be built on.
                maker.worktree.discard()?;
                tries.wait_after(error).await?;
            }
            settled => return settled,
        }
    }
}

/// A full disk does not cost the build, as long as room can be made.
async fn store(site: &Site, build: &mut Build, place: i64) -> Result<Option<Pin>> {
    let (tree, patterns) = (site.slot(build.slot).tree(), &site.recipe.artifacts);
    let mut tries = Tries::on(site);
    while build.failure.is_none() && !patterns.is_empty() {
        match site.store().put(&tree, patterns, place).await {
            Ok(Ok(pin)) => {
                build.artifacts = Some(pin.digest.clone());
                return Ok(Some(pin));
            }
            Ok(Err(failure)) => {
                ensure!(tree.exists(), "{} was deleted", tree.display());
                build.failure = Some(failure);
            }
            Err(error) if Trouble::is_in(&error) => tries.wait_after(error).await?,
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

/// Paces the tries at one step.
pub struct Tries<'a> {
    site: &'a Site,
    made: usize,
}

impl<'a> Tries<'a> {
    pub fn on(site: &'a Site) -> Self {
        Self { site, made: 0 }
    }

    /// Returns when it is time for another try, or fails if there is to be none.
    pub async fn wait_after(&mut self, error: anyhow::Error) -> Result<()> {
        if is_final(&error) {
            return Err(error);
        }
        let Some(&pause) = PAUSES.get(self.made) else {
            let cause = format!("gave up after {} tries: {error:#}", self.made + 1);
            let next_step = "mend that and run the same command again; finished work is kept";
            // Waiting would not mend a build that only speaks of space, or needs more than there is.
            let is_full = Trouble::is_in(&error) && !crate::files::has_room(&self.site.folder);
            return Err(match is_full {
                true => outage(cause, next_step),
                false => advise(cause, next_step),
            });
        };
        self.made += 1;
        if Trouble::is_in(&error) {
            make_room(&self.site.folder).await;
        }
        tokio::time::sleep(pause).await;
        Ok(())
    }
}

/// Gives up the saved worktrees and half of the stored builds in a site's folder. If that fails,
/// the next try at using the disk says what is wrong.
pub async fn make_room(folder: &Path) {
    for slot in Slot::all_in(folder).unwrap_or_default() {
        let _ = crate::files::remove(&slot.saved());
    }
    let _ = Store::at(folder.join(STORE), 0).make_room().await;
}

fn is_final(error: &anyhow::Error) -> bool {
    error.is::<Advice>() || error.is::<Cancelled>() || error.is::<Lost>()
}
