//! Asks GitHub, Slack and Discord whether the credentials will do.

use anyhow::Result;

use super::Checks;
use crate::config::{ChannelOptions, Config, secrets};
use crate::error::advise;
use crate::remote::{Discord, GitHub, Remotes, Slack, id_in, items};
use crate::web;

pub(super) async fn examine(config: &Config, remotes: &Remotes, checks: &mut Checks) {
    use secrets::{DISCORD_BOT_TOKEN, DISCORD_PUBLIC_KEY, SLACK_BOT_TOKEN, SLACK_SIGNING_SECRET};
    let (slack_table, discord_table) = (&config.delivery.slack, &config.delivery.discord);
    let unused = || Ok("not set up".to_owned());
    let found = match &remotes.github {
        Some(client) => github(config, client).await,
        None => unused(),
    };
    checks.need("github", found);
    let whole = is_whole(config, slack_table, [SLACK_SIGNING_SECRET, SLACK_BOT_TOKEN]);
    let found = match (whole, &remotes.slack) {
        (Ok(()), Some(client)) => slack(client).await,
        (whole, _) => whole.and_then(|()| unused()),
    };
    checks.need("slack", found);
    let whole = is_whole(
        config,
        discord_table,
        [DISCORD_PUBLIC_KEY, DISCORD_BOT_TOKEN],
    );
    let found = match (whole, &remotes.discord) {
        (Ok(()), Some(client)) => discord(config, client).await,
        (whole, _) => whole.and_then(|()| unused()),
    };
    checks.need("discord", found);
}

/// Commands need a way to be verified, a way to be answered, and somebody who may give them.
fn is_whole(config: &Config, table: &ChannelOptions, variables: [&str; 2]) -> Result<()> {
    let [verifier, token] = variables.map(|name| config.secret(name).map(|s| s.is_some()));
    let (cause, next_step) = match (verifier?, token?, !table.allow.is_empty()) {
        (true, true, true) | (false, _, false) => return Ok(()),
        (false, _, true) => (format!("{} is not set", variables[0]), "set it"),
        (true, false, _) => (format!("{} is not set", variables[1]), "set it"),
        (true, true, false) => (
            "nobody may use /bisect".to_owned(),
            "list their ids in `allow`",
        ),
    };
    Err(advise(cause, next_step))
}

async fn github(config: &Config, client: &GitHub) -> Result<String> {
    let name = &client.repository;
    let found = client.get(&client.path("")).await.map_err(|setback| {
        let next_step = "check the repository's name, and that the token or the App reaches it";
        advise(format!("cannot read {name}: {setback}"), next_step)
    })?;
    let options = config.delivery.github.as_ref();
    // An App is shown no permissions of its own here.
    if options.is_some_and(|o| o.app_id.is_none()) && found["permissions"]["push"] == false {
        let cause = format!("the token's account cannot write to {name}");
        return Err(advise(cause, "it needs that to see who may give commands"));
    }
    if options.is_some_and(|o| o.issues) && found["has_issues"] == false {
        let cause = format!("{name} has its issues turned off");
        return Err(advise(cause, "turn them on, or set `issues = false`"));
    }
    let privacy = if found["private"] == true {
        "private"
    } else {
        "public"
    };
    let how = match config.secret(secrets::GITHUB_WEBHOOK_SECRET)? {
        Some(_) => "webhook and polling",
        None => "polling alone",
    };
    Ok(format!("{name} is {privacy}; comments come by {how}"))
}

async fn slack(client: &Slack) -> Result<String> {
    let (team, lacking) = client.identify().await.map_err(|setback| {
        let next_step = "copy the Bot User OAuth Token, which starts with xoxb-";
        advise(format!("the token does not work: {setback}"), next_step)
    })?;
    if !lacking.is_empty() {
        let cause = format!("the token lacks {}", lacking.join(", "));
        return Err(advise(cause, "add those scopes, and install the app again"));
    }
    Ok(format!("signed in to {team}"))
}

async fn discord(config: &Config, client: &Discord) -> Result<String> {
    let application = client.get("/applications/@me").await.map_err(|setback| {
        let next_step = "reset the token on the application's Bot page";
        advise(format!("the token does not work: {setback}"), next_step)
    })?;
    let name = application["name"].as_str().unwrap_or_default();
    let Some(key) = web::discord_key(config)? else {
        return Ok(format!("signed in as {name}"));
    };
    if application["verify_key"] != hex::encode(key) {
        let cause = format!("the public key is not that of {name}");
        return Err(advise(
            cause,
            "take the key and the token from one application",
        ));
    }
    let path = format!("/applications/{}/commands", id_in(&application["id"])?);
    let commands = client.get(&path).await?;
    if !items(&commands).iter().any(|one| one["name"] == "bisect") {
        let cause = "/bisect is not registered";
        return Err(advise(
            cause,
            "docs/discord.md has the command that does it",
        ));
    }
    Ok(format!("signed in as {name}, and /bisect is registered"))
}
