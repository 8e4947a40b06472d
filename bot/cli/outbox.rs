//! `firstbad outbox`

use std::fmt::Write;

use anyhow::Result;
use serde_json::json;

use super::Printout;
use super::place::Place;
use crate::db::Letter;
use crate::text::ago;

/// Show what the service has posted, has yet to post, or in a dry run would have posted
#[derive(clap::Args)]
pub struct Args {
    /// How many of the latest posts to show
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    last: u32,

    #[command(flatten)]
    place: Place,
}

pub async fn run(args: Args) -> Result<Printout> {
    let (mut tx, _) = args.place.read().await?;
    let (mut text, mut posts) = (String::new(), Vec::new());
    for letter in tx.latest_letters(args.last).await? {
        let Letter { scope, error, .. } = &letter;
        let state = match &letter {
            _ if letter.is_given_up => "given up",
            _ if scope.ends_with("(dry run)") => "not sent",
            _ if letter.is_pending => "waiting",
            _ => "delivered",
        };
        let url = letter.receipt.as_ref().and_then(|r| r.url.as_ref());
        let detail = error.as_ref().or(url).map(|detail| format!(": {detail}"));
        let (when, detail) = (ago(letter.created), detail.unwrap_or_default());
        writeln!(text, "To {scope}, {when}, {state}{detail}")?;
        for line in letter.wanted.to_string().lines() {
            writeln!(text, "    {line}")?;
        }
        posts.push(json!({
            "to": scope,
            "state": state,
            "error": error,
            "url": url,
            "post": letter.wanted,
        }));
    }
    if posts.is_empty() {
        text += "Nothing has been posted.\n";
    }
    Ok(Printout {
        text,
        json: json!({ "posts": posts }),
        status: 0,
    })
}
