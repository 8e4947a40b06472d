//! Deals with each stored request once: who may ask, how much, and what they are told.

use anyhow::Result;

use super::commands::{self, Deed};
use super::grammar::{self, HELP, Verb};
use super::{Chat, Request};
use crate::db::{Dealt, Priority, Received, Tx, Work};
use crate::delivery::{Courier, Post, outliving_panics, pause_before_retry};
use crate::error::{Advice, advise};
use crate::remote::{Door, Setback};
use crate::report::Block;

/// For a request that needs an answer from a service: about half an hour.
const MOST_TRIES: u32 = 20;

/// A request is given up once this many tries at it have ended with the service.
const MOST_CUT_SHORT: i64 = 3;

struct Reply {
    outcome: Dealt,
    blocks: Vec<Block>,
    /// If nobody is waiting for it. A progress message is acknowledgement enough.
    is_worth_posting: bool,
}

pub async fn serve_all(chat: &Chat, door: Door) -> Result<()> {
    let (courier, db) = (&chat.courier, &chat.courier.db);
    let scope = courier.scope(door);
    // Only GitHub has to be asked about each request.
    while door != Door::GitHub || !courier.is_limited(door).await? {
        let Some(received) = db.read().await?.next_request(&scope).await? else {
            break;
        };
        let deed = attempt(courier, &scope, &received).await?;
        let setback = deed
            .as_ref()
            .err()
            .and_then(|e| e.downcast_ref::<Setback>());
        match setback.filter(|setback| !setback.is_lasting() && received.tries < MOST_TRIES) {
            Some(setback) => {
                tracing::warn!(error = %setback, "A request from {door:?} is put off");
                let mut tx = db.write().await?;
                courier.heed(&mut tx, Door::GitHub, setback).await?;
                let pause = pause_before_retry(received.tries);
                tx.put_off_request(received.id, pause).await?;
                tx.set_memo(&scope, &begun(&received), None).await?;
                tx.commit().await?;
            }
            None => settle(chat, &received, deed).await?,
        }
    }
    Ok(())
}

/// The memo that counts the tries at a request that were begun and never ended.
fn begun(received: &Received) -> String {
    format!("tries begun at request {}", received.id)
}

/// The try is on record before it is made, so that no request can bring the service down for ever.
/// The outer error is the database's.
async fn attempt(courier: &Courier, scope: &str, received: &Received) -> Result<Result<Deed>> {
    let (mut tx, memo) = (courier.db.write().await?, begun(received));
    let cut_short = tx.memo(scope, &memo).await?.unwrap_or(0);
    if cut_short >= MOST_CUT_SHORT {
        let cause = format!("the service stopped {cut_short} times while it read this request");
        return Ok(Err(advise(cause, "tell its operator")));
    }
    tx.set_memo(scope, &memo, Some(cut_short + 1)).await?;
    tx.commit().await?;
    Ok(outliving_panics(decide(courier, &received.request)).await)
}

async fn decide(courier: &Courier, request: &Request) -> Result<Deed> {
    let ask = grammar::parse(&request.typed.line);
    if is_permitted(courier, request).await? {
        return commands::carry_out(courier, request, ask?).await;
    }
    let who = match request.door {
        Door::GitHub => "those with write permission here, or on the bot's allow-list".to_owned(),
        door => format!(
            "those on the bot's allow-list for {door:?}; your id is `{}`",
            request.user
        ),
    };
    let refusal = Block::Paragraph(format!(
        "You are not allowed to use `/bisect`. It is for {who}."
    ));
    let wants_help = ask.is_ok_and(|ask| ask.verb == Verb::Help);
    let help = wants_help.then(|| Block::Code(HELP.to_owned()));
    Ok(Deed::Refuse(help.into_iter().chain([refusal]).collect()))
}

async fn is_permitted(courier: &Courier, request: &Request) -> Result<bool> {
    let Request { user, roles, .. } = request;
    if let Some(options) = courier.channels(request.door) {
        return Ok((options.allow.iter()).any(|id| id == user || roles.contains(id)));
    }
    Ok(match &courier.remotes.github {
        _ if super::comments::is_listed(courier, user) => true,
        Some(github) => github.may_write(user).await?,
        None => false,
    })
}

