//! Carries requests out as Slurm jobs. Slurm does the scheduling; `docs/cluster.md` has the set-up.
//!
//! Three rules keep a slot sound whatever becomes of a job:
//!
//! - A job runs at most once ([`ticket`]). Another try is another job.
//! - A job stops by itself when its order is withdrawn ([`node`]).
//! - A slot whose job may live on, on a node that Slurm has lost, is fenced off. Another folder
//!   takes its place until that node is back.

mod client;
mod environment;
mod expectations;
pub mod node;
mod ticket;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::request::{Answer, Request, Site, Subject};
use super::slot::Slot;
use super::{Build, Cancelled, Lost, Task, recipe};
use crate::config::Slurm;
use crate::corpus::Form;
use crate::error::advise;
use crate::process::MARK;
use crate::search::Visit;
use crate::{files, text};
use expectations::Expectations;
use ticket::{Order, Outcome, Ticket};

/// A coordinator that is shutting down is gone before this has passed, and so leaves its jobs for
/// the next one to pick up.
const TIME_TO_SHUT_DOWN: Duration = Duration::from_millis(300);

/// How long a cancelled job may take to end before its slot is fenced off.
const TIME_TO_END: Duration = Duration::from_secs(40);

/// A job ended without an answer, through no fault of the commit.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Dropped(String);

pub type Notes<'a> = &'a (dyn Fn(String) + Sync);

pub struct Cluster {
    pub settings: Slurm,
    site: Site,
    /// The coordinator's own folder, which nodes may not see.
    state: PathBuf,
    /// The copy of firstbad that jobs run.
    program: PathBuf,
    expectations: Expectations,
    /// A permit for each job that may be queued or running.
    permits: Semaphore,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The nodes that jobs avoid, and why.
    unfit: BTreeMap<String, String>,
    /// How many jobs the idle CPUs had room for, when last asked.
    room: Option<usize>,
}

/// What a job of an earlier coordinator found.
pub struct Inherited {
    pub visit: Visit,
    pub build: Build,
    pub is_new_build: bool,
    pub tasks: Vec<Task>,
}

impl Cluster {
    /// `repository` is the user's own, if it is a local one.
    pub fn open(
        settings: Slurm,
        site: Site,
        slots: usize,
        state: &Path,
        repository: Option<&Path>,
    ) -> Result<Self> {
        Ok(Self {
            program: install_ourselves(&site)
                .context("cannot copy firstbad to the shared folder")?,
            expectations: Expectations::of_recipe(&site.recipe, repository),
            state: state.to_owned(),
            permits: Semaphore::new(slots),
            known: Mutex::default(),
            settings,
            site,
        })
    }

    /// Like [`Request::carry_out`], but may also fail with [`Dropped`].
    pub async fn carry_out(
        &self,
        request: Request,
        visit: Visit,
        stop: &CancellationToken,
        notes: Notes<'_>,
    ) -> Result<Answer> {
        let permit = stop.run_until_cancelled(self.permits.acquire()).await;
        let _permit = permit.ok_or(Cancelled)??;
        loop {
            let ticket = Ticket::create(&jobs_folder(&self.site), request.slot)?;
            let ended = async {
                self.submit(&ticket, request.clone(), visit).await?;
                let ended = stop.run_until_cancelled(watch::until_ended(&ticket, notes));
                ended.await.ok_or(Cancelled)?
            };
            match self.close(&ticket, ended.await).await? {
                (Outcome::Answered(mut answer), _) => {
                    for (task, asked) in answer.tasks.iter_mut().zip(request.tasks) {
                        task.job = asked.job;
                    }
                    return Ok(*answer);
                }
                (Outcome::Lost, _) => return Err(Lost.into()),
                (Outcome::Failed { cause, next_step }, _) => return Err(advise(cause, next_step)),
                (Outcome::Unfit(why), node) => self.avoid(node, why, notes).await?,
            }
        }
    }

