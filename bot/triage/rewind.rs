//! Keeps a copy of the built tip during a search, so that reverts need not first build it again.

use std::path::Path;

use anyhow::Result;

use super::bisect::Inquiry;
use super::drive::Hunt;

impl Inquiry<'_> {
    /// Before a new build on top of `start`: saves the tip if it is about to be built over, or
    /// brings it back if that is where the build starts.
    pub async fn ready_start(&mut self, hunt: &Hunt<'_>, start: Option<&String>) -> Result<()> {
        // Old file times are safe only with the outputs in the tree, where the study found them.
        let is_worthwhile = hunt.study.line.is_some() && hunt.evidence.slots == 1;
        if is_worthwhile && self.saved_tip.is_none() && !self.bench.builds_are_clean {
            let prober = &mut self.bench.triage.prober;
            self.saved_tip = prober.save(&self.tip.key(), &self.tip.commit).await?;
        }
        if start == Some(&self.tip.key()) {
            self.rewind().await;
        }
        Ok(())
    }

    pub fn can_rewind(&self) -> bool {
        let tip = self.tip.key();
        let is_sound = |id| {
            self.bench
                .ledger
                .builds_of(&tip)
                .any(|build| build.id == id)
        };
        (self.saved_tip.as_ref()).is_some_and(|saved| saved.is_there() && is_sound(saved.build()))
    }

    pub async fn rewind(&mut self) {
        let (true, Some(saved), Some(inputs)) = (self.can_rewind(), &self.saved_tip, &self.inputs)
        else {
            return;
        };
        let prober = &mut self.bench.triage.prober;
        let is_unread = |path: &Path| inputs.is_unread_code(path);
        if let Err(error) = prober.rewind(saved, is_unread).await {
            tracing::debug!("The next build is a clean one: {error:#}");
            self.saved_tip = None;
        }
    }
}
