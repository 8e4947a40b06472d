//! Stored builds: archives of their artifacts, named by content, most of them kept as a delta from
//! the nearest build in history.
//!
//! Any number of slots and machines may use one store. Packing and unpacking are done side by side,
//! under a [`Pin`]. Adding and dropping files is done in turn, under the store's lock.

mod artifacts;
mod delta;
mod shelf;
#[cfg(test)]
mod tests;
mod thinning;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use tokio::task::spawn_blocking;

use super::{BuildFailure, Lost};
use crate::files;
use shelf::{Item, Label, Shelf, bytes_of};

/// Restoring decodes a whole chain, so a chain has as many deltas as fit into this many bytes of
/// archives, within these bounds.
const CHAIN_BYTES: u64 = 32 << 20;
const CHAIN_DELTAS: (u64, u64) = (2, 16);

/// An archive up to this size is packed harder, since that takes little time.
const SMALL: u64 = 16 << 20;

/// The store does not grow into the last this many bytes of its disk, or its last quarter if less.
const RESERVE: u64 = 512 << 20;

#[derive(Clone)]
pub struct Store {
    shelf: Shelf,
    /// In bytes. The builds in use are kept even if they alone are larger.
    limit: u64,
}

/// Keeps a build, and so its bases, from being thinned out.
pub struct Pin {
    pub digest: String,
    shared_lock: File,
}

/// The artifacts of a build, to be stored.
struct Parcel<'a> {
    tree: &'a Path,
    paths: BTreeSet<PathBuf>,
    digest: String,
    place: i64,
    size: u64,
}

impl Store {
    pub fn at(folder: PathBuf, limit: u64) -> Self {
        let shelf = Shelf(folder);
        Self { shelf, limit }
    }

    pub fn has(&self, digest: &str) -> bool {
        self.shelf.has(digest)
    }

    /// Stores the artifacts found in `tree`, or says which is missing. `place` is where the build
    /// belongs in history: its commit's time.
    pub async fn put(
        &self,
        tree: &Path,
        patterns: &[String],
        place: i64,
    ) -> Result<Result<Pin, BuildFailure>> {
        let (store, tree, patterns) = (self.clone(), tree.to_owned(), patterns.to_owned());
        let put = move || match artifacts::find(&tree, &patterns)? {
            Ok(paths) => store
                .add(&Parcel {
                    digest: artifacts::digest(&tree, &paths)?,
                    size: artifacts::size(&tree, &paths),
                    tree: &tree,
                    paths,
                    place,
                })
                .map(Ok),
            Err(missing) => Ok(Err(BuildFailure {
                reason: format!("the build leaves no `{missing}` (--artifact)"),
                log: String::new(),
                is_lasting: true,
            })),
        };
        spawn_blocking(put).await?.context("cannot store the build")
    }

    fn add(&self, parcel: &Parcel) -> Result<Pin> {
        let lock = self.lock()?;
        if let Some(item) = self.shelf.item(&parcel.digest) {
            return self.mark_used(&item, &lock);
        }
        let chain = self.choose_base(parcel)?;
        let base_pin = chain.first().map(pin).transpose()?;
        drop(lock);
        let (draft, label) = match self.write_delta(parcel, &chain) {
            Ok(Some(delta)) => delta,
            Ok(None) => self.write_whole(parcel)?,
            Err(_) if self.drop_if_damaged(&chain)? => self.write_whole(parcel)?,
            Err(error) => return Err(error),
        };

        let lock = self.lock()?;
        // Another slot may have stored the same meanwhile.
        if !self.has(&parcel.digest) {
            if label.base.is_none() {
                let path = self.shelf.label_path(&parcel.digest);
                fs::create_dir_all(path.parent().context("a label is in a folder")?)?;
                fs::write(path, label.line())?;
            }
            draft.persist(self.shelf.path(&parcel.digest, label.base.is_some()))?;
        }
        let pin = self.mark_used(&self.shelf.item(&parcel.digest).ok_or(Lost)?, &lock)?;
        drop(base_pin);
        let items = self.shelf.items()?;
        self.thin_out(&items, self.limit_on_this_disk(&items, parcel))?;
        Ok(pin)
    }

    /// Leaves room to restore the build, and a reserve for the database and everything else.
    fn limit_on_this_disk(&self, items: &[Item], parcel: &Parcel) -> u64 {
        let Some(room) = files::room(&self.shelf.0) else {
            return self.limit;
        };
        let wanted = parcel.size + RESERVE.min(room.total / 4);
        let possible = bytes_of(items).saturating_add(room.free);
        self.limit.min(possible.saturating_sub(wanted))
    }

    /// The chain of the nearest build in history, or only its root if it is as long as may be.
    fn choose_base(&self, parcel: &Parcel) -> Result<Vec<Item>> {
        let items = self.shelf.items()?;
        let distance = |item: &&Item| item.label.place.abs_diff(parcel.place);
        let nearest = items.iter().min_by_key(distance);
        let mut chain = nearest.map_or_else(Vec::new, |item| self.shelf.chain(&item.digest));
        let most_deltas = (CHAIN_BYTES / parcel.size.max(1)).clamp(CHAIN_DELTAS.0, CHAIN_DELTAS.1);
        if chain.len() as u64 > most_deltas {
            chain.drain(..chain.len() - 1);
        }
        // The chain of the build in use cannot be thinned out, so it must leave room.
        if bytes_of(&chain) > self.limit / 2 {
            chain.clear();
        }
        Ok(chain)
    }

