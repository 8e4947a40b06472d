//! The grid of reproducers by commits, and a page for each reproducer.

use std::collections::HashSet;

use anyhow::Result;
use askama::Template;
use axum::extract::{Path, Query, RawQuery};
use serde::Serialize;

use super::card::Card;
use super::excerpts::Source;
use super::problem::Problem;
use super::visit::{Answer, Filter, Frame, Visit, cut_to_page};
use super::words::{self, HasBadge};
use crate::db::{Change, Listed, Position, State, Tx, Watched};

const ROWS_PER_PAGE: u32 = 50;
const COLUMNS: u32 = 32;
const MOST_CHANGES: u32 = 50;

#[derive(Template, Serialize)]
#[template(path = "grid.html")]
struct GridPage<'a> {
    #[serde(skip)]
    frame: &'a Frame,
    filter: Filter,
    #[serde(flatten)]
    grid: Grid,
    has_more: bool,
}

#[derive(Template, Serialize)]
#[template(path = "grid_view.html")]
struct Grid {
    /// Newest first.
    commits: Vec<Watched>,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    reproducer: Listed,
    /// For each commit. Missing where it was not run.
    cells: Vec<Option<State>>,
}

#[derive(Template, Serialize)]
#[template(path = "reproducer.html")]
struct ReproducerPage<'a> {
    #[serde(skip)]
    frame: &'a Frame,
    #[serde(flatten)]
    grid: Grid,
    /// Newest first.
    changes: Vec<Change>,
    regressions: Vec<Card>,
    source: Option<Source>,
}

pub async fn grid(Visit { mut tx, frame, .. }: Visit, Query(filter): Query<Filter>) -> Answer {
    let slice = filter.slice(ROWS_PER_PAGE);
    let mut listed = tx
        .search_reproducers(&filter.show, filter.q.trim(), slice)
        .await?;
    let has_more = cut_to_page(&mut listed, ROWS_PER_PAGE);
    let grid = Grid::of(&mut tx, listed, filter.to.unwrap_or(Position::MAX)).await?;
    frame.send(&GridPage {
        frame: &frame,
        filter,
        grid,
        has_more,
    })
}

pub async fn reproducer(
    Visit { mut tx, frame, .. }: Visit,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Answer {
    let listed = tx
        .reproducer(&name)
        .await?
        .ok_or(Problem::not_found("reproducer in the corpus"))?;
    if query.as_deref() == Some("download") {
        return Source::download(listed.path.as_deref());
    }
    let mut regressions = Vec::new();
    for symptom in tx.symptoms_in(&name).await?.into_iter().take(10) {
        regressions.extend(tx.regression(symptom.regression).await?);
    }
    frame.send(&ReproducerPage {
        frame: &frame,
        changes: tx.changes_of(listed.id, MOST_CHANGES).await?,
        regressions: Card::of_all(&mut tx, regressions).await?,
        source: listed.path.as_deref().and_then(Source::read),
        grid: Grid::of(&mut tx, vec![listed], Position::MAX).await?,
    })
}

impl GridPage<'_> {
    const TABS: [(&'static str, &'static str); 5] = [
        ("", "All"),
        ("fails", "Failing"),
        ("flaky", "Flaky"),
        ("untestable", "Untestable"),
        ("passes", "Passing"),
    ];

    fn shows(&self, state: &str) -> bool {
        self.filter.show == state
    }

    fn newer(&self) -> Option<Position> {
        let (shown, tip) = (self.grid.commits.first()?, self.frame.status.tip.as_ref()?);
        (shown.position < tip.position).then_some(shown.position + Position::from(COLUMNS))
    }

    fn older(&self) -> Option<Position> {
        Some(self.grid.commits.last()?.position - 1).filter(|&position| position > 0)
    }
}

impl ReproducerPage<'_> {
    fn listed(&self) -> &Listed {
        &self.grid.rows[0].reproducer
    }
}

impl Grid {
    async fn of(tx: &mut Tx, listed: Vec<Listed>, last: Position) -> Result<Self> {
        let commits = tx.commits_up_to(last, COLUMNS).await?;
        let position = |commit: Option<&Watched>| commit.map_or(0, |commit| commit.position);
        let (first, last) = (position(commits.last()), position(commits.first()));
        let replays = tx.replays_between(first, last).await?;
        let ran: HashSet<(&str, Position)> = replays
            .iter()
            .map(|r| (r.suite.as_str(), r.position))
            .collect();
        let ids: Vec<i64> = listed.iter().map(|reproducer| reproducer.id).collect();
        let changes = tx.states_between(&ids, first, last).await?;
        let row = |reproducer: Listed| {
            let own: Vec<_> = changes
                .iter()
                .filter(|(id, ..)| *id == reproducer.id)
                .collect();
            let cell = |commit: &Watched| {
                let (.., state) = own.iter().find(|(_, since, _)| *since <= commit.position)?;
                ran.contains(&(reproducer.suite.as_str(), commit.position))
                    .then_some(*state)
            };
            Row {
                cells: commits.iter().map(cell).collect(),
                reproducer,
            }
        };
        Ok(Self {
            rows: listed.into_iter().map(row).collect(),
            commits,
        })
    }
}
