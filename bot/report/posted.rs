//! A report as it leaves this machine: without private source, and in brief for a chat.

use super::document::Block;
use super::outline::{self, one_line, percent};
use super::{Outcome, Report, RevertStatus};
use crate::search::Goal;
use crate::signature::{Ending, Signature};

impl Report {
    /// Of a reproducer that may not be shown, only its name and the kind of its failure are left.
    /// Even a failure's title may quote the input.
    pub fn for_posting(&self, may_show: impl Fn(&str) -> bool) -> Self {
        let mut report = self.clone();
        report.reductions.retain(|each| may_show(&each.reproducer));
        for reduced in &mut report.reductions {
            reduced.path = reduced.path.file_name().unwrap_or_default().into();
        }
        if let Outcome::Culprit(culprit) = &mut report.outcome {
            culprit.revert.patch = None;
        }
        let failures = report.failures.iter_mut();
        let mut withheld = failures.filter(|f| !may_show(&f.reproducer)).peekable();
        if withheld.peek().is_some() {
            let note = "Inputs and logs that are not marked publishable are left out.";
            report.notes = vec![note.to_owned()];
        }
        for failure in withheld {
            (failure.commands, failure.expected_output) = (Vec::new(), None);
            failure.signature = failure.signature.take().map(|found| Signature {
                kind: found.kind,
                title: found.kind.to_string(),
                key: found.kind.to_string(),
                ..Signature::of_run(Ending::Exit(1), b"")
            });
        }
        report
    }

    /// All that it says, with a command in the place of the patch that cannot be attached.
    pub fn in_full(&self) -> Vec<Block> {
        let mut blocks = self.blocks();
        let culprit = self.culprit();
        if let Some(culprit) = culprit.filter(|c| c.revert.status == RevertStatus::Verified) {
            let newest_first = culprit.revert.with.iter().rev().chain([&culprit.commit]);
            let ids: Vec<&str> = newest_first.map(|commit| commit.id.0.as_str()).collect();
            let is_merge = culprit.commit.parents.len() > 1;
            let mainline = if is_merge { "-m 1 " } else { "" };
            blocks.push(Block::Code(format!(
                "git revert {mainline}{}",
                ids.join(" ")
            )));
        }
        blocks
    }

    /// What matters most comes first, since the end may be cut off.
    pub fn in_brief(&self) -> Vec<Block> {
        let mut blocks = vec![Block::Title(self.headline())];
        match &self.outcome {
            Outcome::Culprit(culprit) => {
                blocks.push(Block::Fields(vec![
                    ("Commit", culprit.commit.id.to_string()),
                    ("Author", culprit.commit.author.clone()),
                    ("Confidence", percent(self.confidence())),
                ]));
                let heading = outline::revert(self, culprit).into_iter().next();
                blocks.extend(heading.filter(|_| self.goal == Goal::Break));
            }
            Outcome::Suspects(suspects) => {
                blocks.push(Block::List(outline::listed(suspects.iter().map(one_line))));
            }
            Outcome::Flaky | Outcome::Passes | Outcome::NoGoodCommit => {}
        }
        if let Some((signature, failures)) = self.failures_by_signature().first() {
            let name = match self.failures.len() - 1 {
                0 => failures[0].reproducer.clone(),
                more => format!("{} and {more} more", failures[0].reproducer),
            };
            let title = signature.title.clone();
            blocks.push(Block::Fields(vec![
                ("Reproducer", name),
                ("Failure", title),
            ]));
            let excerpt = Some(signature.excerpt.clone()).filter(|text| !text.is_empty());
            blocks.extend(excerpt.map(Block::Code));
        }
        blocks.push(Block::List(outline::listed(self.notes.iter().cloned())));
        blocks.extend(super::reduced::outline(self));
        blocks
    }
}
