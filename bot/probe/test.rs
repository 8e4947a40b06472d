//! A reproducer, with each name in its commands tied to the build or to the user's machine.
//!
//! The ties are made once, against the newest build, and hold for every other one. A tool that an
//! older build lacks is therefore missing there, and never quietly taken from somewhere else.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::loans::{Lender, Loan};
use super::recipe::{digests, stamp, stamps_of_programs};
use super::shell::Invocation;
use super::{Found, Survey, vetting};
use crate::corpus::shell::Line;
use crate::corpus::{Form, Mentions, NO_SCRATCH, Reproducer};
use crate::error::advise;
use crate::files;

/// Where builds usually leave their programs, for when the user does not say.
const USUAL_BINS: [&str; 5] = ["build/bin", "bin", "target/release", "target/debug", "."];

/// A plain command that starts with one of these is meant to run the build's, not the system's.
const COMPILERS: [&str; 11] = [
    "cc", "c++", "g++", "opt", "llc", "lli", "clang", "clang++", "tcc", "gcc", "rustc",
];

const RUNNERS: [&str; 7] = ["sh", "bash", "python3", "make", "ninja", "cmake", "cargo"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Test {
    pub reproducer: Reproducer,
    /// The folders of the build that come first on `PATH`.
    pub bins: Vec<String>,
    /// The programs that must be found there.
    pub tools: BTreeSet<String>,
    pub loans: Vec<Loan>,
    /// Where its scripts may read files that they do not name.
    pub folders_in_reach: Vec<PathBuf>,
    /// It writes into the build's folder, so nothing may run beside it.
    pub runs_alone: bool,
    /// Verdicts are shared only between equal keys.
    pub key: String,
}

/// A reproducer before the ties are made.
pub struct Unbound {
    reproducer: Reproducer,
    mentions: Mentions,
    bins: Vec<String>,
    has_artifacts: bool,
}

impl Unbound {
    pub fn new(reproducer: Reproducer, bin: Option<&str>, artifacts: &[String]) -> Self {
        let near_artifacts = artifacts
            .iter()
            .flat_map(|path| Path::new(path).ancestors().take(2));
        let guesses = (near_artifacts.filter_map(Path::to_str))
            .filter(|folder| !folder.is_empty() && !folder.contains('*'))
            .chain(USUAL_BINS);
        let bins = bin.map_or_else(|| guesses.collect(), |bin| vec![bin]);
        Self {
            mentions: Mentions::of_reproducer(&reproducer),
            has_artifacts: !artifacts.is_empty(),
            bins: bins.into_iter().map(str::to_owned).collect(),
            reproducer,
        }
    }

    /// The paths that [`Self::bind`] must know about.
    pub fn paths_to_survey<'a>(
        &'a self,
        checkout: Option<&'a Path>,
    ) -> impl Iterator<Item = String> {
        let in_bins = (self.bins.iter())
            .flat_map(|bin| self.bare_names().map(move |name| format!("{bin}/{name}")));
        let users = self
            .lender(checkout)
            .into_iter()
            .flat_map(|lender| lender.places(&self.mentions));
        let named = self.relative_words().chain(&self.bins).cloned();
        in_bins.chain(named).chain(users.map(|(_, place)| place))
    }

    /// `checkout` is the top of the user's own checkout, if they have one.
    pub fn bind(&self, survey: &Survey, checkout: Option<&Path>) -> Result<Test> {
        let found = |path: &str| survey.get(path).copied().unwrap_or(Found::Nothing);
        let provides = |bin: &str, name: &str| found(&format!("{bin}/{name}")) == Found::Program;
        let programs = self.programs();
        // With several guesses, only those that hold a program which is run: a script at the top
        // of a source tree must not shadow the system's `test` or `install`.
        let is_wanted = |bin: &&String| {
            let names = self
                .bare_names()
                .filter(|name| *bin != "." || programs.contains(*name));
            self.bins.len() == 1 || { names }.any(|name| provides(bin, name))
        };
        let bins: Vec<String> = self.bins.iter().filter(is_wanted).cloned().collect();
        let tools: BTreeSet<String> = (self.bare_names())
            .filter(|name| bins.iter().any(|bin| provides(bin, name)))
            .cloned()
            .collect();
        let uses_build =
            !tools.is_empty() || self.relative_words().any(|w| found(w) != Found::Nothing);
        if let Some(sandbox) = &self.reproducer.sandbox {
            // Each run checks this too, but could give no advice.
            vetting::check(&self.reproducer.lines, sandbox, |tool| tools.contains(tool))
                .map_err(|why| advise(why, "change the command, or `tools` under [sandbox]"))?;
        }
        self.check_programs(&programs, &tools, uses_build)?;
        if let [bin] = self.bins.as_slice()
            && found(bin) == Found::Nothing
            && self
                .bare_names()
                .any(|name| COMPILERS.contains(&name.as_str()))
            && !uses_build
        {
            let cause = format!(
                "the build has no folder `{bin}`, so the system's compiler would be tested"
            );
            return Err(advise(
                cause,
                "check --bin, and that --build makes it and --artifact keeps it",
            ));
        }

        let mut reproducer = self.reproducer.clone();
        let mut inputs = self.mentions.files.clone();
        let mut loans = Vec::new();
        if let Some(lender) = self.lender(checkout) {
            let provided = lender.provided(&self.mentions, survey);
            // A stored build holds what the user chose. What its scripts need must be among that,
            // and never comes from the checkout, which is of another commit.
            let unread = if self.has_artifacts {
                provided.as_slice()
            } else {
                &[]
            };
            loans = lender.loans(&Mentions::without_reading(&self.reproducer, unread), survey);
            loans.retain(|loan| !tools.iter().any(|tool| loan.from.ends_with(tool)));
            let respelt = |line: &Line| line.map_words(|word| lender.respell(word, survey));
            reproducer.lines = reproducer.lines.iter().map(respelt).collect();
            // A script that runs from the checkout itself may read what lies beside it.
            let is_in_checkout = |file: &PathBuf| checkout.is_some_and(|top| file.starts_with(top));
            if !self.mentions.absolute_files.iter().any(is_in_checkout) {
                inputs.retain(|file| !provided.contains(file));
            }
            inputs.extend(loans.iter().map(|loan| loan.from.clone()));
        }
        let is_script =
            |program: &String| RUNNERS.contains(&program.as_str()) || program.contains('/');
        let reads_anything = self.lender(checkout).is_some() || programs.iter().any(is_script);
        let mut test = Test {
            runs_alone: matches!(reproducer.form, Form::Command { .. })
                || self
                    .mentions
                    .outputs
                    .iter()
                    .any(|path| !path.starts_with('/') && path != "-"),
            reproducer,
            bins,
            tools,
            loans,
            folders_in_reach: if reads_anything {
                self.mentions.folders()
            } else {
                Vec::new()
            },
            key: String::new(),
        };
        test.key = self.key(&test, &inputs)?;
        Ok(test)
    }

    fn key(&self, test: &Test, inputs: &BTreeSet<PathBuf>) -> Result<String> {
        let programs = self.programs();
        let system_tools = programs.difference(&test.tools).map(String::as_str);
        let Reproducer {
            form,
            lines,
            expected_output,
            expects_failure,
            unsupported,
            ..
        } = &test.reproducer;
        // A lit file is the same test wherever it is kept, but its name may decide its language.
        let name = match form {
            Form::Lit { path } => path.file_name().map(|name| name.to_string_lossy()),
            Form::Command { .. } => None,
        };
        let ourselves = programs
            .contains("firstbad")
            .then(std::env::current_exe)
            .transpose()?;
        let key = files::key_of(&(
            (name, lines, expected_output, expects_failure, unsupported),
            (&test.bins, &test.tools, &self.mentions.variables),
            digests(inputs.iter())?,
            stamps_of_programs(system_tools),
            ourselves.map(|path| stamp(&path)),
        ));
        Ok(match &test.reproducer.sandbox {
            Some(sandbox) => files::key_of(&(key, sandbox)),
            None => key,
        })
    }

    fn check_programs(
        &self,
        programs: &BTreeSet<String>,
        tools: &BTreeSet<String>,
        uses_build: bool,
    ) -> Result<()> {
        let name = &self.reproducer.name;
        let where_to_look = "check --build, and name the folder that holds the compiler with --bin \
                             (and --artifact, if you use it)";
        if self.reproducer.unsupported.is_some() {
            return Ok(());
        }
        let is_users = |program: &str| {
            self.mentions
                .files
                .iter()
                .any(|file| file.ends_with(program))
        };
        let mut bare = programs
            .difference(tools)
            .filter(|program| !program.contains('/'));
        if let Some(missing) =
            bare.find(|p| *p != "firstbad" && !is_users(p) && which::which(p).is_err())
        {
            let cause =
                format!("{name} runs `{missing}`, which is neither in the build nor on PATH");
            return Err(advise(cause, format!("install it; or {where_to_look}")));
        }
        // What these go on to run cannot be seen from here.
        let is_opaque = |program: &String| {
            RUNNERS.contains(&program.as_str())
                || (program.contains('/') && !program.starts_with(NO_SCRATCH))
        };
        let meant_the_build = match self.reproducer.form {
            Form::Lit { .. } => !programs.iter().any(is_opaque),
            Form::Command { .. } => programs.iter().any(|p| COMPILERS.contains(&p.as_str())),
        };
        if meant_the_build && !uses_build {
            let cause = format!(
                "{name} runs nothing from the build, so it would test the system's compiler"
            );
            return Err(advise(cause, where_to_look));
        }
        Ok(())
    }

    /// The programs that its commands start.
    fn programs(&self) -> BTreeSet<String> {
        let lines = self.reproducer.commands(Path::new(NO_SCRATCH));
        let stages = lines.iter().flat_map(|line| line.stages());
        let started = stages.filter_map(|stage| Invocation::of(stage).external_program());
        started.map(str::to_owned).collect()
    }

    fn bare_names(&self) -> impl Iterator<Item = &String> {
        self.relative_words().filter(|word| !word.contains('/'))
    }

    fn relative_words(&self) -> impl Iterator<Item = &String> {
        let stays_inside = |word: &&String| {
            let mut parts = Path::new(word).components();
            !word.is_empty()
                && !word.starts_with('-')
                && parts.all(|part| matches!(part, Component::Normal(_)))
        };
        self.mentions.words.iter().filter(stays_inside)
    }

    fn lender<'a>(&'a self, checkout: Option<&'a Path>) -> Option<Lender<'a>> {
        match &self.reproducer.form {
            Form::Command { folder } if !self.reproducer.is_untrusted() => {
                Some(Lender { folder, checkout })
            }
            _ => None,
        }
    }
}
