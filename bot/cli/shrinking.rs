//! Shows a reduction: its progress on standard error, and its result.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde_json::json;

use super::spinner::Spinner;
use super::{INTERRUPTED, Printout};
use crate::reduce::{Progress, Reduction, Size};
use crate::text::counted;

/// Also saves each better result, if there is an `output`.
pub struct Display {
    spinner: Spinner,
    output: Option<PathBuf>,
    /// The stage and the size of the last result, and whether it was saved.
    last: Mutex<Option<(String, Size, bool)>>,
}

impl Display {
    pub fn start(output: Option<&Path>) -> Self {
        Self {
            spinner: Spinner::start(),
            output: output.map(Path::to_owned),
            last: Mutex::default(),
        }
    }

    pub fn show(&self, progress: &Progress) {
        let (stage, size) = (progress.stage, progress.best.size());
        let runs = counted(progress.runs, "run");
        self.spinner
            .doing(format!("{size} after {runs}; trying {stage}"));
        if !progress.is_better {
            return;
        }
        // A file that cannot be written is an error at the end, when it is written again.
        let is_saved =
            (self.output.as_ref()).is_some_and(|output| progress.best.save(output).is_ok());
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((finished, size, _)) = last.replace((stage.to_owned(), size, is_saved))
            && finished != stage
        {
            self.say(&format!("{finished:>25}  {size}"));
        }
    }

    pub fn say(&self, text: &str) {
        self.spinner.say(text);
    }

    pub fn interrupted(&self) -> Printout {
        let last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let saved = last.as_ref().filter(|last| last.2).map(|last| last.1);
        let output = self.output.as_ref().filter(|_| saved.is_some());
        let output = output.map(|path| path.to_string_lossy());
        Printout {
            text: match output.as_ref().zip(saved) {
                Some((output, size)) => format!("Interrupted; {output} holds {size}\n"),
                None => "Interrupted before anything was removed\n".to_owned(),
            },
            json: json!({ "output": output, "after": saved, "finished": false }),
            status: INTERRUPTED,
        }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.spinner.stop();
    }
}

pub fn summary(reduction: &Reduction, runs: usize) -> String {
    let (before, after) = (reduction.original.size(), reduction.reduced.size());
    let mut text = format!("Reduced {before} to {after} in {}\n", counted(runs, "run"));
    if !reduction.is_finished {
        text += "The time ran out; reduce the result again to go on\n";
    }
    if after.instructions == Some(0) && before.instructions != Some(0) {
        text += "No code is left: check that the test does not hold for any input\n";
    }
    text.extend((reduction.guilty_pass.iter()).map(|pass| format!("Guilty pass: {pass}\n")));
    if reduction.reduced.has_run_lines {
        let commands = reduction.reduced.commands();
        text.extend(commands.iter().map(|line| format!("Command: {line}\n")));
    }
    text
}
