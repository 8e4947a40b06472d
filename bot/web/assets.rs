//! The style sheet, the script and the icons, from inside the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;

use super::problem::Problem;
use super::visit::Answer;

const STYLE: &str = include_str!("assets/style.css");
const SCRIPT: &str = include_str!("assets/live.js");
const ICON: &str = include_str!("assets/icon.svg");

/// Part of each asset's address, so that browsers may keep them for good.
pub fn version() -> &'static str {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| crate::files::key_of(&[STYLE, SCRIPT, ICON]));
    &VERSION[..8]
}

pub async fn serve(Path(name): Path<String>) -> Answer {
    let icon = |colour: &str, sign: &str| {
        (
            "image/svg+xml",
            ICON.replace("{colour}", colour).replace("{sign}", sign),
        )
    };
    let (kind, content) = match name.as_str() {
        "style.css" => ("text/css; charset=utf-8", STYLE.to_owned()),
        "live.js" => ("text/javascript; charset=utf-8", SCRIPT.to_owned()),
        "passes.svg" => icon("#1a7f4b", "M4.5 8.5l2.5 2.5 4.5-5.5"),
        "fails.svg" => icon("#cf2e3c", "M5 5l6 6M11 5l-6 6"),
        "stalled.svg" => icon("#b26200", "M8 4v5M8 12v.1"),
        "untested.svg" => icon("#667085", "M4 8h.1M8 8h.1M12 8h.1"),
        _ => return Err(Problem::not_found("file")),
    };
    let headers = [
        (CONTENT_TYPE, kind),
        (CACHE_CONTROL, "max-age=31536000, immutable"),
    ];
    Ok((headers, content).into_response())
}
