//! Finds what the words of a request stand for: a commit, a reproducer of the corpus, or a job.

use anyhow::Result;

use super::commands::Errand;
use super::{gather, grammar};
use crate::corpus::Reproducer;
use crate::db::{Following, Job, Order, Work};
use crate::error::advise;
use crate::probe;
use crate::service::corpus;
use crate::text::{clipped, counted};

impl Errand<'_> {
    /// A search backwards from the tip could step over a failure that did not last long.
    pub async fn last_seen_to_break(&self, name: &str) -> Result<Option<String>> {
        let mut tx = self.courier.db.read().await?;
        let Some(symptom) = tx.symptoms_in(name).await?.into_iter().next() else {
            return Ok(None);
        };
        let regression = tx.regression(symptom.regression).await?;
        let commit = regression.map(|regression| regression.first_failing.0);
        // A force-push may have taken it away.
        Ok(self.resolve(&commit).await.unwrap_or_default())
    }

    /// A build runs outside the sandbox, so only the watched branch's commits may be asked for. A
    /// commit that exists elsewhere gets the same answer as one that does not.
    pub async fn resolve(&self, revision: &Option<String>) -> Result<Option<String>> {
        let Some(revision) = revision else {
            return Ok(None);
        };
        let service = &self.courier.service;
        let (repo, branch) = (service.repo.reader()?, &service.branch);
        if let Some((id, tip)) = repo
            .look_up(revision)
            .await?
            .zip(repo.look_up(branch).await?)
            && repo.contains(&tip, &id).await?
        {
            return Ok(Some(id.0));
        }
        service.poll_now();
        let cause = format!("`{}` is not a commit of {branch}", clipped(revision, 60));
        Err(advise(
            cause,
            "leave the range out, or try again if it is very new",
        ))
    }

    /// The whole name of the reproducer that is meant. `None` if a new one is.
    pub async fn in_corpus(&self) -> Result<Option<String>> {
        let Some(given) = (self.ask.subject.as_deref()).filter(|s| !gather::is_link(s)) else {
            return Ok(None);
        };
        let mut entries = Vec::new();
        for suite in corpus::suites(&self.courier.service) {
            entries.extend(corpus::load(&self.courier.service, suite).await?);
        }
        let matching = |way: usize| {
            let is_meant = |entry: &&corpus::Entry| {
                grammar::spellings(&entry.name)[way].eq_ignore_ascii_case(given)
            };
            let found: Vec<_> = entries.iter().filter(is_meant).collect();
            let exact = found.iter().find(|entry| entry.name == given);
            Some(exact.map_or(found.clone(), |&one| vec![one])).filter(|found| !found.is_empty())
        };
        let shown = clipped(given, 60);
        match (0..4).find_map(matching).as_deref() {
            Some([entry]) => {
                if entry
                    .reproducer
                    .as_ref()
                    .is_ok_and(Reproducer::is_untrusted)
                {
                    probe::check_sandbox(&self.courier.service.config.dialect.sandbox).await?;
                }
                Ok(Some(entry.name.clone()))
            }
            Some(several) => {
                let names: Vec<&str> = several.iter().take(5).map(|e| e.name.as_str()).collect();
                let cause = format!("`{shown}` names {}", counted(several.len(), "reproducer"));
                Err(advise(
                    cause,
                    format!("choose from `{}`", names.join("`, `")),
                ))
            }
            None if self.brings_input() => Ok(None),
            None => {
                let names = entries.iter().map(|entry| entry.name.as_str());
                let next_step = match grammar::nearest(given, names.chain(grammar::verbs())) {
                    Some(nearest) => format!("try `/bisect {nearest}`"),
                    None => "give a name from the dashboard, or see `/bisect help`".to_owned(),
                };
                Err(advise(format!("the corpus has no `{shown}`"), next_step))
            }
        }
    }

    /// The bisection with the given number or reproducer, or else the last that suits of those
    /// asked for in this channel.
    pub async fn job(&self, suits: impl Fn(&Job) -> bool) -> Result<Job> {
        let subject = self.ask.subject.as_deref();
        let number = subject.and_then(|s| s.trim_start_matches('#').parse::<i64>().ok());
        let ids: Vec<i64> = match number {
            Some(id) => vec![id],
            None => self.asked_here().await?.iter().map(|one| one.job).collect(),
        };
        let is_meant = |job: &Job| {
            let name = job.title.rsplit(' ').next().unwrap_or_default();
            let is_named = subject.is_none_or(|given| grammar::spellings(name).contains(&given));
            job.kind == "bisect" && (number.is_some() || is_named && suits(job))
        };
        let mut tx = self.courier.db.read().await?;
        for id in ids {
            if let Some(job) = tx.job(id).await?.filter(is_meant) {
                return Ok(job);
            }
        }
        let cause = match number {
            Some(id) => format!("there is no bisection with the number {id}"),
            None => "no such job was asked for here".to_owned(),
        };
        Err(advise(
            cause,
            "give a job's number; `/bisect status` lists them",
        ))
    }

    pub async fn order_of(&self, job: &Job) -> Result<Order> {
        match self.courier.db.read().await?.work(job.id).await? {
            Work::Bisect(order) => Ok(order),
            _ => anyhow::bail!("job {} is not a bisection", job.id),
        }
    }

    pub async fn asked_here(&self) -> Result<Vec<Following>> {
        let mut tx = self.courier.db.read().await?;
        let scope = self.courier.scope(self.request.door);
        tx.asked_in(&scope, &self.request.channel).await
    }
}
