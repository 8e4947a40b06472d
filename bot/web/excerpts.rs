//! As much of a diff or a file as a page shows, and the whole as a download.

use std::path::Path;

use anyhow::Result;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::problem::Problem;
use super::visit::Answer;
use crate::repo::{Id, Repo};
use crate::{files, text};

pub const MOST_DIFF_LINES: usize = 1500;
const MOST_SOURCE_LINES: usize = 400;

#[derive(Serialize)]
pub struct Diff {
    pub commit: Id,
    /// The commit's message, less its subject.
    pub body: String,
    pub text: String,
    pub is_cut: bool,
}

impl Diff {
    pub async fn of(repo: &Repo, commit: &Id) -> Result<Self> {
        let (message, text) = repo.message_and_diff(commit, MOST_DIFF_LINES).await?;
        Ok(Self {
            commit: commit.clone(),
            body: message
                .split_once("\n\n")
                .unwrap_or_default()
                .1
                .trim()
                .to_owned(),
            is_cut: text.lines().count() >= MOST_DIFF_LINES,
            text,
        })
    }
}

/// The start of a reproducer's file, as it is now.
#[derive(Serialize)]
pub struct Source {
    pub name: String,
    pub text: String,
    pub is_cut: bool,
}

impl Source {
    /// `None` if it is gone.
    pub fn read(path: &str) -> Option<Self> {
        let path = Path::new(path);
        let (start, size) = (files::start_of(path), path.metadata().ok()?.len());
        let all = text::plain(&start);
        let text: String = all.split_inclusive('\n').take(MOST_SOURCE_LINES).collect();
        Some(Self {
            name: path.file_name()?.display().to_string(),
            is_cut: text.len() < all.len() || (start.len() as u64) < size,
            text,
        })
    }

    pub fn download(path: Option<&str>) -> Answer {
        let read = |path: &Path| {
            Some((
                path.file_name()?.display().to_string(),
                std::fs::read(path).ok()?,
            ))
        };
        let (name, content) = path
            .map(Path::new)
            .and_then(read)
            .ok_or(Problem::not_found("file"))?;
        Ok(download(&name, content))
    }
}

pub fn download(name: &str, content: Vec<u8>) -> Response {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let name = name.replace(|c| !is_plain(c), "_");
    let headers = [
        (CONTENT_TYPE, "text/plain; charset=utf-8".to_owned()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=\"{name}\""),
        ),
    ];
    (headers, content).into_response()
}
