//! The things that can be posted.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::repo::Id;

/// Its texts are in the destination's markup, and within its limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Post {
    /// In a channel, or under the issue or pull request with that number.
    Message {
        channel: String,
        /// Whom to write to if the channel is closed to the bot.
        user: Option<String>,
        text: String,
    },
    Issue {
        title: String,
        body: String,
        is_open: bool,
    },
    Status {
        commit: Id,
        is_failure: bool,
        description: String,
        url: Option<String>,
    },
    /// On the pull request that brought a commit, if one did.
    PullComment {
        commit: Id,
        text: String,
    },
    Revert(Revert),
    /// Takes the place of the earlier post with its key, and is not made if that never arrived.
    /// For a revert, it closes the pull request.
    Correction {
        post: Box<Post>,
    },
}

/// A branch, and a draft pull request for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revert {
    pub culprit: Id,
    /// The revert itself, which is in the mirror.
    pub commit: Id,
    pub base: String,
    pub branch: String,
    pub title: String,
    pub body: String,
}

/// What a destination calls a post. The id is empty if there was nothing to post after all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
    pub url: Option<String>,
}

impl Post {
    pub(super) fn into_correction(self) -> Self {
        let post = Box::new(self);
        Self::Correction { post }
    }

    pub(super) fn is_correction(&self) -> bool {
        matches!(self, Self::Correction { .. })
    }

    /// What it says, whether or not it is a correction.
    pub(super) fn content(&self) -> &Self {
        match self {
            Self::Correction { post } => post,
            post => post,
        }
    }

    /// What creating it makes. An issue can only be closed afterwards.
    pub(super) fn as_created(&self) -> Self {
        let mut post = self.clone();
        if let Self::Issue { is_open, .. } = &mut post {
            *is_open = true;
        }
        post
    }
}

/// What it is, and then its text.
impl fmt::Display for Post {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let state = |is_open: bool| if is_open { "open" } else { "closed" };
        match self {
            Self::Message { channel, text, .. } => write!(f, "message in {channel}\n{text}"),
            Self::Issue {
                title,
                body,
                is_open,
            } => write!(f, "{} issue: {title}\n{body}", state(*is_open)),
            Self::Status {
                commit,
                description,
                ..
            } => write!(f, "status of {}\n{description}", commit.short()),
            Self::PullComment { commit, text } => {
                write!(
                    f,
                    "comment on the pull request of {}\n{text}",
                    commit.short()
                )
            }
            Self::Revert(revert) => write!(
                f,
                "draft pull request from {}: {}\n{}",
                revert.branch, revert.title, revert.body
            ),
            Self::Correction { post } => match &**post {
                Self::Revert(revert) => write!(f, "closing of the draft from {}", revert.branch),
                post => write!(f, "correction of the {post}"),
            },
        }
    }
}
