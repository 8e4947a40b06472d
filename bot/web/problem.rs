//! A request that cannot be met, told as a page or as JSON to suit who asked.

use askama::Template;
use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use serde_json::json;

use crate::error::Advice;

#[derive(Clone, Template)]
#[template(path = "problem.html")]
pub struct Problem {
    status: StatusCode,
    cause: String,
    hint: String,
}

impl Problem {
    pub fn new(status: StatusCode, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            status,
            cause: cause.into(),
            hint: hint.into(),
        }
    }

    pub fn not_found(what: &str) -> Self {
        let hint = "check the address; the overview links to everything there is";
        Self::new(
            StatusCode::NOT_FOUND,
            format!("there is no such {what}"),
            hint,
        )
    }
}

impl<E: Into<anyhow::Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        let error = error.into();
        if let Some(advice) = error.downcast_ref::<Advice>() {
            return Self::new(StatusCode::BAD_REQUEST, &advice.cause, &advice.next_step);
        }
        tracing::error!(error = format!("{error:#}"), "A request failed");
        let hint = "the service's log has the cause";
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "something went wrong",
            hint,
        )
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = Json(json!({ "error": self.cause, "hint": self.hint }));
        (self.status, axum::Extension(self), body).into_response()
    }
}

/// Turns the JSON into a page, except for the API.
pub async fn as_page(request: Request, next: Next) -> Response {
    let is_api = request.uri().path().starts_with("/api/");
    let response = next.run(request).await;
    let problem = response.extensions().get::<Problem>().filter(|_| !is_api);
    match problem.map(Template::render) {
        Some(Ok(page)) => (response.status(), Html(page)).into_response(),
        _ => response,
    }
}
