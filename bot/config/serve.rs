//! The settings of `firstbad serve`: its own flags, and the `[serve]` table of `firstbad.toml`.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::Schedule;
use crate::error::advise;

/// As the user gave them.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(next_help_heading = "Service (each is also a key under [serve] in firstbad.toml)")]
pub struct ServeOptions {
    /// The address of the dashboard and the webhooks [default: 127.0.0.1:8787]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<String>,

    /// The branch to watch [default: the one that HEAD names at the first start]
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,

    /// How often to look for new commits: an interval or a crontab line [default: 1m]
    #[arg(long, value_name = "WHEN")]
    pub poll: Option<Schedule>,

    /// At the first start, take in the commits from this one on [default: the tip]
    #[arg(long, value_name = "REV")]
    pub since: Option<String>,

    /// Raise an alarm when a commit has waited this long for its test [default: 6h]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub stale_after: Option<Duration>,

    /// The zone of crontab lines, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "ZONE")]
    pub time_zone: Option<String>,

    /// Let anyone who can reach the dashboard read it; actions still need the token
    #[arg(long)]
    pub public: bool,

    /// The dashboard's address as others reach it, for links in what is posted [default: no links]
    #[arg(long, value_name = "URL")]
    pub public_url: Option<String>,

    /// Post and push nothing; the log and `firstbad outbox` show what would have been
    #[arg(long)]
    pub dry_run: bool,

    /// Slow reproducers that run on a schedule rather than on every commit, by name.
    #[arg(skip)]
    pub suites: BTreeMap<String, Suite>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    pub corpus: Vec<PathBuf>,
    pub schedule: Schedule,
}

/// With the defaults filled in and the values checked.
#[derive(Clone, Debug)]
pub struct ServeConfig {
    pub listen: SocketAddr,
    pub branch: Option<String>,
    pub poll: Schedule,
    pub since: Option<String>,
    pub stale_after: Duration,
    pub time_zone: TimeZone,
    pub is_public: bool,
    pub public_url: Option<String>,
    pub is_dry_run: bool,
    pub suites: BTreeMap<String, Suite>,
}

impl ServeOptions {
    pub fn resolve_over(self, file: Self) -> Result<ServeConfig> {
        let listen = match self.listen.or(file.listen) {
            None => (Ipv4Addr::LOCALHOST, 8787).into(),
            Some(text) => (text.to_socket_addrs().ok())
                .and_then(|found| found.min_by_key(SocketAddr::is_ipv6))
                .ok_or_else(|| {
                    let cause = format!("`{text}` is not an address to listen on");
                    advise(cause, "give a host and a port, such as 127.0.0.1:8787")
                })?,
        };
        let time_zone = match self.time_zone.or(file.time_zone) {
            None => TimeZone::UTC,
            Some(name) => TimeZone::get(&name).map_err(|_| {
                let cause = format!("`{name}` is not a time zone");
                advise(cause, "give one such as Europe/Berlin or UTC")
            })?,
        };
        let is_plain = |c: char| c.is_alphanumeric() || "-_".contains(c);
        let is_odd = |name: &&String| name.is_empty() || !name.chars().all(is_plain);
        if let Some(name) = file.suites.keys().find(is_odd) {
            let cause = format!("`{name}` cannot name a suite");
            return Err(advise(cause, "use letters, digits, `-` and `_`"));
        }
        let public_url = self.public_url.or(file.public_url);
        let is_address = |url: &str| reqwest::Url::parse(url).is_ok_and(|url| url.has_host());
        if let Some(url) = public_url.as_ref().filter(|url| !is_address(url)) {
            let cause = format!("`{url}` is not an address");
            return Err(advise(cause, "give one such as https://bisect.example.org"));
        }
        Ok(ServeConfig {
            listen,
            branch: self.branch.or(file.branch),
            poll: (self.poll.or(file.poll)).unwrap_or(Schedule::Every(Duration::from_secs(60))),
            since: self.since.or(file.since),
            stale_after: (self.stale_after.or(file.stale_after))
                .unwrap_or(Duration::from_secs(6 * 3600)),
            time_zone,
            is_public: self.public || file.public,
            public_url,
            is_dry_run: self.dry_run || file.dry_run,
            suites: file.suites,
        })
    }
}
