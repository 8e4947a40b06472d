//! Gathers findings with one answer into a report, and writes its patch.

use std::path::Path;

use anyhow::Result;

use super::bisect::Inquiry;
use super::explain::{Answer, Finding, step_at};
use crate::probe::{Source, Test};
use crate::repo::{Commit, Id};
use crate::report::{Culprit, Failure, Outcome, Patch, Report, Revert, Role};
use crate::search::Goal;
use crate::text::{self, quoted};

impl Inquiry<'_> {
    pub async fn report(&mut self, findings: &[Finding]) -> Result<Report> {
        let repo = self.bench.triage.repo.clone();
        let mut notes = self.range.notes.clone();
        for finding in findings {
            let name = &self.tests[finding.test].reproducer.name;
            let is_shared = |note: &String| findings.iter().all(|other| other.notes.contains(note));
            for note in &finding.notes {
                let note = if is_shared(note) {
                    note.clone()
                } else {
                    format!("{name}: {note}")
                };
                notes.extend((!notes.contains(&note)).then_some(note));
            }
        }
        let outcome = match &findings[0].answer {
            Answer::Culprit(id) => {
                Outcome::Culprit(Box::new(self.culprit(id, findings, &mut notes).await?))
            }
            Answer::Suspects(ids) => Outcome::Suspects(repo.describe_all(ids).await?),
            Answer::Flaky => Outcome::Flaky,
            Answer::Passes => Outcome::Passes,
            Answer::NoGoodCommit => Outcome::NoGoodCommit,
        };
        let witnesses = self.witnesses(&outcome).await?;
        let mut report = Report {
            goal: self.goal,
            repository: repo.origin().to_string(),
            old: findings[0].base.clone(),
            new: self.tip.commit.clone(),
            build_command: self.bench.triage.config.build.clone(),
            failures: findings
                .iter()
                .map(|finding| self.failure(finding, &witnesses))
                .collect(),
            outcome,
            notes,
            reductions: Vec::new(),
            builds: self.bench.builds_made,
            time: jiff::Timestamp::now(),
        };
        self.add_patch(&mut report).await?;
        Ok(report)
    }

    async fn culprit(
        &mut self,
        id: &Id,
        findings: &[Finding],
        notes: &mut Vec<String>,
    ) -> Result<Culprit> {
        let repo = self.bench.triage.repo.clone();
        let commit = repo.describe(id).await?;
        let story = &findings[0].story;
        let tests: Vec<usize> = findings.iter().map(|finding| finding.test).collect();
        Ok(Culprit {
            files: repo.files_changed(id).await?,
            landed_through: repo
                .describe_all(story.landed_through.as_slice())
                .await?
                .pop(),
            relandings: story.relandings.clone(),
            untested: findings
                .iter()
                .map(|finding| finding.story.untested)
                .max()
                .unwrap_or(0),
            revert: match self.goal {
                Goal::Break => self.revert(id, &tests).await?,
                Goal::Fix => Revert::default(),
            },
            inside: self.look_inside(&commit, tests[0], notes).await?,
            commit,
        })
    }

    /// The builds whose verdicts are the evidence for a culprit.
    async fn witnesses(&mut self, outcome: &Outcome) -> Result<Vec<(Role, Source)>> {
        let Outcome::Culprit(culprit) = outcome else {
            return Ok(Vec::new());
        };
        let Commit { id, parents, .. } = &culprit.commit;
        let mut witnesses = Vec::new();
        for (role, commit) in parents
            .iter()
            .map(|id| (Role::Parent, id))
            .chain([(Role::Culprit, id)])
        {
            witnesses.push((role, self.bench.triage.source(commit).await?));
        }
        witnesses.push((Role::Tip, self.tip.clone()));
        if let Some(tree) = self
            .reverts
            .get(id)
            .and_then(|reverted| reverted.tree.clone())
        {
            witnesses.push((
                Role::Revert,
                Source {
                    tree,
                    ..self.tip.clone()
                },
            ));
        }
        Ok(witnesses)
    }

    fn failure(&self, finding: &Finding, witnesses: &[(Role, Source)]) -> Failure {
        let test = &self.tests[finding.test];
        let testify = |(role, source): &(Role, Source)| {
            (
                *role,
                step_at(
                    &self.bench.ledger,
                    test,
                    source,
                    source.commit.clone(),
                    finding.signature.as_ref(),
                ),
            )
        };
        Failure {
            reproducer: test.reproducer.name.clone(),
            position: finding.test,
            signature: finding.signature.clone(),
            confidence: finding.confidence,
            commands: commands_to_reproduce(test),
            expected_output: test.reproducer.expected_output.clone(),
            evidence: witnesses.iter().map(testify).collect(),
            steps: finding.steps.clone(),
        }
    }

    async fn add_patch(&self, report: &mut Report) -> Result<()> {
        let (Some(message), Outcome::Culprit(culprit)) =
            (report.revert_message(), &mut report.outcome)
        else {
            return Ok(());
        };
        let id = &culprit.commit.id;
        let Some(tree) = self
            .reverts
            .get(id)
            .and_then(|reverted| reverted.tree.as_ref())
            // Later commits may have left nothing to undo.
            .filter(|tree| **tree != self.tip.tree)
        else {
            return Ok(());
        };
        let triage = &self.bench.triage;
        let folder = triage.report_folder(id, &self.tip.commit);
        std::fs::create_dir_all(&folder)?;
        let path = folder.join("revert.patch");
        let commit = triage
            .repo
            .commit_tree(tree, &self.tip.commit, &message)
            .await?;
        triage.repo.write_patch(&commit, &path).await?;
        let text = String::from_utf8_lossy(&std::fs::read(&path)?).into_owned();
        culprit.revert.patch = Some(Patch {
            message,
            text,
            path,
        });
        Ok(std::fs::write(folder.join("report.md"), report.markdown())?)
    }
}

/// To be typed at the top of a built checkout.
fn commands_to_reproduce(test: &Test) -> Vec<String> {
    let bins: String = test
        .bins
        .iter()
        .map(|bin| match bin.as_str() {
            "." => "\"$PWD\":".to_owned(),
            _ => format!("\"$PWD\"/{}:", quoted(bin)),
        })
        .collect();
    let path = (!bins.is_empty()).then(|| format!("export PATH={bins}\"$PATH\""));
    let lines = test.reproducer.commands(Path::new("/tmp"));
    let commands = lines
        .iter()
        .map(|line| text::plain(line.to_string().as_bytes()));
    path.into_iter().chain(commands).collect()
}
