//! Sees one probe through, as a series of requests: the build, the runs, which a cluster does in
//! shards, and last the runs that must be repeated with nothing else going on.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::join_all;
use tokio::sync::{Mutex, RwLock};
use tokio_util::sync::CancellationToken;

use super::replay::Task;
use super::request::{Answer, Company, Plan, Request, Site, Subject, Tries};
use super::slurm::Cluster;
use super::{Build, BuildFailure, Cancelled, Edit, Job, Source};
use crate::repo::{Id, Repo, Unavailable};
use crate::search::Visit;

/// A probe, and the slot that it is to have to itself.
pub struct Order {
    pub slot: usize,
    pub target: Target,
    pub jobs: Vec<Job>,
    pub visit: Visit,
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
    Note(String),
    Ended(Result<()>),
}

pub type Listener = Box<dyn Fn(News) + Send + Sync>;

/// What the probes of one prober have in common.
pub struct Shared {
    pub site: Site,
    pub slots: usize,
    pub cluster: Option<Cluster>,
    /// Readying a checkout may clone, fetch or configure a mirror, so probes take turns at it.
    repo: Mutex<Repo>,
    /// Every request holds this, and one that must have no company holds it alone.
    floor: RwLock<()>,
}

impl Shared {
    pub fn new(repo: Repo, site: Site, slots: usize, cluster: Option<Cluster>) -> Self {
        Self {
            site,
            slots,
            cluster,
            repo: Mutex::new(repo),
            floor: RwLock::new(()),
        }
    }
}

pub struct Conductor {
    pub shared: Arc<Shared>,
    pub slot: usize,
    pub visit: Visit,
    pub stop: CancellationToken,
    pub listener: Listener,
}

impl Conductor {
    pub async fn see_through(self, order: Order) {
        let ended = self.conduct(order).await;
        (self.listener)(News::Ended(ended));
    }

    async fn conduct(&self, Order { target, jobs, .. }: Order) -> Result<()> {
        let (tasks, shards) = self.share_out(Task::for_each(jobs));
        let Answer { build, tasks } = match target {
            Target::Made(build) => self.run(build, tasks, Company::OtherSlots).await?,
            // Each request waits in the queue, so one does as much as it can.
            Target::New { source, clean } if self.shared.cluster.is_some() => {
                self.build(&source, clean, tasks).await?
            }
            // The build is on record before its tests start.
            Target::New { source, clean } => match self.build(&source, clean, Vec::new()).await? {
                answer if answer.build.failure.is_some() || tasks.is_empty() => answer,
                answer => self.run(answer.build, tasks, Company::OtherSlots).await?,
            },
        };
        if build.failure.is_some() {
            return Ok(());
        }
        let mut unsettled = tasks;
        let run_shard = |shard| self.run(build.clone(), shard, Company::OtherShards);
        // Each is seen to its end even if another fails, so that no job is left behind.
        for answer in join_all(shards.into_iter().map(run_shard)).await {
            unsettled.extend(answer?.tasks);
        }
        if !unsettled.is_empty() {
            unsettled.sort_by_key(|task| task.number);
            self.run(build, unsettled, Company::Nobody).await?;
        }
        Ok(())
    }

    /// The tasks of the first request, which puts the build in its place, and the shards that then
    /// run on it side by side.
    fn share_out(&self, tasks: Vec<Task>) -> (Vec<Task>, Vec<Vec<Task>>) {
        let can_share = |task: &Task| task.number > 0 && !task.job.test.runs_alone;
        let size = self.shared.cluster.as_ref().map(|c| c.settings.shard());
        let sharing = tasks.iter().filter(|task| can_share(task)).count();
        let count = size.map_or(0, |size| self.shared.slots.min(sharing / size));
        if count < 2 {
            return (tasks, Vec::new());
        }
        let (shared, first): (Vec<Task>, _) = tasks.into_iter().partition(can_share);
        let mut shards = vec![Vec::new(); count];
        for (index, task) in shared.into_iter().enumerate() {
            shards[index % count].push(task);
        }
        (first, shards)
    }

    async fn build(&self, source: &Source, clean: bool, tasks: Vec<Task>) -> Result<Answer> {
        let answer = match self.unless_stopped(self.plan(source, clean)).await?? {
            Ok(plan) => {
                let subject = Subject::New(plan);
                self.ask(subject, tasks, Company::OtherSlots).await?
            }
            Err(failure) => Answer {
                build: Build {
                    // No worktree had a part in this, so a clean one would fare no better.
                    clean: true,
                    failure: Some(failure),
                    ..Build::new(source.key(), self.slot)
                },
                tasks: Vec::new(),
            },
        };
        (self.listener)(News::Built(answer.build.clone()));
        Ok(self.tell_of_runs(answer))
    }

    async fn run(&self, build: Build, tasks: Vec<Task>, company: Company) -> Result<Answer> {
        let answer = self.ask(Subject::Made(build), tasks, company).await?;
        Ok(self.tell_of_runs(answer))
    }

    /// Leaves in the answer only the tasks that are not settled.
    fn tell_of_runs(&self, mut answer: Answer) -> Answer {
        let settled = answer.tasks.extract_if(.., |task| task.is_settled());
        let settled: Vec<Task> = settled.collect();
        if !settled.is_empty() {
            (self.listener)(News::Ran(settled));
        }
        answer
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
        let note = |note| (self.listener)(News::Note(note));
        match &self.shared.cluster {
            Some(cluster) => {
                cluster
                    .carry_out(request, self.visit, &self.stop, &note)
                    .await
            }
            None => request.carry_out(&self.stop).await,
        }
    }

    async fn plan(&self, source: &Source, clean: bool) -> Result<Result<Plan, BuildFailure>> {
        let (repo, site) = (self.shared.repo.lock().await, &self.shared.site);
        let mut tries = Tries::on(site);
        loop {
            let attempt = async {
                let commit = commit_of(&repo, source).await?;
                let checkout = repo.ready_checkout(&commit, &site.recipe.skipped_submodules);
                Ok(Plan {
                    source: source.key(),
                    checkout: checkout.await?,
                    clean,
                    place: repo.describe(&source.commit).await?.time.as_second(),
                })
            };
            match attempt.await.map_err(BuildFailure::of_unavailable) {
                Ok(plan) => return Ok(Ok(plan)),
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
