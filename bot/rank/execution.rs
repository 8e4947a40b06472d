//! How near a traced run came to the code that a commit changed.

use std::collections::BTreeMap;

use super::outline::{Function, Language, Outline};
use super::words;
use crate::repo::FileDiff;
use crate::trace::Executed;

/// A function no larger than this may have run inlined, while its own copy did not.
const MOST_BYTES_INLINED: u64 = 256;

/// From the least suspicious to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Tests, docs and comments.
    NoCode,
    /// In a file with no function in any traced program: another tool or target.
    Elsewhere,
    Idle,
    /// Its own copy did not run, but an inlined one may have.
    IdleButSmall,
    /// Headers, build scripts and other languages.
    Unknown,
    /// Tables, macros or inlined functions, in a file of which something ran.
    Nearby,
    Ran,
}

/// What a commit changed, by how near the run came to it.
#[derive(Debug, Default)]
pub struct Reached {
    lines: BTreeMap<Reach, usize>,
    /// The changed functions that ran, with their changed lines.
    ran: BTreeMap<String, usize>,
}

impl Reach {
    /// How likely a commit is the culprit, beside one whose change ran.
    fn odds(self) -> f64 {
        match self {
            Self::NoCode | Self::Elsewhere | Self::Idle => 0.02,
            Self::IdleButSmall => 0.1,
            Self::Unknown => 0.25,
            Self::Nearby => 0.5,
            Self::Ran => 1.0,
        }
    }
}

impl Reached {
    /// `outlines` are those of the file before and after, if it is in a language that has them.
    pub fn add(&mut self, file: &FileDiff, outlines: &[Outline], executed: &Executed) {
        let Some(language) = Language::of(&file.path).filter(|_| !outlines.is_empty()) else {
            self.lines.entry(Reach::Unknown).or_default();
            return;
        };
        let reach_of = |function: &Function| {
            let copies = executed.named(function.name).iter();
            let copies = copies.filter(|copy| match (function.owner, language) {
                (Some(owner), _) => copy.owner == owner,
                // That is a type's method, or this module's function.
                (None, Language::Rust) => {
                    copy.owner.starts_with(char::is_uppercase)
                        || [words::stem(&file.path), "lib", "main"].contains(&copy.owner.as_str())
                }
                (None, _) => true,
            });
            let reaches = copies.map(|copy| match (copy.ran, copy.bytes) {
                (true, _) => Reach::Ran,
                (false, ..=MOST_BYTES_INLINED) => Reach::IdleButSmall,
                (false, _) => Reach::Idle,
            });
            reaches.max()
        };
        let functions = || outlines.iter().flat_map(|outline| &outline.functions);
        let of_file = match functions().filter_map(reach_of).max() {
            Some(Reach::Ran) => Reach::Nearby,
            _ if language == Language::Header || functions().next().is_none() => Reach::Unknown,
            _ if executed.is_partial => Reach::Unknown,
            Some(_) => Reach::IdleButSmall,
            None => Reach::Elsewhere,
        };
        for (function, &lines) in outlines.iter().flat_map(|outline| &outline.changed) {
            let reach = match function.as_ref().and_then(reach_of) {
                Some(Reach::Idle | Reach::IdleButSmall) if language == Language::Header => {
                    Reach::Unknown
                }
                known => known.unwrap_or(of_file),
            };
            *self.lines.entry(reach).or_default() += lines;
            if let (Reach::Ran, Some(function)) = (reach, function) {
                *self.ran.entry(function.name.to_owned()).or_default() += lines;
            }
        }
    }

    fn nearest(&self) -> Reach {
        self.lines
            .keys()
            .next_back()
            .map_or(Reach::NoCode, |&reach| reach)
    }

    /// Whether anything ran in a file that it changed.
    pub fn is_near(&self) -> bool {
        self.nearest() >= Reach::Nearby
    }

    /// How likely the commit is the culprit, beside one like it all of whose lines ran.
    pub fn odds(&self) -> f64 {
        let all: usize = self.lines.values().sum();
        let reached = self
            .lines
            .iter()
            .map(|(reach, &lines)| reach.odds() * lines as f64);
        let share = (1.0 + reached.sum::<f64>() / self.nearest().odds()) / (1.0 + all as f64);
        self.nearest().odds() * share.sqrt()
    }

    pub fn reason(&self) -> Option<String> {
        let most_changed = self.ran.iter().max_by_key(|&(_, lines)| lines);
        Some(match self.nearest() {
            Reach::Ran => format!("changes `{}`, which ran", most_changed?.0),
            Reach::Idle | Reach::IdleButSmall => "changes only code that did not run".to_owned(),
            Reach::Elsewhere => "changes only code of other programs".to_owned(),
            Reach::NoCode => "changes no code".to_owned(),
            Reach::Unknown | Reach::Nearby => return None,
        })
    }
}