    async fn submit(&self, ticket: &Ticket, mut request: Request, visit: Visit) -> Result<()> {
        self.hand_over_inputs(&mut request.tasks, ticket)?;
        let mut order = Order {
            request,
            expectations: self.expectations.clone(),
            visit,
        };
        let order = tokio::task::spawn_blocking(move || {
            order.expectations.add_tests(&order.request.tasks);
            order
        });
        let order = order.await?;
        ticket.place(&order)?;

        let [program, folder, log] = [&self.program, &ticket.0, &ticket.log()]
            .map(|path| text::quoted(&path.to_string_lossy()));
        // The job inherits from `sbatch`, but must not die with us if it runs on this very machine.
        let script = format!("unset {MARK}; exec {program} job {folder} >>{log} 2>&1");
        let mut sbatch = client::sbatch(&self.settings, &order.expectations.variables, &script);
        sbatch.args(["--job-name", ticket.job_name()]);
        let unfit = Vec::from_iter(self.known().unfit.keys().cloned());
        if !unfit.is_empty() {
            sbatch.args(["--exclude", &unfit.join(",")]);
        }
        match client::run(sbatch).await {
            Ok(_) => Ok(()),
            Err(error) if client::is_outage(&error) => Err(Dropped(error.to_string()).into()),
            Err(error) if unfit.is_empty() => Err(client::explain_refusal(error)),
            Err(_) => Err(self.no_fit_node()),
        }
    }

    /// Reproducers that firstbad itself keeps, such as uploads, travel with the job.
    fn hand_over_inputs(&self, tasks: &mut [Task], ticket: &Ticket) -> Result<()> {
        for task in tasks
            .iter_mut()
            .filter(|_| !self.site.folder.starts_with(&self.state))
        {
            if let Form::Lit { path } = &mut task.job.test.reproducer.form
                && let Ok(relative) = path.strip_prefix(&self.state)
            {
                let copy = ticket.0.join("inputs").join(relative);
                fs::create_dir_all(copy.parent().unwrap_or(&ticket.0))?;
                fs::copy(&path, &copy)?;
                *path = copy;
            }
        }
        Ok(())
    }

    /// Makes sure that nothing is left of the job, however it ended.
    async fn close<T>(&self, ticket: &Ticket, ended: Result<T>) -> Result<T> {
        if let Err(error) = &ended {
            if error.is::<Cancelled>() {
                tokio::time::sleep(TIME_TO_SHUT_DOWN).await;
            }
            ticket.withdraw()?;
            // If the controller is away, the job finds its order gone.
            let _ = client::cancel(ticket.job_name()).await;
            if let Some(node) = ticket.claimant()
                && !is_surely_over(ticket, &node).await
            {
                self.site.slot(ticket.slot()).fence_off(&node)?;
            }
        }
        ticket.remove()?;
        ended
    }

    /// Fails if no other node is left.
    async fn avoid(&self, node: String, why: String, notes: Notes<'_>) -> Result<()> {
        if self
            .known()
            .unfit
            .insert(node.clone(), why.clone())
            .is_none()
        {
            notes(format!("Not using node {node}, which {why}."));
        }
        let nodes = client::nodes().await?;
        let partition = self.settings.partition.as_deref();
        let is_left = |other: &client::Node| {
            other.is_in(partition) && !self.known().unfit.contains_key(&other.name)
        };
        match nodes.iter().any(is_left) && !node.is_empty() {
            true => Ok(()),
            false => Err(self.no_fit_node()),
        }
    }

    fn no_fit_node(&self) -> anyhow::Error {
        let known = self.known();
        let reasons = known
            .unfit
            .iter()
            .take(3)
            .map(|(node, why)| format!("{node} {why}"));
        advise(
            format!(
                "no node of the cluster is fit for these jobs: {}",
                Vec::from_iter(reasons).join("; ")
            ),
            "nodes need the coordinator's toolchain, and its repository, reproducers and shared \
             folder at the same paths; after a change to the toolchain, restart firstbad",
        )
    }

    /// Forgets which nodes were unfit, since they may have been mended.
    pub fn forgive(&self) {
        self.known().unfit.clear();
    }

