//! A commit as a report shows it.

use anyhow::Result;
use git2::Repository;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Id, Repo, changes};
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: Id,
    pub subject: String,
    pub author: String,
    pub email: String,
    /// When it was committed, which is nearer to when it landed than when it was written.
    pub time: Timestamp,
    pub parents: Vec<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub added: usize,
    pub removed: usize,
}

impl Repo {
    pub async fn describe(&self, id: &Id) -> Result<Commit> {
        let id = id.clone();
        self.with_git(move |git| describe(git, id)).await
    }

    pub async fn describe_all(&self, ids: &[Id]) -> Result<Vec<Commit>> {
        let ids = ids.to_vec();
        self.with_git(move |git| ids.into_iter().map(|id| describe(git, id)).collect())
            .await
    }

    pub async fn files_changed(&self, id: &Id) -> Result<Vec<FileChange>> {
        let id = id.clone();
        self.with_git(move |git| {
            let describe = |change: changes::Change| {
                let lines = change.lines(git)?;
                Ok(FileChange {
                    path: text::plain(change.path.as_os_str().as_encoded_bytes()),
                    added: lines.added.len(),
                    removed: lines.removed.len(),
                })
            };
            let changes = changes::of_commit(git, &id.commit(git)?)?;
            changes.into_iter().map(describe).collect()
        })
        .await
    }
}

fn describe(git: &Repository, id: Id) -> Result<Commit> {
    let commit = id.commit(git)?;
    let author = commit.author();
    Ok(Commit {
        subject: text::plain(commit.summary_bytes().unwrap_or_default()),
        author: text::plain(author.name_bytes()),
        email: text::plain(author.email_bytes()),
        time: Timestamp::from_second(commit.time().seconds()).unwrap_or_default(),
        parents: commit.parent_ids().map(Id::from).collect(),
        id,
    })
}
