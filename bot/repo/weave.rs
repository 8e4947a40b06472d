//! The tip with any set of commits undone, made without merging.
//!
//! Each file that a line of commits changed is kept as all the text that it ever had, in order,
//! with the commit that added each piece and the one that removed it. Any version is then a choice
//! of pieces, and which commits build on which is plain before any is tried.

use std::collections::{BTreeMap, BTreeSet, HashMap, hash_map};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use git2::build::TreeUpdateBuilder;
use git2::{Oid, Repository};

use super::changes::{self, Change, Entry};
use super::{Id, Repo, diffs};

/// Beyond this many files of one commit, each is taken as a whole.
const MOST_FILES_READ: usize = 200;

/// Commits are known by their place in the line.
pub struct Weave {
    tip: Id,
    files: BTreeMap<PathBuf, File>,
    /// For each commit, the later ones that must be undone with it.
    pub dependents: Vec<BTreeSet<usize>>,
}

struct File {
    first: Option<Entry>,
    /// Each commit that changed it, and what that left.
    versions: Vec<(usize, Option<Entry>)>,
    /// `None` once it cannot be read as lines.
    pieces: Option<Vec<Piece>>,
}

#[derive(Clone)]
struct Piece {
    blob: Oid,
    bytes: Range<usize>,
    added_by: Option<usize>,
    removed_by: Option<usize>,
}

impl Repo {
    /// Each of `line` is the first parent of the next. Only the files that `matters` picks are
    /// ever undone.
    pub async fn weave(
        &self,
        line: Vec<Id>,
        tip: Id,
        matters: impl Fn(&Path) -> bool + Send + 'static,
    ) -> Result<Weave> {
        self.with_git(move |git| {
            let mut weave = Weave {
                tip,
                files: BTreeMap::new(),
                dependents: vec![BTreeSet::new(); line.len()],
            };
            for (place, id) in line.iter().enumerate() {
                let mut changes = changes::of_commit(git, &id.commit(git)?)?;
                changes.retain(|change| matters(&change.path));
                for (number, change) in changes.into_iter().enumerate() {
                    let lines = (number < MOST_FILES_READ).then(|| diffs::versions(git, &change));
                    weave.add(place, change, lines.flatten());
                }
            }
            Ok(weave)
        })
        .await
    }

    /// The tip's tree without the commits at these places, which must include their dependents.
    /// Fails if that leaves a file and a folder with one name.
    pub async fn undo(&self, weave: Arc<Weave>, undone: BTreeSet<usize>) -> Result<Id> {
        self.with_git(move |git| {
            let (mut removals, mut writes) = (TreeUpdateBuilder::new(), TreeUpdateBuilder::new());
            for (path, file) in &weave.files {
                let now = file.versions.last().and_then(|(_, entry)| *entry);
                match file.without(git, &undone)? {
                    entry if entry == now => continue,
                    Some(entry) => writes.upsert(path, entry.id, entry.mode()),
                    None => removals.remove(path),
                }?;
            }
            // Removals first, since a file may take the place of a folder.
            let tree = removals.create_updated(git, &weave.tip.commit(git)?.tree()?)?;
            Ok(writes.create_updated(git, &git.find_tree(tree)?)?.into())
        })
        .await
    }
}

impl Weave {
    fn add(&mut self, place: usize, change: Change, lines: Option<[diffs::Version; 2]>) {
        let file = self.files.entry(change.path).or_insert_with(|| {
            let whole = change
                .old
                .zip(lines.as_ref())
                .map(|(entry, [old, _])| Piece {
                    blob: entry.id,
                    bytes: 0..old.text.len(),
                    added_by: None,
                    removed_by: None,
                });
            File {
                first: change.old,
                versions: Vec::new(),
                pieces: Some(Vec::from_iter(whole)),
            }
        });
        let mut foundations = BTreeSet::new();
        match (&mut file.pieces, lines, change.old.zip(change.new)) {
            (Some(pieces), Some([old, new]), Some((_, entry))) => {
                let edit = Edit { place, pieces };
                edit.apply(&old.changed, &new.changed, entry.id, &mut foundations);
                if file.first.is_none() {
                    foundations.extend(file.versions.first().map(|(creator, _)| creator));
                }
            }
            (Some(pieces), Some([_, new]), None) if file.versions.is_empty() => {
                pieces
                    .iter_mut()
                    .for_each(|old| old.removed_by = Some(place));
                pieces.extend(change.new.map(|entry| Piece {
                    blob: entry.id,
                    bytes: 0..new.text.len(),
                    added_by: Some(place),
                    removed_by: None,
                }));
            }
            _ => file.pieces = None,
        }
        file.versions.push((place, change.new));
        if file.pieces.is_none() {
            for [(earlier, _), (later, _)] in file.versions.array_windows() {
                self.dependents[*earlier].insert(*later);
            }
        }
        for earlier in foundations.into_iter().filter(|&earlier| earlier != place) {
            self.dependents[earlier].insert(place);
        }
    }
}

