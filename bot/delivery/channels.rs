//! How a message is made on Slack or Discord, found there again, and changed.

use super::{Courier, Post, Receipt};
use crate::db::Letter;
use crate::remote::{Called, Door, Remotes, Setback, signed_in};

pub async fn create(courier: &Courier, door: Door, post: &Post, marker: &str) -> Called<Receipt> {
    let Remotes { slack, discord, .. } = &courier.remotes;
    let (channel, user, text) = parts(door, post, marker)?;
    let id = match door {
        Door::Slack => signed_in(slack)?.post(channel, user, &text).await?,
        _ => signed_in(discord)?.post(channel, &text, marker).await?,
    };
    Ok(Receipt { id, url: None })
}

pub async fn find(
    courier: &Courier,
    door: Door,
    post: &Post,
    marker: &str,
    since: i64,
) -> Called<Option<Receipt>> {
    let Remotes { slack, discord, .. } = &courier.remotes;
    let (channel, user, _) = parts(door, post, marker)?;
    let id = match door {
        Door::Slack => signed_in(slack)?.find(channel, user, marker, since).await?,
        _ => signed_in(discord)?.find(channel, marker, since).await?,
    };
    Ok(id.map(|id| Receipt { id, url: None }))
}

pub async fn edit(courier: &Courier, door: Door, letter: &Letter, id: &str) -> Called<()> {
    let Remotes { slack, discord, .. } = &courier.remotes;
    let (channel, _, text) = parts(door, &letter.wanted, &letter.marker)?;
    match door {
        Door::Slack => signed_in(slack)?.edit(id, &text).await,
        _ => signed_in(discord)?.edit(channel, id, &text).await,
    }
}

/// The channel, the user and the text. Neither chat has hidden text, so the marker is a footnote.
fn parts<'a>(
    door: Door,
    post: &'a Post,
    marker: &str,
) -> Called<(&'a str, Option<&'a str>, String)> {
    let Post::Message {
        channel,
        user,
        text,
    } = post.content()
    else {
        return Err(Setback::Rejected("a chat takes only messages".into()));
    };
    let text = match door {
        Door::Discord => format!("{text}\n-# firstbad {marker}"),
        _ => format!("{text}\n_firstbad {marker}_"),
    };
    Ok((channel, user.as_deref(), text))
}
