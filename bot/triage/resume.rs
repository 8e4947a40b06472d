//! Lets an interrupted search go on with its trials.
//!
//! The ledger has their builds and verdicts, but only by tree. Which commits each tree lacks is
//! kept in a file until the bisection ends. These are hints, so losing the file loses only time.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use super::bisect::Inquiry;
use super::trials::Tried;
use crate::files;
use crate::repo::Id;

type Kept = (Id, Vec<Tried>, HashMap<String, Vec<Id>>);

impl Inquiry<'_> {
    pub fn keep_trials(&self) {
        let kept = serde_json::to_vec(&(&self.tip.commit, &self.trials, &self.undone));
        let _ = files::replace(&self.trials_file(), &kept.expect("it is plain data"));
    }

    pub fn recall_trials(&mut self) {
        let kept = fs::read(self.trials_file()).unwrap_or_default();
        if let Ok((tip, trials, undone)) = serde_json::from_slice::<Kept>(&kept)
            && tip == self.tip.commit
        {
            (self.trials, self.undone) = (trials, undone);
        }
    }

    pub fn drop_kept_trials(&self) {
        let _ = files::remove(&self.trials_file());
    }

    fn trials_file(&self) -> PathBuf {
        self.bench.triage.config.state.join("trials.json")
    }
}
