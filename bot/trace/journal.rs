//! What the tracers of one recording saw: a file of lines for each, since a pipeline has several.
//!
//! A line is `NUMBER /PATH` for a program that was loaded, or `NUMBER OFFSET` for a function of that
//! program that ran.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// An empty file that tells when the recording began, by the clock that files go by.
const START: &str = "start";

pub struct Journal {
    file: File,
    pub began: SystemTime,
}

impl Journal {
    pub fn create(folder: &Path) -> io::Result<()> {
        fs::write(folder.join(START), "")
    }

    pub fn join(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            began: folder.join(START).metadata()?.modified()?,
            file: tempfile::NamedTempFile::new_in(folder)?.keep()?.0,
        })
    }

    pub fn loaded(&mut self, program: usize, path: &str) -> io::Result<()> {
        self.file
            .write_all(format!("{program} {path}\n").as_bytes())
    }

    pub fn ran(&mut self, program: usize, offset: u64) -> io::Result<()> {
        self.file
            .write_all(format!("{program} {offset}\n").as_bytes())
    }

    /// In bytes.
    pub fn size(folder: &Path) -> u64 {
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        files
            .flat_map(|file| file.metadata())
            .map(|found| found.len())
            .sum()
    }

    /// Each program that was loaded, with the offsets of its functions that ran.
    pub fn read(folder: &Path) -> io::Result<BTreeMap<PathBuf, HashSet<u64>>> {
        let mut programs = BTreeMap::<PathBuf, HashSet<u64>>::new();
        for entry in fs::read_dir(folder)? {
            let text = fs::read_to_string(entry?.path())?;
            let mut paths = HashMap::new();
            for (number, rest) in text.lines().filter_map(|line| line.split_once(' ')) {
                let path = Path::new(*paths.entry(number).or_insert(rest));
                let hits = programs.entry(path.to_owned()).or_default();
                hits.extend(rest.parse::<u64>().ok());
            }
        }
        Ok(programs)
    }
}
