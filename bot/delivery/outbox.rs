//! Sends what the outbox holds: one post at a time for each destination, and none twice.
//!
//! No service lets a post be created under a key of ours. So each attempt is recorded before it is
//! made, and carries a marker. If no clear answer was recorded after it, the destination is searched
//! for the marker before another is made. Edits may simply be repeated.

use std::time::Duration;

use anyhow::Result;

use super::{Courier, Post, Receipt, channels, github};
use crate::db::{LONGEST_PAUSE, Letter};
use crate::remote::{Called, Door, Setback};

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
    (1 << (tries / 2).min(10)).min(LONGEST_PAUSE)
}

/// Gives what now stands at the destination. The outer error is the database's.
async fn deliver(
    courier: &Courier,
    door: Door,
    letter: &Letter,
) -> Result<Called<(Post, Receipt)>> {
    let (marker, since) = (&letter.marker, letter.created);
    if let (Some(receipt), Some(id)) = (&letter.receipt, letter.standing()) {
        let edited = match door {
            Door::GitHub => github::edit(courier, letter, id).await,
            _ => channels::edit(courier, door, letter, id).await,
        };
        return Ok(match edited {
            // What somebody has deleted stays deleted.
            Ok(()) | Err(Setback::Gone(_)) => Ok((letter.wanted.clone(), receipt.clone())),
            Err(setback) => Err(setback),
        });
    }
    if let (Some(sent), None) = (&letter.sent, &letter.receipt) {
        let found = match door {
            Door::GitHub => github::find(courier, sent, marker, since).await,
            _ => channels::find(courier, door, sent, marker, since).await,
        };
        match found {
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
    let created = match door {
        Door::GitHub => github::create(courier, &post, marker).await,
        _ => channels::create(courier, door, &post, marker).await,
    };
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