/// Its job, its reply and the record that it has been dealt with are stored together.
async fn settle(chat: &Chat, received: &Received, deed: Result<Deed>) -> Result<()> {
    let (courier, request) = (&chat.courier, &received.request);
    let (service, scope) = (&courier.service, courier.scope(request.door));
    let mut tx = courier.db.write().await?;
    let reply = match deed {
        Ok(deed) => record(courier, &mut tx, received, deed).await,
        Err(error) => Err(error),
    };
    let reply = match reply {
        Ok(reply) => reply,
        Err(error) => {
            // A job that was one too many goes with the transaction.
            drop(tx);
            tx = courier.db.write().await?;
            Reply {
                outcome: Dealt::Answered,
                blocks: vec![Block::Paragraph(in_words(&error))],
                is_worth_posting: true,
            }
        }
    };
    tx.settle_request(received.id, reply.outcome).await?;
    tx.set_memo(&scope, &begun(received), None).await?;
    let text = courier.render_with(request.door, &reply.blocks, &[]);
    let caller = chat.callers().remove(&request.key);
    if caller.is_none() && reply.is_worth_posting && courier.can_post(request.door) {
        let post = Post::Message {
            channel: request.channel.clone(),
            user: Some(request.user.clone()),
            text: text.clone(),
        };
        let key = format!("reply to request {}", received.id);
        tx.post(&scope, &key, &post).await?;
    }
    tx.commit().await?;
    let (user, outcome) = (&request.user, reply.outcome);
    tracing::info!(user, ?outcome, "A request from {:?}", request.door);
    if let Some(caller) = caller {
        let _ = caller.send(text);
    }
    service.wake_worker();
    Ok(())
}

async fn record(courier: &Courier, tx: &mut Tx, received: &Received, deed: Deed) -> Result<Reply> {
    let (request, scope) = (&received.request, courier.scope(received.request.door));
    let reply = |outcome, blocks, is_worth_posting| Reply {
        outcome,
        blocks,
        is_worth_posting,
    };
    let (job, may_quote, is_new) = match deed {
        Deed::Say(blocks) => return Ok(reply(Dealt::Answered, blocks, true)),
        Deed::Added(blocks) => return Ok(reply(Dealt::Started, blocks, true)),
        Deed::Refuse(blocks) => {
            // Or any stranger could make the bot fill an issue with comments.
            let earlier = tx
                .count_requests(&scope, &request.user, Dealt::Refused)
                .await?;
            let is_worth_posting = request.door == Door::GitHub && earlier == 0;
            return Ok(reply(Dealt::Refused, blocks, is_worth_posting));
        }
        Deed::Follow { job, may_quote } => (job, may_quote, true),
        Deed::Queue { order, may_quote } => {
            let before = tx.unfinished_jobs().await?;
            let job = tx.enqueue(&Work::Bisect(order), Priority::Person).await?;
            let is_new = before.iter().all(|other| other.id != job);
            if is_new {
                check_limits(courier, tx, request).await?;
            }
            (job, may_quote, is_new)
        }
    };
    let followings = tx.followings(&scope).await?;
    let is_shown = (followings.iter()).any(|f| f.job == job && f.channel == request.channel);
    tx.follow_job(received.id, job, may_quote).await?;
    let (outcome, text) = match is_new {
        true => (Dealt::Started, format!("Queued as job {job}.")),
        false => (
            Dealt::Answered,
            format!("Joined job {job}, which does the same."),
        ),
    };
    let text = format!("{text} The verdict will follow here.");
    Ok(reply(outcome, vec![Block::Paragraph(text)], is_shown))
}

pub(super) async fn check_limits(courier: &Courier, tx: &mut Tx, request: &Request) -> Result<()> {
    let (limits, scope) = (
        &courier.service.config.delivery.chat,
        courier.scope(request.door),
    );
    let started = tx
        .count_requests(&scope, &request.user, Dealt::Started)
        .await?;
    let (own, all) = tx.count_queued(&scope, &request.user).await?;
    let cause = if started >= limits.hourly_per_user {
        format!("you have reached the limit of {started} requests in an hour")
    } else if own >= limits.queued_per_user {
        format!("you have reached the limit of {own} jobs in the queue")
    } else if all >= limits.queued {
        format!("the queue has reached its limit of {all} jobs")
    } else {
        return Ok(());
    };
    Err(advise(
        cause,
        "try again later; `/bisect status` shows the queue",
    ))
}

/// An error that was not made for users may name files of this machine, and is only logged.
fn in_words(error: &anyhow::Error) -> String {
    if let Some(Advice {
        cause, next_step, ..
    }) = error.downcast_ref()
    {
        return format!("Not done: {cause}. Next: {next_step}.");
    }
    tracing::warn!(error = format!("{error:#}"), "A request failed");
    match error.downcast_ref::<Setback>() {
        Some(setback) => format!("Not done: {setback}."),
        None => "Not done: something went wrong, which the service's log shows.".to_owned(),
    }
}