    /// `None` if it saves too little to be worth depending on a base.
    fn write_delta(
        &self,
        parcel: &Parcel,
        chain: &[Item],
    ) -> Result<Option<(NamedTempFile, Label)>> {
        let (Some(base), Some(root)) = (chain.first(), chain.last()) else {
            return Ok(None);
        };
        let label = parcel.label(Some(base.digest.clone()));
        let mut draft = self.draft()?;
        draft.write_all(label.line().as_bytes())?;
        let scale = base.label.size.unwrap_or(parcel.size) as f64 / parcel.size as f64;
        let level = if parcel.size <= SMALL { 9 } else { 3 };
        let writer = delta::Writer::new(self.shelf.read(chain)?, scale, level, draft);
        let draft = artifacts::pack(parcel.tree, &parcel.paths, writer)?.finish()?;
        let is_worth_it = draft.as_file().metadata()?.len() < root.bytes * 3 / 4;
        Ok(is_worth_it.then_some((draft, label)))
    }

    fn write_whole(&self, parcel: &Parcel) -> Result<(NamedTempFile, Label)> {
        let level = if parcel.size <= SMALL { 3 } else { 1 };
        let mut encoder = zstd::Encoder::new(self.draft()?, level)?;
        encoder.include_checksum(true)?;
        let draft = artifacts::pack(parcel.tree, &parcel.paths, encoder)?.finish()?;
        Ok((draft, parcel.label(None)))
    }

    /// Also clears away the drafts of writers that were killed: those that nobody has locked.
    fn draft(&self) -> Result<NamedTempFile> {
        let _lock = self.lock()?;
        for entry in fs::read_dir(self.shelf.incoming())?.flatten() {
            if !is_locked(&entry.path()) && entry.path() != self.lock_path() {
                files::remove(&entry.path())?;
            }
        }
        let draft = NamedTempFile::new_in(self.shelf.incoming())?;
        draft.as_file().lock_shared()?;
        Ok(draft)
    }

    /// Fails with [`Lost`], and drops what is damaged, if the build cannot be read back whole.
    pub async fn restore(&self, digest: &str, to: &Path) -> Result<()> {
        let (store, digest, to) = (self.clone(), digest.to_owned(), to.to_owned());
        spawn_blocking(move || {
            let lock = store.lock()?;
            let chain = store.shelf.chain(&digest);
            let _pin = store.mark_used(chain.first().ok_or(Lost)?, &lock)?;
            drop(lock);
            let unpack = || {
                let mut archive = tar::Archive::new(store.shelf.read(&chain)?);
                archive.unpack(&to)?;
                // The checksum of a whole build is only verified at the very end.
                io::copy(&mut archive.into_inner(), &mut io::sink())?;
                anyhow::Ok(())
            };
            match unpack() {
                Err(_) if store.drop_if_damaged(&chain)? => Err(Lost.into()),
                unpacked => unpacked.context("cannot restore a build"),
            }
        })
        .await?
    }

    fn drop_if_damaged(&self, chain: &[Item]) -> Result<bool> {
        let Some(damaged) = self.shelf.first_damaged(chain) else {
            return Ok(false);
        };
        let _lock = self.lock()?;
        self.shelf.remove_with_dependents(&damaged.digest)?;
        Ok(true)
    }

    /// Gives up half of the space that is taken, when the disk is full.
    pub async fn make_room(&self) -> Result<()> {
        let store = self.clone();
        spawn_blocking(move || {
            let _lock = store.lock()?;
            let items = store.shelf.items()?;
            store.thin_out(&items, bytes_of(&items) / 2)
        })
        .await?
    }

    fn thin_out(&self, items: &[Item], limit: u64) -> Result<()> {
        let victims = thinning::victims(items, limit, |item| is_locked(&item.path));
        (victims.iter()).try_for_each(|item| self.shelf.remove(&item.digest))
    }

    /// The lock's own date is that of the latest use, so the order of uses survives a clock that is
    /// set back.
    fn mark_used(&self, item: &Item, lock: &File) -> Result<Pin> {
        let after_latest = lock.metadata()?.modified()? + Duration::from_millis(1);
        let time = SystemTime::now().max(after_latest);
        let pin = pin(item)?;
        lock.set_modified(time)?;
        pin.shared_lock.set_modified(time)?;
        Ok(pin)
    }

    fn lock(&self) -> Result<File> {
        let file = files::open_lock(&self.lock_path())?;
        file.lock()?;
        Ok(file)
    }

    fn lock_path(&self) -> PathBuf {
        self.shelf.incoming().join("lock")
    }
}

impl Parcel<'_> {
    fn label(&self, base: Option<String>) -> Label {
        Label {
            place: self.place,
            size: Some(self.size),
            base,
        }
    }
}

fn pin(item: &Item) -> Result<Pin> {
    let file = File::open(&item.path)?;
    file.lock_shared()?;
    Ok(Pin {
        digest: item.digest.clone(),
        shared_lock: file,
    })
}

fn is_locked(path: &Path) -> bool {
    let file = File::options().write(true).open(path);
    file.is_ok_and(|file| file.try_lock().is_err())
}
