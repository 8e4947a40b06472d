//! A broken build is bisected like any other failure, with the build itself as the reproducer.

use anyhow::Result;

use super::Triage;
use crate::config::Config;
use crate::corpus::Reproducer;
use crate::text::quoted;

impl Triage {
    /// A triage that only checks commits out, in a worktree of its own, and the reproducer that
    /// builds them there.
    pub fn for_broken_build(&self) -> Result<(Self, Reproducer)> {
        let folder = self.config.work_folder().join("broken-build");
        let mut script = format!("(\n{}\n)", self.config.build.as_deref().unwrap_or(":"));
        for artifact in (self.config.artifacts.iter()).filter(|a| !a.contains(['*', '?', '['])) {
            script += &format!(" && ls -d {} >/dev/null", quoted(artifact));
        }
        let config = Config {
            build: None,
            artifacts: Vec::new(),
            bin: None,
            timeout: Some(self.config.build_timeout),
            ..self.config.clone()
        };
        let triage = Self {
            prober: super::open_prober(&config, &self.repo, &folder, self.was_moved)?,
            was_moved: self.was_moved,
            config,
            repo: self.repo.clone(),
            db: self.db.clone(),
            _locks: self._locks.clone(),
        };
        let command = ["sh".to_owned(), "-c".to_owned(), script];
        let empty = folder.join("scratch");
        std::fs::create_dir_all(&empty)?;
        Ok((triage, Reproducer::of_command(&command, &empty)))
    }
}
