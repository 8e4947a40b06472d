//! The slots and the store as a whole: what they hold, and starting probes in them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::conduct::{Conductor, Listener, Order, Shared};
use super::request::{Company, Request, Site, Subject};
use super::slot::Slot;
use super::slurm::{Cluster, Inherited, Notes};
use super::worktree::Worktree;
use super::{Build, Found, Lost, Recipe, Survey};
use crate::corpus::is_executable;
use crate::repo::Repo;

pub struct Prober {
    shared: Arc<Shared>,
    probes: JoinSet<()>,
    is_tidy: bool,
}

/// A slot that can be built in.
pub struct Vacancy {
    pub slot: usize,
    /// The key of the source that it built last, unless that build was cut short.
    pub holds: Option<String>,
    pub has_worktree: bool,
}

impl Prober {
    /// The site's folder must be this prober's alone.
    pub fn open(repo: Repo, site: Site, slots: usize, cluster: Option<Cluster>) -> Result<Self> {
        std::fs::create_dir_all(&site.folder)?;
        Ok(Self {
            shared: Arc::new(Shared::new(repo, site, slots, cluster)),
            probes: JoinSet::new(),
            is_tidy: false,
        })
    }

    /// Gives the results of the jobs that an earlier command left on the cluster, one at each call.
    /// The slots are ready for use once it gives `None`.
    pub async fn resume(&mut self, notes: Notes<'_>) -> Result<Option<Inherited>> {
        self.settle().await?;
        if let Some(cluster) = &self.shared.cluster {
            cluster.forgive();
            if let Some(inherited) = cluster.inherit(notes).await? {
                return Ok(Some(inherited));
            }
        }
        self.review().await?;
        if !self.is_tidy {
            self.tidy()?;
            self.is_tidy = true;
        }
        Ok(None)
    }

    /// Brings up to date which slots can be used.
    pub async fn review(&self) -> Result<()> {
        match &self.shared.cluster {
            Some(cluster) => cluster.review().await,
            None => Ok(()),
        }
    }

    /// Clears what an earlier command left, and the worktrees of slots that there no longer are.
    fn tidy(&self) -> Result<()> {
        let in_use: Vec<usize> = self.vacancies().iter().map(|v| v.slot).collect();
        let slots = Slot::all_in(&self.site().folder)?;
        for slot in slots.into_iter().filter(is_open) {
            crate::files::remove(&slot.saved())?;
            match Worktree::try_take(&slot, self.recipe().key(), false)? {
                Some(mut worktree) if in_use.contains(&slot.number) => worktree.put_back()?,
                Some(mut worktree) => worktree.discard()?,
                None => {}
            }
        }
        Ok(())
    }

    pub(super) fn site(&self) -> &Site {
        &self.shared.site
    }

    pub fn recipe(&self) -> &Recipe {
        &self.site().recipe
    }

    /// How many probes may be under way at once.
    pub fn capacity(&self) -> usize {
        self.shared.slots
    }

    /// How many of those would not have to queue. One is always worth queueing.
    pub fn room(&self) -> usize {
        let room = self.shared.cluster.as_ref().and_then(Cluster::room);
        room.unwrap_or(usize::MAX).clamp(1, self.capacity())
    }

    /// The slots for new builds, whether or not a probe is under way there.
    pub fn vacancies(&self) -> Vec<Vacancy> {
        let slots = (0..).map(|number| self.site().slot(number));
        let vacancy = |slot: Slot| Vacancy {
            slot: slot.number,
            holds: slot.holds(self.recipe().key()).map(|(_, source)| source),
            has_worktree: slot.worktree().is_some(),
        };
        slots
            .filter(is_open)
            .take(self.capacity())
            .map(vacancy)
            .collect()
    }

    /// Where the worktree that holds a build of `source`, even one that was cut short, is now, and
    /// where it was during the build.
    pub fn built_tree(&self, source: &str) -> Option<(PathBuf, PathBuf)> {
        let is_cut_short = self.cut_short().as_deref() == Some(source);
        let mut vacancies = self.vacancies().into_iter();
        let holder = vacancies.find(|v| is_cut_short || v.holds.as_deref() == Some(source))?;
        let slot = self.site().slot(holder.slot);
        Some((slot.worktree()?, slot.tree()))
    }

    /// With a single slot, the source whose build was cut short there.
    pub fn cut_short(&self) -> Option<String> {
        let [only] = &self.vacancies()[..] else {
            return None;
        };
        self.site().slot(only.slot).cut_short(self.recipe().key())
    }

    /// Whether tests can run on `build` without making it again.
    pub fn has(&self, build: &Build) -> bool {
        let slot = self.site().slot(build.slot);
        match &build.artifacts {
            _ if build.failure.is_some() || !is_open(&slot) => false,
            Some(digest) => self.site().store().has(digest),
            None => (slot.holds(self.recipe().key())).is_some_and(|(id, _)| id == build.id),
        }
    }

    /// Starts a probe in a slot that has none under way. Its last news is `Ended`, also
    /// after it is cancelled by dropping what this returns.
    pub fn start(&mut self, order: Order, listener: Listener) -> DropGuard {
        let stop = CancellationToken::new();
        let conductor = Conductor {
            shared: Arc::clone(&self.shared),
            slot: order.slot,
            visit: order.visit,
            stop: stop.clone(),
            listener,
        };
        self.probes.spawn(conductor.see_through(order));
        stop.drop_guard()
    }

    /// Waits until the probes that were cancelled have left their slots.
    pub async fn settle(&mut self) -> Result<()> {
        while let Some(ended) = self.probes.join_next().await {
            ended?;
        }
        Ok(())
    }

    pub async fn survey(&mut self, build: &Build, paths: &BTreeSet<String>) -> Result<Survey> {
        let root = self.enter(build).await?;
        let look = |path: &str| match root.join(path) {
            path if is_executable(&path) => Found::Program,
            path if path.exists() => Found::Other,
            _ => Found::Nothing,
        };
        Ok(paths
            .iter()
            .map(|path| (path.clone(), look(path)))
            .collect())
    }

    /// Makes `build` what is found at the path at which it was made, and returns that path.
    pub async fn enter(&mut self, build: &Build) -> Result<PathBuf> {
        self.settle().await?;
        anyhow::ensure!(self.has(build), Lost);
        let request = Request {
            site: self.site().clone(),
            slot: build.slot,
            subject: Subject::Made(build.clone()),
            tasks: Vec::new(),
            company: Company::OtherSlots,
        };
        // As a task of its own, which keeps the slot until it is done even if we stop waiting.
        let (sender, answer) = tokio::sync::oneshot::channel();
        self.probes.spawn(async move {
            _ = sender.send(request.carry_out(&CancellationToken::new()).await);
        });
        answer.await??;
        Ok(self.site().slot(build.slot).tree())
    }
}

fn is_open(slot: &Slot) -> bool {
    slot.fenced_from().is_none()
}
