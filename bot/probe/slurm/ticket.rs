//! A job's folder, through which the coordinator and the node say all that they say to each other.
//!
//! The coordinator writes `order.json`, and withdraws it to stop the job. The node claims the job
//! by creating `started`, which succeeds only once, and leaves `outcome.json`.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::expectations::Expectations;
use crate::files;
use crate::probe::request::{Answer, Request};
use crate::search::Visit;

/// The folder is named after the slot and the job: `3-firstbad-…`.
pub struct Ticket(pub PathBuf);

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub request: Request,
    pub expectations: Expectations,
    /// Who asked, for a coordinator that picks the job up later.
    pub visit: Visit,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Answered(Box<Answer>),
    /// See [`crate::probe::Lost`].
    Lost,
    /// The node does not meet an expectation, and has touched nothing.
    Unfit(String),
    Failed {
        cause: String,
        next_step: String,
    },
}

impl Ticket {
    pub fn create(jobs: &Path, slot: usize) -> Result<Self> {
        let folder = jobs.join(format!("{slot}-firstbad-{:016x}", fastrand::u64(..)));
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self(folder))
    }

    pub fn all_in(jobs: &Path) -> Vec<Self> {
        let entries = fs::read_dir(jobs).into_iter().flatten().flatten();
        let tickets = entries.map(|entry| Self(entry.path()));
        tickets.filter(|ticket| ticket.parts().is_some()).collect()
    }

    fn parts(&self) -> Option<(usize, &str)> {
        let (slot, name) = self.0.file_name()?.to_str()?.split_once('-')?;
        Some((slot.parse().ok()?, name)).filter(|_| name.starts_with("firstbad-"))
    }

    pub fn slot(&self) -> usize {
        self.parts().expect("a ticket is named so").0
    }

    pub fn job_name(&self) -> &str {
        self.parts().expect("a ticket is named so").1
    }

    /// What firstbad itself printed on the node.
    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    pub fn place(&self, order: &Order) -> Result<()> {
        files::replace(&self.order_file(), &serde_json::to_vec(order)?)
    }

    pub fn order(&self) -> Option<Order> {
        read(&self.order_file())
    }

    pub fn withdraw(&self) -> Result<()> {
        files::remove(&self.order_file())
    }

    /// Opening, unlike looking, is never answered from an NFS client's cache.
    pub fn is_withdrawn(&self) -> bool {
        let is_gone = |kind| {
            matches!(
                kind,
                ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle
            )
        };
        File::open(self.order_file()).is_err_and(|error| is_gone(error.kind()))
    }

    fn order_file(&self) -> PathBuf {
        self.0.join("order.json")
    }

    pub fn claim(&self, node: &str) -> std::io::Result<()> {
        File::create_new(self.0.join("started"))?.write_all(node.as_bytes())
    }

    /// The node on which the job started, if it has.
    pub fn claimant(&self) -> Option<String> {
        self.refresh();
        fs::read_to_string(self.0.join("started")).ok()
    }

    pub fn settle(&self, outcome: &Outcome) -> Result<()> {
        files::replace(&self.outcome_file(), &serde_json::to_vec(outcome)?)
    }

    pub fn is_settled(&self) -> bool {
        self.refresh();
        self.outcome_file().exists()
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.refresh();
        read(&self.outcome_file())
    }

    fn outcome_file(&self) -> PathBuf {
        self.0.join("outcome.json")
    }

    /// Makes an NFS client forget that a file was missing.
    fn refresh(&self) {
        let _ = fs::read_dir(&self.0);
    }

    /// The order goes first, so that what is left over is never taken up again.
    pub fn remove(&self) -> Result<()> {
        self.withdraw()?;
        // Over NFS this fails while a node has the log open. A later start sees to it.
        let _ = files::remove(&self.0);
        Ok(())
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
