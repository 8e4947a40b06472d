//! What a report says, and in what order.

use super::document::Block;
use super::{Culprit, Failure, Outcome, Report, RevertStatus, Role, Within};
use crate::repo::Commit;
use crate::search::Goal;
use crate::signature::Signature;
use crate::text::{counted, quoted, span};

/// Longer lists are cut here; the JSON has all of each.
const MOST_LISTED: usize = 20;

pub fn of(report: &Report) -> Vec<Block> {
    let mut blocks = vec![Block::Title(report.headline())];
    match &report.outcome {
        Outcome::Culprit(culprit) => blocks.push(Block::Fields(facts(report, culprit))),
        Outcome::Suspects(suspects) => {
            let sureness = percent(report.confidence());
            blocks.push(Block::Paragraph(format!(
                "It is one of these ({sureness} confidence):"
            )));
            blocks.push(Block::List(listed(suspects.iter().map(one_line))));
        }
        Outcome::Flaky | Outcome::Passes | Outcome::NoGoodCommit => {}
    }
    if !report.notes.is_empty() {
        blocks.push(Block::List(listed(report.notes.iter().cloned())));
    }
    for (signature, failures) in report.failures_by_signature().into_iter().take(MOST_LISTED) {
        blocks.push(Block::Heading(format!("Failure: {}", signature.title)));
        let mut fields = labelled(
            "Reproducer",
            listed(failures.iter().map(|f| f.reproducer.clone())),
        );
        fields.extend(signature.pass.clone().map(|pass| ("Pass", pass)));
        fields.extend(
            signature
                .function
                .clone()
                .map(|function| ("Function", function)),
        );
        blocks.push(Block::Fields(fields));
        blocks.extend(
            (!signature.excerpt.is_empty()).then(|| Block::Code(signature.excerpt.clone())),
        );
    }
    blocks.extend(super::reduced::outline(report));
    if let Some(commands) = report.commands_to_reproduce() {
        blocks.extend([
            Block::Heading("To reproduce".to_owned()),
            Block::Code(commands),
        ]);
    }
    if let Some(culprit) = report.culprit() {
        blocks.extend([Block::Heading("Evidence".to_owned()), evidence(report)]);
        if report.goal == Goal::Break {
            blocks.extend(revert(report, culprit));
        }
    }
    blocks
}

impl Report {
    /// The reproducer's name, or how many there are.
    pub fn what_fails(&self) -> String {
        match self.failures.as_slice() {
            [only] => only.reproducer.clone(),
            several => counted(several.len(), "reproducer"),
        }
    }

    /// The answer in one line.
    pub fn headline(&self) -> String {
        let what = self.what_fails();
        match (&self.outcome, self.goal) {
            (Outcome::Culprit(culprit), Goal::Break) => {
                format!("Culprit: {}", one_line(&culprit.commit))
            }
            (Outcome::Culprit(culprit), Goal::Fix) => {
                format!("Fixed by: {}", one_line(&culprit.commit))
            }
            (Outcome::Suspects(suspects), _) => format!(
                "No single culprit: {} for {what}",
                counted(suspects.len(), "suspect")
            ),
            (Outcome::Flaky, _) => format!("Flaky, and no commit made it so: {what}"),
            (Outcome::Passes, _) => format!("No failure to bisect: {what}"),
            (Outcome::NoGoodCommit, _) => format!("No good commit: {what}"),
        }
    }

    pub(super) fn failures_by_signature(&self) -> Vec<(&Signature, Vec<&Failure>)> {
        let failing = self
            .failures
            .iter()
            .filter_map(|failure| Some((failure.signature.as_ref()?, failure)));
        super::replay::group_by_signature(failing)
    }

    /// For the first failure, at the first commit known to show it.
    pub(super) fn commands_to_reproduce(&self) -> Option<String> {
        let failing = match (&self.outcome, self.goal) {
            (Outcome::Culprit(culprit), Goal::Break) => &culprit.commit.id,
            (Outcome::Culprit(culprit), Goal::Fix) => culprit.commit.parents.first()?,
            (Outcome::Suspects(_), Goal::Break) => &self.new,
            _ => return None,
        };
        let failure = &self.failures[0];
        let mut lines = vec![format!("git checkout {failing}")];
        lines.extend(
            self.build_command
                .iter()
                .map(|command| command.trim().to_owned()),
        );
        lines.extend(failure.commands.iter().cloned());
        if let Some(expected) = &failure.expected_output {
            let shown = expected.lines().take(5).map(|line| format!("#   {line}"));
            lines.extend(std::iter::once("# It should print:".to_owned()).chain(shown));
        }
        Some(lines.join("\n"))
    }
}

