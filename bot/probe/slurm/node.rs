//! What a job does on its node. It needs the shared folder, and nothing else of the coordinator's.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::ticket::{Outcome, Ticket};
use crate::error::Advice;
use crate::probe::{Cancelled, Lost};

/// How often the job looks whether it is still wanted.
const GLANCE: Duration = Duration::from_millis(250);

/// Slurm signals a job's processes one by one. A test that died of that has not failed, so the job
/// waits this long for its own turn before it answers.
const SIGNAL_DELAY: Duration = Duration::from_millis(100);

/// Fails without an outcome if the job is stopped, or has run before.
pub async fn work_on(folder: &Path) -> Result<()> {
    let ticket = Ticket(folder.to_owned());
    let mut terminate = signal(SignalKind::terminate())?;
    let node = std::env::var("SLURMD_NODENAME").context("this is only for Slurm to run")?;
    ticket.claim(&node).context("cannot claim the job")?;
    let order = ticket.order().context("the job was withdrawn")?;
    if let Some(difference) = order.expectations.unmet() {
        return ticket.settle(&Outcome::Unfit(difference));
    }

    let stop = CancellationToken::new();
    let stopper = stop.clone();
    let watched = Ticket(folder.to_owned());
    tokio::spawn(async move {
        // A node that Slurm has lost gets no signal, but may still see the shared folder.
        while !watched.is_withdrawn()
            && tokio::time::timeout(GLANCE, terminate.recv())
                .await
                .is_err()
        {}
        stopper.cancel();
    });
    let answer = order.request.carry_out(&stop).await;
    tokio::time::sleep(SIGNAL_DELAY).await;
    ensure!(!stop.is_cancelled(), Cancelled);
    ticket.settle(&match answer {
        Ok(answer) => Outcome::Answered(Box::new(answer)),
        Err(error) if error.is::<Lost>() => Outcome::Lost,
        Err(error) => Outcome::Failed {
            cause: format!("on {node}: {error:#}"),
            next_step: match error.downcast::<Advice>() {
                Ok(advice) => advice.next_step,
                Err(_) => "mend that and run the same command again".to_owned(),
            },
        },
    })
}
