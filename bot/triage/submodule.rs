//! Follows a culprit that moves a submodule into that submodule.

use anyhow::Result;

use super::bisect::Inquiry;
use super::drive::{Ended, Errand};
use super::lane::Lane;
use crate::probe::{Edit, Source};
use crate::repo::{Bump, Commit, Id};
use crate::report::{Inside, Within};
use crate::search::Conclusion;

impl Inquiry<'_> {
    /// Searches each submodule that `culprit` moves, with the superproject held at `culprit`.
    pub async fn look_inside(
        &mut self,
        culprit: &Commit,
        test: usize,
        notes: &mut Vec<String>,
    ) -> Result<Option<Inside>> {
        let repo = self.bench.triage.repo.clone();
        for bump in repo.bumps(&culprit.id, &culprit.parents[0]).await? {
            if self
                .bench
                .triage
                .config
                .skipped_submodules
                .contains(&bump.path)
            {
                continue;
            }
            let path = bump.path.display().to_string();
            match self.search_bump(&culprit.id, &bump, test, notes).await? {
                Some(within) => return Ok(Some(Inside { path, from: bump.from, to: bump.to, within })),
                None => notes.push(format!(
                    "It moves the submodule {path}, but no commit that it brings in there makes the difference."
                )),
            }
        }
        Ok(None)
    }

    async fn search_bump(
        &mut self,
        outer: &Id,
        bump: &Bump,
        test: usize,
        notes: &mut Vec<String>,
    ) -> Result<Option<Within>> {
        let base = bump.repo.merge_base(&bump.from, &bump.to).await?;
        let Some(base) = base.filter(|base| *base != bump.to) else {
            return Ok(None);
        };
        let held = self.bench.triage.source(outer).await?;
        let pinned = |inner: Source| Source {
            edit: (inner.commit != bump.to).then(|| Edit::Pin {
                path: bump.path.clone(),
                commit: inner.commit,
            }),
            ..held.clone()
        };
        let lane = Lane::new(&bump.repo, &base, &bump.to, pinned).await?;
        let Ended::Concluded(searched) = self.search(&lane, test, Errand::Submodule, notes).await?
        else {
            return Ok(None);
        };
        Ok(match searched.conclusion {
            Some(Conclusion::Culprit { node, .. }) => Some(Within::Culprit(
                bump.repo.describe(&lane.commits[node]).await?,
            )),
            Some(Conclusion::Suspects { nodes, .. }) => Some(Within::Suspects(
                bump.repo.describe_all(&lane.ids(nodes)).await?,
            )),
            _ => None,
        })
    }
}
