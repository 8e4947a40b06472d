//! What a node must have just as the coordinator does. The keys of builds and tests describe the
//! coordinator's machine, so a node that differs would file its results under a false name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::corpus::{Mentions, NO_SCRATCH};
use crate::files;
use crate::probe::{Invocation, Recipe, Task};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Expectations {
    /// The digest of the program that each name leads to, if it leads to one.
    programs: BTreeMap<String, Option<String>>,
    contents: BTreeMap<PathBuf, Option<String>>,
    /// These only have to be there.
    paths: BTreeSet<PathBuf>,
    /// The names of the environment variables that are read.
    pub variables: BTreeSet<String>,
}

impl Expectations {
    /// `repository` is the user's own, whose objects the mirror borrows.
    pub fn of_recipe(recipe: &Recipe, repository: Option<&Path>) -> Self {
        let host = &recipe.host;
        Self {
            programs: (host
                .programs
                .iter()
                .map(|name| (name.clone(), program(name))))
            .collect(),
            contents: (host.files.iter().map(|path| (path.clone(), content(path)))).collect(),
            paths: repository.into_iter().map(Path::to_owned).collect(),
            variables: host.variables.clone(),
        }
    }

    pub fn add_tests(&mut self, tasks: &[Task]) {
        for test in tasks.iter().map(|task| &task.job.test) {
            let mentions = Mentions::of_reproducer(&test.reproducer);
            self.paths.extend(mentions.files);
            self.paths
                .extend(test.loans.iter().map(|loan| loan.from.clone()));
            self.variables.extend(mentions.variables.into_keys());
            let lines = test.reproducer.commands(Path::new(NO_SCRATCH));
            let stages = lines.iter().flat_map(|line| line.stages());
            let started = stages.filter_map(|stage| Invocation::of(stage).external_program());
            let is_systems = |name: &&str| {
                !name.contains('/') && *name != "firstbad" && !test.tools.contains(*name)
            };
            for name in started.filter(is_systems) {
                let known = self.programs.entry(name.to_owned());
                known.or_insert_with(|| program(name));
            }
        }
    }

    /// The first that this machine does not meet, as what it "has" or "lacks".
    pub fn unmet(&self) -> Option<String> {
        let difference = |what: String, wanted: &Option<String>, found| match (wanted, &found) {
            _ if *wanted == found => None,
            (None, _) => Some(format!("has a {what} that the coordinator lacks")),
            (_, None) => Some(format!("lacks {what}")),
            _ => Some(format!("has another {what} than the coordinator")),
        };
        let programs = (self.programs.iter())
            .filter_map(|(name, wanted)| difference(format!("`{name}`"), wanted, program(name)));
        let contents = (self.contents.iter()).filter_map(|(path, wanted)| {
            difference(path.display().to_string(), wanted, content(path))
        });
        let missing = self.paths.iter().filter(|path| !path.exists());
        let missing = missing.map(|path| format!("lacks {}", path.display()));
        programs.chain(contents).chain(missing).next()
    }
}

fn program(name: &str) -> Option<String> {
    content(&which::which(name).ok()?)
}

/// Not a stamp, since installing one package on two machines may date its files differently.
fn content(path: &Path) -> Option<String> {
    Some(files::digest(path).ok()?.to_string())
}
