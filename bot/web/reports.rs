//! A regression's page, and a report with the culprit's diff, the reproducer and the patch.

use anyhow::Result;
use askama::Template;
use axum::Json;
use axum::extract::Path;
use axum::response::{Html, IntoResponse};
use serde::Serialize;

use super::App;
use super::card::Card;
use super::excerpts::{Diff, MOST_DIFF_LINES, Source, download};
use super::problem::Problem;
use super::visit::{Answer, Frame, Visit};
use super::words::{self, HasBadge};
use crate::corpus::Form;
use crate::db::{Milestone, Stage, StoredReport, Tx, Work};
use crate::report::{Block, Patch, RevertStatus};
use crate::service::status::regression_json;

#[derive(Template, Serialize)]
#[template(path = "regression.html")]
struct RegressionPage<'a> {
    #[serde(skip)]
    frame: &'a Frame,
    card: Card,
    milestones: Vec<Milestone>,
    /// What the failure looks like, for as long as there is no report to say.
    excerpt: String,
    #[serde(skip)]
    view: Option<ReportView>,
}

#[derive(Template)]
#[template(path = "report.html")]
struct ReportPage<'a> {
    frame: &'a Frame,
    view: ReportView,
}

#[derive(Template)]
#[template(path = "report_view.html")]
struct ReportView {
    id: i64,
    job: i64,
    headline: String,
    blocks: Vec<Block>,
    diff: Option<Diff>,
    source: Option<Source>,
    /// Whether it is verified, and its text.
    patch: Option<(bool, String)>,
}

pub async fn regression(Visit { app, mut tx, frame }: Visit, Path(id): Path<i64>) -> Answer {
    let regression = tx
        .regression(id)
        .await?
        .ok_or(Problem::not_found("regression"))?;
    let milestones = tx.milestones_of(id).await?;
    if frame.is_api {
        let mut result = regression_json(&mut tx, &regression).await?;
        result["milestones"] = serde_json::to_value(milestones)?;
        return Ok(Json(result).into_response());
    }
    let view = match tx.report_on(&regression).await? {
        Some(stored) => Some(ReportView::of(&app, &mut tx, stored).await?),
        None => None,
    };
    let card = Card::of(&mut tx, regression, 24).await?;
    let symptoms = tx
        .symptoms_in(card.reproducers.first().map_or("", String::as_str))
        .await?;
    let ours = symptoms
        .into_iter()
        .find(|symptom| symptom.regression == id);
    let excerpt = ours
        .map(|symptom| symptom.signature.excerpt)
        .unwrap_or_default();
    frame.send(&RegressionPage {
        frame: &frame,
        card,
        milestones,
        excerpt,
        view,
    })
}

pub async fn report(Visit { app, mut tx, frame }: Visit, Path(id): Path<i64>) -> Answer {
    let stored = stored(&mut tx, id).await?;
    if frame.is_api {
        return Ok(Json(stored.report.json(&stored.report.failures[0])).into_response());
    }
    let view = ReportView::of(&app, &mut tx, stored).await?;
    let frame = &frame;
    Ok(Html(ReportPage { frame, view }.render()?).into_response())
}

pub async fn file(Visit { mut tx, .. }: Visit, Path((id, name)): Path<(i64, String)>) -> Answer {
    let stored = stored(&mut tx, id).await?;
    match (name.as_str(), patch_of(&stored)) {
        ("report.md", _) => Ok(download(
            &format!("report-{id}.md"),
            stored.report.markdown().into(),
        )),
        ("revert.patch", Some(patch)) => {
            let exact = std::fs::read(&patch.path).unwrap_or_else(|_| patch.text.clone().into());
            Ok(download(&format!("revert-{id}.patch"), exact))
        }
        ("reproducer", _) => {
            let path = reproducer_path(&mut tx, &stored).await?;
            Source::download(path.as_deref())
        }
        _ => Err(Problem::not_found("file")),
    }
}

async fn stored(tx: &mut Tx, id: i64) -> Result<StoredReport, Problem> {
    tx.report(id).await?.ok_or(Problem::not_found("report"))
}

fn patch_of(stored: &StoredReport) -> Option<&Patch> {
    stored.report.culprit()?.revert.patch.as_ref()
}

/// The file of the report's first reproducer, be that in the corpus or a one-off.
async fn reproducer_path(tx: &mut Tx, stored: &StoredReport) -> Result<Option<String>> {
    let name = &stored.report.failures[0].reproducer;
    if let Work::Bisect(order) = tx.work(stored.job).await?
        && let Some(one_off) = order.one_offs.iter().find(|one_off| one_off.name == *name)
    {
        return Ok(match &one_off.form {
            Form::Lit { path } => Some(path.display().to_string()),
            _ => None,
        });
    }
    Ok(tx.reproducer(name).await?.and_then(|listed| listed.path))
}

impl ReportView {
    async fn of(app: &App, tx: &mut Tx, stored: StoredReport) -> Result<Self> {
        let (report, path) = (&stored.report, reproducer_path(tx, &stored).await?);
        let culprit = report.culprit();
        let is_verified = culprit.is_some_and(|c| c.revert.status == RevertStatus::Verified);
        let shown = |patch: &Patch| {
            let lines = patch.text.split_inclusive('\n');
            // The report has its message already.
            let diff = lines.skip_while(|line| !line.starts_with("diff --git "));
            (is_verified, diff.take(MOST_DIFF_LINES).collect())
        };
        Ok(Self {
            id: stored.id,
            job: stored.job,
            headline: report.headline(),
            blocks: report.blocks(),
            diff: match culprit {
                // A force-push may have taken the commit away.
                Some(culprit) => Diff::of(&app.service.repo.reader()?, &culprit.commit.id)
                    .await
                    .ok(),
                None => None,
            },
            source: path.as_deref().and_then(Source::read),
            patch: patch_of(&stored).map(shown),
        })
    }
}
