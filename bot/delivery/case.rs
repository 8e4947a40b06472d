//! What stands on GitHub for one culprit.
//!
//! The tracking issue is written afresh from the regression each time, and so follows it. The
//! status, the comment and the revert point at somebody's work: each is made once, unless
//! `restraint` has a reason against it, and is corrected if the blame is taken back.

use anyhow::{Context, Result};

use super::markup::{self, Link};
use super::post::Revert;
use super::restraint::{self, Hold};
use super::{Courier, Post, endings};
use crate::config::GitHubOptions;
use crate::db::{Ending, Letter, Tracked};
use crate::remote::Door;
use crate::repo::Commit;
use crate::report::{Block, Report, RevertStatus};
use crate::text::{clipped, first_line};

/// One culprit, with all that its posts are made from.
pub struct Case<'a> {
    courier: &'a Courier,
    options: &'a GitHubOptions,
    scope: &'a str,
    tracked: Tracked,
    /// As it may be shown.
    report: Report,
    culprit: Commit,
    is_verified: bool,
}

#[derive(Clone, Copy, Debug)]
enum Part {
    Issue,
    Status,
    Comment,
    Revert,
}

impl<'a> Case<'a> {
    pub async fn open(
        courier: &'a Courier,
        options: &'a GitHubOptions,
        scope: &'a str,
        tracked: Tracked,
    ) -> Result<Self> {
        let mut tx = courier.db.read().await?;
        let stored = tx.report(tracked.report).await?;
        let stored = stored.context("a tracked report is gone")?;
        let disclosure = courier.disclosure(&mut tx, Door::GitHub).await?;
        let report = disclosure.report(&stored.report);
        let culprit = (report.culprit()).context("a tracked report has no culprit")?;
        Ok(Self {
            courier,
            options,
            scope,
            tracked,
            culprit: culprit.commit.clone(),
            is_verified: culprit.revert.status == RevertStatus::Verified,
            report,
        })
    }

    pub async fn update(&self) -> Result<()> {
        let missing = self.missing().await?;
        let hold = match &self.tracked.ending {
            _ if missing.is_empty() => None,
            None => {
                let (id, max_age) = (self.tracked.regression, self.options.max_age);
                restraint::hold(self.courier, id, &self.report, &self.culprit, max_age).await?
            }
            Some(Ending::Fixed(_)) => Some(Hold::TipFixed),
            Some(Ending::Accepted | Ending::Withdrawn) => None,
        };
        let (issue, revert) = (
            self.letter(Part::Issue).await?,
            self.letter(Part::Revert).await?,
        );
        // The others link to the issue, and so wait for the first attempt at it.
        let is_tried = |issue: &Letter| {
            !issue.wanted.is_correction()
                && (issue.standing().is_some() || !issue.is_pending || issue.tries >= 3)
        };
        let is_issue_tried = !self.options.issues || issue.as_ref().is_some_and(is_tried);
        let links = self.links("Tracking issue", issue.as_ref());
        match &self.tracked.ending {
            Some(ending) => self.take_back(ending, &links).await?,
            None if hold.is_none() && is_issue_tried => {
                for part in missing {
                    self.post(part, &self.compose(part, &links).await?).await?;
                }
            }
            None => {}
        }
        let obstacle = revert.as_ref().filter(|letter| letter.is_given_up);
        let why = (hold.map(|hold| hold.to_string())).or(obstacle.and_then(|l| l.error.clone()));
        if self.options.issues {
            let wanted = self.issue(why.as_deref(), revert.as_ref());
            if issue.is_none_or(|issue| issue.wanted != wanted) {
                self.post(Part::Issue, &wanted).await?;
            }
        }
        let regression = self
            .courier
            .db
            .read()
            .await?
            .regression(self.tracked.regression)
            .await?;
        match regression.filter(|r| r.culprit() == Some(&self.culprit)) {
            Some(regression) => restraint::explain(self.courier, regression.id, why).await,
            None => Ok(()),
        }
    }

    /// The parts that are switched on, and have yet to be made or were taken back.
    async fn missing(&self) -> Result<Vec<Part>> {
        let mut missing = Vec::new();
        for (part, is_wanted) in [
            (Part::Status, self.options.commit_status),
            (Part::Comment, self.options.pr_comment),
            (Part::Revert, self.options.revert_pr && self.is_verified),
        ] {
            // A draft that has been closed is not opened again, since people may have closed it.
            let is_due = |letter: Letter| {
                let is_closed_draft = matches!(part, Part::Revert) && letter.standing().is_some();
                self.tracked.ending.is_none() && letter.wanted.is_correction() && !is_closed_draft
            };
            if is_wanted && self.letter(part).await?.is_none_or(is_due) {
                missing.push(part);
            }
        }
        Ok(missing)
    }

