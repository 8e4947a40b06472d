//! Runs a test's pipelines, as lit's own shell would, with `pipefail`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;

use super::Test;
use crate::corpus::shell::{Line, Pipeline, Redirect, Stage, Stream, When, Word};
use crate::files;
use crate::process::{self, Job, Kin, Output, Process};
use crate::signature::Ending;

pub(super) struct Ended {
    pub output: Output,
    /// It failed because a command under `not` succeeded.
    pub is_unexpected_success: bool,
}

/// A stage, read as the program it starts and the words in front that change how.
pub struct Invocation<'a> {
    negation: Option<Negation>,
    pub(super) variables: Vec<(&'a str, &'a str)>,
    pub(super) words: &'a [Word],
}

#[derive(Clone, Copy)]
enum Negation {
    /// `not`: it must exit with an error, and not crash.
    MustFail,
    /// `not --crash`.
    MustCrash,
}

impl<'a> Invocation<'a> {
    pub fn of(stage: &'a Stage) -> Self {
        let mut invocation = Self {
            negation: None,
            variables: Vec::new(),
            words: &stage.words,
        };
        while let [first, rest @ ..] = invocation.words {
            let next = rest.first().map_or("-", |word| word.text.as_str());
            match (first.text.as_str(), invocation.negation) {
                ("not" | "!", None) => invocation.negation = Some(Negation::MustFail),
                ("not" | "!", Some(_)) => invocation.negation = None,
                ("--crash", Some(_)) => invocation.negation = Some(Negation::MustCrash),
                ("env" | "export", _) if !next.starts_with('-') => {}
                (word, _) => match word.split_once('=').filter(|(name, _)| !name.contains('/')) {
                    Some(variable) => invocation.variables.push(variable),
                    None => break,
                },
            }
            invocation.words = rest;
        }
        invocation
    }

    /// `None` for what the shell does itself.
    pub fn external_program(&self) -> Option<&'a str> {
        let program = self.words.first()?.text.as_str();
        (!["cd", ":"].contains(&program)).then_some(program)
    }
}

#[derive(Clone, Copy)]
enum Status {
    Ended(Ending),
    UnexpectedSuccess,
}

impl Status {
    const SUCCESS: Self = Self::Ended(Ending::Exit(0));

    fn of(ending: Ending, negation: Option<Negation>) -> Self {
        match (negation, ending) {
            (Some(_), Ending::Exit(0)) => Self::UnexpectedSuccess,
            (Some(Negation::MustFail), Ending::Exit(code)) if !(125..=127).contains(&code) => {
                Self::SUCCESS
            }
            (Some(Negation::MustCrash), Ending::Signal(_)) => Self::SUCCESS,
            _ => Self::Ended(ending),
        }
    }

    fn ending(self) -> Ending {
        match self {
            Self::Ended(ending) => ending,
            Self::UnexpectedSuccess => Ending::Exit(1),
        }
    }

    /// The worst stage speaks for a pipeline: a crash explains the complaint after it.
    fn severity(self) -> u8 {
        const BROKEN_PIPE: i32 = 13;
        match self.ending() {
            Ending::Exit(0) => 0,
            Ending::Signal(BROKEN_PIPE) => 1,
            Ending::Exit(125..=127) => 4,
            Ending::Exit(_) => 2,
            Ending::Signal(_) | Ending::TimedOut => 3,
        }
    }
}

pub(super) struct Shell {
    job: Job,
    folder: PathBuf,
    variables: BTreeMap<String, OsString>,
    is_untrusted: bool,
}

impl Shell {
    pub fn new(test: &Test, root: &Path, scratch: &Path) -> Result<Self> {
        let system = std::env::var_os("PATH").unwrap_or_default();
        let bins = test.bins.iter().map(|bin| files::tidy(&root.join(bin)));
        let variables = [
            (
                "PATH",
                std::env::join_paths(bins.chain(std::env::split_paths(&system)))?,
            ),
            ("TMPDIR", scratch.into()),
            // A stored build is no repository, and git must not look for one above it.
            (
                "GIT_CEILING_DIRECTORIES",
                root.parent().unwrap_or(root).into(),
            ),
        ];
        let is_untrusted = test.reproducer.is_untrusted();
        Ok(Self {
            job: Job::start()?,
            // In the sandbox the build is read-only, and compilers write where they are started.
            folder: if is_untrusted { scratch } else { root }.to_owned(),
            is_untrusted,
            variables: variables
                .map(|(name, value)| (name.to_owned(), value))
                .into(),
        })
    }

    pub fn kin(&self) -> Kin {
        self.job.kin()
    }

    pub async fn run_to_end(mut self, lines: Vec<Line>, limit: Duration) -> Result<Ended> {
        let status = tokio::time::timeout(limit, self.run(&lines)).await;
        let status = status.unwrap_or(Ok(Status::Ended(Ending::TimedOut)))?;
        Ok(Ended {
            output: self.job.finish(status.ending()).await?,
            is_unexpected_success: matches!(status, Status::UnexpectedSuccess),
        })
    }

