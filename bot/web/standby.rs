//! What answers on the port while the service has yet to open, as during its first clone.

use std::convert::Infallible;
use std::net::TcpListener;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONNECTION;

/// In an ordinary start, callers are kept waiting instead, so that no webhook is turned away.
const USUAL_START: Duration = Duration::from_secs(5);

const NOTICE: &str = "firstbad is starting. Its first clone may take a while.\n";

pub async fn stand_by(listener: TcpListener) -> Result<Infallible> {
    tokio::time::sleep(USUAL_START).await;
    let headers = [(CONNECTION, "close")];
    let notice = async move || (StatusCode::SERVICE_UNAVAILABLE, headers.clone(), NOTICE);
    let listener = tokio::net::TcpListener::from_std(listener)?;
    axum::serve(listener, Router::new().fallback(notice)).await?;
    std::future::pending().await
}
