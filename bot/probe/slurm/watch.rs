//! Follows a submitted job to its end.
//!
//! An outcome counts only if Slurm agrees that the job ran to its end. Slurm's word alone never
//! does: it reports a job's death in the same way as a failure of what it ran.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::client::{self, Status, hopeless};
use super::ticket::{Outcome, Ticket};
use super::{Dropped, Notes};
use crate::text;

/// How often the job's folder is looked at.
const GLANCE: Duration = Duration::from_millis(100);

/// The controller is asked after a fifth of the time that has passed, within these bounds.
const ASKING: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(30));

/// How long the controller may be away. Its jobs go on meanwhile.
const LONGEST_OUTAGE: Duration = Duration::from_secs(600);

/// How long a finished job's outcome may take to show through a file system's caches.
const LONGEST_DELAY: Duration = Duration::from_secs(90);

const WAIT_WORTH_A_NOTE: Duration = Duration::from_secs(30);

/// The outcome and the node that it is from. Fails with [`Dropped`] if the job is to be tried again.
pub async fn until_ended(ticket: &Ticket, notes: Notes<'_>) -> Result<(Outcome, String)> {
    let (mut since, mut last_heard) = (Instant::now(), Instant::now());
    let (mut is_settled, mut has_told) = (false, false);
    loop {
        // Before Slurm is asked, or a job that starts in between would seem to have been requeued.
        let claimant = ticket.claimant();
        match client::status(ticket.job_name()).await {
            Ok(Some(status)) if status.is_hopeless() => return Err(hopeless(&status.reason)),
            Ok(Some(status)) if status.is_queued() => {
                if claimant.is_some() || status.reason.contains("requeued") {
                    return Err(Dropped(format!("Slurm job {} was requeued", status.id)).into());
                }
                if since.elapsed() > WAIT_WORTH_A_NOTE && !std::mem::replace(&mut has_told, true) {
                    notes(format!(
                        "Slurm job {} is queued ({}).",
                        status.id, status.reason
                    ));
                }
            }
            Ok(Some(status)) if !status.has_ended() => {}
            Ok(status) => return collect(ticket, status).await,
            Err(error) if last_heard.elapsed() > LONGEST_OUTAGE || !client::is_outage(&error) => {
                return Err(error.context("cannot ask Slurm about a job"));
            }
            Err(_) => {
                tokio::time::sleep(ASKING.0 * 10).await;
                continue;
            }
        }
        last_heard = Instant::now();
        let pause = (since.elapsed() / 5).clamp(ASKING.0, ASKING.1);
        while last_heard.elapsed() < pause {
            tokio::time::sleep(GLANCE).await;
            if !is_settled && ticket.is_settled() {
                (is_settled, since) = (true, Instant::now());
                break;
            }
        }
    }
}

/// A job that Slurm has forgotten ended long ago, and only its folder can tell how.
async fn collect(ticket: &Ticket, status: Option<Status>) -> Result<(Outcome, String)> {
    let started = Instant::now();
    let dropped = |what: String| Err(Dropped(what).into());
    loop {
        let (outcome, claimant) = (ticket.outcome(), ticket.claimant());
        let Some(Status {
            id, state, node, ..
        }) = &status
        else {
            let ended = outcome.zip(claimant);
            return ended.map_or_else(|| dropped("a Slurm job vanished".into()), Ok);
        };
        let log = text::read(&ticket.log()).unwrap_or_default();
        let log = text::last_lines(&log, 2).replace('\n', "; ");
        let log = Some(format!(" ({log})")).filter(|_| !log.is_empty() && state == "FAILED");
        let log = log.unwrap_or_default();
        match (state.as_str(), outcome, claimant) {
            ("COMPLETED", Some(outcome), _) => return Ok((outcome, node.clone())),
            ("COMPLETED", ..) if started.elapsed() < LONGEST_DELAY && !ticket.is_withdrawn() => {
                tokio::time::sleep(GLANCE).await;
            }
            ("FAILED", _, None) if !ticket.is_withdrawn() => {
                let why = format!("cannot start firstbad from the shared folder{log}");
                return Ok((Outcome::Unfit(why), node.clone()));
            }
            _ => return dropped(format!("Slurm job {id} ended as {state}{log}")),
        }
    }
}
