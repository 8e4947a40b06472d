//! What each verb does, for somebody who may use it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::grammar::{Ask, HELP, Verb};
use super::input::{self, Input};
use super::{Request, desk, follow, gather};
use crate::corpus::{Form, Reproducer};
use crate::db::{Job, Order};
use crate::delivery::Courier;
use crate::error::advise;
use crate::files;
use crate::report::Block;
use crate::search::Goal;
use crate::text::{clipped, counted};

/// What is left for the desk to record.
pub enum Deed {
    Say(Vec<Block>),
    Refuse(Vec<Block>),
    Added(Vec<Block>),
    Queue { order: Order, may_quote: bool },
    Follow { job: i64, may_quote: bool },
}

pub async fn carry_out(courier: &Courier, request: &Request, ask: Ask) -> Result<Deed> {
    let errand = Errand {
        courier,
        request,
        ask,
    };
    match errand.ask.verb {
        Verb::Help => Ok(Deed::Say(vec![Block::Code(HELP.to_owned())])),
        Verb::Status => errand.status().await,
        Verb::Cancel => errand.cancel().await,
        Verb::Break => errand.bisect(Goal::Break).await,
        Verb::Fix => errand.bisect(Goal::Fix).await,
        Verb::Redo => errand.redo().await,
        Verb::Add => errand.add().await,
    }
}

pub(super) struct Errand<'a> {
    pub courier: &'a Courier,
    pub request: &'a Request,
    pub ask: Ask,
}

