//! The buttons. Each leads to the page of what it changed, or under `/api` names that page.

use axum::extract::{OriginalUri, Path, State};
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect};
use axum::{Form, Json};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::json;

use super::App;
use super::problem::Problem;
use super::visit::Answer;
use crate::db::{Order, now};
use crate::error::advise;
use crate::search::Goal;
use crate::service::actions::Decision;
use crate::text;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    reproducer: String,
    good: String,
    bad: String,
    goal: Goal,
}

pub async fn start(
    State(app): State<App>,
    OriginalUri(uri): OriginalUri,
    Form(fields): Form<Fields>,
) -> Answer {
    let name = fields.reproducer.trim();
    let known = app.db.read().await?.reproducer(name).await?;
    if known.is_none() {
        let cause = format!("the corpus has no reproducer `{name}`");
        return Err(advise(cause, "give its name as the grid shows it").into());
    }
    let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let order = Order {
        goal: fields.goal,
        good: given(&fields.good),
        bad: given(&fields.bad),
        names: vec![name.to_owned()],
        ..Order::default()
    };
    done(&uri, "jobs", app.service.bisect(order).await?)
}

pub async fn on_job(
    State(app): State<App>,
    OriginalUri(uri): OriginalUri,
    Path((id, action)): Path<(i64, String)>,
) -> Answer {
    match action.as_str() {
        "cancel" => app.service.cancel(id).await?,
        "redo" => return done(&uri, "jobs", app.service.redo(id).await?),
        _ => return Err(Problem::not_found("action")),
    }
    done(&uri, "jobs", id)
}

pub async fn on_regression(
    State(app): State<App>,
    OriginalUri(uri): OriginalUri,
    Path((id, action)): Path<(i64, String)>,
    body: String,
) -> Answer {
    // Most of these have no fields, and need not claim to be a form.
    let field = |name: &str| {
        let mut fields = form_urlencoded::parse(body.as_bytes());
        fields.find(|(key, _)| key == name).unwrap_or_default().1
    };
    let decision = match action.as_str() {
        "bisect" => return done(&uri, "jobs", app.service.bisect_regression(id).await?),
        "accept" => Decision::Accept,
        "restore" => Decision::Restore,
        "snooze" => Decision::Snooze(start_of(&field("until"))?),
        _ => return Err(Problem::not_found("action")),
    };
    app.service
        .decide(id, decision, &text::plain(field("reason").as_bytes()))
        .await?;
    done(&uri, "regressions", id)
}

fn start_of(day: &str) -> anyhow::Result<i64> {
    let start = day
        .trim()
        .parse::<jiff::civil::Date>()
        .and_then(|day| TimeZone::UTC.to_timestamp(day.at(0, 0, 0, 0)));
    let start = start.ok().map(|start| start.as_second());
    start.filter(|&start| start > now()).ok_or_else(|| {
        advise(
            format!("`{day}` is not a day that is yet to come"),
            "give one as YYYY-MM-DD",
        )
    })
}

fn done(uri: &Uri, list: &str, id: i64) -> Answer {
    Ok(match uri.path().starts_with("/api/") {
        true => Json(json!({ "id": id, "url": format!("/api/{list}/{id}") })).into_response(),
        false => Redirect::to(&format!("/{list}/{id}")).into_response(),
    })
}
