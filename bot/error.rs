//! Errors that tell the user what to do next.

/// A cause, and the next step to take.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Advice {
    pub cause: String,
    pub next_step: String,
}

pub fn advise(cause: impl Into<String>, next_step: impl Into<String>) -> anyhow::Error {
    anyhow::Error::new(Advice {
        cause: cause.into(),
        next_step: next_step.into(),
    })
}
