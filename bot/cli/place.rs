//! The flags that name a service's state, for the commands that only read it.

use std::path::PathBuf;

use anyhow::Result;

use crate::config::Options;
use crate::db::Tx;
use crate::error::advise;
use crate::service::presence::Presence;
use crate::service::status::Status;

#[derive(clap::Args)]
pub struct Place {
    /// The service's state folder [default: that of the settings file, or of the repository]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,

    /// The settings file [default: ./firstbad.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// The compiler's repository [default: the current one]
    #[arg(long, value_name = "DIR|URL")]
    repo: Option<String>,
}

impl Place {
    pub async fn read(self) -> Result<(Tx, Status)> {
        let Self {
            state,
            config,
            repo,
        } = self;
        let state = match state {
            Some(state) => state,
            None => {
                Options {
                    config,
                    repo,
                    ..Options::default()
                }
                .resolve()?
                .state
            }
        };
        let never_served = || {
            let cause = format!("no service has run on {}", state.display());
            advise(
                cause,
                "start one with `firstbad serve`, or name its folder with --state",
            )
        };
        let mut tx = Presence::database(&state)
            .await?
            .ok_or_else(never_served)?
            .read()
            .await?;
        let status = Status::read(&mut tx, Presence::is_claimed(&state)).await?;
        Ok((tx, status.ok_or_else(never_served)?))
    }
}
