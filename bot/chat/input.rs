//! Makes an untrusted reproducer of what a request brings, and keeps it under `inputs` in the state.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::task::spawn_blocking;

use super::grammar::Ask;
use super::{Request, gather, retention};
use crate::corpus::{Dialect, Form, Reproducer};
use crate::delivery::Courier;
use crate::error::advise;
use crate::files;
use crate::intake::{self, Assembled};
use crate::probe::{self, vetting};

pub struct Input {
    pub reproducer: Reproducer,
    pub path: PathBuf,
    /// Those who will read the verdict could see the input already.
    pub may_quote: bool,
}

pub async fn take(courier: &Courier, request: &Request, ask: &Ask) -> Result<Input> {
    let config = &courier.service.config;
    let (link, name) = match ask.subject.as_deref() {
        Some(link) if gather::is_link(link) => (Some(link), None),
        name => (None, name.map(str::to_owned)),
    };
    let (pieces, may_quote) = gather::pieces(courier, request, link).await?;
    let (command, dialect) = (ask.command.clone(), config.dialect.clone());
    // A large file takes a while, and other requests have a deadline.
    let (file, mut reproducer) = spawn_blocking(move || {
        let has_default = dialect.default_run.is_some();
        let file = intake::assemble(&pieces, name.as_deref(), command.as_deref(), has_default)?;
        read(&file, &dialect).map(|reproducer| (file, reproducer))
    })
    .await??;
    probe::check_sandbox(&config.dialect.sandbox).await?;

    let inputs = config.state.join("inputs");
    let top = inputs.clone();
    let path = spawn_blocking(move || store(&file, &top)).await??;
    if let Err(error) = retention::thin_out(courier, inputs).await {
        tracing::warn!(error = format!("{error:#}"), "Could not remove old inputs");
    }
    reproducer.form = Form::Lit { path: path.clone() };
    Ok(Input {
        reproducer,
        path,
        may_quote,
    })
}

/// From a scratch copy, so that what is refused is not kept.
fn read(file: &Assembled, dialect: &Dialect) -> Result<Reproducer> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(&file.name);
    fs::write(&path, &file.text)?;
    let read = Reproducer::of_file(&path, dialect).map_err(|error| {
        let cause = (error.to_string()).replace(&format!("{}/", folder.path().display()), "");
        advise(cause, "mend that line; no `RUN:` line is given to a shell")
    })?;
    let Some(reproducer) = read.filter(Reproducer::is_untrusted) else {
        let cause = "the input has no `RUN:` line that runs anything";
        let next_step = "give the command, as in `/bisect -- opt -O2 {}`";
        return Err(advise(cause, next_step));
    };
    // What the build has is checked again when there is one.
    vetting::check(&reproducer.lines, &dialect.sandbox, |_| true)
        .map_err(|why| advise(why, "change the command"))?;
    let name = file.name.clone();
    Ok(Reproducer { name, ..reproducer })
}

/// The same input has the same path, and so joins the same job.
fn store(file: &Assembled, inputs: &Path) -> Result<PathBuf> {
    let folder = inputs.join(files::key_of(&(&file.name, &file.text)));
    let path = std::path::absolute(folder.join(&file.name))?;
    fs::create_dir_all(&folder)?;
    files::replace(&path, file.text.as_bytes())?;
    Ok(path)
}
