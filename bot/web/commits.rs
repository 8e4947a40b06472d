//! The branch's commits, a page for each, and a page for each build.

use anyhow::Result;
use askama::Template;
use axum::extract::{Path, Query};
use serde::Serialize;

use super::card::Card;
use super::excerpts::Diff;
use super::problem::Problem;
use super::visit::{Answer, Filter, Frame, Visit, cut_to_page};
use super::words::{self, HasBadge};
use crate::db::{BuildRow, Change, Position, Summarized};
use crate::probe::logs;
use crate::repo::{Commit, Repo};
use crate::text;

const COMMITS_PER_PAGE: u32 = 50;
const MOST_CHANGES: u32 = 100;

#[derive(Template, Serialize)]
#[template(path = "commits.html")]
struct CommitsPage<'a> {
    #[serde(skip)]
    frame: &'a Frame,
    filter: Filter,
    commits: Vec<Summarized>,
    has_more: bool,
}

#[derive(Template, Serialize)]
#[template(path = "commit.html")]
struct CommitPage<'a> {
    #[serde(skip)]
    frame: &'a Frame,
    commit: Commit,
    /// Missing for a commit that is not on the watched line.
    summary: Option<Summarized>,
    regressions: Vec<Card>,
    changes: Vec<Change>,
    has_more_changes: bool,
    builds: Vec<BuildRow>,
    diff: Diff,
}

#[derive(Template, Serialize)]
#[template(path = "build.html")]
struct BuildPage<'a> {
    #[serde(skip)]
    frame: &'a Frame,
    commit: Commit,
    build: BuildRow,
    /// Missing once it is no longer kept.
    log: Option<String>,
}

pub async fn list(Visit { mut tx, frame, .. }: Visit, Query(filter): Query<Filter>) -> Answer {
    let slice = filter.slice(COMMITS_PER_PAGE);
    let tip = frame.status.tip.as_ref().map_or(0, |tip| tip.position);
    let mut commits = tx
        .summaries(tip - Position::from(slice.skip), slice.most)
        .await?;
    let has_more = cut_to_page(&mut commits, COMMITS_PER_PAGE);
    frame.send(&CommitsPage {
        frame: &frame,
        filter,
        commits,
        has_more,
    })
}

pub async fn commit(Visit { app, mut tx, frame }: Visit, Path(id): Path<String>) -> Answer {
    let repo = app.service.repo.reader()?;
    let commit = find(&repo, &id).await?;
    let (mut summary, mut changes) = (None, Vec::new());
    if let Some(watched) = tx.watched(&commit.id).await? {
        summary = tx.summaries(watched.position, 1).await?.pop();
        changes = tx.changes_at(watched.position, MOST_CHANGES + 1).await?;
    }
    let regressions = tx.regressions_of_commit(&commit.id).await?;
    frame.send(&CommitPage {
        frame: &frame,
        summary,
        regressions: Card::of_all(&mut tx, regressions).await?,
        has_more_changes: cut_to_page(&mut changes, MOST_CHANGES),
        changes,
        builds: tx.builds_of_tree(&repo.tree_of(&commit.id).await?).await?,
        diff: Diff::of(&repo, &commit.id).await?,
        commit,
    })
}

pub async fn build(
    Visit { app, mut tx, frame }: Visit,
    Path((commit, id)): Path<(String, i64)>,
) -> Answer {
    let repo = app.service.repo.reader()?;
    let commit = find(&repo, &commit).await?;
    let builds = tx.builds_of_tree(&repo.tree_of(&commit.id).await?).await?;
    let build = builds
        .into_iter()
        .find(|build| build.id == id)
        .ok_or(Problem::not_found("build"))?;
    let log = text::read(&logs::path(app.service.config.work_folder(), id)).ok();
    frame.send(&BuildPage {
        frame: &frame,
        log: log.or(build.failure_log.clone()),
        commit,
        build,
    })
}

/// By id alone, since a revision such as `:/text` can make git search the whole history.
async fn find(repo: &Repo, id: &str) -> Result<Commit, Problem> {
    let is_id = id.len() >= 7 && id.chars().all(|c| c.is_ascii_hexdigit());
    let found = if is_id { repo.look_up(id).await? } else { None };
    Ok(repo
        .describe(&found.ok_or(Problem::not_found("commit"))?)
        .await?)
}
