//! A reduced reproducer in a report, and what is said about it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Report;
use super::document::{self, Block};
use crate::reduce::{Reduction, Size};
use crate::text;

/// A larger input is only in its file.
const MOST_BYTES_SHOWN: usize = 8 << 10;

/// It fails in the same way at the culprit, and passes at the parent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reduced {
    /// The name of the original.
    pub reproducer: String,
    pub before: Size,
    pub after: Size,
    /// A lit test that stands alone.
    pub path: PathBuf,
    /// What the file holds, if that is short.
    pub text: Option<String>,
    pub guilty_pass: Option<String>,
    /// The IR as it reaches the guilty pass makes the parent fail too.
    pub exposes_older_bug: bool,
    /// `false` if the time ran out first.
    pub finished: bool,
}

impl Reduced {
    /// Writes the reduced file into `folder`. `None` if the reduction found nothing to tell.
    pub fn save(reduction: &Reduction, folder: &Path) -> Result<Option<Self>> {
        let Reduction {
            original, reduced, ..
        } = reduction;
        if !reduced.is_smaller_than(original) && reduction.guilty_pass.is_none() {
            return Ok(None);
        }
        let path = folder.join(&reduced.name);
        reduced.save(&path)?;
        let file = reduced.file();
        Ok(Some(Self {
            reproducer: String::new(),
            before: original.size(),
            after: reduced.size(),
            path,
            text: (file.len() <= MOST_BYTES_SHOWN).then(|| text::plain(&file)),
            guilty_pass: reduction.guilty_pass.clone(),
            exposes_older_bug: reduction.exposes_older_bug,
            finished: reduction.is_finished,
        }))
    }
}

impl Report {
    /// For a terminal: only what reduction added to the report.
    pub fn reductions_text(&self) -> String {
        let title = Block::Title(self.headline());
        document::text(&[title].into_iter().chain(outline(self)).collect::<Vec<_>>())
    }
}

pub(super) fn outline(report: &Report) -> Vec<Block> {
    let mut blocks = Vec::new();
    for reduced in &report.reductions {
        let cut_short = match reduced.finished {
            true => "",
            false => ", when the time ran out (see --reduce-for)",
        };
        let size = format!("{}, from {}{cut_short}", reduced.after, reduced.before);
        let mut fields = vec![("Size", size)];
        fields.extend(reduced.guilty_pass.clone().map(|p| ("Guilty pass", p)));
        fields.push(("File", reduced.path.display().to_string()));
        blocks.extend([
            Block::Heading(format!("Reduced: {}", reduced.reproducer)),
            Block::Fields(fields),
        ]);
        blocks.extend(reduced.exposes_older_bug.then(|| {
            Block::Paragraph(
                "The commit exposed an older bug, and did not introduce it: the IR as it reaches \
                 the guilty pass makes the parent fail in the same way."
                    .to_owned(),
            )
        }));
        blocks.extend(reduced.text.clone().map(Block::Code));
    }
    blocks
}