impl Errand<'_> {
    async fn bisect(&self, goal: Goal) -> Result<Deed> {
        let [old, new] = &self.ask.ends;
        let (old, new) = (self.resolve(old).await?, self.resolve(new).await?);
        let name = self.in_corpus().await?;
        if let Some(name) = &name {
            let verb = if goal == Goal::Fix { "fix " } else { "" };
            self.check_that_nothing_is_new(&format!("`{name}`"), verb, name)?;
        }
        let (good, bad) = match (goal, &name) {
            (Goal::Break, _) => (old, new),
            (Goal::Fix, Some(name)) if old.is_none() && new.is_none() => {
                (None, self.last_seen_to_break(name).await?)
            }
            (Goal::Fix, _) => (new.clone(), old.or(new)),
        };
        let mut order = Order {
            goal,
            good,
            bad,
            ..Order::default()
        };
        let may_quote = match name {
            Some(name) => {
                order.names.push(name);
                false
            }
            None => {
                let input = self.input().await?;
                order.one_offs.push(input.reproducer);
                input.may_quote
            }
        };
        self.check_that_it_can_answer()?;
        Ok(Deed::Queue { order, may_quote })
    }

    async fn input(&self) -> Result<Input> {
        input::take(self.courier, self.request, &self.ask).await
    }

    pub fn brings_input(&self) -> bool {
        gather::comes_with(self.courier, self.request)
    }

    /// `known` has its own input and command, and to drop the request's would answer another question.
    fn check_that_nothing_is_new(&self, known: &str, verb: &str, subject: &str) -> Result<()> {
        let extra = match (self.brings_input(), &self.ask.command) {
            (true, _) => "a code block or a file",
            (false, Some(_)) => "a command",
            (false, None) => return Ok(()),
        };
        let range = match &self.ask.ends {
            [None, None] => String::new(),
            ends => format!(
                " {}",
                ends.clone().map(Option::unwrap_or_default).join("..")
            ),
        };
        let command = (self.ask.command.as_deref()).map(|c| format!(" -- {}", clipped(c, 200)));
        let anew = format!("/bisect {}", verb.replace("redo ", ""));
        Err(advise(
            format!("{known} has its own input and command, so it cannot take {extra}"),
            format!(
                "try `/bisect {verb}{subject}{range}` alone, or `{}{range}{}` with the new input",
                anew.trim_end(),
                command.unwrap_or_default()
            ),
        ))
    }

    fn check_that_it_can_answer(&self) -> Result<()> {
        let door = self.request.door;
        if self.courier.can_post(door) {
            return Ok(());
        }
        let variable = format!("FIRSTBAD_{door:?}_BOT_TOKEN").to_uppercase();
        let cause = "the bot has no token, and so could not post the verdict";
        Err(advise(
            cause,
            format!("ask its operator to set `{variable}`"),
        ))
    }

    async fn status(&self) -> Result<Deed> {
        let service = &self.courier.service;
        if self.ask.subject.is_some() {
            let job = self.job(|_| true).await?;
            let mut tx = self.courier.db.read().await?;
            let mut blocks = follow::progress(&mut tx, &job).await?;
            let headlines = tx.headlines(job.id).await?.into_iter();
            blocks.push(Block::List(headlines.map(|(_, line)| line).collect()));
            return Ok(Deed::Say(blocks));
        }
        let mut tx = self.courier.db.read().await?;
        let (jobs, live) = (tx.unfinished_jobs().await?, tx.live_regressions().await?);
        let open = live.iter().filter(|regression| regression.alarms()).count();
        let summary = format!(
            "{} has {}, and {} in the queue.",
            service.branch,
            counted(open, "open regression"),
            counted(jobs.len(), "job")
        );
        let line = |job: &Job| {
            let doing = job.activity.as_deref().unwrap_or("waiting");
            format!("Job {}: {} ({doing})", job.id, job.title)
        };
        let list = Block::List(jobs.iter().take(10).map(line).collect());
        Ok(Deed::Say(vec![Block::Paragraph(summary), list]))
    }

    async fn cancel(&self) -> Result<Deed> {
        let job = self.job(|job| !job.state.has_ended()).await?;
        self.courier.service.cancel(job.id).await?;
        let text = format!("Cancelled job {}.", job.id);
        Ok(Deed::Say(vec![Block::Paragraph(text)]))
    }

    async fn redo(&self) -> Result<Deed> {
        let (service, job) = (&self.courier.service, self.job(|_| true).await?);
        self.check_that_nothing_is_new(&format!("job {}", job.id), "redo ", &job.id.to_string())?;
        let order = self.order_of(&job).await?;
        if !order.one_offs.iter().all(Reproducer::is_untrusted) {
            let cause = format!("job {} came from the command line", job.id);
            return Err(advise(cause, "redo it there, or on the dashboard"));
        }
        for one_off in &order.one_offs {
            if let Form::Lit { path } = &one_off.form {
                check_that_it_is_kept(path, &job)?;
            }
        }
        for end in [&order.good, &order.bad] {
            self.resolve(end).await?;
        }
        self.check_that_it_can_answer()?;
        self.check_limits().await?;
        let asked = self.asked_here().await?;
        Ok(Deed::Follow {
            may_quote: asked.iter().any(|one| one.job == job.id && one.may_quote),
            job: service.redo(job.id).await?,
        })
    }

    /// The file keeps its `ORIGIN:` line, and with it its sandbox.
    async fn add(&self) -> Result<Deed> {
        let config = &self.courier.service.config;
        let Some(folder) = config.corpus.first().filter(|path| path.is_dir()) else {
            let cause = "the service has no corpus folder";
            return Err(advise(cause, "ask its operator to set `corpus`"));
        };
        self.check_limits().await?;
        let subject = self.ask.subject.as_deref();
        let is_of_job = match subject {
            Some(subject) => subject.parse::<i64>().is_ok(),
            None if self.brings_input() => false,
            None => self.ask.command.is_none() && !self.asked_here().await?.is_empty(),
        };
        let source = match is_of_job {
            true => self.input_of(&self.job(|_| true).await?).await?,
            false => self.input().await?.path,
        };
        let text = std::fs::read(&source)?;
        // Named by its content too, so that it replaces no other and may be added twice.
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        let digest = &blake3::hash(&text).to_hex()[..8];
        let stem = stem.strip_suffix(&format!("-{digest}")).unwrap_or(&stem);
        let extension = source.extension().unwrap_or_default().display();
        let name = format!("{stem}-{digest}.{extension}");
        files::replace(&folder.join(&name), &text)?;
        self.courier.service.poll_now();
        let text =
            format!("Added `{name}` to the corpus. It runs on every commit, in the sandbox.");
        Ok(Deed::Added(vec![Block::Paragraph(text)]))
    }

    /// Its reduced form, if it has one.
    async fn input_of(&self, job: &Job) -> Result<PathBuf> {
        self.check_that_nothing_is_new(&format!("job {}", job.id), "add ", &job.id.to_string())?;
        let order = self.order_of(job).await?;
        let untrusted = order.one_offs.first().filter(|one| one.is_untrusted());
        let Some(Form::Lit { path }) = untrusted.map(|one| &one.form) else {
            let cause = format!("job {} has no input from chat", job.id);
            return Err(advise(
                cause,
                "send a code block or a file with `/bisect add`",
            ));
        };
        let reports = self.courier.db.read().await?.reports_of(job.id).await?;
        let reduced = reports.iter().flat_map(|stored| &stored.report.reductions);
        let mut reduced = reduced.map(|reduced| reduced.path.as_path());
        let path = reduced.find(|path| path.is_file()).unwrap_or(path);
        check_that_it_is_kept(path, job).map(|()| path.to_owned())
    }

    async fn check_limits(&self) -> Result<()> {
        let mut tx = self.courier.db.read().await?;
        desk::check_limits(self.courier, &mut tx, self.request).await
    }
}

fn check_that_it_is_kept(input: &Path, job: &Job) -> Result<()> {
    let cause = format!("the input of job {} is no longer kept", job.id);
    match input.is_file() {
        true => Ok(()),
        false => Err(advise(cause, "send it again")),
    }
}
