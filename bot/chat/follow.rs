//! Keeps each channel that asked for a job told: one progress message, and then the verdict.
//!
//! The verdict is a message of its own, since an edit notifies nobody. When its reproducer has been
//! reduced, it is edited.

use anyhow::{Context, Result};

use crate::db::{Following, Job, JobState, Tx, Work};
use crate::delivery::{Courier, Disclosure, Post};
use crate::remote::Door;
use crate::report::Block;
use crate::text::{counted, first_line};
use crate::triage::Event;

/// The least seconds between two edits of a progress message. GitHub allows 500 writes an hour.
fn pace(door: Door) -> i64 {
    if door == Door::GitHub { 20 } else { 5 }
}

pub async fn update(courier: &Courier, door: Door) -> Result<()> {
    let (db, scope) = (&courier.db, courier.scope(door));
    let followings = db.read().await?.followings(&scope).await?;
    for following in followings {
        let Following { channel, user, .. } = &following;
        let message = |text| Post::Message {
            channel: channel.clone(),
            user: Some(user.clone()),
            text,
        };
        let key = |what: &str| format!("{what} of job {} in {channel}", following.job);
        let page = format!("/jobs/{}", following.job);

        let mut tx = db.read().await?;
        let job = tx.job(following.job).await?.context("a job is gone")?;
        let progress = courier.render(door, &progress(&mut tx, &job).await?, &page);
        let disclosure = courier.disclosure(&mut tx, door).await?;
        let disclosure = disclosure.quoting(following.may_quote);
        let mut answers = Vec::new();
        for stored in tx.reports_of(job.id).await? {
            let report = disclosure.report(&stored.report);
            let blocks = match door {
                Door::GitHub => report.in_full(),
                Door::Slack | Door::Discord => report.in_brief(),
            };
            let text = courier.render(door, &blocks, &format!("/reports/{}", stored.id));
            answers.push((key(&format!("report {}", stored.id)), text));
        }
        if job.state == JobState::Failed {
            let blocks = failure(&job, &tx.work(job.id).await?, &disclosure);
            let text = courier.render(door, &blocks, &page);
            answers.push((key("failure"), text));
        }
        drop(tx);

        let mut tx = db.write().await?;
        let pace = if job.state.has_ended() { 0 } else { pace(door) };
        (tx.post_unhurried(&scope, &key("progress"), &message(progress), pace)).await?;
        for (key, text) in answers {
            tx.post(&scope, &key, &message(text)).await?;
        }
        if job.state.has_ended() {
            tx.stop_following(&scope, &following).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}

/// Nothing in it comes from a reproducer's input or log.
pub async fn progress(tx: &mut Tx, job: &Job) -> Result<Vec<Block>> {
    let events = tx.job_events(job.id, 0, u32::MAX).await?;
    let events = || events.iter().map(|logged| &logged.event);
    let probes = events()
        .filter(|e| matches!(e, Event::Probed { .. }))
        .count();
    let probes = counted(probes, "probe");
    let is_answered = !tx.headlines(job.id).await?.is_empty();
    let state = match job.state {
        JobState::Queued => {
            let jobs = tx.unfinished_jobs().await?;
            let ahead = jobs.iter().take_while(|other| other.id != job.id);
            match ahead.filter(|other| other.priority >= job.priority).count() {
                0 => "Queued.".to_owned(),
                ahead => format!("Queued, behind {}.", counted(ahead, "job")),
            }
        }
        JobState::Running if is_answered => "Answered; now reducing the reproducer.".to_owned(),
        JobState::Running => match &job.activity {
            Some(activity) => format!("Now {activity}, after {probes}."),
            None => "Starting.".to_owned(),
        },
        JobState::Done => format!("Finished, after {probes}."),
        JobState::Failed => "Failed.".to_owned(),
        JobState::Cancelled => "Cancelled.".to_owned(),
    };
    let mut blocks = vec![
        Block::Heading(format!("Job {}: {}", job.id, job.title)),
        Block::Paragraph(state),
    ];
    let provisional = events().rev().find_map(|event| match event {
        Event::Provisional(text) if !is_answered && !job.state.has_ended() => Some(text),
        _ => None,
    });
    blocks.extend(provisional.cloned().map(Block::Paragraph));
    Ok(blocks)
}

/// What follows the first line of an error is a log.
fn failure(job: &Job, work: &Work, disclosure: &Disclosure) -> Vec<Block> {
    let mut names = Vec::new();
    if let Work::Bisect(order) = work {
        names.extend(order.names.iter().map(String::as_str));
        names.extend(order.one_offs.iter().map(|one| one.name.as_str()));
    }
    let error = disclosure.error(job.error.as_deref().unwrap_or_default(), &names);
    let (cause, log) = (first_line(error), error.split_once('\n'));
    let mut blocks = vec![Block::Paragraph(format!("Job {} failed: {cause}", job.id))];
    blocks.extend(log.map(|(_, log)| Block::Code(log.to_owned())));
    blocks.extend((job.hint.iter()).map(|hint| Block::Paragraph(format!("Next: {hint}."))));
    blocks
}