impl File {
    fn without(&self, git: &Repository, undone: &BTreeSet<usize>) -> Result<Option<Entry>> {
        let is_kept = |place: &usize| !undone.contains(place);
        let last_kept = self.versions.iter().rposition(|(place, _)| is_kept(place));
        let entry = last_kept.map_or(self.first, |index| self.versions[index].1);
        let earlier = &self.versions[..last_kept.unwrap_or(0)];
        let has_gaps = !earlier.iter().all(|(place, _)| is_kept(place));
        let (Some(mut entry), Some(pieces), true) = (entry, &self.pieces, has_gaps) else {
            return Ok(entry);
        };
        let (mut blobs, mut text) = (HashMap::new(), Vec::new());
        for piece in pieces {
            if piece.added_by.iter().all(is_kept) && !piece.removed_by.iter().any(is_kept) {
                let blob = match blobs.entry(piece.blob) {
                    hash_map::Entry::Occupied(known) => known.into_mut(),
                    hash_map::Entry::Vacant(new) => new.insert(git.find_blob(piece.blob)?),
                };
                text.extend(&blob.content()[piece.bytes.clone()]);
            }
        }
        entry.id = git.blob(&text)?;
        Ok(Some(entry))
    }
}

/// One commit's change to a file's pieces.
struct Edit<'a> {
    place: usize,
    pieces: &'a mut Vec<Piece>,
}

impl Edit<'_> {
    /// `removed` are ranges of the old text, and `added` of `blob`, the new one. Notes the commits
    /// whose pieces it removes, or adds to the middle of.
    fn apply(
        mut self,
        removed: &[Range<usize>],
        added: &[Range<usize>],
        blob: Oid,
        foundations: &mut BTreeSet<usize>,
    ) {
        // From the end, so that the offsets of the rest still hold.
        for range in joined(removed).into_iter().rev() {
            let (from, to) = (self.split_at(range.start), self.split_at(range.end));
            let is_alive = |piece: &Piece| piece.removed_by.is_none();
            let last = self.pieces[..to].iter().rposition(is_alive).unwrap_or(from);
            for piece in &mut self.pieces[from..=last] {
                foundations.extend(piece.removed_by.or(piece.added_by));
                piece.removed_by.get_or_insert(self.place);
            }
        }
        for bytes in joined(added) {
            let at = self.split_at(bytes.start);
            let author = |piece: &Piece| piece.added_by;
            let before = self.pieces[..at].iter().rfind(|p| p.removed_by.is_none());
            let before = before.and_then(author);
            foundations.extend(before.filter(|_| before == self.pieces.get(at).and_then(author)));
            // It follows what it replaces, and precedes what others removed from here on.
            let leads = |piece: &Piece| piece.removed_by.is_none_or(|by| by == self.place);
            let at = self.pieces[..at]
                .iter()
                .rposition(leads)
                .map_or(0, |index| index + 1);
            let piece = Piece {
                blob,
                bytes,
                added_by: Some(self.place),
                removed_by: None,
            };
            self.pieces.insert(at, piece);
        }
    }

    /// The index of the living piece that starts `offset` bytes into the text, cut to do so.
    fn split_at(&mut self, mut offset: usize) -> usize {
        for index in 0..self.pieces.len() {
            let piece = &mut self.pieces[index];
            match piece.bytes.len() {
                _ if piece.removed_by.is_some() => {}
                size if size <= offset => offset -= size,
                _ if offset == 0 => return index,
                _ => {
                    let mut rest = piece.clone();
                    rest.bytes.start += offset;
                    piece.bytes.end = rest.bytes.start;
                    self.pieces.insert(index + 1, rest);
                    return index + 1;
                }
            }
        }
        self.pieces.len()
    }
}

/// With ranges that touch made one.
fn joined(ranges: &[Range<usize>]) -> Vec<Range<usize>> {
    let runs = ranges.chunk_by(|one, next| one.end == next.start);
    runs.map(|run| run[0].start..run[run.len() - 1].end)
        .collect()
}

#[cfg(test)]
mod tests;
