//! Sees one probe through, as a series of requests: the build, the runs, and last the runs that
//! must be repeated with nothing else going on.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{Mutex, RwLock};
use tokio_util::sync::CancellationToken;

use super::replay::Task;
use super::request::{Answer, Company, Request, Site, Subject, Tries};
use super::{Build, BuildFailure, Cancelled, Edit, Job, Source};
use crate::repo::{Checkout, Id, Repo, Unavailable};

/// A probe, and the slot that it is to have to itself.
pub struct Order {
    pub slot: usize,
    pub target: Target,
    pub jobs: Vec<Job>,
}

pub enum Target {
    New { source: Source, clean: bool },
    Made(Build),
}

/// What a probe tells as it goes.
pub enum News {
    Built(Build),
    /// Some of its jobs are done.
    Ran(Vec<Task>),
    Ended(Result<()>),
}

pub type Listener = Box<dyn Fn(News) + Send + Sync>;

/// What the probes of one prober have in common.
pub struct Shared {
    pub site: Site,
    /// Readying a checkout may clone, fetch or configure a mirror, so probes take turns at it.
    repo: Mutex<Repo>,
    /// Every request holds this, and one that must have no company holds it alone.
    floor: RwLock<()>,
}

impl Shared {
    pub fn new(repo: Repo, site: Site) -> Self {
        Self {
            site,
            repo: Mutex::new(repo),
            floor: RwLock::new(()),
        }
    }
}

pub struct Conductor {
    pub shared: Arc<Shared>,
    pub slot: usize,
    pub stop: CancellationToken,
    pub listener: Listener,
}

impl Conductor {
    pub async fn see_through(self, order: Order) {
        let ended = self.conduct(order).await;
        (self.listener)(News::Ended(ended));
    }

    async fn conduct(&self, Order { target, jobs, .. }: Order) -> Result<()> {
        let tasks = Task::for_each(jobs);
        let build = match target {
            Target::Made(build) => build,
            Target::New { source, clean } => self.build(&source, clean).await?,
        };
        if build.failure.is_some() || tasks.is_empty() {
            return Ok(());
        }
        let unsettled = self.run(&build, tasks, Company::OtherSlots).await?;
        if !unsettled.is_empty() {
            self.run(&build, unsettled, Company::Nobody).await?;
        }
        Ok(())
    }

    async fn build(&self, source: &Source, clean: bool) -> Result<Build> {
        let build = match self.unless_stopped(self.ready_checkout(source)).await?? {
            Ok(checkout) => {
                let subject = Subject::New {
                    source: source.key(),
                    checkout,
                    clean,
                };
                let asked = self.ask(subject, Vec::new(), Company::OtherSlots);
                asked.await?.build
            }
            // No worktree had a part in this, so a clean one would fare no better.
            Err(failure) => Build {
                clean: true,
                failure: Some(failure),
                ..Build::new(source.key(), self.slot)
            },
        };
        (self.listener)(News::Built(build.clone()));
        Ok(build)
    }

    /// Tells of the tasks that get done, and returns the rest.
    async fn run(&self, build: &Build, tasks: Vec<Task>, company: Company) -> Result<Vec<Task>> {
        let answer = self.ask(Subject::Made(build.clone()), tasks, company);
        let (done, unsettled) = answer.await?.tasks.into_iter().partition(Task::is_settled);
        (self.listener)(News::Ran(done));
        Ok(unsettled)
    }

    async fn ask(&self, subject: Subject, tasks: Vec<Task>, company: Company) -> Result<Answer> {
        let floor = &self.shared.floor;
        let _turn = match company {
            Company::Nobody => (None, Some(self.unless_stopped(floor.write()).await?)),
            _ => (Some(self.unless_stopped(floor.read()).await?), None),
        };
        let request = Request {
            site: self.shared.site.clone(),
            slot: self.slot,
            subject,
            tasks,
            company,
        };
        request.carry_out(&self.stop).await
    }

    async fn ready_checkout(&self, source: &Source) -> Result<Result<Checkout, BuildFailure>> {
        let (repo, site) = (self.shared.repo.lock().await, &self.shared.site);
        let mut tries = Tries::on(site);
        loop {
            let attempt = async {
                let commit = commit_of(&repo, source).await?;
                let checkout = repo.ready_checkout(&commit, &site.recipe.skipped_submodules);
                checkout.await
            };
            match attempt.await.map_err(BuildFailure::of_unavailable) {
                Ok(checkout) => return Ok(Ok(checkout)),
                Err(Ok(failure)) => return Ok(Err(failure)),
                Err(Err(error)) => tries.wait_after(error).await?,
            }
        }
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Cancelled> {
        self.stop.run_until_cancelled(work).await.ok_or(Cancelled)
    }
}

async fn commit_of(repo: &Repo, source: &Source) -> Result<Id> {
    let tree = match &source.edit {
        None => return Ok(source.commit.clone()),
        Some(Edit::Pin { path, commit }) => repo.pin(&source.commit, path, commit).await?,
        Some(Edit::Revert(commit)) => {
            let reverted = repo.revert(commit, &source.commit).await?;
            let alone = reverted.tree.filter(|_| reverted.with.is_empty());
            alone.ok_or_else(|| Unavailable(format!("reverting {} conflicts", commit.short())))?
        }
    };
    repo.commit_tree(&tree, &source.commit, "Probe").await
}