    async fn take_back(&self, ending: &Ending, links: &[Link]) -> Result<()> {
        let words = endings::in_words(ending);
        for part in [Part::Status, Part::Comment, Part::Revert] {
            let Some(letter) = self.letter(part).await? else {
                continue;
            };
            let post = match part {
                _ if letter.wanted.is_correction() => continue,
                Part::Revert => letter.wanted,
                // A commit that was fixed later did still break something.
                _ if matches!(ending, Ending::Fixed(_)) => continue,
                Part::Status => self.status(false, &words, links),
                _ => self.comment(&[Block::Paragraph(words.clone())], links),
            };
            self.post(part, &post.into_correction()).await?;
        }
        Ok(())
    }

    fn issue(&self, held_back: Option<&str>, revert: Option<&Letter>) -> Post {
        let ending = self.tracked.ending.as_ref();
        let undelivered = revert.filter(|letter| letter.is_pending && letter.receipt.is_none());
        let undelivered = undelivered.and_then(|letter| letter.error.as_ref());
        let news = [
            ending.map(endings::in_words),
            held_back.map(|why| format!("firstbad holds back from doing more: {why}.")),
            undelivered.map(|error| format!("The revert has yet to be proposed: {error}.")),
        ];
        let mut blocks: Vec<Block> = news.into_iter().flatten().map(Block::Paragraph).collect();
        blocks.extend(self.report.in_full());
        let links = self.links("Draft revert", revert);
        let Commit { id, subject, .. } = &self.culprit;
        let issue = Post::Issue {
            title: markup::title(&format!("Regression in {}: {subject}", id.short())),
            body: self.courier.render_with(Door::GitHub, &blocks, &links),
            is_open: ending.is_none(),
        };
        match ending {
            None | Some(Ending::Fixed(_)) => issue,
            Some(Ending::Accepted | Ending::Withdrawn) => issue.into_correction(),
        }
    }

    async fn compose(&self, part: Part, links: &[Link]) -> Result<Post> {
        let culprit = self.culprit.id.clone();
        Ok(match part {
            Part::Comment => self.comment(&self.report.in_full(), links),
            Part::Revert => {
                // On the very commit on which it was verified.
                let (repo, tip) = (self.courier.service.repo.reader()?, &self.report.new);
                let tree = repo.revert(&culprit, tip).await?.tree;
                let tree = tree.context("a verified revert conflicts")?;
                let message = self.report.revert_message().unwrap_or_default();
                let message = self.courier.without_local_paths(&message);
                let intro = format!("This reverts commit {culprit}. firstbad never merges it.");
                let mut blocks = self.report.blocks();
                blocks.insert(0, Block::Paragraph(intro));
                Post::Revert(Revert {
                    commit: repo.commit_tree(&tree, tip, &message).await?,
                    base: self.courier.service.branch.clone(),
                    branch: format!("firstbad/revert-{}", culprit.short()),
                    title: markup::title(first_line(&message)),
                    body: self.courier.render_with(Door::GitHub, &blocks, links),
                    culprit,
                })
            }
            _ => {
                let what = self.report.what_fails();
                self.status(true, &format!("Breaks {what}"), links)
            }
        })
    }

    fn comment(&self, blocks: &[Block], links: &[Link]) -> Post {
        Post::PullComment {
            commit: self.culprit.id.clone(),
            text: self.courier.render_with(Door::GitHub, blocks, links),
        }
    }

    fn status(&self, is_failure: bool, description: &str, links: &[Link]) -> Post {
        Post::Status {
            commit: self.culprit.id.clone(),
            is_failure,
            description: clipped(description, 130),
            url: links.first().map(|(_, url)| url.clone()),
        }
    }

    /// To another of its posts, once that is made, and to the dashboard.
    fn links(&self, label: &'static str, other: Option<&Letter>) -> Vec<Link> {
        let url = other.and_then(|letter| letter.receipt.as_ref()?.url.clone());
        let page = format!("/regressions/{}", self.tracked.regression);
        let links = [
            url.map(|url| (label, url)),
            self.courier.link("Details", &page),
        ];
        links.into_iter().flatten().collect()
    }

    fn key(&self, part: Part) -> String {
        format!("{part:?} for {}", self.culprit.id).to_lowercase()
    }

    async fn letter(&self, part: Part) -> Result<Option<Letter>> {
        let mut tx = self.courier.db.read().await?;
        tx.letter(self.scope, &self.key(part)).await
    }

    async fn post(&self, part: Part, post: &Post) -> Result<()> {
        let mut tx = self.courier.db.write().await?;
        tx.post(self.scope, &self.key(part), post).await?;
        tx.commit().await
    }
}
