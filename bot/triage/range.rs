//! Turns the revisions that the user gave into the two ends of a search.

use anyhow::Result;

use super::{Bisection, Triage};
use crate::db::BranchTip;
use crate::error::advise;
use crate::repo::Id;
use crate::search::Goal;

pub struct Range {
    /// An ancestor of `new`. `None` if one has to be searched for.
    pub old: Option<Id>,
    pub new: Id,
    pub notes: Vec<String>,
}

impl Triage {
    pub(super) async fn range(&self, request: &Bisection) -> Result<Range> {
        let mut notes = Vec::new();
        let bad = self
            .resolve_on_branch(request.bad.as_deref(), &mut notes)
            .await?;
        let good = match (&request.good, request.goal) {
            (Some(good), _) => self.repo.resolve(good).await?,
            (None, Goal::Fix) => self.repo.resolve("HEAD").await?,
            (None, Goal::Break) => {
                return Ok(Range {
                    old: None,
                    new: bad,
                    notes,
                });
            }
        };
        let (good_name, bad_name) = (good.short(), bad.short());
        let base = self.repo.merge_base(&good, &bad).await?.ok_or_else(|| {
            let cause = format!("{good_name} and {bad_name} share no history");
            advise(
                cause,
                "give a --good commit that --bad descends from, or leave it out",
            )
        })?;
        let (old, new) = match request.goal {
            Goal::Fix if good == bad => (None, bad),
            // People give a fix's ends either way round, so their order decides.
            Goal::Fix if base == good => (Some(good), bad),
            Goal::Fix => (Some(base), good),
            Goal::Break if good == bad => {
                let cause = format!("--good and --bad are both {bad_name}");
                return Err(advise(
                    cause,
                    "give an older --good commit, or leave it out",
                ));
            }
            Goal::Break if base == bad => {
                return Err(advise(
                    format!(
                        "the ends are swapped: --good {good_name} is newer than --bad {bad_name}"
                    ),
                    format!(
                        "if the newer one fails, use --good {bad_name} --bad {good_name}; \
                         if the older one does, add --find-fix"
                    ),
                ));
            }
            Goal::Break => {
                if base != good {
                    notes.push(format!(
                        "{bad_name} does not descend from {good_name}, so the search started where they part, at {}.",
                        base.short()
                    ));
                }
                (Some(base), bad)
            }
        };
        Ok(Range { old, new, notes })
    }

    /// Resolves the new end. One that a force-push left behind is followed to its branch's tip,
    /// since a culprit on no branch cannot be reverted.
    async fn resolve_on_branch(
        &self,
        revision: Option<&str>,
        notes: &mut Vec<String>,
    ) -> Result<Id> {
        let resolved = self.repo.resolve(revision.unwrap_or("HEAD")).await;
        let branches = self.repo.branches().await?;
        let mut abandoned = Vec::new();
        for mut seen in self.db.branch_tips().await? {
            let Some(tip) = branches.get(&seen.branch) else {
                continue;
            };
            if !seen.abandoned && !self.repo.contains(tip, &seen.tip).await? {
                seen.abandoned = true;
                if resolved.as_ref().is_ok_and(|id| id == tip) {
                    let (branch, before) = (&seen.branch, seen.tip.short());
                    notes.push(format!("{branch} was rewritten since it stood at {before}; its new commits were tested."));
                }
            }
            abandoned.extend(seen.abandoned.then_some(seen));
        }
        let current = branches.iter().map(|(branch, tip)| BranchTip {
            branch: branch.clone(),
            tip: tip.clone(),
            abandoned: false,
        });
        let all: Vec<BranchTip> = abandoned.iter().cloned().chain(current).collect();
        self.db.set_branch_tips(&all).await?;

        let Some(revision) =
            revision.filter(|name| name.len() >= 7 && name.chars().all(|c| c.is_ascii_hexdigit()))
        else {
            return resolved;
        };
        for BranchTip { branch, tip, .. } in abandoned {
            let was_on_it = match &resolved {
                Ok(id) => {
                    self.repo.contains(&tip, id).await?
                        // A branch that was only moved back has no new commits to test instead.
                        && !self.repo.contains(id, &branches[&branch]).await?
                        && !self.is_on_any(branches.values(), id).await?
                }
                Err(_) => tip.0.starts_with(revision),
            };
            if was_on_it {
                let now = branches[&branch].clone();
                notes.push(format!(
                    "{branch} was rewritten and no longer has {revision}, so its tip {} was tested instead.",
                    now.short()
                ));
                return Ok(now);
            }
        }
        resolved
    }

    async fn is_on_any(&self, tips: impl Iterator<Item = &Id>, commit: &Id) -> Result<bool> {
        for tip in tips {
            if self.repo.contains(tip, commit).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
