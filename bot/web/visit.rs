//! What every page starts from, and how it is sent: as HTML, or under `/api` as JSON.

use anyhow::Context;
use askama::Template;
use axum::Json;
use axum::extract::{FromRequestParts, OriginalUri};
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::App;
use super::problem::Problem;
use crate::db::{Slice, Tx};
use crate::service::status::Status;

pub type Answer = Result<Response, Problem>;

pub struct Visit {
    pub app: App,
    /// One view of the database for the whole page.
    pub tx: Tx,
    pub frame: Frame,
}

/// What the bar at the top of each page shows.
pub struct Frame {
    pub status: Status,
    pub is_signed_in: bool,
    pub is_api: bool,
    pub path: String,
    query: String,
}

/// How things stand, in one word. The worst that applies.
#[derive(Clone, Copy, PartialEq)]
pub enum Mood {
    Stalled,
    Broken,
    Starting,
    Well,
}

impl FromRequestParts<App> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        let Ok(OriginalUri(uri)) = OriginalUri::from_request_parts(parts, app).await;
        let mut tx = app.db.read().await?;
        let frame = Frame {
            status: Status::read(&mut tx, true)
                .await?
                .context("the heartbeat is gone")?,
            is_signed_in: app.access.has_cookie(&parts.headers),
            is_api: uri.path().starts_with("/api/"),
            path: uri.path().to_owned(),
            query: uri.query().unwrap_or_default().to_owned(),
        };
        Ok(Self {
            app: app.clone(),
            tx,
            frame,
        })
    }
}

impl Frame {
    /// `page` holds this frame, and leaves it out of its JSON.
    pub fn send(&self, page: &(impl Template + Serialize)) -> Answer {
        Ok(match self.is_api {
            true => Json(page).into_response(),
            false => Html(page.render()?).into_response(),
        })
    }

    pub fn mood(&self) -> Mood {
        match &self.status {
            status if !status.alarms.is_empty() => Mood::Stalled,
            _ if self.open() > 0 => Mood::Broken,
            status if status.last_tested.is_none() => Mood::Starting,
            _ => Mood::Well,
        }
    }

    pub fn open(&self) -> usize {
        self.status.alarming().count()
    }

    /// The repository's own name, without its place.
    pub fn project(&self) -> &str {
        let place = self.status.heartbeat.repository.trim_end_matches('/');
        place
            .rsplit(['/', ':'])
            .next()
            .unwrap_or(place)
            .trim_end_matches(".git")
    }

    /// This page's address with one parameter set. Any other change starts from the first page.
    pub fn with(&self, name: &str, value: impl ToString) -> String {
        let others = form_urlencoded::parse(self.query.as_bytes());
        let others = others.filter(|(other, _)| other != name && (other != "page" || name == "to"));
        let mut query = form_urlencoded::Serializer::new(String::new());
        query
            .extend_pairs(others)
            .append_pair(name, &value.to_string());
        format!("{}?{}", self.path, query.finish())
    }
}

impl Mood {
    /// The class that gives it its colour and sign, and the name of its icon.
    pub fn class(self) -> &'static str {
        match self {
            Self::Stalled => "stalled",
            Self::Broken => "fails",
            Self::Starting => "untested",
            Self::Well => "passes",
        }
    }
}

/// The search box, the filters and the place in a list.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Filter {
    pub q: String,
    pub show: String,
    pub kind: String,
    /// From 0.
    pub page: u32,
    /// The position of the newest commit shown.
    pub to: Option<i64>,
}

impl Filter {
    /// One row more than a page, which tells whether another page follows.
    pub fn slice(&self, per_page: u32) -> Slice {
        Slice {
            skip: self.page.saturating_mul(per_page),
            most: per_page + 1,
        }
    }
}

/// Cuts rows that were fetched with [`Filter::slice`] down to their page. `true` if more follow.
pub fn cut_to_page<T>(rows: &mut Vec<T>, per_page: u32) -> bool {
    rows.len() > per_page as usize && rows.pop().is_some()
}