fn facts(report: &Report, culprit: &Culprit) -> Vec<(&'static str, String)> {
    let Commit {
        id,
        author,
        email,
        time,
        ..
    } = &culprit.commit;
    let mut facts = vec![
        ("Commit", id.to_string()),
        ("Author", format!("{author} <{email}>")),
        (
            "Age",
            format!(
                "{} (committed {})",
                span(report.time.as_second() - time.as_second()),
                time.strftime("%Y-%m-%d %H:%M UTC")
            ),
        ),
    ];
    facts.extend(
        culprit
            .landed_through
            .iter()
            .map(|merge| ("Merged by", one_line(merge))),
    );
    let files = culprit
        .files
        .iter()
        .map(|file| format!("{} (+{} -{})", file.path, file.added, file.removed));
    facts.extend(labelled("Files", listed(files)));
    if let Some(inside) = &culprit.inside {
        let (path, from, to) = (&inside.path, inside.from.short(), inside.to.short());
        facts.push(("Submodule", format!("{path} moves from {from} to {to}")));
        facts.extend(match &inside.within {
            Within::Culprit(commit) => vec![(
                "Inside it",
                format!("{} {} ({})", commit.id, commit.subject, commit.author),
            )],
            Within::Suspects(commits) => labelled("Suspects", listed(commits.iter().map(one_line))),
        });
    }
    facts.extend(culprit.relandings.iter().map(|earlier| {
        (
            "Relands",
            format!(
                "{}, which {} reverted",
                earlier.landed.short(),
                earlier.reverted.short()
            ),
        )
    }));
    facts.push(("Confidence", percent(report.confidence())));
    facts
}

fn evidence(report: &Report) -> Block {
    let heading = |(role, step): &(Role, super::Step)| match role {
        Role::Parent => format!("parent {}", step.commit.short()),
        Role::Culprit if report.goal == Goal::Fix => format!("fix {}", step.commit.short()),
        Role::Culprit => format!("culprit {}", step.commit.short()),
        Role::Tip => format!("tip {}", step.commit.short()),
        Role::Revert => "tip with revert".to_owned(),
    };
    let columns = report.failures[0].evidence.iter().map(heading);
    let mut rows = vec![
        std::iter::once("reproducer".to_owned())
            .chain(columns)
            .collect(),
    ];
    rows.extend(report.failures.iter().take(MOST_LISTED).map(|failure| {
        let cells = failure.evidence.iter().map(|(_, step)| step.summary());
        std::iter::once(failure.reproducer.clone())
            .chain(cells)
            .collect()
    }));
    Block::Table(rows)
}

pub(super) fn revert(report: &Report, culprit: &Culprit) -> Vec<Block> {
    let revert = &culprit.revert;
    let tip = report.new.short();
    let (status, meaning) = match revert.status {
        RevertStatus::Verified => ("verified", format!("With it, {tip} builds, the failure is gone, and no other reproducer starts to fail.")),
        RevertStatus::Conflicts => (
            "not verified, since it conflicts",
            "Too many later commits build on it for a revert to be the simple way out. Fix it forward.".to_owned(),
        ),
        RevertStatus::DoesNotBuild => ("not verified, since it does not build", "Later commits rely on what it added.".to_owned()),
        RevertStatus::DoesNotFix => ("not verified, since it does not fix the failure", format!("Something else in {tip} fails too.")),
        RevertStatus::BreaksOthers => (
            "not verified, since it breaks other reproducers",
            format!("It fixes the failure, but breaks {}.", listed(revert.breaks.iter().cloned()).join(", ")),
        ),
        RevertStatus::NotTried => ("not tried", String::new()),
    };
    let mut blocks = vec![
        Block::Heading(format!("Revert: {status}")),
        Block::Paragraph(meaning),
    ];
    let mut fields = labelled("Conflicts in", listed(revert.conflicts.iter().cloned()));
    fields.extend(labelled(
        "Goes with",
        listed(revert.with.iter().map(one_line)),
    ));
    fields.extend(labelled(
        "Left as it is",
        listed(
            revert
                .left_alone
                .iter()
                .map(|path| format!("{path} (a test or doc that conflicts)")),
        ),
    ));
    if revert.status != RevertStatus::Verified || !revert.with.is_empty() {
        let stretch = counted(culprit.untested, "commit");
        fields.push((
            "Since then",
            format!(
                "every later commit tested fails; the longest stretch left untested is {stretch}"
            ),
        ));
    }
    blocks.extend((!fields.is_empty()).then_some(Block::Fields(fields)));
    if let Some(patch) = revert
        .patch
        .as_ref()
        .filter(|_| revert.status == RevertStatus::Verified)
    {
        let option = if patch.text.contains('\r') {
            " --keep-cr"
        } else {
            ""
        };
        blocks.push(Block::Code(format!(
            "git am{option} {}",
            quoted(&patch.path.to_string_lossy())
        )));
        blocks.extend([
            Block::Heading("Commit message".to_owned()),
            Block::Code(patch.message.clone()),
        ]);
    }
    blocks
}

pub(super) fn one_line(commit: &Commit) -> String {
    format!("{} {}", commit.id.short(), commit.subject)
}

pub(super) fn listed(items: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = items
        .len()
        .checked_sub(MOST_LISTED)
        .filter(|&more| more > 0);
    items
        .take(MOST_LISTED)
        .chain(more.map(|more| format!("and {more} more")))
        .collect()
}

/// Fields of which only the first has the label.
fn labelled(label: &'static str, values: Vec<String>) -> Vec<(&'static str, String)> {
    std::iter::once(label)
        .chain(std::iter::repeat(""))
        .zip(values)
        .collect()
}

/// Rounded down, so that it never claims more than was found, nor certainty.
pub(super) fn percent(probability: f64) -> String {
    format!("{}%", ((probability * 1e4).floor() / 100.0).min(99.99))
}