    async fn run(&mut self, lines: &[Line]) -> io::Result<Status> {
        for line in lines {
            let mut status = Status::SUCCESS;
            for pipeline in &line.0 {
                let skipped = if status.severity() == 0 {
                    When::AfterFailure
                } else {
                    When::AfterSuccess
                };
                if pipeline.when != skipped {
                    status = self.run_pipeline(pipeline).await?;
                }
            }
            if status.severity() > 0 {
                return Ok(status);
            }
        }
        Ok(Status::SUCCESS)
    }

    async fn run_pipeline(&mut self, pipeline: &Pipeline) -> io::Result<Status> {
        let mut started = Vec::new();
        let mut input = None;
        for (index, stage) in pipeline.stages.iter().enumerate() {
            let mut streams = Streams {
                input: input.take(),
                out: self.job.stdout()?.into(),
                err: self.job.stderr()?.into(),
            };
            if index + 1 < pipeline.stages.len() {
                let (reader, writer) = io::pipe()?;
                (input, streams.out) = (Some(reader.into()), writer.into());
            }
            let invocation = Invocation::of(stage);
            started.push((
                self.start(stage, &invocation, streams).await?,
                invocation.negation,
            ));
        }
        let mut worst = Status::SUCCESS;
        for (process, negation) in started {
            let status = match process {
                Ok(process) => Status::of(self.job.wait(process).await?, negation),
                Err(code) => Status::Ended(Ending::Exit(code)),
            };
            if status.severity() > worst.severity() {
                worst = status;
            }
        }
        Ok(worst)
    }

    /// The process, or the exit status of a stage that has already ended.
    async fn start(
        &mut self,
        stage: &Stage,
        invocation: &Invocation<'_>,
        mut streams: Streams,
    ) -> io::Result<Result<Process, i32>> {
        for redirect in &stage.redirects {
            if let Err(error) = streams.redirect(redirect, &self.folder) {
                return self.complain(&format!("{stage}: {error}"), 1);
            }
        }
        let assigned = invocation
            .variables
            .iter()
            .map(|&(name, value)| (name.to_owned(), OsString::from(value)));
        let Some(program) = invocation.external_program() else {
            match invocation.words {
                [cd, folder] if cd.text == "cd" => self.folder.push(&folder.text),
                _ => self.variables.extend(assigned),
            }
            return Ok(Err(0));
        };
        let mut command = process::command(self.find(program)?);
        command
            .arg0(program)
            .current_dir(&self.folder)
            .env("PWD", &self.folder)
            .envs(&self.variables)
            .envs(assigned);
        command.args(
            invocation.words[1..]
                .iter()
                .flat_map(|word| self.expand(word)),
        );
        command.stdin(streams.input.map_or_else(Stdio::null, Stdio::from));
        command.stdout(streams.out).stderr(streams.err);
        match self.job.spawn_redirected(command).await {
            Ok(process) => Ok(Ok(process)),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.complain(&format!("{program}: not found"), 127)
            }
            Err(error) => self.complain(&format!("{program}: {error}"), 126),
        }
    }

    fn find(&self, program: &str) -> io::Result<PathBuf> {
        if program == "firstbad" {
            return std::env::current_exe();
        }
        let on_path = which::which_in(program, self.variables.get("PATH"), &self.folder);
        // A file that untrusted input has written must not stand in for a missing tool.
        let folder = match self.is_untrusted {
            true => Path::new("/"),
            false => &self.folder,
        };
        Ok(on_path.unwrap_or_else(|_| folder.join(program)))
    }

    fn expand(&self, word: &Word) -> Vec<OsString> {
        let folder = glob::Pattern::escape(&self.folder.to_string_lossy());
        let pattern = Path::new(&folder).join(&word.text);
        let matches = word
            .is_glob
            .then(|| glob::glob(&pattern.to_string_lossy()).ok());
        let paths: Vec<_> = matches
            .flatten()
            .into_iter()
            .flatten()
            .flatten()
            .map(OsString::from)
            .collect();
        if paths.is_empty() {
            vec![word.text.clone().into()]
        } else {
            paths
        }
    }

    fn complain(&self, message: &str, code: i32) -> io::Result<Result<Process, i32>> {
        writeln!(self.job.stderr()?, "{message}")?;
        Ok(Err(code))
    }
}

struct Streams {
    input: Option<OwnedFd>,
    out: OwnedFd,
    err: OwnedFd,
}

impl Streams {
    fn redirect(&mut self, redirect: &Redirect, folder: &Path) -> io::Result<()> {
        let (stream, to) = match redirect {
            Redirect::Read(path) => {
                self.input = Some(File::open(folder.join(path))?.into());
                return Ok(());
            }
            Redirect::Write {
                stream,
                path,
                append,
            } => {
                let mut options = File::options();
                options
                    .create(true)
                    .write(true)
                    .append(*append)
                    .truncate(!append);
                (stream, options.open(folder.join(path))?.into())
            }
            Redirect::Join(stream @ Stream::Err) => (stream, self.out.try_clone()?),
            Redirect::Join(stream @ Stream::Out) => (stream, self.err.try_clone()?),
        };
        match stream {
            Stream::Out => self.out = to,
            Stream::Err => self.err = to,
        }
        Ok(())
    }
}
