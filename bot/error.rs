//! Errors that tell the user what to do next.

/// A cause, and the next step to take.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Advice {
    pub cause: String,
    pub next_step: String,
    /// It lies with a disk or a remote, and may end without anybody's help.
    pub is_outage: bool,
}

pub fn advise(cause: impl Into<String>, next_step: impl Into<String>) -> anyhow::Error {
    anyhow::Error::new(Advice {
        cause: cause.into(),
        next_step: next_step.into(),
        is_outage: false,
    })
}

/// Like [`advise`], for an error that the service waits out.
pub fn outage(cause: impl Into<String>, next_step: impl Into<String>) -> anyhow::Error {
    anyhow::Error::new(Advice {
        cause: cause.into(),
        next_step: next_step.into(),
        is_outage: true,
    })
}

pub fn is_outage(error: &anyhow::Error) -> bool {
    (error.downcast_ref::<Advice>()).is_some_and(|advice| advice.is_outage)
}
