use super::*;

/// A store, and a tree in which builds are made up.
struct Bed {
    folder: tempfile::TempDir,
    store: Store,
}

/// Noise that does not compress, of which each version changes and inserts a little.
fn program(version: i64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(0).fill(&mut bytes);
    for change in 1..=version {
        let mut random = fastrand::Rng::with_seed(change as u64);
        let at = random.usize(..size - 50);
        bytes.splice(at..at + 50, (0..100).map(|_| random.u8(..)));
    }
    bytes
}

const SIZE: usize = 50_000;

impl Bed {
    fn new(limit: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::at(folder.path().join("builds"), limit);
        Self { folder, store }
    }

    async fn put_bytes(&self, bytes: &[u8], place: i64) -> Pin {
        let tree = tempfile::tempdir_in(&self.folder).unwrap();
        fs::write(tree.path().join("cc"), bytes).unwrap();
        let put = self.store.put(tree.path(), &["cc".into()], place).await;
        put.unwrap().unwrap()
    }

    async fn put(&self, version: i64) -> String {
        self.put_bytes(&program(version, SIZE), version)
            .await
            .digest
    }

    async fn get(&self, digest: &str) -> Result<Vec<u8>> {
        let tree = tempfile::tempdir_in(&self.folder).unwrap();
        self.store.restore(digest, tree.path()).await?;
        Ok(fs::read(tree.path().join("cc")).unwrap())
    }

    fn bytes(&self) -> u64 {
        bytes_of(&self.store.shelf.items().unwrap())
    }
}

#[tokio::test]
async fn builds_in_any_order_come_back_from_short_chains_and_little_space() {
    for is_shuffled in [false, true] {
        let bed = Bed::new(u64::MAX);
        let mut versions = Vec::from_iter(0..60);
        if is_shuffled {
            fastrand::Rng::with_seed(1).shuffle(&mut versions);
        }
        let mut digests = Vec::new();
        for &version in &versions {
            digests.push(bed.put(version).await);
        }
        for (&version, digest) in versions.iter().zip(&digests) {
            assert!(bed.get(digest).await.unwrap() == program(version, SIZE));
            assert!(bed.store.shelf.chain(digest).len() <= 17);
        }
        assert!(bed.bytes() < 3 * SIZE as u64, "{}", bed.bytes());
    }
}

#[tokio::test]
async fn a_build_of_several_segments_is_found_in_its_base_though_it_has_moved() {
    let bed = Bed::new(u64::MAX);
    let mut bytes = vec![0; 70 << 20];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bed.put_bytes(&bytes[3 << 20..], 0).await;
    let before = bed.bytes();
    let digest = bed.put_bytes(&bytes, 1).await.digest;
    assert!(bed.bytes() - before < 4 << 20);
    assert!(bed.get(&digest).await.unwrap() == bytes);
}

#[tokio::test]
async fn any_damage_is_noticed_and_costs_only_what_depends_on_it() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let bed = Bed::new(u64::MAX);
        let digests = [bed.put(0).await, bed.put(1).await, bed.put(2).await];
        let hit = random.usize(..3);
        let path = bed.store.shelf.item(&digests[hit]).unwrap().path;
        let mut bytes = fs::read(&path).unwrap();
        let at = random.usize(..bytes.len());
        match seed % 4 {
            0 => bytes.truncate(at),
            1 => bytes.clear(),
            _ => bytes[at] ^= 1 << random.u8(..8),
        }
        fs::write(&path, bytes).unwrap();
        if seed % 8 == 1 {
            fs::remove_file(&path).unwrap();
        }
        for (version, digest) in digests.iter().enumerate().rev() {
            match bed.get(digest).await {
                Ok(bytes) => assert!(bytes == program(version as i64, SIZE), "seed {seed}"),
                Err(error) => {
                    assert!(
                        error.is::<Lost>() && version >= hit,
                        "seed {seed}: {error:#}"
                    );
                    assert!(!bed.store.has(digest));
                }
            }
        }
        assert!(bed.get(&bed.put(2).await).await.unwrap() == program(2, SIZE));
    }
}

#[tokio::test]
async fn an_archive_with_only_a_place_for_a_label_is_a_base() {
    let bed = Bed::new(u64::MAX);
    let old = bed.put(0).await;
    fs::write(bed.store.shelf.label_path(&old), "0").unwrap();
    let new = bed.put(1).await;
    assert_eq!(bed.store.shelf.item(&new).unwrap().label.base, Some(old));
    assert!(bed.get(&new).await.unwrap() == program(1, SIZE));
}

#[tokio::test]
async fn slots_that_store_at_once_in_little_room_never_lose_the_build_in_use() {
    let bed = Bed::new(SIZE as u64 * 5 / 2);
    let slot = async |first: i64| {
        for version in (first..400).step_by(20) {
            let bytes = program(version, SIZE);
            let pin = bed.put_bytes(&bytes, version).await;
            assert!(bed.get(&pin.digest).await.unwrap() == bytes);
        }
    };
    futures_util::future::join_all([0, 5, 10, 15].map(slot)).await;
    bed.put(400).await;
    assert!(bed.bytes() <= bed.store.limit);
    for item in bed.store.shelf.items().unwrap() {
        assert!(bed.get(&item.digest).await.unwrap() == program(item.label.place, SIZE));
    }
}

#[tokio::test]
async fn after_the_clock_is_set_back_the_build_used_last_is_still_the_one_kept() {
    let bed = Bed::new(1);
    let old = bed.put(0).await;
    let tomorrow = SystemTime::now() + Duration::from_secs(86_400);
    for path in [bed.store.shelf.path(&old, false), bed.store.lock_path()] {
        File::open(path).unwrap().set_modified(tomorrow).unwrap();
    }
    let new = bed.put(1).await;
    bed.store.make_room().await.unwrap();
    assert!(bed.store.has(&new) && !bed.store.has(&old));
}

#[tokio::test]
async fn what_a_killed_writer_left_is_cleared_away() {
    let bed = Bed::new(u64::MAX);
    let (live, dead) = (
        bed.store.draft().unwrap(),
        bed.store.shelf.incoming().join("dead"),
    );
    fs::write(&dead, "half").unwrap();
    bed.put(0).await;
    assert!(live.path().exists() && !dead.exists());
}
