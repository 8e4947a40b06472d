//! Secrets. Each comes from its variable, or from the file that `VARIABLE_FILE` names.
//!
//! `process::command` knows these names by their form, and keeps them from every child.

use std::path::Path;

use anyhow::{Context, Result};
use secrecy::SecretString;

use super::Config;
use crate::error::advise;
use crate::text;

pub const DASHBOARD_TOKEN: &str = "FIRSTBAD_DASHBOARD_TOKEN";
pub const GITHUB_WEBHOOK_SECRET: &str = "FIRSTBAD_GITHUB_WEBHOOK_SECRET";
pub const GITHUB_TOKEN: &str = "FIRSTBAD_GITHUB_TOKEN";
pub const GITHUB_APP_KEY: &str = "FIRSTBAD_GITHUB_APP_KEY";
pub const SLACK_SIGNING_SECRET: &str = "FIRSTBAD_SLACK_SIGNING_SECRET";
pub const SLACK_BOT_TOKEN: &str = "FIRSTBAD_SLACK_BOT_TOKEN";
pub const DISCORD_PUBLIC_KEY: &str = "FIRSTBAD_DISCORD_PUBLIC_KEY";
pub const DISCORD_BOT_TOKEN: &str = "FIRSTBAD_DISCORD_BOT_TOKEN";

impl Config {
    /// An empty one is none.
    pub fn secret(&self, name: &str) -> Result<Option<SecretString>> {
        let value = match (variable(name), variable(&format!("{name}_FILE"))) {
            (Some(value), _) => value,
            (None, Some(path)) if self.dialect.sandbox.shows(Path::new(&path)) => {
                let cause = format!("the sandbox would show {path}, which holds {name}");
                return Err(advise(cause, "keep it elsewhere, such as under /etc"));
            }
            // The path is left out, since it is easy to put the secret itself there.
            (None, Some(path)) => text::decode(
                &std::fs::read(path).with_context(|| format!("cannot read {name}_FILE"))?,
            ),
            (None, None) => return Ok(None),
        };
        Ok(Some(value.trim()).filter(|v| !v.is_empty()).map(Into::into))
    }
}

/// An empty one is none.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
