//! For machines that keep an eye on the service: `/healthz`, `/metrics` and `/api/status`.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::visit::{Answer, Visit};
use crate::db::JobState;

/// Open to all, so it gives no reason.
pub async fn health(visit: Visit) -> (StatusCode, &'static str) {
    match visit.frame.status.alarms.is_empty() {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "stalled\n"),
    }
}

pub async fn status(Visit { mut tx, frame, .. }: Visit) -> Answer {
    Ok(Json(frame.status.json(&mut tx).await?).into_response())
}

pub async fn metrics(Visit { mut tx, frame, .. }: Visit) -> Answer {
    let status = &frame.status;
    let mut registry = Registry::with_prefix("firstbad");
    let tested = status.last_tested.as_ref().and_then(|commit| commit.tested);
    for (name, help, value) in [
        (
            "stalled",
            "1 while an alarm is raised about the service itself",
            i64::from(!status.alarms.is_empty()),
        ),
        (
            "last_poll_timestamp_seconds",
            "When the branch was last fetched",
            status.heartbeat.polled,
        ),
        (
            "last_tested_timestamp_seconds",
            "When the newest tested commit was tested",
            tested.unwrap_or(0),
        ),
        (
            "untested_commits",
            "Commits that are yet to be tested",
            status.untested.into(),
        ),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }

    let mut by_state = |name: &str, help: &str, counts: &[(&'static str, i64)]| {
        let family = Family::<[(&str, &str); 1], Gauge>::default();
        for &(state, count) in counts {
            family.get_or_create(&[("state", state)]).set(count);
        }
        registry.register(name, help, family);
    };
    let (open, live) = (frame.open() as i64, status.regressions.len() as i64);
    let closed = tx.count_closed().await?.into();
    by_state(
        "regressions",
        "Regressions",
        &[("open", open), ("quiet", live - open), ("closed", closed)],
    );
    let counts = status.counts;
    let counts = [
        ("passes", counts.passes),
        ("fails", counts.fails),
        ("flaky", counts.flaky),
        ("untestable", counts.untestable),
    ];
    by_state(
        "reproducers",
        "Reproducers by their newest verdict",
        &counts.map(|(state, count)| (state, count.into())),
    );
    let jobs = |state| status.jobs.iter().filter(|job| job.state == state).count() as i64;
    by_state(
        "jobs",
        "Unfinished jobs",
        &[
            ("queued", jobs(JobState::Queued)),
            ("running", jobs(JobState::Running)),
        ],
    );

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)?;
    Ok((
        [(
            CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        text,
    )
        .into_response())
}