    /// Waits for one of the jobs that an earlier coordinator left. `None` once there are no more.
    /// What did not get done is not tried again here, but when it is next asked for.
    pub async fn inherit(&self, notes: Notes<'_>) -> Result<Option<Inherited>> {
        for ticket in Ticket::all_in(&jobs_folder(&self.site)) {
            let is_ours = |order: &Order| order.request.site.recipe.key() == self.site.recipe.key();
            let Some(Order { request, visit, .. }) = ticket.order().filter(is_ours) else {
                let _ = self
                    .close::<()>(&ticket, Err(Dropped(String::new()).into()))
                    .await;
                continue;
            };
            let name = ticket.job_name();
            notes(format!(
                "Picking up the Slurm job {name}; `scancel -n {name}` drops it."
            ));
            let ended = watch::until_ended(&ticket, notes).await;
            if let Ok((Outcome::Answered(answer), _)) = self.close(&ticket, ended).await {
                return Ok(Some(Inherited {
                    visit,
                    build: answer.build,
                    is_new_build: matches!(request.subject, Subject::New(_)),
                    tasks: answer.tasks.into_iter().filter(Task::is_settled).collect(),
                }));
            }
        }
        Ok(None)
    }

    /// Looks how much room the cluster has, and reopens the slots whose nodes are back.
    pub async fn review(&self) -> Result<()> {
        // What is only asked of stored verdicts must not depend on the controller.
        let Ok(nodes) = client::nodes().await else {
            return Ok(());
        };
        for slot in Slot::all_in(&self.site.folder)? {
            let is_back = |name| {
                nodes
                    .iter()
                    .any(|node| node.name == name && node.is_in_hand())
            };
            if slot.fenced_from().is_some_and(is_back) {
                slot.reopen()?;
            }
        }
        let (mut known, mut seen) = (self.known(), BTreeSet::new());
        let usable = (nodes.iter())
            .filter(|node| node.is_in(self.settings.partition.as_deref()))
            .filter(|node| !known.unfit.contains_key(&node.name) && seen.insert(&node.name));
        let rooms = usable.map(|node| node.room_for(self.settings.cpus()));
        known.room = rooms.reduce(|all, one| all + one);
        Ok(())
    }

    /// How many jobs would start at once, if that is known.
    pub fn room(&self) -> Option<usize> {
        self.known().room
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether Slurm has ended a cancelled job on a node that it is in touch with.
async fn is_surely_over(ticket: &Ticket, node: &str) -> bool {
    let has_ended = async {
        let mut pause = Duration::from_millis(100);
        while (client::status(ticket.job_name()).await?).is_some_and(|status| !status.has_ended()) {
            tokio::time::sleep(pause).await;
            pause = pause * 3 / 2;
        }
        let nodes = client::nodes().await?;
        anyhow::Ok(
            nodes
                .iter()
                .any(|other| other.name == node && other.is_reachable()),
        )
    };
    matches!(
        tokio::time::timeout(TIME_TO_END, has_ended).await,
        Ok(Ok(true))
    )
}

fn jobs_folder(site: &Site) -> PathBuf {
    site.folder.join("jobs")
}

/// Nodes may not see where firstbad is installed, and an upgrade must not change a queued job.
fn install_ourselves(site: &Site) -> Result<PathBuf> {
    let (ours, programs) = (std::env::current_exe()?, site.folder.join("programs"));
    let folder = programs.join(files::key_of(&recipe::stamp(&ours)));
    let copy = folder.join("firstbad");
    if !copy.exists() {
        if Ticket::all_in(&jobs_folder(site)).is_empty() {
            files::remove(&programs)?;
        }
        fs::create_dir_all(&folder)?;
        fs::copy(ours, folder.join("draft"))?;
        fs::rename(folder.join("draft"), &copy)?;
    }
    Ok(copy)
}

/// Asks the controller whether it would run a job with these settings, without queueing one.
pub async fn check(settings: &Slurm) -> Result<()> {
    let mut sbatch = client::sbatch(settings, &BTreeSet::new(), "true");
    sbatch.arg("--test-only");
    client::run(sbatch)
        .await
        .map(drop)
        .map_err(client::explain_refusal)
}
