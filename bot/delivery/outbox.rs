//! Sends what the outbox holds: one post at a time for each destination, and none twice.
//!
//! No service lets a post be created under a key of ours. So each attempt is recorded before it is
//! made, and carries a marker. If no clear answer was recorded after it, the destination is searched
//! for the marker before another is made. Edits may simply be repeated.

use std::time::Duration;

use anyhow::Result;

use super::{Courier, Post, Receipt, github};
use crate::db::Letter;
use crate::remote::{Called, Door, Remotes, Setback};

/// All three services ask for about this much between writes.
const PACE: Duration = Duration::from_secs(1);

/// The seconds that a post whose answer was lost is given to show, before it is searched for.
const TIME_TO_SHOW: i64 = 3;

/// With [`pause_before_retry`], about four days.
const MOST_TRIES: u32 = 400;

pub async fn send_all(courier: &Courier, door: Door) -> Result<()> {
    let (service, scope) = (&courier.service, courier.scope(door));
    while !courier.is_limited(door).await? {
        let Some(letter) = courier.db.read().await?.next_letter(&scope).await? else {
            break;
        };
        let outcome = match service.settings.is_dry_run {
            true => {
                tracing::info!(to = scope, "Would post: {}", letter.wanted);
                Ok((letter.wanted.clone(), Receipt::default()))
            }
            false => deliver(courier, door, &letter).await?,
        };
        let mut tx = courier.db.write().await?;
        match outcome {
            Ok((sent, receipt)) => {
                tracing::info!(to = scope, link = receipt.url, "Delivered {}", letter.key);
                tx.set_delivered(letter.id, &sent, &receipt).await?;
            }
            Err(setback) => {
                let is_final = setback.is_lasting() || letter.tries >= MOST_TRIES;
                let (error, key) = (setback.to_string(), &letter.key);
                tracing::warn!(to = scope, error, is_final, "Could not deliver {key}");
                courier.heed(&mut tx, door, &setback).await?;
                let wait = (!is_final).then(|| pause_before_retry(letter.tries));
                tx.set_undelivered(letter.id, &error, wait).await?;
            }
        }
        tx.commit().await?;
        service.note_change();
        tokio::time::sleep(PACE).await;
    }
    Ok(())
}

/// In seconds, after this many earlier failures. It doubles with every second one.
pub fn pause_before_retry(tries: u32) -> i64 {
    (1 << (tries / 2).min(10)).min(900)
}

/// Gives what now stands at the destination. The outer error is the database's.
async fn deliver(
    courier: &Courier,
    door: Door,
    letter: &Letter,
) -> Result<Called<(Post, Receipt)>> {
    if let (Some(receipt), Some(_)) = (&letter.receipt, letter.standing()) {
        return Ok(match edit(courier, door, letter, receipt).await {
            // What somebody has deleted stays deleted.
            Ok(()) | Err(Setback::Gone(_)) => Ok((letter.wanted.clone(), receipt.clone())),
            Err(setback) => Err(setback),
        });
    }
    if let (Some(sent), None) = (&letter.sent, &letter.receipt) {
        match find(courier, door, letter, sent).await {
            Ok(Some(receipt)) => return Ok(Ok((sent.clone(), receipt))),
            Err(setback) if !setback.is_lasting() => return Ok(Err(setback)),
            // Where the bot may never look, a lost verdict is worse than the chance of two.
            Ok(None) | Err(_) => {}
        }
    }
    if letter.wanted.is_correction() {
        return Ok(Ok((letter.wanted.clone(), Receipt::default())));
    }
    let post = letter.wanted.as_created();
    record_attempt(courier, letter, Some(&post)).await?;
    let created = create(courier, door, &post, &letter.marker).await;
    match &created {
        Ok(_) => {}
        // Again, so that its time to show counts from now.
        Err(Setback::Unknown(_)) => record_attempt(courier, letter, Some(&post)).await?,
        Err(_) => record_attempt(courier, letter, None).await?,
    }
    Ok(created.map(|receipt| (post, receipt)))
}

async fn record_attempt(courier: &Courier, letter: &Letter, post: Option<&Post>) -> Result<()> {
    let wait = post.map_or(0, |_| TIME_TO_SHOW);
    let mut tx = courier.db.write().await?;
    tx.set_attempt(letter.id, post, wait).await?;
    tx.commit().await
}

async fn create(courier: &Courier, door: Door, post: &Post, marker: &str) -> Called<Receipt> {
    let Remotes { slack, discord, .. } = &courier.remotes;
    let (
        Door::Slack | Door::Discord,
        Post::Message {
            channel,
            user,
            text,
        },
    ) = (door, post)
    else {
        return github::create(courier, post, marker).await;
    };
    let text = marked(door, text, marker);
    let id = match door {
        Door::Slack => {
            signed_in(slack)?
                .post(channel, user.as_deref(), &text)
                .await
        }
        _ => signed_in(discord)?.post(channel, &text, marker).await,
    };
    Ok(Receipt { id: id?, url: None })
}

async fn find(
    courier: &Courier,
    door: Door,
    letter: &Letter,
    post: &Post,
) -> Called<Option<Receipt>> {
    let Remotes { slack, discord, .. } = &courier.remotes;
    let (marker, since) = (&letter.marker, letter.created);
    let (Door::Slack | Door::Discord, Post::Message { channel, user, .. }) = (door, post) else {
        return github::find(courier, post, marker, since).await;
    };
    let id = match door {
        Door::Slack => {
            signed_in(slack)?
                .find(channel, user.as_deref(), marker, since)
                .await
        }
        _ => signed_in(discord)?.find(channel, marker, since).await,
    };
    Ok(id?.map(|id| Receipt { id, url: None }))
}

async fn edit(courier: &Courier, door: Door, letter: &Letter, receipt: &Receipt) -> Called<()> {
    let Remotes { slack, discord, .. } = &courier.remotes;
    let (Door::Slack | Door::Discord, Post::Message { channel, text, .. }) =
        (door, letter.wanted.content())
    else {
        return github::edit(courier, letter, &receipt.id).await;
    };
    let text = marked(door, text, &letter.marker);
    match door {
        Door::Slack => signed_in(slack)?.edit(&receipt.id, &text).await,
        _ => signed_in(discord)?.edit(channel, &receipt.id, &text).await,
    }
}

/// Neither chat has text that is hidden, so the marker is a footnote.
fn marked(door: Door, text: &str, marker: &str) -> String {
    match door {
        Door::Discord => format!("{text}\n-# firstbad {marker}"),
        _ => format!("{text}\n_firstbad {marker}_"),
    }
}

pub(super) fn signed_in<T>(client: &Option<T>) -> Called<&T> {
    (client.as_ref()).ok_or_else(|| Setback::Forbidden("the bot has no token".into()))
}
