//! The store's files.
//!
//! A build is either whole, as `DIGEST.tar.zst` with its label in `places/DIGEST`, or a delta, as
//! `DIGEST.delta` with its label on the first line. A label is the build's place in history, the
//! size of its archive, and for a delta the digest of its base.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};

use super::delta;
use crate::files;

/// No chain that was written is nearly this long, so a longer one is a loop of damaged labels.
const LONGEST_CHAIN: usize = 100;

const WHOLE: &str = ".tar.zst";
const DELTA: &str = ".delta";

#[derive(Clone)]
pub struct Shelf(pub PathBuf);

/// A stored build.
#[derive(Clone, Debug)]
pub struct Item {
    pub digest: String,
    pub path: PathBuf,
    /// Of its own file.
    pub bytes: u64,
    pub used: SystemTime,
    pub label: Label,
}

#[derive(Clone, Debug, Default)]
pub struct Label {
    pub place: i64,
    pub size: Option<u64>,
    pub base: Option<String>,
}

pub fn bytes_of(items: &[Item]) -> u64 {
    items.iter().map(|item| item.bytes).sum()
}

impl Label {
    /// What is damaged counts as missing. That spoils at most a choice, or a checksum.
    fn read(path: &Path) -> Self {
        let mut line = String::new();
        let _ = File::open(path).and_then(|f| BufReader::new(f.take(100)).read_line(&mut line));
        let mut words = line.split_whitespace();
        let is_digest = |word: &&str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
        Self {
            place: words.next().and_then(|w| w.parse().ok()).unwrap_or(0),
            size: words.next().and_then(|word| word.parse().ok()),
            base: words.next().filter(is_digest).map(str::to_owned),
        }
    }

    pub fn line(&self) -> String {
        let base = self.base.as_deref().unwrap_or_default();
        format!("{} {} {base}\n", self.place, self.size.unwrap_or(0))
    }
}

impl Shelf {
    pub fn path(&self, digest: &str, is_delta: bool) -> PathBuf {
        let ending = if is_delta { DELTA } else { WHOLE };
        self.0.join(format!("{digest}{ending}"))
    }

    /// The label of a whole build.
    pub fn label_path(&self, digest: &str) -> PathBuf {
        self.0.join("places").join(digest)
    }

    /// For the lock, and files that are still being written.
    pub fn incoming(&self) -> PathBuf {
        self.0.join("incoming")
    }

    pub fn has(&self, digest: &str) -> bool {
        self.path(digest, true).exists() || self.path(digest, false).exists()
    }

    pub fn item(&self, digest: &str) -> Option<Item> {
        let path = |is_delta| Some(self.path(digest, is_delta)).filter(|path| path.exists());
        let (path, label) = match path(false) {
            Some(path) => (path, Label::read(&self.label_path(digest))),
            None => path(true).map(|path| (path.clone(), Label::read(&path)))?,
        };
        let found = path.metadata().ok()?;
        Some(Item {
            digest: digest.to_owned(),
            bytes: found.len(),
            used: found.modified().ok()?,
            path,
            label,
        })
    }

    /// The most recently used first.
    pub fn items(&self) -> Result<Vec<Item>> {
        let item = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            self.item(name.strip_suffix(WHOLE).or(name.strip_suffix(DELTA))?)
        };
        let mut items: Vec<Item> = fs::read_dir(&self.0)?.flatten().filter_map(item).collect();
        items.sort_by(|a, b| (b.used, &b.digest).cmp(&(a.used, &a.digest)));
        Ok(items)
    }

    /// The build, its base, and so on, as far as they are there.
    pub fn chain(&self, digest: &str) -> Vec<Item> {
        let base_of = |item: &Item| self.item(item.label.base.as_ref()?);
        let chain = std::iter::successors(self.item(digest), base_of);
        chain.take(LONGEST_CHAIN).collect()
    }

    /// The tar archive of the first build of a chain.
    pub fn read(&self, chain: &[Item]) -> Result<Box<dyn Read + Send>> {
        let Some((item, bases)) = chain.split_first() else {
            anyhow::bail!("a base is missing");
        };
        let mut file = BufReader::new(File::open(&item.path)?);
        if item.path == self.path(&item.digest, false) {
            ensure!(item.bytes > 0, "an archive is empty");
            return Ok(Box::new(zstd::Decoder::with_buffer(file)?));
        }
        file.skip_until(b'\n')?;
        Ok(Box::new(delta::Reader::new(self.read(bases)?, file)))
    }

    /// The one nearest to the chain's root that cannot be read back whole.
    pub fn first_damaged<'c>(&self, chain: &'c [Item]) -> Option<&'c Item> {
        let read_through =
            |at: usize| anyhow::Ok(io::copy(&mut self.read(&chain[at..])?, &mut io::sink())?);
        let at = (0..chain.len()).rfind(|&at| read_through(at).is_err())?;
        Some(&chain[at])
    }

    /// Whatever is based on it goes first, so that no delta is ever without its base.
    pub fn remove_with_dependents(&self, digest: &str) -> Result<()> {
        let (mut items, mut doomed, mut next) = (self.items()?, vec![digest.to_owned()], 0);
        while let Some(base) = doomed.get(next).cloned() {
            let dependents = items.extract_if(.., |item| item.label.base.as_ref() == Some(&base));
            doomed.extend(dependents.map(|item| item.digest));
            next += 1;
        }
        doomed
            .iter()
            .rev()
            .try_for_each(|digest| self.remove(digest))
    }

    pub fn remove(&self, digest: &str) -> Result<()> {
        let paths = [true, false].map(|is_delta| self.path(digest, is_delta));
        (paths.iter().chain([&self.label_path(digest)])).try_for_each(|path| files::remove(path))
    }
}
